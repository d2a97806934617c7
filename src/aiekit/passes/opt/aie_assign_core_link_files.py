"""List on each core the link_with files of the functions that it calls."""

from aiekit.array.link_files import assign_link_files
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    assign_link_files(device)
