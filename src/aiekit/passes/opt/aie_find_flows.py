"""Add the flows that the switch settings carry."""

from aiekit.array.routing.recovery import recover_flows
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    recover_flows(device)
