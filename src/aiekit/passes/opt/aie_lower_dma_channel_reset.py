"""Turn channel resets into pulses, and a FIFO's reset into pulses, lock values and queue pushes."""

from xdsl.ir import Operation

from aiekit.control.resets import plan_rearm, pulse
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.objectfifo_rearm import ObjectFifoRearmBindingOp
from aiekit.dialects.aiex.npu import NpuPushQueueOp
from aiekit.dialects.aiex.resets import DmaChannelResetForOp, DmaChannelResetOp, SetLockOp
from aiekit.dialects.aiex.words import with_words
from aiekit.dialects.base import int_attr, ops_of, replace, walk
from aiekit.dialects.scope import Scope
from aiekit.passes.resets import pulse_ops


def _rearm_ops(op: DmaChannelResetForOp, scope: Scope) -> list[Operation]:
    plan = plan_rearm(op, scope)
    ops = pulse_ops(plan.resets, scope.hardware)
    for lock, value in plan.locks:
        ops += with_words(SetLockOp, lock.result, value)
    for (tile, direction, index), head, repeat in plan.pushes:
        channel = dict(zip(("column", "row", "direction", "channel"), map(int_attr, (*tile, direction, index))))
        ops += with_words(NpuPushQueueOp, repeat, head, issue_token=int_attr(0, 1), **channel)
    return ops


def run(device: DeviceOp) -> None:
    scope = Scope(device)
    for op in walk(device):
        if isinstance(op, DmaChannelResetOp):
            replace(op, pulse_ops(pulse(op, scope), scope.hardware))
        elif isinstance(op, DmaChannelResetForOp):
            replace(op, _rearm_ops(op, scope))
    for binding in ops_of(device.block, ObjectFifoRearmBindingOp):
        device.block.erase_op(binding)
