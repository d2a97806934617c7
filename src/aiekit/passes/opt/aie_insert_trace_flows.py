"""Add the packet flows and the runtime writes that carry traces to the host."""

from aiekit.array.trace.flows import TraceOptions, insert_trace_flows
from aiekit.dialects.aie.device import DeviceOp

_USUAL = TraceOptions()


def run(
    device: DeviceOp,
    *,
    shim_channel: int = _USUAL.shim_channel,
    default_bd_id: int = _USUAL.descriptor,
    packet_id_start: int = _USUAL.first_packet_id,
    burst_length: int = _USUAL.burst_length,
    distribute_channels: bool = _USUAL.distribute,
    lateral_routing: bool = _USUAL.lateral,
    lateral_target_col: int = _USUAL.lateral_column,
) -> None:
    channel = shim_channel, default_bd_id, packet_id_start, burst_length
    insert_trace_flows(device, TraceOptions(*channel, distribute_channels, lateral_routing, lateral_target_col))
