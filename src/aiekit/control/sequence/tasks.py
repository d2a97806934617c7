"""Configuring, starting, awaiting and freeing tasks."""

from typing import TYPE_CHECKING, Any

from xdsl.ir import Operation, Region

from aiekit.control.sequence.channels import Channel
from aiekit.control.sequence.ledger import Push, record, treat_as_done
from aiekit.control.sequence.task_writing import Part, Task, write_task
from aiekit.control.sequence.values import Values, wrong_value
from aiekit.diagnostics import warn
from aiekit.dialects.aie.attributes import PacketInfo
from aiekit.dialects.aie.tiles import TileLike
from aiekit.dialects.aiex.fields import check_range, refuse_unsupported
from aiekit.dialects.base import AieOp, error_at, location_of, note_at, operands_of
from aiekit.hardware.access_patterns import MOST_RUNS

if TYPE_CHECKING:
    from aiekit.control.sequence.channels import Site
    from aiekit.control.sequence.interpreter import Run
    from aiekit.dialects.aiex.chains import ChainStart
    from aiekit.dialects.aiex.tasks import DMAConfigureTaskOp, DMAStartTaskOp


def placed_channel(op: AieOp, tile: object, site: Site) -> Channel:
    """The channel of an op that has a tile, a direction and a channel."""
    if not isinstance(tile, TileLike):
        raise wrong_value(op, "a tile", tile)
    if tile.position is None:
        raise error_at(op, "this task's tile has no place yet: run --aie-place-tiles first")
    return site.channel_at(tile.position, op.integer("direction"), op.integer("channel"), op)


def _configure(run: Run, op: Operation, channel: Channel, body: Region, packet: PacketInfo | None) -> Task:
    properties: dict[str, Any] = op.properties
    if op.attributes:
        refuse_unsupported(op)
    task = Task(op, channel, run.stream.pools.of(channel), run.stream.epoch)
    token, repeats = properties.get("issue_token"), properties.get("repeat_count")
    task.token = token is not None and token.value.data != 0
    task.repeats = 0 if repeats is None else repeats.value.data
    task.last_push = None
    write_task(run, task, body, packet)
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


def _pushes(op: Operation, task: Task, runs: int) -> tuple[list[Part], int]:
    """The pushes that stand for so many runs of the task as written, and how often to go through them."""
    parts = task.parts
    if parts is None:
        return [Part(0, runs)], 1
    if len(parts) == 1:
        return [Part(0, runs * parts[0].runs // task.period)], 1
    if runs % task.period:
        message = f"a task whose {task.period} iterations are split over descriptors must run all of them, not {runs}"
        raise error_at(op, message, note_at(task.op, f"its repeat count should be {task.period - 1}"))
    return parts, runs // task.period


def _start_in_parts(run: Run, op: Operation, task: Task, repeats: int, token: bool) -> Push:
    check_range(op, "the repeat count", repeats, 1 << 31)
    pushes, passes = _pushes(op, task, repeats + 1)
    run.charge(passes * sum(2 + 2 * (part.runs // MOST_RUNS) for part in pushes), op)
    stream, channel, location = run.stream, task.channel, location_of(op)
    queue, (*leading, last) = stream.ledger.queue(channel), pushes * passes
    before = queue.pushed
    for head, runs in leading:
        stream.push(channel, task.ids[head], runs, False, location, queue.pushed - before)
    return stream.push(channel, task.ids[last.head], last.runs, token, location, queue.pushed - before)


def _start(run: Run, op: Operation, task: Task, repeats: int, token: bool) -> None:
    stream, channel = run.stream, task.channel
    if not task.held:
        _restart(op, task)
    if task.epoch != stream.epoch:
        message = "a load has reset the array since this task's descriptors were written: configure it after the load"
        warn(message, location_of(op), [note_at(task.op, "they are written here")])
    if task.parts is None and 0 <= repeats < MOST_RUNS:
        push = stream.push(channel, task.ids[0], repeats + 1, token, location_of(op))
    else:
        push = _start_in_parts(run, op, task, repeats, token)
    record(push, channel, task.moved * (repeats + 1), task.element_bits)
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
    if task.last_push is not None:
        treat_as_done(task.last_push)


def _free_task(run: Run, op: Operation) -> None:
    task = _task_of(op, run.values)
    task.free(op)
    if task.last_push is not None:
        treat_as_done(task.last_push)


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
