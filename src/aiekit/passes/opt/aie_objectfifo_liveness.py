"""Refuse a broadcast objectFIFO that is too shallow for the repeat counts that it is coupled to."""

from aiekit.array.fifos.liveness import check_liveness
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    check_liveness(device)
