"""Gives each end a DMA channel or a stream port that nothing else uses, and each packet-switched FIFO an id."""

from collections.abc import Collection, Iterable, Iterator

from xdsl.ir import Operation, SSAValue

from aiekit.array.fifos.plan import End, Fifo
from aiekit.diagnostics import Note
from aiekit.dialects.aie.attributes import PacketInfo, PacketInfoAttr
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import DMAEngine, ShimDMAAllocationOp
from aiekit.dialects.aie.objectfifo import ObjectFifoCreateOp
from aiekit.dialects.aie.routing import FlowOp, PacketFlowOp
from aiekit.dialects.aie.tiles import STREAM_PORTS, tile_like
from aiekit.dialects.base import error_at, note_at
from aiekit.hardware.devices import LARGEST_PACKET_ID, NEIGHBOUR_DMA_CHANNELS, Device
from aiekit.hardware.kinds import Bundle, Direction, Port, Tile, TileKind
from aiekit.hardware.packet_ids import IDS

Holders = dict[tuple[Tile | None, Bundle, Direction], dict[int, Operation]]
Claim = tuple[Operation, SSAValue, Direction, Port]
_ROLES = {Direction.MM2S: "output", Direction.S2MM: "input"}


def holders_of(ops: Iterable[Operation], more: Iterable[Claim] = ()) -> Holders:
    """The first op that takes each channel."""
    holders: Holders = {}
    claims = [(op, *claim) for op in ops for claim in _claims(op)]
    for op, tile, direction, (bundle, channel) in (*claims, *more):
        holders.setdefault((tile_like(tile, op).position, bundle, direction), {}).setdefault(channel, op)
    return holders


def assign_channels(fifos: Collection[Fifo], holders: Holders, hardware: Device) -> None:
    """Pinned ends choose first, then those whose buffers lie on a neighbour, as only the low channels reach it."""
    ends = [end for fifo in fifos if fifo.home is None for end in fifo.ends]
    for end in sorted(ends, key=lambda end: (end.port.channel is None, not _reaches_out(end))):
        held = holders.setdefault((end.tile, end.port.bundle, end.direction), {})
        if end.port.channel is not None and _can_share(end, held.get(end.port.channel), hardware):
            end.channel = end.port.channel
        else:
            end.channel = _choose(end, held, _usable(end, hardware))
        held[end.channel] = end.fifo.op


def _can_share(end: End, holder: Operation | None, hardware: Device) -> bool:
    """Packets can share a channel if its core starts each transfer, or if they name their receiving descriptors."""
    if not isinstance(holder, ObjectFifoCreateOp) or end.is_stream or not hardware.is_core(end.tile):
        return False
    return all(each.packet if end.produces else each.out_of_order for each in (holder.transport, end.fifo.op.transport))


def _claims(op: Operation) -> Iterator[tuple[SSAValue, Direction, Port]]:
    """The channels and stream ports that an op written by hand takes."""
    if isinstance(op, DMAEngine):
        numbered = (start for start in op.channels if start.endpoint is None)
        yield from ((op.tile, start.direction, Port(Bundle.DMA, start.channel)) for start in numbered)
    elif isinstance(op, ShimDMAAllocationOp):
        yield op.tile, op.direction, Port(Bundle.DMA, op.channel)
    elif isinstance(op, FlowOp):
        yield op.source, Direction.MM2S, op.source_port
        yield op.dest, Direction.S2MM, op.dest_port
    elif isinstance(op, PacketFlowOp):
        yield from ((source.tile, Direction.MM2S, source.port) for source in op.sources)
        yield from ((dest.tile, Direction.S2MM, dest.port) for dest in op.dests)


def _reaches_out(end: End) -> bool:
    pool = end.pool
    return pool is not None and any(tile != end.tile for tile in (pool.tile, *(b.tile for b in pool.buffers)))


def _usable(end: End, hardware: Device) -> int:
    if end.is_stream:
        return STREAM_PORTS
    # A shim tile without a DMA has as many ports to the programmable logic.
    kind = TileKind.ShimNOCTile if hardware.is_shim(end.tile) else hardware.kind(end.tile)
    channels = hardware.kind_limits[kind].channels
    return min(channels, NEIGHBOUR_DMA_CHANNELS) if _reaches_out(end) else channels


def _choose(end: End, held: dict[int, Operation], usable: int) -> int:
    pinned = end.port.channel
    for channel in range(usable):
        if channel not in held and pinned in (None, channel):
            return channel
    what = f"{_ROLES[end.direction]} {'stream port' if end.is_stream else 'DMA channel'}"
    if pinned is None:
        reach = " that reaches its buffers on the next tile" if _reaches_out(end) else ""
        message = f"tile {end.tile} has no free {what}{reach} for {end}"
    elif pinned in range(usable):
        message = f"{end} asks for {what} {pinned} of tile {end.tile}, which is taken"
    else:
        message = f"{end} asks for {what} {pinned} of tile {end.tile}, but can use only 0 to {usable - 1}"
    raise error_at(end.fifo.op, message, *(holder_note(held[n], what, n) for n in sorted(held) if pinned in (None, n)))


def holder_note(op: Operation, what: str, channel: int) -> Note:
    name = getattr(op, "fifo_name", None)
    return note_at(op, f"{what} {channel} is held by {f'@{name}' if name else f'this {op.name}'}")


def unused_packet_ids(ops: Collection[Operation], more: Iterable[int] = (), only_higher: bool = False) -> Iterator[int]:
    """Those above the highest that the design names, as in MLIR-AIE, and then those that it left out."""
    named = {*more, *(op.packet_id for op in ops if isinstance(op, PacketFlowOp))}
    routes = (op.properties.get("packet") for op in ops if op.name == "aie.route")
    named.update(packet.data.pkt_id for packet in routes if isinstance(packet, PacketInfoAttr))
    highest = max(named, default=-1)
    yield from (number for number in IDS if number > highest)
    if not only_higher:
        yield from (number for number in IDS if number < highest and number not in named)


def assign_packet_ids(
    device: DeviceOp, fifos: Collection[Fifo], ops: Collection[Operation], *, every: bool, only_higher: bool
) -> None:
    """With `every`, all FIFOs between DMAs travel in packets."""
    chosen = [fifo for fifo in fifos if fifo.home is None and (every or fifo.op.transport.packet)]
    stated = (fifo.op.transport.packet_id for fifo in chosen)
    fresh = unused_packet_ids(ops, [number for number in stated if number is not None], only_higher)
    for fifo in chosen:
        transport = fifo.op.transport
        if fifo.op.integer("plio") or any(end.is_stream for end in fifo.ends):
            if transport.packet:
                raise error_at(fifo.op, f"@{fifo.name} cannot travel in packets: only a DMA adds and strips headers")
            continue
        packet_id = next(fresh, None) if transport.packet_id is None else transport.packet_id
        if packet_id is None:
            which = "from the highest in use" if only_higher else "from 0"
            message = f"the packet ids, {which} to {LARGEST_PACKET_ID}, have run out"
            raise error_at(device, message, note_at(fifo.op, f"@{fifo.name} needs one more"))
        fifo.packet = PacketInfo(transport.packet_type, packet_id)
