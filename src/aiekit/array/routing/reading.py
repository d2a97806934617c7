"""A device's flows, as plain data."""

from collections.abc import Iterator

from aiekit.array.routing.settings import End
from aiekit.array.routing.streams import Flow
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.routing import FlowOp, PacketFlowOp
from aiekit.dialects.aie.tiles import tile_of
from aiekit.dialects.base import error_at, location_of
from aiekit.hardware.devices import LARGEST_PACKET_ID
from aiekit.hardware.packet_ids import matching

MAX_FLOWS = 100_000  # pairs of a source and a destination


def _pinned_hops(op: FlowOp | PacketFlowOp) -> tuple[tuple[End, End], ...]:
    return tuple((End(tile_of(tile), ingress), End(tile_of(tile), egress)) for tile, ingress, egress in op.waypoints)


def _packet_flows(op: PacketFlowOp) -> Iterator[Flow]:
    mask = op.integer("mask", LARGEST_PACKET_ID)
    if op.packet_id > LARGEST_PACKET_ID or not 0 <= mask <= LARGEST_PACKET_ID:
        raise error_at(op, f"a packet's id and mask lie between 0 and {LARGEST_PACKET_ID}")
    rest = matching(mask, op.packet_id), location_of(op), bool(op.integer("priority_route")), op.keep_header
    sources, dests = ([End(tile_of(end.tile), end.port) for end in ends] for ends in (op.sources, op.dests))
    hops = _pinned_hops(op)
    return (Flow(source, dest, *rest, hops) for source in sources for dest in dests)


def read_flows(device: DeviceOp) -> list[Flow]:
    flows: list[Flow] = []
    for op in device.block.ops:
        if isinstance(op, FlowOp):
            source, dest = (tile_of(tile) for tile in op.operands[:2])
            ends = End(source, op.source_port), End(dest, op.dest_port)
            flows.append(Flow(*ends, 0, location_of(op), hops=_pinned_hops(op)))
        elif isinstance(op, PacketFlowOp):
            if len(flows) + len(op.sources) * len(op.dests) > MAX_FLOWS:
                raise error_at(op, f"a device can have at most {MAX_FLOWS} pairs of a source and a destination")
            flows += _packet_flows(op)
    return flows
