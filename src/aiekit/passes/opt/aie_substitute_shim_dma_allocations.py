"""Give each task that names a shim allocation its tile, direction and channel instead."""

from aiekit.control.sequence.channels import Site
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex.tasks import DMAConfigureTaskForOp
from aiekit.dialects.base import replace
from aiekit.passes.sequences import sequence_ops, task_on_channel


def run(device: DeviceOp) -> None:
    site = Site(device)
    for op in sequence_ops(device):
        if isinstance(op, DMAConfigureTaskForOp):
            task = task_on_channel(op, site, list(op.operands), op.detach_region(0))
            replace(op, [task], task.results)
