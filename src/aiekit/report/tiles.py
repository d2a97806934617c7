"""What each tile's memory, locks, descriptors and channels are used for, by the design and by its sequences."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from aiekit.array.tiles import by_tile, elements_of
from aiekit.commands import BlockWrite, Command, LoadPdi, Write
from aiekit.diagnostics import Where
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import DMAChannel, DMAEngine
from aiekit.dialects.aie.dma_bd import DMABDOp
from aiekit.dialects.aie.memory import BufferOp, LockOp
from aiekit.dialects.aie.tiles import TileElement
from aiekit.dialects.base import AieOp, location_of, ops_of
from aiekit.hardware import registers
from aiekit.hardware.kinds import Direction, Tile
from aiekit.report.citations import Citations
from aiekit.report.connections import channel_name
from aiekit.sim.legend import Legend
from aiekit.sim.results import Traffic

# No tile has more words of descriptors than this, so the rest of a longer write is data.
_LONGEST_REGISTER_WRITE = 48 * 32

Written = dict[int, Where]


class Region(NamedTuple):
    address: int
    size: int
    name: str  # empty for the stack
    owner: str  # the FIFO that it was made for
    type: str
    place: int | None


class Lock(NamedTuple):
    number: int
    name: str
    owner: str
    initial: int
    place: int | None


class Descriptor(NamedTuple):
    number: int
    channel: str  # empty if a sequence writes it
    buffer: str
    size: int | None
    following: int | None
    place: int | None


class Channel(NamedTuple):
    name: str
    carries: str
    moved: int | None  # in a simulation
    place: int | None


class TileUse(NamedTuple):
    tile: Tile
    core: int | None  # the place of its program
    regions: list[Region]
    locks: list[Lock]
    descriptors: list[Descriptor]
    channels: list[Channel]


def written_registers(sequences: Iterable[tuple[str, Sequence[Command]]]) -> defaultdict[str, Written]:
    """For each device, the first command to write each address while it is loaded. A sequence starts on its own."""
    spans: dict[tuple[str, int, int], Where] = {}
    for device, commands in sequences:
        for command in commands:
            if type(command) is Write:
                spans.setdefault((device, command.address, 4), command.location)
            elif type(command) is BlockWrite:
                spans.setdefault((device, command.address, len(command.data)), command.location)
            elif type(command) is LoadPdi:
                device = command.device or ""
    written = defaultdict[str, Written](dict)
    for (device, start, size), location in spans.items():
        for address in range(start, start + min(size, _LONGEST_REGISTER_WRITE), 4):
            written[device].setdefault(address, location)
    return written


class Tiles:
    """`owners` gives the FIFO of each buffer and lock, and `traffic` is empty unless a run loaded the device."""

    def __init__(
        self,
        device: DeviceOp,
        owners: Mapping[str, str],
        legend: Legend,
        written: Written,
        traffic: Iterable[Traffic],
        cite: Citations,
    ) -> None:
        self._hardware = device.hardware
        self._owners, self._legend, self._written, self._cite = owners, legend, written, cite
        self._moved = {entry[:4]: entry.bytes for entry in traffic}
        self._buffers = by_tile(elements_of(device, BufferOp))
        self._locks = by_tile(elements_of(device, LockOp))
        self._cores = {core.position: core for core in ops_of(device.block, CoreOp)}
        self._programs = defaultdict[Tile, list[DMAChannel]](list)
        for engine in ops_of(device.block, DMAEngine):
            self._programs[engine.position] += engine.channels

    def used(self) -> list[TileUse]:
        uses = map(self._use, self._hardware.tiles())
        return [use for use in uses if use.tile in self._cores or any(use[2:])]

    def _use(self, tile: Tile) -> TileUse:
        core = self._cores.get(tile)
        regions = [self._region(buffer) for buffer in self._buffers.get(tile, ())]
        if core and core.stack_bytes:
            regions.append(Region(core.stack_start, core.stack_bytes, "", "", "", self._at(core)))
        locks = [
            Lock(lock.integer("lockID"), *self._names(lock), lock.integer("init"), self._at(lock))
            for lock in self._locks.get(tile, ())
        ]
        return TileUse(
            tile,
            self._at(core) if core else None,
            sorted(regions, key=lambda region: region[:2]),
            sorted(locks, key=lambda lock: lock.number),
            self._descriptors(tile),
            list(self._channels(tile)),
        )

    def _at(self, op: AieOp) -> int | None:
        return self._cite(location_of(op))

    def _names(self, op: TileElement) -> tuple[str, str]:
        name = op.text("sym_name") or ""
        return name, f"@{self._owners[name]}" if name in self._owners else ""

    def _region(self, op: BufferOp) -> Region:
        shape = "x".join(map(str, (*op.result.type.get_shape(), op.result.type.element_type)))
        return Region(op.integer("address"), op.size_bytes, *self._names(op), shape, self._at(op))

    def _static_descriptor(self, channel: DMAChannel, op: DMABDOp) -> Descriptor:
        buffer = op.operands[0].owner
        return Descriptor(
            op.integer("bd_id"),
            channel_name(channel.direction, channel.channel),
            (isinstance(buffer, AieOp) and buffer.text("sym_name")) or "",
            op.element_count * op.element_bytes,
            op.optional_integer("next_bd_id"),
            self._at(op),
        )

    def _descriptors(self, tile: Tile) -> list[Descriptor]:
        found: dict[int, Descriptor] = {}
        for number in range(self._hardware.limits(tile).descriptors if self._written else 0):
            address = self._hardware.address(tile, registers.descriptor_offset(self._hardware.kind(tile), number))
            if address in self._written:
                found[number] = Descriptor(number, "", "", None, None, self._cite(self._written[address]))
        for channel in self._programs.get(tile, ()):
            found |= {op.integer("bd_id"): self._static_descriptor(channel, op) for op in channel.descriptors}
        return [found[number] for number in sorted(found)]

    def _channels(self, tile: Tile) -> Iterator[Channel]:
        for direction in Direction:
            for number in range(self._hardware.limits(tile).channels):
                named = self._legend.channel(tile, direction, number)
                location: Where = named.location
                if not location and self._written:
                    queue = registers.channel_queue(self._hardware.kind(tile), direction, number)
                    location = self._written.get(self._hardware.address(tile, queue.offset))
                moved = self._moved.get((tile, direction, number, named.name))
                if location or moved:
                    yield Channel(channel_name(direction, number), named.name, moved, self._cite(location))
