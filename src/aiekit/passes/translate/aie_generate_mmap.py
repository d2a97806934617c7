"""List the buffers that each tile sees, with their addresses and sizes."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.cores.memory_map import MemoryMap
from aiekit.cores.scripts import symbol_listing
from aiekit.passes.selection import chosen_device


def run(module: ModuleOp, *, aie_device_name: str = "") -> str:
    return symbol_listing(MemoryMap(chosen_device(module, aie_device_name)))
