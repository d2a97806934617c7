"""Turns the plan into buffers, locks, flows and shim allocations."""

from collections.abc import Iterable
from typing import Any

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, MemRefType, StringAttr, TensorType
from xdsl.ir import Attribute, Operation, SSAValue

from aiekit.array.fifos.plan import End, Fifo, Pool
from aiekit.array.fifos.pools import object_bytes
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import ShimDMAAllocationOp
from aiekit.dialects.aie.memory import BufferOp, LockOp
from aiekit.dialects.aie.routing import FlowOp, PacketFlowOp
from aiekit.dialects.aie.tiles import TileIndex, TileOp
from aiekit.dialects.base import int_attr, located
from aiekit.dialects.construct import insert, insert_before
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Bundle, Port


def write_pools(device: DeviceOp, pools: list[Pool], tiles: TileIndex) -> dict[str, SSAValue]:
    """The buffers and locks by name. They follow the last tile, latest pool first, as allocation goes by text order."""
    values: dict[str, SSAValue] = {}
    following = next(op for op in reversed(device.block.ops) if type(op) is TileOp).next_op
    for pool in reversed(pools):
        origin, memref = pool.owner.fifo.op, pool.owner.memref
        places = {tile: tiles.get(tile, origin).results[0] for tile in (pool.tile, *pool.neighbours)}
        ops: dict[str, Operation] = {}
        for name, tile, initial in pool.buffers:
            ops[name] = BufferOp.make(places[tile], memref, name, _tensor(initial, memref))
        for name, value in pool.locks:
            ops[name] = LockOp.make(places[pool.tile], None, value, name)
        insert(ops.values(), device.block, following, origin.location)
        values.update((name, op.results[0]) for name, op in ops.items())
    return values


def _tensor(initial: DenseIntOrFPElementsAttr | None, memref: MemRefType[Any]) -> Attribute | None:
    if initial is None:
        return None
    return DenseIntOrFPElementsAttr(TensorType(memref.element_type, memref.get_shape()), initial.data)


def move_after_pools(device: DeviceOp, users: Iterable[Operation], values: dict[str, SSAValue]) -> None:
    """A core or DMA op that was written before the last tile has to follow the buffers and locks that it now uses."""
    last = next(reversed(values.values()), None)
    if last is None or not isinstance(last.owner, Operation):
        return
    users, early = set(users), []
    for op in device.block.ops:
        if op is last.owner:
            break
        if op in users:
            early.append(op)
    for op in early:
        device.block.detach_op(op)
    insert(early, device.block, last.owner.next_op)


def write_flows(fifo: Fifo, tiles: TileIndex, hardware: Device) -> None:
    def terminal(end: End) -> tuple[SSAValue, Port]:
        bundle = Bundle.PLIO if plio and hardware.is_shim(end.tile) else end.port.bundle
        return tiles.get(end.tile).results[0], Port(bundle, end.channel)

    plio = fifo.op.integer("plio")
    source, *dests = map(terminal, fifo.ends)
    flows: list[Operation]
    if fifo.packet is None:
        flows = [FlowOp.make(*source, *dest) for dest in reversed(dests)]
    else:
        flows = [PacketFlowOp.make(fifo.packet.pkt_id, [source], reversed(dests))]
        if fifo.first_tag:
            flows[0].properties["keep_pkt_header"] = int_attr(1, 1)
    insert_before([located(flow, fifo.op) for flow in flows], fifo.op)


def shim_allocation(end: End, name: str, tiles: TileIndex) -> ShimDMAAllocationOp:
    """It also records the FIFO's name and, if the far end moves whole objects under locks, their size."""
    fifo = end.fifo
    packet = fifo.packet if end.produces else None
    plio = bool(fifo.op.integer("plio"))
    op = ShimDMAAllocationOp.make(name, tiles.get(end.tile).result, end.direction, end.channel, plio, packet)
    op.attributes["fifo_name"] = StringAttr(fifo.name)
    far = fifo.ends[end.produces]
    if far.pool is not None and far.pool.buffers and far.pool.locks:
        # A link passes nothing on until its own object is full, and that may be the larger.
        fills_link = end.produces and far.link is not None and not far.link.pieces
        op.attributes["object_bytes"] = int_attr(object_bytes(far.pool.owner if fills_link else far), 64)
    return located(op, fifo.op)
