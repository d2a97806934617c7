"""Gives a task's descriptors their ids, and writes them."""

from typing import TYPE_CHECKING, Any, NamedTuple

from xdsl.ir import Operation, Region

from aiekit.control.sequence.addresses import address_commands, byte_offset
from aiekit.control.sequence.chains import Link, links_of
from aiekit.control.sequence.channels import Channel
from aiekit.control.sequence.ids import Claim
from aiekit.control.sequence.ledger import UNKNOWN_SIZE, Push
from aiekit.control.sequence.shapes import Piece
from aiekit.dialects.aie.attributes import PacketInfo
from aiekit.dialects.aie.device import EndOp
from aiekit.dialects.aie.dma_bd import DMABDOp
from aiekit.dialects.aiex.fields import check_range
from aiekit.dialects.base import error_at, location_of, operands_of

if TYPE_CHECKING:
    from aiekit.control.sequence.interpreter import Run


class Part(NamedTuple):
    """What one push starts: a descriptor of the task, by position, and the runs that get it through its loops."""

    head: int
    runs: int


class Task(Claim):
    """Its parts, one after another, do what `period` runs of the task as written do. One run moves `moved` bytes."""

    __slots__ = ("element_bits", "last_push", "moved", "parts", "period", "repeats", "token")

    parts: list[Part] | None  # None if the task runs as written
    period: int
    moved: int
    element_bits: int
    repeats: int
    token: bool
    last_push: Push | None


def written_bits(piece: Piece, offset: int, channel: Channel, op: Operation) -> int:
    """A descriptor is written with its offset as its address, which a second command then replaces."""
    words = offset * channel.offset_unit >> 2
    if not 0 <= words <= channel.highest_address >> 2:
        raise error_at(op, f"an offset of {offset} bytes is outside what {channel.label} can address")
    return piece.bits + words * channel.word_bits


# A descriptor that has only these, and no lock or successor, takes a short way through: it is most of any sequence.
_PLAIN = frozenset(
    ("static_offset", "static_len", "static_sizes", "static_strides", "burst_length", "operandSegmentSizes")
)


def _write_plain(run: Run, task: Task, body: Region, packet: PacketInfo | None) -> bool:
    """Write the task's descriptor, if it is one that differs from an earlier one in nothing but its offset."""
    block = body.first_block
    if block is None or block is not body.last_block:
        return False
    op, end = block.first_op, block.last_op
    if type(op) is not DMABDOp or type(end) is not EndOp or op.next_op is not end or op.attributes:
        return False
    properties: dict[str, Any] = op.properties
    if not properties.keys() <= _PLAIN:
        return False
    (buffer, *operands), channel, get = operands_of(op), task.channel, properties.get
    # The reader shares equal attributes, and the module keeps them alive.
    key: tuple[object, ...] = (
        id(buffer.type),
        id(get("static_len")),
        id(get("static_sizes")),
        id(get("static_strides")),
        id(get("burst_length")),
        packet,
    )
    given = get("static_offset")
    elements = 0 if given is None else given.value.data
    if operands:
        segments, numbers = properties["operandSegmentSizes"].data.data, run.values.numbers(operands, op)
        # The second of the 4-byte segment sizes is the offset's.
        elements = numbers.pop(0) if segments[4] else elements
        key += (segments, *numbers)
    piece: Piece | None = channel.shapes.get(key)
    if piece is None:
        (link,) = links_of(body, task.op, channel, packet, run.values)
        if len(link.plan.pieces) > 1 or not link.plan.is_chain:
            return False
        piece = channel.shapes[key] = link.plan.pieces[0]
    task.parts, task.moved = None, piece.run_bytes
    task.element_bits = bits = piece.loops.element_bits
    offset, pool, stream, location = byte_offset(elements, bits, op), task.pool, run.stream, location_of(op)
    number = pool.take(task)
    task.ids.append(number)
    stream.write_descriptor(channel, pool, number, written_bits(piece, offset, channel, op), location)
    stream.commands += address_commands(op, run.values.view(buffer, op), offset, channel, number, location)
    return True


def _moved_by_chain(links: list[Link]) -> int:
    moved, seen = 0, set()
    number: int | None = 0
    while number is not None:
        if number in seen or "next_bd_id" in links[number].op.properties:
            return UNKNOWN_SIZE
        seen.add(number)
        moved += sum(piece.run_bytes for piece in links[number].plan.pieces)
        number = links[number].following
    return moved


def _write_chain(run: Run, task: Task, links: list[Link]) -> None:
    channel, stream, plan = task.channel, run.stream, links[0].plan
    chained = all(link.plan.is_chain for link in links)
    if chained:
        task.parts, task.moved = None, _moved_by_chain(links)
    elif len(links) > 1 or links[0].following is not None or "next_bd_id" in links[0].op.properties:
        culprit = next(link.op for link in links if not link.plan.is_chain)
        raise error_at(culprit, "these sizes are too large for a descriptor in a chain: give it a task of its own")
    else:
        task.parts = [Part(number, piece.runs) for number, piece in enumerate(plan.pieces)]
        task.period, task.moved = plan.period, sum(piece.runs * piece.run_bytes for piece in plan.pieces) // plan.period
    task.element_bits = plan.pieces[0].loops.element_bits
    wanted: list[int | None] = []
    firsts = []
    for link in links:
        firsts.append(len(wanted))
        wanted += [link.op.optional_integer("bd_id"), *[None] * (len(link.plan.pieces) - 1)]
    ids = task.pool.claim(task, wanted)
    for link, first in zip(links, firsts):
        op, location = link.op, location_of(link.op)
        after = op.optional_integer("next_bd_id") if link.following is None else ids[firsts[link.following]]
        check_range(op, "next_bd_id", after, channel.limits.descriptors)
        numbers = ids[first : first + len(link.plan.pieces)]
        for piece, number, following in zip(link.plan.pieces, numbers, [*numbers[1:], after]):
            offset = link.offset + piece.start
            bits = written_bits(piece, offset, channel, op)
            if chained and following is not None:
                bits += channel.chained_bits + following * channel.next_bits
            stream.write_descriptor(channel, task.pool, number, bits, location)
            stream.commands += address_commands(op, link.view, offset, channel, number, location)
    run.charge(2 * len(ids), task.op)


def write_task(run: Run, task: Task, body: Region, packet: PacketInfo | None) -> None:
    if not _write_plain(run, task, body, packet):
        _write_chain(run, task, links_of(body, task.op, task.channel, packet, run.values))
