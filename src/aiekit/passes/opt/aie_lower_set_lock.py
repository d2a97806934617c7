"""Turn aiex.set_lock into a write of the lock's register."""

from aiekit.control.resets import lock_write
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex.npu import NpuWrite32Op
from aiekit.dialects.aiex.resets import SetLockOp
from aiekit.dialects.aiex.words import with_words
from aiekit.dialects.base import int_attr, replace, walk


def run(device: DeviceOp) -> None:
    hardware = device.hardware
    for op in walk(device):
        if isinstance(op, SetLockOp):
            write = lock_write(op, op.lock_op, op.constant or 0, hardware)
            (column, row), offset = hardware.split_address(write.address)
            ops = with_words(NpuWrite32Op, offset, op.value, column=int_attr(column), row=int_attr(row))
            replace(op, ops)
