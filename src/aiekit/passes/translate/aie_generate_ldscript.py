"""Write a core's linker script for Peano."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.cores.memory_map import MemoryMap
from aiekit.cores.scripts import linker_script
from aiekit.hardware.kinds import Tile
from aiekit.passes.selection import chosen_device


def run(module: ModuleOp, *, aie_device_name: str = "", tilecol: int = 0, tilerow: int = 0) -> str:
    return linker_script(MemoryMap(chosen_device(module, aie_device_name)), Tile(tilecol, tilerow))
