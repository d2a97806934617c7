"""Refuse the reset of a DMA channel whose locks no aiex.set_lock gives their values back."""

from aiekit.control.resets import check_rearms
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    check_rearms(device)
