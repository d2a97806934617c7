"""Commands as the text of an MLIR module that translates back to them.

The text is written directly, with no IR behind it: that needs no dialects, and leaves room for comments.
"""

import dataclasses
import re
import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple, get_args

from aiekit import commands
from aiekit.commands import Command, ControlPacket, unpack_words
from aiekit.diagnostics import AiekitError
from aiekit.formats.annotations import annotate
from aiekit.formats.control_packets import Controller
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Tile

_LISTED_WORDS = 64  # a longer payload is one hexadecimal string
_DECLARED_ARGUMENTS = 256
_FUNCTIONS = ("mul", "incr", "decr")
_COMPARED = {
    kind: attrgetter(*(field.name for field in dataclasses.fields(kind) if field.compare)) for kind in get_args(Command)
}


class Part(NamedTuple):
    """One stream of a file."""

    about: str
    flags: str  # those of the translation that writes it
    hardware: Device
    commands: Sequence[Command]
    controllers: Mapping[Tile, Controller] = {}
    name: str = "main"


class _Sequence:
    def __init__(self, hardware: Device) -> None:
        self.hardware = hardware
        self.lines: list[str] = []
        self.texts: dict[object, list[str]] = {}
        self.constants: set[str] = set()
        self.payloads: dict[bytes, int] = {}

    def constant(self, value: int, width: int = 32) -> str:
        """A value is named after itself, so an op reads without looking up its operands."""
        name = f"%x{value:x}" if width == 32 else f"%wide_x{value:x}"
        if name not in self.constants:
            self.constants.add(name)
            self.lines.append(f"{name} = arith.constant {value:#x} : i{width}")
        return name

    def with_words(self, name: str, *words: int) -> str:
        return f"aiex.npu.{name}({', '.join(map(self.constant, words))}) : {', '.join(['i32'] * len(words))}"

    def block_write(self, command: commands.BlockWrite) -> str:
        shape = f"memref<{len(command.data) // 4}xi32>"
        if (number := self.payloads.get(command.data)) is None:
            number = self.payloads[command.data] = len(self.payloads)
            self.lines.append(f"%data{number} = memref.get_global @config_blockwrite_data_{number} : {shape}")
        # A tile in the operation's header can be kept only if it is the address's own.
        tile, place = self.hardware.split_address(command.address)[0], ""
        if command.header_tile and divmod(command.header_tile, 256) == (tile.row, tile.col):
            place = f", column = {tile.col} : i32, row = {tile.row} : i32"
        return f"aiex.npu.blockwrite(%data{number}) {{address = {command.address:#x} : ui32{place}}} : {shape}"

    def op(self, command: Command) -> str:
        match command:
            case commands.Write(address, value):
                return self.with_words("write32", address, value)
            case commands.MaskWrite(address, value, mask):
                return self.with_words("maskwrite32", address, value, mask)
            case commands.MaskPoll(address, value, mask):
                return self.with_words("maskpoll", address, value, mask)
            case commands.Sync(column, row, direction, channel, columns, rows):
                return self.with_words("sync", column, row, direction, channel, columns, rows)
            case commands.BlockWrite():
                return self.block_write(command)
            case commands.AddressPatch(address, argument, offset):
                width = 64 if offset >> 32 else 32
                fields = f"addr = {address:#x} : ui32, arg_idx = {argument} : i32"
                return f"aiex.npu.address_patch({self.constant(offset, width)} : i{width}) {{{fields}}}"
            case commands.LoadPdi(number, _, size, address):
                return (
                    f"aiex.npu.load_pdi {{address = {address:#x} : ui64, id = {number} : i32, size = {size:#x} : i32}}"
                )
            case commands.Preempt(level):
                return f"aiex.npu.preempt {{level = {level} : ui8}}"
            case commands.CreateScratchpad(size, usage):
                return f"aiex.npu.create_scratchpad {{size = {size} : ui32, usage_type = {usage} : ui8}}"
            case commands.UpdateFromScratchpad(address, index, function, argument):
                if function >= len(_FUNCTIONS):
                    raise AiekitError(f"unknown scratchpad function {function}", command.location)
                fields = f"address = {address:#x} : ui32, func_arg = {argument} : ui32, state_table_idx = {index} : ui8"
                return f"aiex.npu.update_from_scratchpad<{_FUNCTIONS[function]}> {{{fields}}}"
            case ControlPacket(address, data, opcode, stream_id, length):
                words = ", ".join([str(word) for (word,) in struct.iter_unpack("<i", data)])
                size_or_data = f"data = array<i32: {words}>" if data else f"length = {length} : i32"
                fields = f"{size_or_data}, opcode = {opcode} : i32, stream_id = {stream_id} : i32"
                return f"aiex.control_packet {{address = {address:#x} : ui32, {fields}}}"

    def text(self, command: Command) -> list[str]:
        if not isinstance(command, commands.LoadPdi) and getattr(command, "address", 0) >> 32:
            raise AiekitError("this operation's address does not fit the array's 32 bits", command.location)
        if isinstance(command, commands.AddressPatch) and command.argument >> 31:
            raise AiekitError(f"there can be no host argument {command.argument}", command.location)
        op, notes = self.op(command), annotate(command, self.hardware)
        return [f"{op}  // {notes[0]}" if notes else op, *(f"  // {note}" for note in notes[1:])]

    def add(self, command: Command) -> None:
        """Long streams repeat a few commands, so each is put into words once."""
        key = type(command), _COMPARED[type(command)](command)
        if key not in self.texts:
            self.texts[key] = self.text(command)
        self.lines += self.texts[key]


def _tile(tile: Tile, controller: Controller) -> str:
    info = f"#aie.packet_info<pkt_type = {controller.pkt_type}, pkt_id = {controller.pkt_id}>"
    return f"%tile_{tile.col}_{tile.row} = aie.tile{tile} {{controller_id = {info}}}"


def _global(number: int, data: bytes) -> str:
    count = len(data) // 4
    value = f'"0x{data.hex().upper()}"' if count > _LISTED_WORDS else f"[{', '.join(map(hex, unpack_words(data)))}]"
    return f'memref.global "private" constant @config_blockwrite_data_{number} : memref<{count}xi32> = dense<{value}>'


def _device_lines(part: Part, name: str) -> list[str]:
    sequence = _Sequence(part.hardware)
    for command in part.commands:
        sequence.add(command)
    count = max((c.argument + 1 for c in part.commands if isinstance(c, commands.AddressPatch)), default=0)
    arguments = ", ".join(f"%arg{n}: memref<?xi8>" for n in range(min(count, _DECLARED_ARGUMENTS)))
    body = [
        *(_tile(tile, controller) for tile, controller in part.controllers.items()),
        *(_global(number, data) for data, number in sequence.payloads.items()),
        f"aie.runtime_sequence({arguments}) {{",
        *(f"  {line}" for line in sequence.lines),
        "}",
    ]
    choice, symbol = ("", "") if name == "main" else (f" --aie-device-name={name}", f" @{name}")
    return [
        *(f"// {line}" for line in part.about.splitlines()),
        f"// To build it again: aiekit translate {part.flags}{choice} FILE",
        f"aie.device({part.hardware.name}){symbol} {{",
        *(f"  {line}" for line in body),
        "}",
    ]


def listing(parts: Sequence[Part]) -> str:
    """A module with a device for each part."""
    lines, uses = [], Counter[str]()
    for part in parts:
        name = re.sub(r"^(?=\d|$)|\W", "_", part.name, flags=re.ASCII) if len(parts) > 1 else "main"
        uses[name] += 1
        lines += _device_lines(part, name if uses[name] == 1 else f"{name}.{uses[name]}")
    return "\n".join(["module {", *(f"  {line}" for line in lines), "}", ""])
