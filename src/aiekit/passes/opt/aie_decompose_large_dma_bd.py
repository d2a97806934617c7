"""Split each transfer whose sizes one descriptor cannot hold into ones that it can, in the same order."""

from xdsl.ir import Block

from aiekit.control.sequence.chains import Link, blocks_of, link_of
from aiekit.control.sequence.channels import Channel, Site
from aiekit.control.sequence.transfers import SpareIds, transfer_channel
from aiekit.control.sequence.values import Values
from aiekit.diagnostics import AiekitError, collect_warnings, warn
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import NextBDOp, ShimDMAAllocationOp
from aiekit.dialects.aie.dma_bd import DMABDOp, Pattern
from aiekit.dialects.aie.memory import UseLockOp
from aiekit.dialects.aie.tiles import tile_like
from aiekit.dialects.aiex.fields import FALSE
from aiekit.dialects.aiex.tasks import DMAConfigureTaskForOp, DMAConfigureTaskOp, TaskOp
from aiekit.dialects.aiex.transfers import NpuDmaMemcpyNdOp
from aiekit.dialects.base import AieOp, int_attr, located, location_of, replace
from aiekit.dialects.construct import clone
from aiekit.hardware.kinds import Direction
from aiekit.passes.sequences import sequence_ops


def run(device: DeviceOp) -> None:
    site, values, spares = Site(device), Values(), SpareIds()
    for op in sequence_ops(device):
        if isinstance(op, NpuDmaMemcpyNdOp) and _is_placed(op, "metadata", site):
            _split_transfer(op, transfer_channel(op, site), spares)
        elif isinstance(op, DMAConfigureTaskForOp) and _is_placed(op, "alloc", site):
            _split_task(op, site.channel_named(op.text("alloc") or "", op), values)
        elif isinstance(op, DMAConfigureTaskOp) and (tile := tile_like(op.tile, op).position):
            _split_task(op, site.channel_at(tile, op.integer("direction"), op.integer("channel"), op), values)


def _is_placed(op: AieOp, attribute: str, site: Site) -> bool:
    allocation = site.scope.symbols.get(op.text(attribute) or "")
    return isinstance(allocation, ShimDMAAllocationOp) and tile_like(allocation.tile).position is not None


def _split_transfer(op: NpuDmaMemcpyNdOp, channel: Channel, spares: SpareIds) -> None:
    loops = op.constant_loops()
    pieces = () if loops is None else op.pieces(loops, channel.limits)
    if pieces in ((), (loops,)):
        return
    if len(pieces) > 1 and channel.direction == Direction.S2MM:
        message = f"each of this transfer's {len(pieces)} parts issues a token, and needs a dma_wait of its own"
        warn(message, location_of(op))
    parts = []
    for piece, number in zip(pieces, spares.ids(op, channel, len(pieces))):
        part = clone(op, {})
        part.set_loops(piece)
        part.properties["id"] = int_attr(number, 64)
        if piece is not pieces[-1]:
            part.properties["issue_token"] = FALSE
        parts.append(part)
    replace(op, parts)


def _split_task(op: TaskOp, channel: Channel, values: Values) -> None:
    try:
        with collect_warnings():
            links = [link_of(*each, channel, None, values) for each in blocks_of(op.regions[0], op, values)]
    except AiekitError:
        # Lowering the task reports its faults, and takes operands that are only known at run time.
        return
    for link in links:
        plan = link.plan
        if plan.is_chain and plan.was_split:
            _chain_pieces(link)
        elif plan.was_split and len(links) == len(plan.pieces) == 1 and _has_own_count(op) and link.following is None:
            _chain_pieces(link)
            op.properties["repeat_count"] = int_attr((op.integer("repeat_count") + 1) * plan.pieces[0].runs - 1)


def _has_own_count(op: TaskOp) -> bool:
    """Whether the task's attribute is the only repeat count that it is started with."""
    users = (use.operation for use in op.result.uses)
    is_plain = len(op.operands) == isinstance(op, DMAConfigureTaskOp)
    return is_plain and all(len(user.operands) == 1 and "repeat_count" not in user.properties for user in users)


def _chain_pieces(link: Link) -> None:
    """The descriptor's block gets the first piece. What ended that block, and a release, go to the last."""
    first = op = link.op
    for piece in link.plan.pieces:
        if piece is not link.plan.pieces[0]:
            op = _append_block(op, located(DMABDOp.create(operands=first.operands, properties=first.properties), first))
            op.properties.pop("bd_id", None)
        loops = piece.loops
        offset = (link.offset + piece.start) * 8 // loops.element_bits
        op.set_pattern(Pattern(offset, loops.run_elements, loops.sizes[::-1], loops.strides[::-1]))


def _append_block(previous: DMABDOp, descriptor: DMABDOp) -> DMABDOp:
    block = previous.parent
    assert block is not None and block.parent is not None
    moved = [op for op in block.ops if op.next_op is None or (isinstance(op, UseLockOp) and op.is_release)]
    following = Block([descriptor, *(block.detach_op(op) for op in moved)])
    block.parent.insert_block_after(following, block)
    block.add_op(located(NextBDOp.make(following), previous))
    previous.properties.pop("next_bd_id", None)
    return descriptor
