"""Command streams, decoded. A page has room for only so many commands, and says where it leaves some out."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from itertools import accumulate
from typing import Any, NamedTuple

from aiekit.commands import (
    AddressPatch,
    BlockWrite,
    Command,
    CreateScratchpad,
    LoadPdi,
    MaskPoll,
    MaskWrite,
    Preempt,
    Sync,
    UpdateFromScratchpad,
    Write,
)
from aiekit.diagnostics import Where
from aiekit.formats.annotations import annotate
from aiekit.formats.transaction import HEADER_BYTES, encode_operations
from aiekit.hardware.devices import Device
from aiekit.report.citations import Citations, Numbering

MOST_COMMANDS = 30_000  # in the whole page
FEWEST_COMMANDS = 100  # of each stream, however many streams there are
MOST_LINES = 48  # about one command
_AROUND_A_WAIT = 50

_NAMES: dict[type, str] = {
    Write: "write32",
    MaskWrite: "maskwrite32",
    BlockWrite: "blockwrite",
    MaskPoll: "maskpoll",
    AddressPatch: "address_patch",
    Sync: "sync",
    LoadPdi: "load_pdi",
    Preempt: "preempt",
    CreateScratchpad: "create_scratchpad",
    UpdateFromScratchpad: "update_from_scratchpad",
}


class Row(NamedTuple):
    number: int
    offset: int  # in the transaction binary
    meaning: int
    place: int | None


def share(lengths: Collection[int]) -> int:
    """The most commands to keep of each stream: what short streams do not need goes to the long ones."""
    room, waiting = MOST_COMMANDS, len(lengths)
    for length in sorted(lengths):
        if length * waiting > room:
            return max(FEWEST_COMMANDS, room // waiting)
        room, waiting = room - length, waiting - 1
    return MOST_COMMANDS


def _kept(commands: Sequence[Command], most: int, waits: Collection[Where]) -> Sequence[int]:
    """The start, the end, and the surroundings of the first command from a line at which a run hung."""
    count = len(commands)
    if count <= most:
        return range(count)
    kept = {*range(most - most // 4), *range(count - most // 4, count)}
    if waits and (stuck := next((n for n, command in enumerate(commands) if command.location in waits), 0)):
        kept.update(range(max(0, stuck - _AROUND_A_WAIT), min(count, stuck + _AROUND_A_WAIT)))
    return sorted(kept)


def _operands(command: Command) -> str:
    match command:
        case Write(address, value):
            return f"{address:#010x} = {value:#x}"
        case MaskWrite(address, value, mask) | MaskPoll(address, value, mask):
            return f"{address:#010x} & {mask:#x} = {value:#x}"
        case BlockWrite(address, data):
            return f"{address:#010x}, {len(data):,} bytes"
        case AddressPatch() | UpdateFromScratchpad():
            return f"{command.address:#010x}"
    return ""


def _explanation(command: Command, hardware: Device) -> list[str]:
    lines = annotate(command, hardware)
    if isinstance(command, LoadPdi) and command.device:
        return [f"reset the array and load @{command.device}"]
    if not lines or isinstance(command, UpdateFromScratchpad):
        shown = (field.name for field in fields(command) if field.compare and field.name not in ("address", "device"))
        return [*lines, " ".join(f"{name}={getattr(command, name)}" for name in shown)]
    return lines if len(lines) <= MOST_LINES else [*lines[:MOST_LINES], f"… and {len(lines) - MOST_LINES} more words"]


class Decoder:
    """Streams repeat a few commands. Each is explained once, as the numbers of its name, operands and lines."""

    def __init__(self, cite: Citations) -> None:
        self._cite = cite
        self._known: dict[tuple[Device, bytes, str | None], int] = {}
        self.texts = Numbering[str]()
        self.meanings = Numbering[tuple[int, ...]]()

    def stream(
        self, commands: Sequence[Command], hardware: Device, most: int, waits: Collection[Where]
    ) -> dict[str, Any]:
        operations = encode_operations(commands)
        offsets = list(accumulate(map(len, operations), initial=HEADER_BYTES))
        rows = [
            Row(n, offsets[n], self._meaning(commands[n], operations[n], hardware), self._cite(commands[n].location))
            for n in _kept(commands, most, waits)
        ]
        return {"count": len(commands), "bytes": offsets[-1], "rows": rows}

    def _meaning(self, command: Command, encoded: bytes, hardware: Device) -> int:
        key = hardware, encoded, command.device if isinstance(command, LoadPdi) else None
        if key not in self._known:
            texts = _NAMES[type(command)], _operands(command), *_explanation(command, hardware)
            self._known[key] = self.meanings(tuple(map(self.texts, texts)))
        return self._known[key]
