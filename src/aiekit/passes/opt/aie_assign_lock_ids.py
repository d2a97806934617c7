"""Give an id to each lock that has none."""

from aiekit.array.locks import assign_lock_ids
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    assign_lock_ids(device)
