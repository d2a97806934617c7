"""Writes chains into the tiles' DMA ops, after any channels that the user wrote there."""

from collections.abc import Mapping

from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation, Region, SSAValue

from aiekit.array.fifos.building import Constants, insert_before
from aiekit.array.fifos.chains import Chain, Transfer
from aiekit.array.fifos.plan import End
from aiekit.dialects.aie.device import DeviceOp, EndOp, TileIndex, tile_like
from aiekit.dialects.aie.dma import DMAEngine, DMAOp, DMAStartOp, MemOp, MemTileDMAOp, NextBDOp, ShimDMAOp
from aiekit.dialects.aie.dma_bd import DMABDOp, DMABDPACKETOp
from aiekit.dialects.aie.dma_rules import check_descriptor
from aiekit.dialects.aie.memory import UseLockOp
from aiekit.dialects.base import error_at, int_attr, located
from aiekit.hardware.kinds import Tile, TileKind

_ENGINE_CLASSES: dict[TileKind, type[DMAEngine]] = {
    TileKind.CoreTile: MemOp,
    TileKind.MemTile: MemTileDMAOp,
    TileKind.ShimNOCTile: ShimDMAOp,
}


class EngineWriter:
    """`values` gives the pools' buffers and locks by name."""

    def __init__(self, device: DeviceOp, tiles: TileIndex, values: Mapping[str, SSAValue]) -> None:
        self._device = device
        self._hardware = device.hardware
        self._tiles = tiles
        self._values = values
        self._constants: dict[DMAEngine, Constants] = {}
        self._checked: set[object] = set()
        self._engines: dict[Tile | None, DMAEngine] = {}
        for op in device.block.ops:
            if isinstance(op, DMAEngine):
                self._engines.setdefault(tile_like(op.tile, op).position, op)

    @property
    def written(self) -> list[DMAEngine]:
        return list(self._constants)

    def write(self, end: End, chain: Chain) -> None:
        engine, origin = self._engine(end), end.fifo.op
        blocks = [Block() for _ in chain.transfers]
        if any(isinstance(op, DMAOp) for op in engine.body.blocks[0].ops):
            channel = self._as_regions(engine, end, chain, blocks)
        else:
            channel = self._as_blocks(engine, end, chain, blocks)
        located(channel, origin)
        if chain.padding and origin.padValue is not None:
            channel.properties["pad_value"] = origin.padValue
        if engine not in self._constants:
            self._constants[engine] = Constants(engine.body.blocks[0], origin)
        for block, transfer in zip(blocks, chain.transfers, strict=True):
            ops = [located(op, origin) for op in self._descriptor(engine, end, chain, transfer)]
            if block.last_op is None:
                block.add_ops(ops)
            else:
                insert_before(ops, block.last_op)

    def _engine(self, end: End) -> DMAEngine:
        if end.tile not in self._engines:
            kind = _ENGINE_CLASSES.get(self._hardware.kind(end.tile))
            if kind is None:
                raise error_at(end.fifo.op, f"tile {end.tile} has no DMA to move the buffers of {end}")
            body = Region(Block([located(EndOp.create(), end.fifo.op)]))
            self._engines[end.tile] = located(kind.make(self._tiles.get(end.tile).result, body), end.fifo.op)
            self._device.append(self._engines[end.tile])
        return self._engines[end.tile]

    def _as_blocks(self, engine: DMAEngine, end: End, chain: Chain, blocks: list[Block]) -> Operation:
        """Splice an `aie.dma_start` and its blocks in after the engine's last one."""
        previous, following = None, engine.body.blocks[0]
        seen = set()
        while isinstance(following.last_op, DMAStartOp) and following not in seen:
            seen.add(following)
            previous, following = following.last_op, following.last_op.successors[1]
        start = DMAStartOp.make(end.direction, end.channel, blocks[0], following, chain.runs - 1)
        closing = [] if chain.loops else [Block([located(EndOp.create(), end.fifo.op)])]
        for block, successor in zip(blocks, [*blocks[1:], *(closing or blocks[:1])], strict=True):
            block.add_op(located(NextBDOp.make(successor), end.fifo.op))
        head = Block([start])
        engine.body.insert_block_before([head, *blocks, *closing], following)
        if previous is not None:
            previous.successors[1] = head
        return start

    def _as_regions(self, engine: DMAEngine, end: End, chain: Chain, blocks: list[Block]) -> Operation:
        """Add an `aie.dma`, which is the form that the user chose for this engine."""
        properties = {
            "channel_dir": int_attr(end.direction),
            "channel_index": int_attr(end.channel),
            "repeat_count": int_attr(chain.runs - 1),
            "loop": int_attr(chain.loops, 1),
        }
        channel = DMAOp.create(result_types=[i1], properties=properties, regions=[Region(block) for block in blocks])
        assert engine.body.block.last_op is not None
        insert_before([channel], engine.body.block.last_op)
        return channel

    def _descriptor(self, engine: DMAEngine, end: End, chain: Chain, transfer: Transfer) -> list[Operation]:
        buffer = self._values[transfer.buffer] if isinstance(transfer.buffer, str) else transfer.buffer
        descriptor = DMABDOp.make(buffer, transfer.offset, transfer.length, end.layout, chain.padding)
        shape = (type(engine), id(buffer.type), transfer.offset, transfer.length, end.layout, chain.padding)
        if shape not in self._checked:
            self._checked.add(shape)
            check_descriptor(located(descriptor, end.fifo.op), engine, self._hardware)
        ops: list[Operation] = [descriptor]
        packet = end.fifo.packet
        if packet is not None and end.produces:
            fields = {"packet_type": int_attr(packet.pkt_type), "packet_id": int_attr(packet.pkt_id)}
            ops.insert(0, DMABDPACKETOp.create(properties=fields))
        if transfer.locks is None:
            return ops
        constant = self._constants[engine]
        take, give = (UseLockOp.make(self._values[lock], action, constant(n)) for lock, action, n in transfer.locks)
        return [take, *ops, give]
