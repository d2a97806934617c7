"""Drop the memory space of every memref."""

from aiekit.cores.lowering import normalize_address_spaces
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    normalize_address_spaces(device)
