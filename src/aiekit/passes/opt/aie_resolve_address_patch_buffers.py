"""Replace the buffer that an address patch names with its argument's number and its offset."""

from aiekit.control.sequence.values import Values
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex.npu import NpuAddressPatchOp
from aiekit.passes.sequences import point_patch, sequence_ops


def run(device: DeviceOp) -> None:
    values = Values()
    for op in sequence_ops(device):
        if isinstance(op, NpuAddressPatchOp) and op.buffer is not None:
            point_patch(op, values.view(op.buffer, op), values)
