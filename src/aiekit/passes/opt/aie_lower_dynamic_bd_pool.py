"""Refuse sequences whose descriptor ids would have to be chosen at run time. Others need no pool."""

from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex.tasks import TaskOp
from aiekit.dialects.base import ops_of
from aiekit.passes.sequences import refuse_runtime_flow, sequence_ops


def run(device: DeviceOp) -> None:
    for sequence in ops_of(device.block, RuntimeSequenceOp):
        ops = list(sequence_ops(sequence))
        if any(isinstance(op, TaskOp) for op in ops):
            refuse_runtime_flow(ops)
