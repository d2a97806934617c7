"""Carrying trace packets to the host: a packet id and a flow for each traced unit, all to one shim tile's DMA."""

from collections import defaultdict
from typing import NamedTuple

from xdsl.ir import Operation

from aiekit.array.overlay import assign_controller_id
from aiekit.array.trace.collection import START_EVENT, STOP_EVENT, Channel, Collector, Source, collect
from aiekit.array.trace.unit import Unit
from aiekit.diagnostics import warn
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import ShimDMAAllocationOp
from aiekit.dialects.aie.routing import FlowOp, PacketFlowOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aie.tiles import LogicalTileOp, TileIndex, tile_of
from aiekit.dialects.aie.trace import (
    TraceHostConfigOp,
    TraceOp,
    TracePacketOp,
    TraceStartEventOp,
    TraceStopEventOp,
    TraceTrigger,
    TraceUnit,
)
from aiekit.dialects.aie.trace_events import TraceEventAttr
from aiekit.dialects.aiex.fields import burst_code, check_range
from aiekit.dialects.base import error_at, int_attr, located, location_of, note_at, ops_of
from aiekit.dialects.scope import Scope
from aiekit.hardware.devices import LARGEST_PACKET_ID
from aiekit.hardware.kinds import Bundle, Direction, Port, Tile, TileKind

_USUAL_UNITS = {TileKind.CoreTile: TraceUnit.core, TileKind.MemTile: TraceUnit.memtile}
_CHANNELS = (0, 1)


class TraceOptions(NamedTuple):
    shim_channel: int = 1
    descriptor: int = 15
    first_packet_id: int = 1
    burst_length: int = 64
    distribute: bool = False  # use both channels of the shim tile
    lateral: bool = False  # leave by a column that has no cores
    lateral_column: int = -1  # which, if not the nearest


def _check_options(device: DeviceOp, options: TraceOptions) -> None:
    shim = device.hardware.kind_limits[TileKind.ShimNOCTile]
    check_range(device, "shim-channel", options.shim_channel, shim.channels)
    check_range(device, "default-bd-id", options.descriptor, shim.descriptors)
    burst_code(device, device.hardware, options.burst_length)


def _host_configs(device: DeviceOp) -> dict[RuntimeSequenceOp, TraceHostConfigOp]:
    sequences = ops_of(device.block, RuntimeSequenceOp)
    if not sequences:
        raise error_at(device, "a device with an aie.trace needs a runtime sequence to start it")
    configs: dict[RuntimeSequenceOp, TraceHostConfigOp] = {}
    for sequence in sequences:
        for config in ops_of(sequence.block, TraceHostConfigOp):
            config.check(Scope(device))
            if configs.setdefault(sequence, config) is not config:
                raise error_at(config, "a runtime sequence has only one aie.trace.host_config")
            first = next(iter(configs.values()))
            if config.integer("egress_shim_col") != first.integer("egress_shim_col"):
                raise error_at(config, "a device's traces leave by one column", note_at(first, "the other is here"))
    if not configs:
        raise error_at(sequences[0], "a runtime sequence needs an aie.trace.host_config to collect the traces")
    return configs


def _packet_ids(device: DeviceOp, traces: list[TraceOp], first: int) -> dict[TraceOp, int]:
    """Ids go out in the order of the tiles, so that the order of the traces does not change the routes."""
    stated: dict[int, TracePacketOp] = {}
    ids = {}
    for trace in traces:
        if (packet := trace.packet) and packet.id is not None:
            ids[trace] = packet.integer("id")
            if (other := stated.setdefault(ids[trace], packet)) is not packet:
                raise error_at(packet, f"two traces have packet id {ids[trace]}", note_at(other, "the other is here"))
    waiting = sorted((trace for trace in traces if trace not in ids), key=lambda trace: tile_of(trace.tile))
    free = [packet_id for packet_id in range(max(first, 1), LARGEST_PACKET_ID + 1) if packet_id not in stated]
    if len(free) < len(waiting):
        message = (
            f"{len(waiting)} traces need a packet id, and {len(free)} are free from {first} to {LARGEST_PACKET_ID}"
        )
        raise error_at(device, message, *(note_at(packet, f"this takes {taken}") for taken, packet in stated.items()))
    return ids | dict(zip(waiting, free, strict=False))


def _source(device: DeviceOp, trace: TraceOp, packet_id: int) -> Source:
    body, tile = trace.body.block, tile_of(trace.tile)
    packet = trace.packet
    if packet is None:
        usual = _USUAL_UNITS.get(device.hardware.kind(tile), TraceUnit.shimtile)
        packet = located(TracePacketOp.create(properties={"type": int_attr(usual)}), trace)
        assert body.first_op is not None
        body.insert_op_before(packet, body.first_op)
    packet.id = int_attr(packet_id)
    unit = Unit(device.hardware, tile, packet.integer("type") == TraceUnit.mem)
    if unit.memory_module and unit.kind is not TileKind.CoreTile:
        raise error_at(packet, f"type = mem is a core tile's memory module, and this is {unit}")
    starts, stops = ops_of(body, TraceStartEventOp), ops_of(body, TraceStopEventOp)
    if not starts or not stops:
        raise error_at(trace, f"this trace needs an aie.trace.{'stop' if starts else 'start'}")
    return Source(trace, unit, packet_id, starts[-1], stops[-1])


def _sources(device: DeviceOp, traces: list[TraceOp], first_id: int) -> list[Source]:
    ids = _packet_ids(device, traces, first_id)
    units: dict[Unit, Source] = {}
    for trace in traces:
        source = _source(device, trace, ids[trace])
        if (other := units.setdefault(source.unit, source)) is not source:
            raise error_at(trace, f"{source.unit} has one trace unit", note_at(other.trace, "this trace takes it"))
    return list(units.values())


def _held_channels(device: DeviceOp) -> defaultdict[int, dict[int, Operation]]:
    """What holds each shim channel that leads to the host, by column."""
    held: defaultdict[int, dict[int, Operation]] = defaultdict(dict)
    for op in device.block.ops:
        ends = [(dest.tile, dest.port) for dest in op.dests] if isinstance(op, PacketFlowOp) else []
        if isinstance(op, FlowOp):
            ends = [(op.dest, op.dest_port)]
        elif isinstance(op, ShimDMAAllocationOp) and op.integer("channel_dir") == Direction.S2MM:
            ends = [(op.tile, Port(Bundle.DMA, op.integer("channel_index")))]
        for value, port in ends:
            if port.bundle is Bundle.DMA and not (tile := tile_of(value)).row:
                held[tile.col].setdefault(port.channel, op)
    return held


def _egress(device: DeviceOp, column: int, options: TraceOptions) -> tuple[int, list[int]]:
    """The column that the traces leave by, and its free channels, the preferred one first."""
    hardware, held = device.hardware, _held_channels(device)
    busy = {core.position.col for core in ops_of(device.block, CoreOp)}
    forced = options.lateral and options.lateral_column >= 0
    for named in (column, options.lateral_column)[: 1 + forced]:
        if named not in hardware.noc_columns:
            raise error_at(device, f"traces cannot leave by column {named}: {hardware.name} has no shim DMA there")
    if forced:
        column = options.lateral_column
    spares = [col for col in sorted(hardware.noc_columns) if col not in busy and len(held[col]) < len(_CHANNELS)]
    if options.lateral and ((column in busy and not forced) or len(held[column]) >= len(_CHANNELS)):
        column = min(spares, key=lambda col: abs(col - column), default=column)
    free = sorted(set(_CHANNELS) - held[column].keys(), key=lambda channel: channel != options.shim_channel)
    if not free:
        notes = (note_at(op, f"this holds S2MM channel {channel}") for channel, op in held[column].items())
        message = f"the shim tile of column {column} has no channel left for traces; choose another egress_shim_col"
        raise error_at(device, message, *notes)
    return column, free


def _broadcast(triggers: list[TraceTrigger]) -> TraceTrigger | None:
    """The trigger whose channel the shim tile signals."""
    listening = [trigger for trigger in triggers if trigger.broadcast is not None]
    for other in listening:
        if other.broadcast != listening[0].broadcast:
            message = f"only broadcast {listening[0].integer('broadcast')} is signalled for you, not this one"
            warn(message, location_of(other), [note_at(listening[0], "the first trace chooses the channel")])
    return listening[0] if listening else None


def insert_trace_flows(device: DeviceOp, options: TraceOptions) -> None:
    for logical in ops_of(device.block, LogicalTileOp):
        raise error_at(logical, "this tile has no place yet: run --aie-place-tiles first")
    traces = ops_of(device.block, TraceOp)
    if not traces:
        return
    _check_options(device, options)
    configs = _host_configs(device)
    sources = _sources(device, traces, options.first_packet_id)
    wanted = next(iter(configs.values())).integer("egress_shim_col")
    tiles = TileIndex(device)
    column, free = _egress(device, wanted, options)
    tiles.get(Tile(wanted, 0))
    shim = tiles.get(Tile(column, 0))
    both = options.distribute and len(sources) > 1 and options.descriptor > 0
    channels = [Channel(number, options.descriptor - at) for at, number in enumerate(free[: 1 + both])]
    start, stop = _broadcast([source.start for source in sources]), _broadcast([source.stop for source in sources])
    controller = assign_controller_id(shim, device.hardware)
    collector = Collector(Unit(device.hardware, shim.tile), controller, channels, options.burst_length, start, stop)
    for sequence, config in configs.items():
        collect(sequence, config, collector, sources)
    for position, source in enumerate(sources):
        start_port = Port(Bundle.Trace, int(source.unit.memory_module))
        dest = shim.result, Port(Bundle.DMA, channels[position % len(channels)].number)
        flow = PacketFlowOp.make(source.packet_id, [(source.trace.tile, start_port)], [dest], keep_header=True)
        device.append(located(flow, source.trace))
        # A tile does not hear its own broadcast, so the collecting tile goes by the events that it broadcasts.
        for trigger, event in ((source.start, START_EVENT), (source.stop, STOP_EVENT)):
            if source.unit == collector.unit and trigger.broadcast is not None:
                trigger.broadcast, trigger.event = None, TraceEventAttr(event)
