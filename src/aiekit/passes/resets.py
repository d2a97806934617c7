"""What the passes that lower resets share."""

from collections.abc import Iterable

from xdsl.ir import Operation

from aiekit.commands import MaskWrite
from aiekit.dialects.aiex.npu import NpuMaskWrite32Op
from aiekit.dialects.aiex.words import with_words
from aiekit.dialects.base import int_attr
from aiekit.hardware.devices import Device


def pulse_ops(writes: Iterable[MaskWrite], hardware: Device) -> list[Operation]:
    """Masked writes as ops that name their tile and an offset in it."""
    ops = []
    for write in writes:
        (column, row), offset = hardware.split_address(write.address)
        ops += with_words(NpuMaskWrite32Op, offset, write.value, write.mask, column=int_attr(column), row=int_attr(row))
    return ops
