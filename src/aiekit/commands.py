"""What the NPU's controller can be told to do: the narrow waist between the compiler and every format.

Addresses are absolute (column, row and offset together). Payloads are little-endian 32-bit words.
Records are shared between outputs, so nothing changes one after it is made.
"""

import struct
from dataclasses import dataclass, field

from aiekit.diagnostics import Where

WORD_MASK = 0xFFFFFFFF


def pack_words(*words: int) -> bytes:
    return struct.pack(f"<{len(words)}I", *words)


def unpack_words(data: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(data) // 4}I", data)


@dataclass(slots=True)
class Write:
    address: int
    value: int
    location: Where = field(default=None, compare=False)


@dataclass(slots=True)
class MaskWrite:
    address: int
    value: int
    mask: int
    location: Where = field(default=None, compare=False)


@dataclass(slots=True)
class BlockWrite:
    address: int
    data: bytes
    location: Where = field(default=None, compare=False)
    # The column | row << 8 that a transaction repeats in the operation's header. It selects nothing.
    header_tile: int = 0


@dataclass(slots=True)
class MaskPoll:
    """Wait until the masked register equals the value."""

    address: int
    value: int
    mask: int
    location: Where = field(default=None, compare=False)


@dataclass(slots=True)
class AddressPatch:
    """Point the shim descriptor whose address word lies at `address` at `offset` bytes into a host argument."""

    address: int
    argument: int
    offset: int
    location: Where = field(default=None, compare=False)


@dataclass(slots=True)
class Sync:
    """Wait for one task completion token from a channel of each tile in a rectangle."""

    column: int
    row: int
    direction: int
    channel: int
    columns: int = 1
    rows: int = 1
    location: Where = field(default=None, compare=False)


@dataclass(slots=True)
class LoadPdi:
    """Reset the array and load a configuration. `device` names it where the source did."""

    id: int
    device: str | None = None
    size: int = 0
    address: int = 0
    location: Where = field(default=None, compare=False)
    # The op's `expand_mode`, where it chooses for itself whether the load is replaced by the configuration's writes.
    expand_mode: int | None = field(default=None, compare=False)


@dataclass(slots=True)
class Preempt:
    level: int
    location: Where = field(default=None, compare=False)


@dataclass(slots=True)
class CreateScratchpad:
    size: int
    usage: int = 0
    location: Where = field(default=None, compare=False)


@dataclass(slots=True)
class UpdateFromScratchpad:
    """Combine a scratchpad entry with `argument` by `function`, and add the result to a register pair."""

    address: int
    index: int
    function: int
    argument: int
    location: Where = field(default=None, compare=False)


@dataclass(slots=True)
class ControlPacket:
    """An access that reaches its tile through the switches. No instruction stream holds one: a DMA has to send it.

    Long data stands for as many packets as it fills. A read (opcode 1) has a `length` in words instead.
    """

    address: int
    data: bytes
    opcode: int = 0
    stream_id: int = 0
    length: int = 0
    location: Where = field(default=None, compare=False)


Command = (
    Write
    | MaskWrite
    | BlockWrite
    | MaskPoll
    | AddressPatch
    | Sync
    | LoadPdi
    | Preempt
    | CreateScratchpad
    | UpdateFromScratchpad
    | ControlPacket
)
