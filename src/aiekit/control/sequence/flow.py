"""Loops and branches whose bounds and conditions are known while compiling. They leave no trace in the commands."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from xdsl.ir import Block, Operation

from aiekit.control.sequence.limits import MAX_STEPS, MAX_WHILE_TRIPS, too_long
from aiekit.control.sequence.values import affine_results
from aiekit.dialects.base import error_at, operands_of
from aiekit.dialects.standard.integers import signed, width_of
from aiekit.dialects.standard.trips import trip_count

if TYPE_CHECKING:
    from aiekit.control.sequence.interpreter import Run


def _meanings(run: Run, op: Operation | None) -> list[Any]:
    return [] if op is None else [run.values.of(operand) for operand in operands_of(op)]


def _enter(run: Run, block: Block | None, arguments: Sequence[Any] = ()) -> list[Any]:
    """Run a block, and give what it yields."""
    if block is None:
        return []
    run.values.bind(block.args, arguments)
    run.execute(block)
    return _meanings(run, block.last_op)


def trips(op: Operation, start: int, stop: int, step: int) -> Sequence[int]:
    """The values of a loop's counter."""
    width = None if op.get_attr_or_prop("unsignedCmp") is None else width_of(op.regions[0].block.args[0].type)
    if width:
        start, stop, step = (bound % (1 << width) for bound in (start, stop, step))
    if step < 1:
        raise error_at(op, f"a loop's step must be positive, not {step}")
    # Lengths past a machine word break `len`.
    if (stop - start) // step > MAX_STEPS:
        raise too_long(op)
    counters = range(start, stop, step)
    return [signed(counter, width) for counter in counters] if width else counters


def _least_steps(loop: Operation) -> int:
    """The steps that each trip of a loop is sure to take."""
    steps = 1
    for op in loop.regions[0].blocks[0].ops:
        steps += 1
        if op.regions and (count := trip_count(op)):
            steps += count * _least_steps(op)
    return steps


def _loop(run: Run, op: Operation, counters: Sequence[int], carried: list[Any]) -> None:
    before = run.steps
    if len(counters) > 1 and len(counters) * _least_steps(op) > MAX_STEPS:
        raise too_long(op)
    for done, counter in enumerate(counters, 1):
        carried = _enter(run, op.regions[0].first_block, [counter, *carried])
        spent = run.steps - before
        # Once there is a fair sample, a loop that is far too long is refused without being run to the limit.
        if spent > MAX_STEPS // 32 and done > 2 and spent // done * len(counters) > 2 * MAX_STEPS:
            raise too_long(op)
    run.values.bind(op.results, carried)


def _for(run: Run, op: Operation) -> None:
    start, stop, step = run.values.numbers(op.operands[:3], op)
    _loop(run, op, trips(op, start, stop, step), _meanings(run, op)[3:])


def _affine_for(run: Run, op: Any) -> None:
    lower, upper = (run.values.numbers(part, op) for part in (op.lowerBoundOperands, op.upperBoundOperands))
    start, stop = max(affine_results(op, "lowerBoundMap", lower)), min(affine_results(op, "upperBoundMap", upper))
    _loop(run, op, trips(op, start, stop, op.step.value.data), [run.values.of(value) for value in op.inits])


def _while(run: Run, op: Operation) -> None:
    test, body = (region.blocks[0] for region in op.regions)
    carried = _meanings(run, op)
    for _ in range(MAX_WHILE_TRIPS):
        carried = _enter(run, test, carried)[1:]
        assert test.last_op is not None
        if not run.values.number(test.last_op.operands[0], op):
            run.values.bind(op.results, carried)
            return
        carried = _enter(run, body, carried)
    raise error_at(op, f"this loop has not ended after {MAX_WHILE_TRIPS:,} trips")


def _if(run: Run, op: Operation) -> None:
    taken = op.regions[0 if run.values.number(op.operands[0], op) else 1]
    run.values.bind(op.results, _enter(run, taken.first_block))


def _affine_if(run: Run, op: Any) -> None:
    numbers, condition = run.values.numbers(op.operands, op), op.condition.data
    dimensions, symbols = numbers[: condition.num_dims], numbers[condition.num_dims :]
    sides = [
        (each.kind.name, each.lhs.eval(dimensions, symbols) - each.rhs.eval(dimensions, symbols))
        for each in condition.constraints
    ]
    holds = all({"ge": excess >= 0, "le": excess <= 0, "eq": excess == 0}[kind] for kind, excess in sides)
    run.values.bind(op.results, _enter(run, op.regions[0 if holds else 1].first_block))


def _switch(run: Run, op: Any) -> None:
    number, cases = run.values.number(op.operands[0], op), list(op.cases.get_values())
    taken = op.regions[cases.index(number) + 1 if number in cases else 0]
    run.values.bind(op.results, _enter(run, taken.first_block))


def _region(run: Run, op: Operation) -> None:
    run.values.bind(op.results, _enter(run, op.regions[0].first_block))


def _assert(run: Run, op: Operation) -> None:
    if not run.values.number(op.operands[0], op):
        raise error_at(op, f"this assertion fails: {op.properties.get('msg') or op.attributes.get('msg')}")


HANDLERS = {
    "scf.for": _for,
    "affine.for": _affine_for,
    "scf.while": _while,
    "scf.if": _if,
    "affine.if": _affine_if,
    "scf.index_switch": _switch,
    "scf.execute_region": _region,
    "cf.assert": _assert,
}
