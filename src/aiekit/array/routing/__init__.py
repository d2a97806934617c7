"""Routing. `find_routes` searches on plain data and leaves the design as it is; `writing` turns its result into ops."""

from collections import defaultdict

from aiekit.array.routing.reading import read_flows
from aiekit.array.routing.router import Routes, route
from aiekit.array.routing.settings import Switch, Switches
from aiekit.array.routing.streams import Flow
from aiekit.dialects.aie.device import DeviceOp
from aiekit.hardware.kinds import Tile


def find_routes(device: DeviceOp, *, circuits: bool = True, packets: bool = True) -> Routes:
    """Settings that carry the device's flows, or an error that says why there are none."""
    flows = read_flows(device)
    pinned = bool(device.integer("has_ctrl_pkt_overlay"))
    closed = _out_of_reach(device, flows) if pinned else []
    fixed: Switches = defaultdict(Switch)
    if any(op.name in ("aie.switchbox", "aie.shim_mux") for op in device.block.ops):
        from aiekit.array.routing.fixed import read_switches

        fixed = read_switches(device)
    wanted = [flow for flow in flows if (packets if flow.ids else circuits)]
    return route(device.hardware, fixed, wanted, pinned=pinned, closed=closed)


def _out_of_reach(device: DeviceOp, flows: list[Flow]) -> list[Tile]:
    """The tiles whose switches control packets cannot set. The overlay has a flow to each tile that it reaches."""
    reached = {end.tile for flow in flows for end in (flow.source, flow.dest)}
    return [tile for tile in device.hardware.tiles() if tile not in reached]
