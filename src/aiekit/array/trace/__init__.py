"""Tracing.

`flows` and `collection` carry trace packets to the host, `fields` turns a trace into register fields, and `writes`
packs those into register writes in the runtime sequence.
"""

from aiekit.dialects.aie.device import DeviceOp


def lower_traces(device: DeviceOp) -> None:
    """All the steps. A design without a trace imports none of them."""
    if any(op.name in ("aie.trace", "aie.trace.config") for op in device.block.ops):
        from aiekit.array.trace import fields, flows, writes

        flows.insert_trace_flows(device, flows.TraceOptions())
        fields.traces_to_configs(device)
        writes.pack_fields(device)
        writes.inline_configs(device)
