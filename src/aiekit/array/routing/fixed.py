"""The switch settings that a device already has, as plain data."""

from collections import defaultdict

from aiekit.array.routing.settings import Rule, Switch, Switches
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.switchbox import ConnectOp, MasterSetOp, PacketRulesOp, ShimMuxOp, SwitchboxOp
from aiekit.dialects.base import location_of, ops_of


def _read_switchbox(box: SwitchboxOp, switch: Switch) -> None:
    for op in box.block.ops:
        if isinstance(op, ConnectOp):
            switch.connects.setdefault(op.source_port, []).append(op.dest_port)
        elif isinstance(op, MasterSetOp):
            switch.masters[op.dest_port] = op.selects
        elif isinstance(op, PacketRulesOp):
            switch.rules[op.source_port] = [Rule(*rule.pattern, rule.select) for rule in op.rules]
        if isinstance(op, ConnectOp | PacketRulesOp):
            switch.locations[op.source_port, False] = location_of(op)
        if isinstance(op, ConnectOp | MasterSetOp):
            switch.locations[op.dest_port, True] = location_of(op)


def read_switches(device: DeviceOp) -> Switches:
    switches: Switches = defaultdict(Switch)
    for op in device.block.ops:
        if isinstance(op, SwitchboxOp):
            _read_switchbox(op, switches[op.position])
        elif isinstance(op, ShimMuxOp):
            switches[op.position].mux |= {c.source_port: c.dest_port for c in ops_of(op.block, ConnectOp)}
    return switches
