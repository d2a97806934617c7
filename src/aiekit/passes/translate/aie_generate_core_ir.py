"""Write a core's LLVM IR, as it is given to Peano."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.cores.memory_map import MemoryMap
from aiekit.cores.peano.emitter import peano_ir
from aiekit.dialects.base import error_at
from aiekit.dialects.scope import Scope
from aiekit.hardware.kinds import Tile
from aiekit.passes.selection import chosen_device


def run(module: ModuleOp, *, aie_device_name: str = "", tilecol: int = 0, tilerow: int = 0) -> str:
    device, tile = chosen_device(module, aie_device_name), Tile(tilecol, tilerow)
    core = MemoryMap(device).cores.get(tile)
    if core is None:
        raise error_at(device, f"this device has no core on tile {tile}: choose one with --tilecol and --tilerow")
    return peano_ir(Scope(device), core)
