"""Replace each multicast with one flow per destination."""

from aiekit.array.multicast import lower_multicasts
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    lower_multicasts(device)
