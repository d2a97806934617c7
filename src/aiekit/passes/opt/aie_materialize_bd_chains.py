"""Turn each start of an aie.bd_chain into a task that holds a copy of the chain."""

from aiekit.control.sequence.channels import Site
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex.chains import ChainStart
from aiekit.dialects.aiex.tasks import DMAStartTaskOp
from aiekit.dialects.base import replace
from aiekit.dialects.construct import clone
from aiekit.passes.sequences import sequence_ops, task_on_channel


def run(device: DeviceOp) -> None:
    site = Site(device)
    for op in sequence_ops(device):
        if isinstance(op, ChainStart):
            body = clone(op.chain(site.scope), {}).detach_region(0)
            entry = body.blocks[0]
            for parameter, argument in zip(entry.args, op.operands):
                parameter.replace_all_uses_with(argument)
            for parameter in reversed(entry.args):
                entry.erase_arg(parameter)
            task = task_on_channel(op, site, [], body)
            replace(op, [task, DMAStartTaskOp.create(operands=task.results)], task.results)
