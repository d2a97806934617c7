"""`aiekit disasm`: a binary as MLIR or assembly that builds it again."""

import io
import sys
from collections.abc import Callable
from pathlib import Path

from aiekit.cli.arguments import parser
from aiekit.diagnostics import AiekitError, ByteLocation, Source
from aiekit.files import read_bytes, write_outputs
from aiekit.formats import cdo, control_packets, hex_text, transaction
from aiekit.formats.listing import listing, place_packets
from aiekit.hardware.devices import DEVICES_BY_NAME, Device


def _again(flags: str) -> str:
    return f"To build it again: aiekit translate {flags} FILE"


def _transaction(data: bytes, name: str, assumed: Device) -> str:
    hardware, commands, folded = transaction.decode(data, name)
    flags = "--aie-npu-to-binary" + ("" if folded else " --aie-npu-fold-ddr-addr-offset=false")
    if (version := f"{data[0]}.{data[1]}") != transaction.VERSION:
        flags += f" --aie-npu-txn-version={version}"
    return listing(commands, hardware, [f"A transaction of version {version}.", _again(flags)])


def _cdo(data: bytes, name: str, assumed: Device) -> str:
    preface = ["A CDO. It does not name its device, which --device chooses.", _again("--aie-npu-to-cdo")]
    return listing(cdo.decode(data, name), assumed, preface)


def _packets(data: bytes, name: str, assumed: Device) -> str:
    commands, controllers = place_packets(control_packets.decode(data, name), assumed)
    preface = [
        "Control packets. They name neither their device, which --device chooses, nor their columns,",
        "so each controller is shown in the first column that has room for it.",
        _again("--aie-ctrlpkt-to-bin"),
    ]
    return listing(commands, assumed, preface, controllers)


def _hex_text(data: bytes, name: str, assumed: Device) -> str:
    return disassemble(hex_text.decode(Source.from_stream(name, io.BytesIO(data))), name, assumed, _BINARY_FORMATS)


def _elf(data: bytes, name: str, assumed: Device) -> str:
    raise AiekitError("this ELF holds no control code", ByteLocation(name, 0))


_Format = tuple[Callable[[bytes], bool], Callable[[bytes, str, Device], str]]
_BINARY_FORMATS: tuple[_Format, ...] = (
    (lambda data: data.startswith(b"\x7fELF"), _elf),
    (cdo.is_cdo, _cdo),
    (control_packets.is_packet_stream, _packets),
)
_FORMATS = ((hex_text.is_hex_text, _hex_text), *_BINARY_FORMATS)


def disassemble(data: bytes, name: str, assumed: Device, formats: tuple[_Format, ...] = _FORMATS) -> str:
    """A transaction has no mark of its own, so whatever is nothing else is read as one."""
    reader = next((reader for recognises, reader in formats if recognises(data)), _transaction)
    return reader(data, name, assumed)


def main(arguments: list[str]) -> None:
    flags = parser(
        "disasm",
        "Print a transaction, a CDO or control packets as MLIR, with each register's name and fields.\n"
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
        ("<stdin>", sys.stdin.buffer.read()) if options.file == "-" else (options.file, read_bytes(options.file))
    )
    write_outputs({Path(options.output): disassemble(data, name, DEVICES_BY_NAME[options.device])})
