"""What the user calls the things at each address, and where the source defines them. No result depends on it."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import NamedTuple

from aiekit.diagnostics import Location
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import Directed, DMAChannel, DMAEngine, ShimDMAAllocationOp
from aiekit.dialects.aie.memory import BufferOp, LockOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import AieOp, location_of, walk
from aiekit.hardware.kinds import Direction, Tile

ChannelKey = tuple[Tile, Direction, int]


class Named(NamedTuple):
    name: str = ""
    location: Location | None = None
    fifo: str = ""  # the objectFIFO that a lock was made for


class NamedBuffer(NamedTuple):
    address: int
    size: int
    name: str
    tile: Tile
    op: BufferOp


def _first_buffer(channel: DMAChannel) -> str:
    buffers = (descriptor.operands[0].owner for descriptor in channel.descriptors)
    return next((buffer.text("sym_name") or "" for buffer in buffers if isinstance(buffer, AieOp)), "")


class Legend:
    """The names of one lowered device. The mappings give the objectFIFO that each lock and channel was made for."""

    def __init__(
        self,
        device: DeviceOp | None = None,
        fifo_of_lock: Mapping[str, str] = {},
        fifo_of_channel: Mapping[ChannelKey, str] = {},
    ) -> None:
        self.device = device.sym_name if device else ""
        self.buffers: dict[str, NamedBuffer] = {}
        self._fifo_of_lock = fifo_of_lock
        self._fifo_of_channel = fifo_of_channel
        self._tile_buffers: dict[Tile, list[NamedBuffer]] = {}
        self._locks: dict[tuple[Tile, int], Named] = {}
        self._channels: dict[ChannelKey, Named] = {}
        for holder in device.block.ops if device else ():
            if isinstance(holder, BufferOp | LockOp | ShimDMAAllocationOp):
                self._add(holder)
            elif holder.regions and not isinstance(holder, RuntimeSequenceOp):
                for op in walk(holder):
                    if isinstance(op, DMAChannel) and isinstance(holder, DMAEngine):
                        self._add_channel(holder.position, op, _first_buffer(op))
                    elif isinstance(op, BufferOp | LockOp):
                        self._add(op)
        for buffers in self._tile_buffers.values():
            buffers.sort(key=lambda buffer: buffer.address)

    def _add(self, op: BufferOp | LockOp | ShimDMAAllocationOp) -> None:
        name = op.text("sym_name") or ""
        if isinstance(op, ShimDMAAllocationOp):
            self._add_channel(op.position, op, f"@{name}")
        elif isinstance(op, LockOp):
            self._locks[op.position, op.integer("lockID")] = Named(
                name, location_of(op), self._fifo_of_lock.get(name, "")
            )
        else:
            self.buffers[name] = buffer = NamedBuffer(op.integer("address"), op.size_bytes, name, op.position, op)
            self._tile_buffers.setdefault(op.position, []).append(buffer)

    def _add_channel(self, tile: Tile, op: Directed, name: str) -> None:
        key = tile, op.direction, op.channel
        fifo = self._fifo_of_channel.get(key)
        self._channels.setdefault(key, Named(f"@{fifo}" if fifo else name, location_of(op)))

    def channel(self, tile: Tile, direction: Direction, number: int) -> Named:
        return self._channels.get((tile, direction, number), Named())

    def lock(self, tile: Tile, number: int) -> Named:
        return self._locks.get((tile, number), Named())

    def buffer_at(self, tile: Tile, address: int) -> NamedBuffer | None:
        buffers = self._tile_buffers.get(tile, [])
        index = bisect_right(buffers, address, key=lambda buffer: buffer.address) - 1
        return buffers[index] if index >= 0 and address < buffers[index].address + buffers[index].size else None
