"""Give each descriptor of a runtime sequence's tasks an id, reusing those of tasks that are freed or awaited."""

from aiekit.control.sequence.channels import Site
from aiekit.control.sequence.ids import Claim, Pools, Tokens
from aiekit.control.sequence.ledger import Ledger
from aiekit.control.sequence.tasks import placed_channel
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma_bd import DMABDOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex.tasks import DMAAwaitTaskOp, DMAConfigureTaskOp, DMAFreeTaskOp, DMAStartTaskOp
from aiekit.dialects.base import AieOp, erase, int_attr, ops_of, walk
from aiekit.passes.sequences import refuse_runtime_flow, sequence_ops, unlowered_task


def run(device: DeviceOp) -> None:
    site = Site(device)
    for sequence in ops_of(device.block, RuntimeSequenceOp):
        ops = list(sequence_ops(sequence))
        # Such a sequence draws its ids while it runs.
        if any(op.name == "aiex.dma_bd_pool_pop" for op in ops):
            continue
        refuse_runtime_flow(ops)
        _assign([op for op in ops if isinstance(op, AieOp)], site)


def _assign(ops: list[AieOp], site: Site) -> None:
    pools, tokens, epoch = Pools(Ledger()), Tokens(), 0
    claims: dict[object, Claim] = {}
    for op in ops:
        if isinstance(op, DMAConfigureTaskOp):
            channel = placed_channel(op, op.operands[0].owner, site)
            claim = claims[op] = Claim(op, channel, pools.of(channel), epoch)
            descriptors = [inner for inner in walk(op) if isinstance(inner, DMABDOp)]
            numbers = claim.pool.claim(claim, [descriptor.optional_integer("bd_id") for descriptor in descriptors])
            for descriptor, number in zip(descriptors, numbers):
                descriptor.properties["bd_id"] = int_attr(number)
        elif isinstance(op, DMAStartTaskOp | DMAAwaitTaskOp | DMAFreeTaskOp):
            task = op.operands[0].owner
            if isinstance(task, DMAConfigureTaskOp) and task in claims:
                _use(op, claims[task], task.integer("issue_token") != 0, tokens)
            elif not isinstance(op, DMAStartTaskOp):
                raise unlowered_task(op)
        elif op.name == "aiex.npu.load_pdi":
            epoch += 1


def _use(op: AieOp, claim: Claim, token: bool, tokens: Tokens) -> None:
    if isinstance(op, DMAFreeTaskOp):
        claim.free(op)
        erase(op)
    elif isinstance(op, DMAAwaitTaskOp):
        if token:
            tokens.take(claim.channel, op)
        claim.awaited = True
        claim.release()
    elif token and "no_token" not in op.properties:
        tokens.issue(claim.channel)
