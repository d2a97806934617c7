"""Core ELFs that were linked outside: where they lie, and whether they fit this design."""

from io import BytesIO
from pathlib import Path

from aiekit.cores.memory_map import MemoryMap
from aiekit.cores.symbols import core_function_name
from aiekit.diagnostics import AiekitError, ByteLocation
from aiekit.dialects.aie.core import EARLIER_ELF, CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.base import error_at, location_of, note_at
from aiekit.files import inside, read_bytes
from aiekit.formats.core_elf import Program, read_program


def core_key(device: DeviceOp, core: CoreOp) -> str:
    return f"{device.sym_name}_{core_function_name(core)}"


def elf_path(device: DeviceOp, core: CoreOp, work_folder: Path) -> Path:
    name = f"elfs_{core_key(device, core)}"
    return inside(work_folder, name, location_of(device)) / f"{name}.elf"


def earlier_elf(device: DeviceOp, core: CoreOp, work_folder: Path) -> Path | None:
    """The core's ELF from an earlier build, under any name that aiecc has given it."""
    newest = elf_path(device, core, work_folder)
    older = [newest.name, f"{core_key(device, core)}.elf", f"{core_function_name(core)}.elf"]
    older += filter(None, [core.text(EARLIER_ELF)])
    return next((path for path in (newest, *(work_folder / name for name in older)) if path.is_file()), None)


def checked_program(memory: MemoryMap, core: CoreOp, path: Path) -> Program:
    """The program in an ELF, which must have been linked with each buffer where this design puts it."""
    data = read_bytes(path, location_of(core))
    program, symbols = read_program(data, str(path)), _global_symbols(data, str(path))
    moved = [
        note_at(op, f"'{name}' is at {symbols[name]:#x} in the ELF, and at {address:#x} here")
        for name, address, _, op in memory.buffers_seen(core.position)
        if symbols.get(name, address) != address
    ]
    if moved:
        message = (
            f"{path} was linked for other buffer addresses than the core of tile {core.position} has: build it again"
        )
        raise error_at(core, message, *moved)
    return program


def _global_symbols(data: bytes, name: str) -> dict[str, int]:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    try:
        return {
            symbol.name: symbol["st_value"]
            for table in ELFFile(BytesIO(data)).iter_sections("SHT_SYMTAB")
            if isinstance(table, SymbolTableSection)
            for symbol in table.iter_symbols()
            if symbol["st_info"]["bind"] != "STB_LOCAL" and symbol["st_shndx"] != "SHN_UNDEF"
        }
    except Exception as error:
        # On a damaged file pyelftools raises exceptions of many classes.
        raise AiekitError(f"cannot read this ELF's symbols: {error}", ByteLocation(name, 32)) from None
