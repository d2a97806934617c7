"""Reads the body of a task: a descriptor in each block, perhaps between locks, and the block that follows it."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.ir import Block, Operation, Region, SSAValue

from aiekit.control.descriptor_locks import NO_LOCKS, Locks, locks_of
from aiekit.control.sequence.addresses import byte_offset, element_bits, window_of
from aiekit.control.sequence.channels import Channel
from aiekit.control.sequence.shapes import Options, Plan, Shape, plan_shape
from aiekit.control.sequence.values import RULES, Values, View, wrong_value
from aiekit.dialects.aie.attributes import PacketInfo
from aiekit.dialects.aie.device import EndOp
from aiekit.dialects.aie.dma import NextBDOp
from aiekit.dialects.aie.dma_bd import DMABDOp, DMABDPACKETOp
from aiekit.dialects.aie.memory import LockOp, UseLockOp
from aiekit.dialects.aiex.fields import refuse_unsupported
from aiekit.dialects.aiex.tasks import check_task_descriptor
from aiekit.dialects.base import error_at, note_at


class Parts(NamedTuple):
    """The ops of one block."""

    descriptor: DMABDOp
    locks: list[UseLockOp]
    packet: PacketInfo | None
    following: Block | None


class Link(NamedTuple):
    """One `aie.dma_bd`, which starts `offset` bytes into its view. `following` counts links."""

    op: DMABDOp
    view: View
    offset: int
    plan: Plan
    following: int | None


def _parts_of(block: Block, task: Operation, values: Values) -> Parts:
    descriptors, locks, packet = [], [], None
    *ops, end = list(block.ops) or [task]
    if not isinstance(end, EndOp | NextBDOp):
        raise error_at(end, "each block of a task ends in aie.end or aie.next_bd")
    for op in ops:
        if isinstance(op, DMABDOp):
            descriptors.append(op)
        elif isinstance(op, UseLockOp):
            locks.append(op)
        elif isinstance(op, DMABDPACKETOp):
            if packet is not None:
                raise error_at(op, "a descriptor has at most one packet header")
            packet = op.info
        elif op.name in RULES:
            values.derive(op)
        else:
            raise error_at(task, f"a task cannot hold '{op.name}'", note_at(op, "it is here"))
    if len(descriptors) != 1:
        notes = (note_at(descriptor, "one is here") for descriptor in descriptors)
        raise error_at(end, f"the block that ends here needs exactly one aie.dma_bd, not {len(descriptors)}", *notes)
    if isinstance(end, NextBDOp) and "next_bd_id" in descriptors[0].properties:
        raise error_at(descriptors[0], "a descriptor cannot have both a next_bd_id and an aie.next_bd")
    return Parts(descriptors[0], locks, packet, end.successors[0] if isinstance(end, NextBDOp) else None)


def blocks_of(body: Region, task: Operation, values: Values) -> Iterator[tuple[Parts, int | None]]:
    """Each descriptor's block, with the number of the one that follows. The first to run comes first."""
    blocks = list(body.blocks)
    if not blocks:
        raise error_at(task, "a task needs an aie.dma_bd")
    # Nothing may branch to an entry block, so a chain that loops to its start has one that only leads there.
    if isinstance(entry := blocks[0].first_op, NextBDOp) and len(blocks) > 1:
        head = entry.successors[0]
        blocks = [head, *(block for block in blocks[1:] if block is not head)]
    numbers = {block: number for number, block in enumerate(blocks)}
    for block in blocks:
        parts = _parts_of(block, task, values)
        yield parts, None if parts.following is None else numbers.get(parts.following)


def _lock_id(use: UseLockOp, channel: Channel, values: Values) -> int:
    lock = values.of(use.lock)
    if not isinstance(lock, LockOp):
        raise wrong_value(use, "an aie.lock", lock)
    return window_of(channel, lock.position, lock, use) * channel.limits.locks + lock.assigned_id(use)


def _locks(uses: list[UseLockOp], channel: Channel, values: Values) -> Locks:
    if not uses:
        return NO_LOCKS
    if not any(use.is_release for use in uses):
        raise error_at(uses[0], "a task's descriptor that acquires a lock must release one")
    return locks_of(uses, lambda use: _lock_id(use, channel, values), lambda use: values.number(use.value, use))


def options_of(parts: Parts, channel: Channel, packet: PacketInfo | None, values: Values) -> Options:
    op = parts.descriptor
    refuse_unsupported(op)
    check_task_descriptor(op, channel.kind)
    packet = (parts.packet or packet) if op.packet is None else op.packet.data
    locks = _locks(parts.locks, channel, values)
    return Options(
        packet, op.integer("burst_length"), op.optional_integer("axcache"), locks, op.integer("out_of_order_id")
    )


def link_of(parts: Parts, following: int | None, channel: Channel, packet: PacketInfo | None, values: Values) -> Link:
    op = parts.descriptor

    def number(given: int | SSAValue) -> int:
        return given if isinstance(given, int) else values.number(given, op)

    options, bits = options_of(parts, channel, packet, values), element_bits(op)
    offset, length, sizes, strides = op.pattern
    length = (None if sizes else op.buffer_elements) if length is None else number(length)
    shape = Shape(length, tuple(map(number, sizes)), tuple(map(number, strides)), bits, op.padding, options)
    start = byte_offset(number(offset or 0), bits, op)
    return Link(op, values.view(op.operands[0], op), start, plan_shape(shape, channel, op), following)


def links_of(body: Region, task: Operation, channel: Channel, packet: PacketInfo | None, values: Values) -> list[Link]:
    return [link_of(parts, following, channel, packet, values) for parts, following in blocks_of(body, task, values)]
