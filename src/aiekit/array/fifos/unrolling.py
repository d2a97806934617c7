"""Unrolls a core's loops until each pass meets the same buffers, so that the FIFO counters fold away.

This is only an optimization: a loop that is left alone keeps its counters and is just as right.
"""

from collections import Counter
from math import gcd, lcm
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Block, Operation, SSAValue

from aiekit.array.fifos.accesses import Access, ancestors
from aiekit.array.fifos.code import Code
from aiekit.array.fifos.constants import Constants
from aiekit.array.fifos.counters import Propagation, fold_counters
from aiekit.array.fifos.plan import End
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.base import constant_of, int_attr, replace, walk
from aiekit.dialects.construct import clone, insert_before
from aiekit.dialects.standard.integers import signed, width_of
from aiekit.dialects.standard.trips import trip_count

# How many passes of a loop bring every FIFO back to the buffer that it started on.
HINT = "aie.unroll_hint"
# A core has 16 KiB for its program, so more ops than these could not be loaded anyway.
MOST_ADDED_OPS = 20_000
# Peeling one loop can make known what the next one starts with.
MOST_PEELING_ROUNDS = 16


def add_unroll_hints(accesses: list[Access]) -> None:
    released: Counter[tuple[Operation, End]] = Counter()
    for access in accesses:
        count = 0 if access.acquires else access.op.count
        for loop in ancestors(access.op):
            if loop.name != "scf.for":
                break
            released[loop, access.end] += count
            count *= trip_count(loop) or 0
    periods: dict[Operation, int] = {}
    for (loop, end), count in released.items():
        depth = len(end.pool.buffers) if end.pool else 1
        periods[loop] = lcm(periods.get(loop, 1), depth // gcd(depth, count))
    for loop, period in periods.items():
        if 1 < period <= MOST_ADDED_OPS:
            loop.attributes[HINT] = int_attr(period, 64)


def unroll_core(core: CoreOp, *, default_dynamic: bool, peel: bool) -> None:
    """Follow and remove the hints. With `peel`, a first pass that differs from the rest is taken out of its loop."""
    hinted = [(op, op.attributes.pop(HINT)) for op in walk(core) if op.name == "scf.for" and HINT in op.attributes]
    unroller = _Unroller(core)
    if hinted and not core.integer("dynamic_objfifo_lowering", default_dynamic):
        for loop, hint in reversed(hinted):
            if isinstance(hint, IntegerAttr) and hint.value.data > 1:
                unroller.unroll(loop, hint.value.data)
        unroller.fold()
    peeled: set[Operation] = set()
    for _ in range(MOST_PEELING_ROUNDS if peel else 0):
        loops = [loop for loop in _settling_loops(core, peeled) if unroller.peel(loop)]
        if not loops:
            break
        peeled.update(loops)
        unroller.fold()


def _settling_loops(core: CoreOp, passed: set[Operation]) -> list[Operation]:
    """The innermost loops in which a counter changes in the first pass and never again, as in a sliding window."""
    facts = Propagation(core)
    facts.run()
    found: list[Operation] = []
    skipped = set(passed)
    for loop, entry in reversed(list(facts.first_entries.items())):
        if loop not in skipped and (trip_count(loop) or 0) > 1:
            first = facts.after_one_pass(loop, entry)
            second = facts.after_one_pass(loop, first)
            if any(entry.get(counter, value) != value == second.get(counter) for counter, value in first.items()):
                found.append(loop)
                skipped.update(ancestors(loop))
    return found


class _Unroller:
    def __init__(self, core: CoreOp) -> None:
        self._core = core
        self._constant = Constants(core)
        self._budget = MOST_ADDED_OPS

    def _affords(self, loop: Operation, copies: int) -> bool:
        cost = copies * sum(1 for _ in walk(loop))
        if cost > self._budget:
            return False
        self._budget -= cost
        return True

    def fold(self) -> None:
        fold_counters(self._core)
        self._constant = Constants(self._core)

    def peel(self, loop: Operation) -> bool:
        if not self._affords(loop, 1):
            return False
        code = Code(loop, self._constant)
        start, stop, step, *carried = loop.operands
        carried = _copy_pass(loop, code, start, carried)
        loop.set_operands([_nth_counter(loop, code, 1), stop, step, *carried])
        insert_before(code.ops, loop)
        return True

    def unroll(self, loop: Operation, factor: int) -> None:
        """Put a loop of `factor` passes at a time before this one, which is left with the remaining passes."""
        trips, step, type_ = trip_count(loop), constant_of(loop.operands[2]), loop.operands[0].type
        splittable = isinstance(type_, IndexType) and loop.get_attr_or_prop("unsignedCmp") is None
        if step is None or step < 1 or (trips is None and not splittable):
            return
        whole = 0 if trips is not None and trips < 2 * factor else factor
        left = 0 if trips is None else trips % factor if whole else trips
        if (whole and signed(step * factor, width_of(type_) or 0) != step * factor) or not self._affords(
            loop, whole + left
        ):
            return
        code = Code(loop, self._constant)
        carried = list(loop.operands[3:])
        if whole:
            split = _split_point(loop, code, step * factor) if trips is None else _nth_counter(loop, code, trips - left)
            carried = _grouped_loop(loop, code, split, factor, step)
        if trips is None:
            loop.set_operands([split, *loop.operands[1:3], *carried])
            insert_before(code.ops, loop)
            return
        for index in range(trips - left, trips):
            carried = _copy_pass(loop, code, _nth_counter(loop, code, index), carried)
        replace(loop, code.ops, carried)


def _nth_counter(loop: Operation, code: Code, passes: int) -> SSAValue:
    """What the counter of a loop with constant bounds is after some passes; at most the loop's end."""
    bounds: Any = map(constant_of, loop.operands[:3])
    start, stop, step = bounds
    return code.constant(min(start + passes * step, stop), loop.operands[0].type)


def _split_point(loop: Operation, code: Code, stride: int) -> SSAValue:
    """Where the last whole `stride` of a loop ends, worked out at run time."""
    start, stop = loop.operands[:2]
    end = code.value(arith.MaxSIOp, [start, stop], start.type)
    span = code.arithmetic(arith.SubiOp, end, start)
    rest = code.value(arith.RemUIOp, [span, code.constant(stride, start.type)], start.type)
    return code.arithmetic(arith.SubiOp, end, rest)


def _grouped_loop(loop: Operation, code: Code, stop: SSAValue, factor: int, step: int) -> list[SSAValue]:
    """The results of a copy of the loop that runs up to `stop`, `factor` passes at a time."""
    body, inside = Block(arg_types=loop.regions[0].block.arg_types), code.branch()
    counter, *carried = body.args
    values: list[SSAValue] = list(carried)
    is_counted = loop.regions[0].block.args[0].first_use is not None
    for index in range(factor):
        moved = index and is_counted
        current = (
            inside.arithmetic(arith.AddiOp, counter, code.constant(index * step, counter.type)) if moved else counter
        )
        values = _copy_pass(loop, inside, current, values)
    operands = [loop.operands[0], stop, code.constant(step * factor, counter.type), *loop.operands[3:]]
    region = inside.region(*values, block=body)
    grouped = loop.create(
        operands=operands, result_types=loop.result_types, attributes=loop.attributes, regions=[region]
    )
    return list(code.add(grouped).results)


def _copy_pass(loop: Operation, code: Code, counter: SSAValue, carried: list[SSAValue]) -> list[SSAValue]:
    """Add one pass of the loop's body, and give what it yields."""
    block = loop.regions[0].block
    mapping: dict[SSAValue, SSAValue] = dict(zip(block.args, [counter, *carried], strict=True))
    *body, end = block.ops
    code.ops += (clone(op, mapping) for op in body)
    return [mapping.get(value, value) for value in end.operands]
