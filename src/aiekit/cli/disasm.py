"""`aiekit disasm`: a binary as MLIR or assembly that builds it again."""

import sys
from pathlib import Path

from aiekit.cli.arguments import parser
from aiekit.diagnostics import read_limited
from aiekit.files import MAX_BINARY_BYTES, read_bytes, write_outputs
from aiekit.formats.contents import parts_of
from aiekit.formats.core_elf import ELF_MAGIC
from aiekit.formats.listing import listing
from aiekit.hardware.devices import DEVICES_BY_NAME, Device


def disassemble(data: bytes, name: str, assumed: Device) -> str:
    if data.startswith(ELF_MAGIC):
        from aiekit.cert import decoder, disassembler

        if decoder.is_cert_elf(data):
            return disassembler.disassemble(data, name)
    return listing(parts_of(data, name, assumed))


def main(arguments: list[str]) -> None:
    flags = parser(
        "disasm",
        "Print a binary as text that builds it again: a CERT ELF as assembly, and a transaction, CDO, PDI, xclbin,\n"
        "transaction ELF or file of control packets as MLIR, with each register's name and fields.\n"
        "The kind of file is told from its contents, which may also be hexadecimal text.",
        "aiekit disasm insts.bin\naiekit disasm main_aie_cdo_init.bin --device npu1 -o init.mlir",
    )
    flags.add_argument("file", nargs="?", default="-", help="the binary (default: standard input)")
    flags.add_argument(
        "-o", dest="output", default="-", metavar="FILE", help="where to write (default: standard output)"
    )
    flags.add_argument(
        "--device",
        default="npu2",
        choices=[name for name, device in DEVICES_BY_NAME.items() if device.is_npu],
        metavar="NAME",
        help="the device of a format that does not name one (default: npu2)",
    )
    options = flags.parse_args(arguments)
    name, data = (
        ("<stdin>", read_limited("<stdin>", sys.stdin.buffer, MAX_BINARY_BYTES))
        if options.file == "-"
        else (options.file, read_bytes(options.file))
    )
    write_outputs({Path(options.output): disassemble(data, name, DEVICES_BY_NAME[options.device])})
