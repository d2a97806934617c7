"""Writes chains into the tiles' DMA ops, after any channels that the user wrote there."""

from collections.abc import Mapping

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from aiekit.array.fifos.chains import Chain, Transfer
from aiekit.array.fifos.constants import Constants
from aiekit.array.fifos.plan import End
from aiekit.dialects.aie.device import DeviceOp, EndOp
from aiekit.dialects.aie.dma import DMAChannel, DMAEngine, DMAOp, DMAStartOp, MemOp, MemTileDMAOp, NextBDOp, ShimDMAOp
from aiekit.dialects.aie.dma_bd import DMABDOp, DMABDPACKETOp
from aiekit.dialects.aie.dma_rules import check_descriptor
from aiekit.dialects.aie.memory import UseLockOp
from aiekit.dialects.aie.tiles import TileIndex, tile_like
from aiekit.dialects.base import error_at, int_attr, located
from aiekit.dialects.construct import empty_block, insert, insert_before, insert_blocks
from aiekit.hardware.kinds import Tile, TileKind

_ENGINE_CLASSES: dict[TileKind, type[DMAEngine]] = {
    TileKind.CoreTile: MemOp,
    TileKind.MemTile: MemTileDMAOp,
    TileKind.ShimNOCTile: ShimDMAOp,
}


def _block_of(op: Operation, end: End) -> Block:
    block = empty_block()
    insert([op], block, location=end.fifo.op.location)
    return block


class _Program:
    """One tile's DMA op, and the place where its next channel goes."""

    def __init__(self, engine: DMAEngine) -> None:
        self.engine = engine
        self.constant = Constants(engine)
        self._last_start: Operation | None = None
        self._exit = engine.body.blocks[0]
        self._has_regions = any(isinstance(op, DMAOp) for op in self._exit.ops)
        seen = set()
        while isinstance(self._exit.last_op, DMAStartOp) and self._exit not in seen:
            seen.add(self._exit)
            self._last_start, self._exit = self._exit.last_op, self._exit.last_op.successors[1]

    def add_channel(self, end: End, chain: Chain, blocks: list[Block]) -> DMAChannel:
        return (self._add_regions if self._has_regions else self._add_blocks)(end, chain, blocks)

    def _add_blocks(self, end: End, chain: Chain, blocks: list[Block]) -> DMAChannel:
        start = DMAStartOp.make(end.direction, end.channel, blocks[0], self._exit, chain.runs - 1)
        closing = [] if chain.loops else [_block_of(EndOp.create(), end)]
        for block, successor in zip(blocks, [*blocks[1:], *(closing or blocks[:1])], strict=True):
            insert([NextBDOp.make(successor)], block, location=end.fifo.op.location)
        head = _block_of(start, end)
        insert_blocks([head, *blocks, *closing], self._exit)
        if self._last_start is None:
            self.constant = Constants(self.engine)
        else:
            self._last_start.successors[1] = head
        self._last_start = start
        return start

    def _add_regions(self, end: End, chain: Chain, blocks: list[Block]) -> DMAChannel:
        """An `aie.dma`, since that is the form which the user chose for this tile, and the two do not mix."""
        properties = {
            "channel_dir": int_attr(end.direction),
            "channel_index": int_attr(end.channel),
            "repeat_count": int_attr(chain.runs - 1),
            "loop": int_attr(chain.loops, 1),
        }
        channel = DMAOp.create(result_types=[i1], properties=properties, regions=[Region(block) for block in blocks])
        assert self._exit.last_op is not None
        insert_before([located(channel, end.fifo.op)], self._exit.last_op)
        return channel


class EngineWriter:
    """`values` gives the pools' buffers and locks by name."""

    def __init__(self, device: DeviceOp, tiles: TileIndex, values: Mapping[str, SSAValue]) -> None:
        self.channels_written = 0
        self._device = device
        self._hardware = device.hardware
        self._tiles = tiles
        self._values = values
        self._programs: dict[Tile, _Program] = {}
        # The properties of each different descriptor, which is checked once.
        self._shapes: dict[object, dict[str, Attribute]] = {}
        engines = [op for op in device.block.ops if isinstance(op, DMAEngine)]
        self._written_by_user = {tile_like(op.tile, op).position: op for op in reversed(engines)}

    @property
    def engines(self) -> list[DMAEngine]:
        return [program.engine for program in self._programs.values()]

    def write(self, end: End, chain: Chain) -> DMAChannel:
        self.channels_written += 1
        if end.tile not in self._programs:
            self._programs[end.tile] = _Program(self._written_by_user.get(end.tile) or self._new_engine(end))
        program, origin = self._programs[end.tile], end.fifo.op
        blocks = [empty_block() for _ in chain.transfers]
        channel = program.add_channel(end, chain, blocks)
        if chain.padding and origin.padValue is not None:
            channel.properties["pad_value"] = origin.padValue
        for block, transfer in zip(blocks, chain.transfers, strict=True):
            insert(self._descriptor(program, end, chain, transfer), block, block.last_op, origin.location)
        return channel

    def _new_engine(self, end: End) -> DMAEngine:
        kind = _ENGINE_CLASSES.get(self._hardware.kind(end.tile))
        if kind is None:
            raise error_at(end.fifo.op, f"tile {end.tile} has no DMA to move the buffers of {end}")
        engine = kind.make(self._tiles.get(end.tile).result, Region(_block_of(EndOp.create(), end)))
        self._device.append(located(engine, end.fifo.op))
        return engine

    def _descriptor(self, program: _Program, end: End, chain: Chain, transfer: Transfer) -> list[Operation]:
        name, offset, length, locks = transfer
        buffer = self._values[name] if isinstance(name, str) else name
        shape = (type(program.engine), id(buffer.type), offset, length, end.layout, chain.padding)
        if shape in self._shapes:
            descriptor = DMABDOp.create(operands=[buffer], properties=self._shapes[shape])
        else:
            descriptor = located(DMABDOp.make(buffer, offset, length, end.layout, chain.padding), end.fifo.op)
            check_descriptor(descriptor, program.engine, self._hardware)
            self._shapes[shape] = descriptor.properties
        ops: list[Operation] = [descriptor]
        packet = end.fifo.packet
        if packet is not None and end.produces:
            fields = {"packet_type": int_attr(packet.pkt_type), "packet_id": int_attr(packet.pkt_id)}
            ops.insert(0, DMABDPACKETOp.create(properties=fields))
        if locks is None:
            return ops
        take, give = [UseLockOp.make(self._values[lock], action, program.constant(n)) for lock, action, n in locks]
        return [take, *ops, give]
