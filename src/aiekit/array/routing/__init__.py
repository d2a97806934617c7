"""Routing. `find_routes` searches on plain data and leaves the design as it is; `writing` turns its result into ops."""

from aiekit.array.routing.reading import read_flows, read_switches
from aiekit.array.routing.router import Routes, route
from aiekit.dialects.aie.device import DeviceOp


def find_routes(device: DeviceOp, *, circuits: bool = True, packets: bool = True) -> Routes:
    """Settings that carry the device's flows, or an error that says why there are none."""
    flows = [flow for flow in read_flows(device) if (packets if flow.ids else circuits)]
    pinned = bool(device.integer("has_ctrl_pkt_overlay"))
    return route(device.hardware, read_switches(device), flows, pinned=pinned)
