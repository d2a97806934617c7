"""Write a device's configuration as CDO files: its programs, its setup, and the start of its cores."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp

from aiekit.commands import BlockWrite, MaskWrite, Write, unpack_words
from aiekit.control.configuration import cdo_contents, elf_programs
from aiekit.dialects.base import location_of
from aiekit.files import inside, write_outputs
from aiekit.formats import cdo
from aiekit.passes.selection import chosen_device


def _debug_lines(data: bytes) -> Iterator[str]:
    """The log of AMD's CDO writer, which people's scripts read. `Data@` is a word's offset in its payload."""
    for entry in cdo.entries(data):
        match entry:
            case int(skipped):
                yield f"(NOP Command): Payload Length: {skipped} \n"
            case Write(address, value):
                yield f"(Write64): Address:  0x{address:016X} Data:  0x{value:08X}  \n"
            case MaskWrite(address, value, mask):
                yield f"(MaskWrite64): Address: 0x{address:016X}  Mask: 0x{mask:08X}  Data: 0x{value:08X} \n"
            case BlockWrite(address, words):
                yield f"(BlockWrite-DMAWriteCmd): Start Address: 0x{address:016X}  Size: {len(words) // 4}\n"
                for n, word in enumerate(unpack_words(words)):
                    yield f"    Address: 0x{address + 4 * n:016X}  Data@ {4 * n:#x} is: 0x{word:08X} \n"
                yield "\n"


def run(
    module: ModuleOp,
    *,
    aie_device_name: str = "",
    work_dir_path: str = "",
    cdo_unified: bool = False,
    cdo_enable_cores: bool = True,
    big_endian: bool = False,
    cdo_debug: bool = False,
) -> str:
    device = chosen_device(module, aie_device_name)
    contents = cdo_contents(device, elf_programs(device, work_dir_path), unified=cdo_unified, enable=cdo_enable_cores)
    files = {inside(work_dir_path, name, location_of(device)): cdo.encode(part) for name, part in contents.items()}
    write_outputs({path: cdo.swap_words(data) if big_endian else data for path, data in files.items()})
    return "".join(line for data in files.values() for line in _debug_lines(data)) if cdo_debug else ""
