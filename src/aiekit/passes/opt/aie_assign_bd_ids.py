"""Give an id to each static buffer descriptor that has none, and link the chains."""

from aiekit.array.descriptors import assign_descriptor_ids
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    assign_descriptor_ids(device)
