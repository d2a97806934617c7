"""A tile's buffer descriptors: the registers, and what a channel makes of them when it loads one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from aiekit.diagnostics import Note
from aiekit.formats.control_packets import with_parity
from aiekit.hardware import registers
from aiekit.hardware.descriptors import Descriptor, decode_descriptor
from aiekit.hardware.devices import NEIGHBOUR_DMA_CHANNELS
from aiekit.hardware.kinds import Direction, Tile, TileKind
from aiekit.hardware.register_tables import DESCRIPTOR_STRIDE, DESCRIPTOR_WORDS
from aiekit.sim.locks import Lock
from aiekit.sim.memories import HostBuffer
from aiekit.sim.patterns import Cursor, GuardedCursor, Memory, Pattern, pattern_of

if TYPE_CHECKING:
    from aiekit.sim.channels import Channel
    from aiekit.sim.machine import Machine


# Bits 5 to 11 of a header are documented only as reserved. Which six of them name a descriptor is assumed.
_RECEIVER_SHIFT = 6

_LARGER_ARRAY = [Note("if the host's buffer is larger than the memref says, give an array of that size")]

# Each load of a configuration writes the same descriptors again.
_decoded = lru_cache(maxsize=1 << 13)(decode_descriptor)


class Bounds(NamedTuple):
    """The words of a memory that a descriptor may touch, and what messages call them."""

    start: int
    end: int
    name: str
    notes: Sequence[Note] = ()


@dataclass(slots=True)
class Transfer:
    """A descriptor with its addresses and lock ids resolved. It repeats the fields that every run reads, for speed."""

    number: int
    descriptor: Descriptor
    following: int | None
    memory: Memory
    base: int
    length: int
    pattern: Pattern | None
    span: int
    bounds: Bounds
    iterates: bool
    acquires: Lock | None
    acquired: int
    releases: Lock | None
    released: int
    header: bytes


def packet_header(tile: Tile, packet_id: int, packet_type: int = 0, receiver: int = 0) -> bytes:
    word = tile.col << 21 | tile.row << 16 | packet_type << 12 | receiver << _RECEIVER_SHIFT | packet_id
    return with_parity(word).to_bytes(4, "little")


def named_descriptor(header: bytes) -> int:
    """The descriptor that is to receive a packet, on a channel that runs out of order."""
    return int.from_bytes(header, "little") >> _RECEIVER_SHIFT & 0x3F


class Descriptors:
    def __init__(self, machine: Machine, tile: Tile) -> None:
        self._machine = machine
        self._tile = tile
        self._kind = kind = machine.hardware.kind(tile)
        self._limits = machine.hardware.limits(tile)
        self.count = self._limits.descriptors
        self.first = registers.descriptor_offset(kind, 0)
        self.data = bytearray(self.count * DESCRIPTOR_STRIDE)
        self._iteration_word = next(4 * n for n, word in enumerate(DESCRIPTOR_WORDS[kind]) if "Iteration_Cur" in word)
        self._iterations: dict[int, int] = {}  # of those that have run since that word was written
        self._decoded: dict[int, Descriptor] = {}
        self._transfers: dict[int, dict[Channel, Transfer]] = {}

    def write(self, start: int, data: bytes) -> Iterator[int]:
        """Store at a byte offset into the descriptors, and give the number of each just before it changes."""
        end = start + len(data)
        for number in range(start // DESCRIPTOR_STRIDE, (end - 1) // DESCRIPTOR_STRIDE + 1):
            at = number * DESCRIPTOR_STRIDE
            low, high = max(start, at), min(end, at + DESCRIPTOR_STRIDE)
            if low <= at + self._iteration_word < high:
                self._iterations.pop(number, None)
            if self.data[low:high] != (part := data[low - start : high - start]):
                yield number
                self.data[low:high] = part
                self._decoded.pop(number, None)
                self._transfers.pop(number, None)

    def __getitem__(self, number: int) -> Descriptor:
        if number not in self._decoded:
            at = number * DESCRIPTOR_STRIDE
            self._decoded[number] = _decoded(self._kind, bytes(self.data[at : at + DESCRIPTOR_STRIDE]))
        return self._decoded[number]

    def chain(self, number: int) -> list[int]:
        """The descriptors that run from this one on, each once."""
        numbers: list[int] = []
        while number < self.count and number not in numbers:
            numbers.append(number)
            if self[number].use_next_bd:
                number = self[number].next_bd
        return numbers

    def _owner(self, index: int, per_tile: int) -> tuple[Tile, int]:
        """The tile that an address or a lock id lies in, and the place there.

        A memory tile sees its west neighbour, itself and its east neighbour in turn. Where there is no neighbour it
        sees itself again, which designs for npu1's first column rely on.
        """
        window, place = divmod(index, per_tile)
        windows = self._machine.hardware.memory_windows(self._tile) if self._kind is TileKind.MemTile else [self._tile]
        return (windows[window] or self._tile, place) if window < len(windows) else (self._tile, index)

    def lock_key(self, lock_id: int) -> tuple[Tile, int]:
        return self._owner(lock_id, self._limits.locks)

    def load(self, number: int, channel: Channel) -> Transfer:
        try:
            return self._transfers[number][channel]
        except KeyError:
            transfer = self._transfers.setdefault(number, {})[channel] = self._resolve(number, channel)
            return transfer

    def start(self, transfer: Transfer, channel: Channel) -> Cursor:
        """A cursor for one run of a descriptor, which steps its iteration."""
        base = transfer.base
        if transfer.iterates:
            iteration = self._iterations.get(transfer.number, transfer.descriptor.iteration_current)
            self._iterations[transfer.number] = (iteration + 1) % transfer.descriptor.iteration_wrap
            base += iteration * transfer.descriptor.iteration_stepsize
        memory, bounds = transfer.memory, transfer.bounds
        if base + transfer.span > bounds.end:
            if not (isinstance(memory, HostBuffer) and memory.grows):
                return self._guarded(transfer, base, channel)
            memory.reach(base + transfer.span)
        return Cursor(memory, base, transfer.length, transfer.pattern)

    @staticmethod
    def _guarded(transfer: Transfer, base: int, channel: Channel) -> Cursor:
        cursor, bounds = GuardedCursor(transfer.memory, base, transfer.length, transfer.pattern), transfer.bounds
        verb = "reads" if channel.direction is Direction.MM2S else "writes"
        cursor.end = bounds.end
        cursor.fault = lambda word: channel.error(
            f"{verb} byte {4 * (word - bounds.start)} of {bounds.name}", bounds.notes
        )
        return cursor

    def _resolve(self, number: int, channel: Channel) -> Transfer:
        allowed = self._machine.hardware.channel_descriptors(self._tile, channel.number)
        if number not in allowed:
            raise channel.error(f"is to run descriptor {number}, but can only run {allowed[0]} to {allowed[-1]}")
        descriptor = self[number]
        if not descriptor.valid_bd:
            raise channel.error(f"is to run descriptor {number}, which is not marked valid: was it never written?")
        if descriptor.enable_compression:
            raise channel.error(f"runs descriptor {number} with compression, which the simulator does not model")
        sends, shim = channel.direction is Direction.MM2S, self._kind is TileKind.ShimNOCTile
        memory, base, bounds = self._in_host(descriptor, sends) if shim else self._in_tile(descriptor, channel)
        pattern = pattern_of(descriptor, padded=sends)
        packet = descriptor.packet_id, descriptor.packet_type, descriptor.out_of_order_bd_id
        return Transfer(
            number=number,
            descriptor=descriptor,
            following=descriptor.next_bd if descriptor.use_next_bd else None,
            memory=memory,
            base=base,
            length=descriptor.buffer_length,
            pattern=pattern,
            span=pattern.span if pattern else descriptor.buffer_length,
            bounds=bounds,
            iterates=descriptor.iteration_wrap > 1 or descriptor.iteration_current > 0,
            acquires=self._lock(descriptor.lock_acq_id, channel) if descriptor.lock_acq_enable else None,
            acquired=descriptor.lock_acq_value,
            releases=self._lock(descriptor.lock_rel_id, channel) if descriptor.lock_rel_value else None,
            released=descriptor.lock_rel_value,
            header=packet_header(self._tile, *packet) if descriptor.enable_packet else b"",
        )

    def _lock(self, lock_id: int, channel: Channel) -> Lock:
        owner, number = self.lock_key(lock_id)
        if number >= self._limits.locks:
            raise channel.error(f"uses lock id {lock_id}, which lies beyond the tile to its east")
        self._check_reach(owner, channel, f"lock id {lock_id}")
        return self._machine.locks[owner, number]

    def _check_reach(self, owner: Tile, channel: Channel, what: str) -> None:
        if owner != self._tile and channel.number >= NEIGHBOUR_DMA_CHANNELS:
            reason = f"only channels 0 to {NEIGHBOUR_DMA_CHANNELS - 1} reach a neighbour"
            raise channel.error(f"uses {what}, which lies in tile {owner}, but {reason}")

    def _in_host(self, descriptor: Descriptor, sends: bool) -> tuple[Memory, int, Bounds]:
        buffer, offset = self._machine.host.at(descriptor.base_address)
        if buffer is None:
            name = "the host's memory, in no argument: its descriptor needs exactly one address patch"
            return Cursor.blank(0).memory, descriptor.base_address // 4, Bounds(0, 0, name)
        if not sends and not buffer.data.flags.writeable:
            return buffer, offset // 4, Bounds(0, 0, f"argument {buffer.number}, whose array is read-only")
        size = len(buffer.data)
        return (
            buffer,
            offset // 4,
            Bounds(0, size // 4, f"argument {buffer.number}, which has {size} bytes", _LARGER_ARRAY),
        )

    def _in_tile(self, descriptor: Descriptor, channel: Channel) -> tuple[Memory, int, Bounds]:
        size = self._limits.memory_bytes
        owner, offset = self._owner(descriptor.base_address, size)
        self._check_reach(owner, channel, f"address {descriptor.base_address:#x}")
        bounds = Bounds(0, size // 4, f"the memory of tile {owner}, which has {size} bytes")
        if buffer := self._machine.legend.buffer_at(owner, offset):
            end = min(buffer.address + buffer.size + 3, size) // 4
            bounds = Bounds(buffer.address // 4, end, f"buffer {buffer.name}, which has {buffer.size} bytes")
        return Memory(self._machine.memories[owner].view(np.uint32)), offset // 4, bounds
