"""Replace cascade flows with each core's cascade directions."""

from aiekit.array.cascades import lower_cascade_flows
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    lower_cascade_flows(device)
