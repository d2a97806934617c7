"""List the cores as Python tuples of column, row and ELF file."""

import json

from xdsl.dialects.builtin import ModuleOp

from aiekit.cores.memory_map import MemoryMap
from aiekit.passes.selection import chosen_device


def run(module: ModuleOp, *, aie_device_name: str = "") -> str:
    found = MemoryMap(chosen_device(module, aie_device_name))
    files = {tile: found.cores[tile].text("elf_file") for tile in found.tiles if tile in found.cores}
    return "[" + "".join(f"({col},{row},{file and json.dumps(file)})," for (col, row), file in files.items()) + "]\n"
