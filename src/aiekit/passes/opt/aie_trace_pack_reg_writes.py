"""Merge the fields of each trace register into one value."""

from aiekit.array.trace.writes import pack_fields
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    pack_fields(device)
