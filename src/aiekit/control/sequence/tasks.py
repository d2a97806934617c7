"""Configuring, starting, awaiting and freeing tasks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from xdsl.ir import Operation, Region

from aiekit.control.checks.ledger import Push
from aiekit.control.sequence.addresses import address_commands, byte_offset
from aiekit.control.sequence.chains import Link, links_of
from aiekit.control.sequence.channels import Channel
from aiekit.control.sequence.ids import Claim
from aiekit.control.sequence.shapes import Piece
from aiekit.control.sequence.stream import UNKNOWN_SIZE
from aiekit.control.sequence.values import Values, wrong_value
from aiekit.diagnostics import warn
from aiekit.dialects.aie.attributes import PacketInfo
from aiekit.dialects.aie.device import EndOp, TileLike
from aiekit.dialects.aie.dma_bd import DMABDOp
from aiekit.dialects.aiex.fields import check_range, refuse_unsupported
from aiekit.dialects.base import AieOp, error_at, location_of, note_at, operands_of
from aiekit.hardware.access_patterns import MOST_RUNS

if TYPE_CHECKING:
    from aiekit.control.sequence.channels import Site
    from aiekit.control.sequence.interpreter import Run
    from aiekit.dialects.aiex.chains import ChainStart
    from aiekit.dialects.aiex.tasks import DMAConfigureTaskOp, DMAStartTaskOp


class Part(NamedTuple):
    """What one push starts: a descriptor of the task, by position, and the runs that get it through its loops."""

    head: int
    runs: int


class Task(Claim):
    """Its parts, one after another, do what `period` runs of the task as written do, and move `moved` bytes."""

    __slots__ = ("element_bits", "last_push", "moved", "parts", "period", "repeats", "token")

    parts: list[Part] | None  # None if the task runs as written
    period: int
    moved: float
    element_bits: int
    repeats: int
    token: bool
    last_push: Push | None


def placed_channel(op: AieOp, tile: object, site: Site) -> Channel:
    """The channel of an op that has a tile, a direction and a channel."""
    if not isinstance(tile, TileLike):
        raise wrong_value(op, "a tile", tile)
    if tile.position is None:
        raise error_at(op, "this task's tile has no place yet: run --aie-place-tiles first")
    return site.channel_at(tile.position, op.integer("direction"), op.integer("channel"), op)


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


def _configure_plain(run: Run, task: Task, body: Region, packet: PacketInfo | None) -> bool:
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
        segments, numbers = (
            properties["operandSegmentSizes"].data.data,
            [run.values.number(each, op) for each in operands],
        )
        # The second of the 4-byte segment sizes is the offset's.
        elements = numbers.pop(0) if segments[4] else elements
        key += (segments, *numbers)
    piece: Piece | None = channel.by_attributes.get(key)
    if piece is None:
        (link,) = links_of(body, task.op, channel, packet, run.values)
        if len(link.plan.pieces) > 1 or not link.plan.is_chain:
            return False
        piece = channel.by_attributes[key] = link.plan.pieces[0]
    task.parts, task.moved = None, piece.run_bytes
    task.element_bits = bits = piece.loops.element_bits
    offset, pool, stream, location = byte_offset(elements, bits, op), task.pool, run.stream, location_of(op)
    number = pool.take(task)
    task.ids.append(number)
    stream.write_descriptor(channel, pool, number, written_bits(piece, offset, channel, op), location)
    stream.commands += address_commands(op, run.values.view(buffer, op), offset, channel, number, location)
    return True


def _moved_by_chain(links: list[Link]) -> float:
    moved, seen = 0, set()
    number: int | None = 0
    while number is not None:
        if number in seen or "next_bd_id" in links[number].op.properties:
            return UNKNOWN_SIZE
        seen.add(number)
        moved += sum(piece.run_bytes for piece in links[number].plan.pieces)
        number = links[number].following
    return moved


def _configure_chain(run: Run, task: Task, links: list[Link]) -> None:
    channel, stream, plan = task.channel, run.stream, links[0].plan
    chained = all(link.plan.is_chain for link in links)
    if chained:
        task.parts, task.moved = None, _moved_by_chain(links)
    elif len(links) > 1 or links[0].following is not None or "next_bd_id" in links[0].op.properties:
        culprit = next(link.op for link in links if not link.plan.is_chain)
        raise error_at(culprit, "these sizes are too large for a descriptor in a chain: give it a task of its own")
    else:
        task.parts = [Part(number, piece.runs) for number, piece in enumerate(plan.pieces)]
        task.period, task.moved = plan.period, sum(piece.runs * piece.run_bytes for piece in plan.pieces) / plan.period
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


def _configure(run: Run, op: Operation, channel: Channel, body: Region, packet: PacketInfo | None) -> Task:
    properties: dict[str, Any] = op.properties
    if op.attributes:
        refuse_unsupported(op)
    task = Task(op, channel, run.stream.pools.of(channel), run.stream.epoch)
    token, repeats = properties.get("issue_token"), properties.get("repeat_count")
    task.token = token is not None and token.value.data != 0
    task.repeats = 0 if repeats is None else repeats.value.data
    task.last_push = None
    if not _configure_plain(run, task, body, packet):
        _configure_chain(run, task, links_of(body, op, channel, packet, run.values))
    (result,) = op.results
    run.values.known[id(result)] = task
    return task


def _configure_for(run: Run, op: Operation) -> None:
    properties: dict[str, Any] = op.properties
    channel = run.site.channel_named(properties["alloc"].root_reference.data, op)
    task = _configure(run, op, channel, op.regions[0], channel.packet)
    for repeats in operands_of(op):
        task.repeats = run.values.number(repeats, op)


def _configure_at(run: Run, op: DMAConfigureTaskOp) -> None:
    tile, *others = op.operands
    if others and op.bd_id_val is not None:
        raise error_at(op, "a descriptor id that is chosen at run time is not supported")
    channel = placed_channel(op, run.values.of(tile), run.site)
    task = _configure(run, op, channel, op.regions[0], op.packet_info)
    for repeats in others:
        task.repeats = run.values.number(repeats, op)


def _start_chain(run: Run, op: ChainStart) -> None:
    chain, name = op.chain(run.site.scope), op.text("alloc")
    given = [run.values.of(operand) for operand in op.operands]
    channel = placed_channel(op, given[-1], run.site) if name is None else run.site.channel_named(name, op)
    run.values.bind(chain.block.args, given)
    task = _configure(run, op, channel, chain.body, channel.packet)
    _start(run, op, task, task.repeats, task.token)


def _task_of(op: Operation, values: Values) -> Task:
    value = next(iter(operands_of(op)))
    task = values.known.get(id(value))
    if type(task) is not Task:
        raise wrong_value(op, "a task that has been configured", values.of(value))
    return task


def _restart(op: Operation, task: Task) -> None:
    """A task that has given its ids back can run again while its descriptors are still there."""
    for number in task.ids:
        writer = task.pool.writers[number]
        if writer is not task:
            notes = [] if writer is None else [note_at(writer.op, "this task took it")]
            raise error_at(op, f"this task gave back descriptor {number}, which has since been rewritten", *notes)
        task.pool.unclaimed |= 1 << number


def _start_parts(run: Run, op: Operation, task: Task, parts: list[Part], runs: int, token: bool) -> Push:
    if len(parts) == 1:
        pushes, passes = [Part(0, runs * parts[0].runs // task.period)], 1
    else:
        pushes, passes = parts, runs // task.period
        if runs % task.period:
            message = (
                f"a task whose {task.period} iterations are split over descriptors must run all of them, not {runs}"
            )
            raise error_at(op, message, note_at(task.op, f"its repeat count should be {task.period - 1}"))
    run.charge(passes * sum(2 + part.runs // MOST_RUNS for part in pushes), op)
    location = location_of(op)
    for position in range(passes * len(pushes) - 1):
        head, count = pushes[position % len(pushes)]
        run.stream.push(task.channel, task.ids[head], count, False, location)
    return run.stream.push(task.channel, task.ids[pushes[-1].head], pushes[-1].runs, token, location)


def _start(run: Run, op: Operation, task: Task, repeats: int, token: bool) -> None:
    if not 0 <= repeats < MOST_RUNS:
        check_range(op, "the repeat count", repeats, 1 << 31)
        run.charge(2 * (repeats // MOST_RUNS), op)
    if not task.held:
        _restart(op, task)
    stream, channel = run.stream, task.channel
    if task.parts is None:
        push = stream.push(channel, task.ids[0], repeats + 1, token, location_of(op))
    else:
        push = _start_parts(run, op, task, task.parts, repeats + 1, token)
    stream.record(channel, push, task.moved * (repeats + 1), task.element_bits)
    task.last_push = push
    for number in task.ids:
        task.pool.pushes[number] = push
    if token:
        run.tokens.issue(channel)


def _start_task(run: Run, op: DMAStartTaskOp) -> None:
    task = _task_of(op, run.values)
    repeats, token = task.repeats, task.token
    if op.properties or op.attributes or len(operands_of(op)) > 1:
        refuse_unsupported(op)
        given = op.repeat_count_val
        repeats = op.integer("repeat_count", repeats) if given is None else run.values.number(given, op)
        token &= op.no_token is None
    _start(run, op, task, repeats, token)


def _treat_as_done(task: Task) -> None:
    if task.last_push is not None:
        queue, number, _, _ = task.last_push
        if number > queue.assumed:
            queue.assumed = number


def check_awaitable(op: Operation, task: Operation, token: bool) -> None:
    if not token:
        message = "this task issues no token, so it cannot be awaited"
        raise error_at(op, message, note_at(task, "add issue_token = true here"))


def _await_task(run: Run, op: Operation) -> None:
    task = _task_of(op, run.values)
    check_awaitable(op, task.op, task.token)
    run.tokens.take(task.channel, op)
    location = location_of(op)
    if not run.stream.wait(task.channel, location):
        warn(f"an earlier wait took the last token of {task.channel.label}, so this one may never end", location)
    task.awaited = True
    task.release()
    _treat_as_done(task)


def _free_task(run: Run, op: Operation) -> None:
    task = _task_of(op, run.values)
    task.free(op)
    _treat_as_done(task)


def _refuse_pool(run: Run, op: Operation) -> None:
    raise error_at(op, "descriptor ids that are chosen at run time are not supported")


HANDLERS = {
    "aiex.dma_configure_task_for": _configure_for,
    "aiex.dma_configure_task": _configure_at,
    "aiex.dma_start_bd_chain": _start_chain,
    "aiex.dma_start_bd_chain_for": _start_chain,
    "aiex.dma_start_task": _start_task,
    "aiex.dma_await_task": _await_task,
    "aiex.dma_free_task": _free_task,
    "aiex.dma_bd_pool_pop": _refuse_pool,
    "aiex.dma_bd_pool_push": _refuse_pool,
}
