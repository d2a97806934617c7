"""Routing. `find_routes` searches on plain data and leaves the design as it is; `writing` turns its result into ops."""

from collections import defaultdict

from aiekit.array.routing.reading import read_flows
from aiekit.array.routing.router import Routes, route
from aiekit.array.routing.settings import Switch, Switches
from aiekit.dialects.aie.device import DeviceOp


def find_routes(device: DeviceOp, *, circuits: bool = True, packets: bool = True) -> Routes:
    """Settings that carry the device's flows, or an error that says why there are none."""
    flows = [flow for flow in read_flows(device) if (packets if flow.ids else circuits)]
    fixed: Switches = defaultdict(Switch)
    if any(op.name in ("aie.switchbox", "aie.shim_mux") for op in device.block.ops):
        from aiekit.array.routing.fixed import read_switches

        fixed = read_switches(device)
    return route(device.hardware, fixed, flows, by_packets=bool(device.integer("has_ctrl_pkt_overlay")))
