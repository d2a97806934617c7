"""Folds away the counters that a core keeps for its FIFOs, wherever their values are known.

Values are propagated forwards. A counter is known at the head of a loop if it has one value on entry and after every
pass. Choices that a known value decides are then made here, and a counter that decides nothing more is dropped.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

from xdsl.ir import Block, Operation, SSAValue

from aiekit.array.fifos.accesses import ancestors
from aiekit.array.fifos.code import CELL
from aiekit.array.fifos.constants import Constants
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.base import constant_of, operands_of, walk
from aiekit.dialects.construct import insert_before
from aiekit.dialects.standard.integers import INTEGER_OPS, fold
from aiekit.dialects.standard.trips import trip_count

# The attribute that marks a counter's `memref.alloca`.
COUNTER = "aie.objectfifo_counter"
_LOAD, _STORE = "memref.load", "memref.store"
_CHOICES = ("scf.if", "scf.index_switch")

# The counters whose values are known.
State = dict[SSAValue, int]


def _meet(first: State, second: State) -> State:
    return {counter: value for counter, value in first.items() if second.get(counter) == value}


def _users(value: SSAValue) -> list[Operation]:
    return [use.operation for use in value.uses]


def _is_counter(op: Operation) -> bool:
    if COUNTER not in op.attributes or op.name != "memref.alloca" or op.results[0].type != CELL:
        return False
    return all((use.operation.name, use.index) in ((_LOAD, 0), (_STORE, 1)) for use in op.results[0].uses)


def _dependents(loads: Iterable[Operation]) -> Iterator[Operation]:
    """The loads, the arithmetic on what they give, and the ops that use either."""
    pending = list(loads)
    seen = set(pending)
    while pending:
        op = pending.pop()
        yield op
        if op.name == _LOAD or op.name in INTEGER_OPS:
            fresh = [user for user in dict.fromkeys(_users(op.results[0])) if user not in seen]
            seen.update(fresh)
            pending += fresh


def _loads(counter: SSAValue) -> list[Operation]:
    return [op for op in _users(counter) if op.name == _LOAD]


class Propagation:
    """What is known in one core. `first_entries` has the state in which each loop is first reached."""

    def __init__(self, core: CoreOp) -> None:
        self.core = core
        self.counters = [op.results[0] for op in core.body.blocks[0].ops if _is_counter(op)]
        self.dependents = list(_dependents(load for counter in self.counters for load in _loads(counter)))
        self._relevant = {*self.dependents, *(op for counter in self.counters for op in _users(counter))}
        for block in {op.parent for op in self._relevant}:
            assert block is not None and block.first_op is not None
            self._relevant.update(ancestors(block.first_op))
        self._counters = set(self.counters)
        self._heads: dict[Operation, State] = {}
        self.values: dict[SSAValue, int | None] = {}
        self.first_entries: dict[Operation, State] = {}

    def run(self) -> None:
        entry, *others = self.core.body.blocks
        self._repeat(self.core, others, self._visit(entry, {}))

    def after_one_pass(self, loop: Operation, state: State) -> State:
        self._heads.clear()
        return self._visit(loop.regions[0].block, state)

    def known(self, value: SSAValue) -> int | None:
        return self.values[value] if value in self.values else constant_of(value)

    def taken(self, choice: Operation) -> int | None:
        """The number of the only region of an `scf.if` or `scf.index_switch` that can run."""
        value = self.values.get(choice.operands[0])
        if value is None or choice.name == "scf.if":
            return None if value is None else int(not value)
        numbers: Any = choice.properties["cases"]
        cases: Sequence[int] = numbers.get_values()
        return cases.index(value) + 1 if value in cases else 0

    def _visit(self, block: Block | None, state: State) -> State:
        state = dict(state)
        op = None if block is None else block.first_op
        while op is not None:
            if op in self._relevant:
                state = self._visit_regions(op, state) if op.regions else self._step(op, state)
            op = op.next_op
        return state

    def _step(self, op: Operation, state: State) -> State:
        operands = operands_of(op)
        if op.name == _LOAD:
            self.values[op.results[0]] = state.get(operands[0])
        elif op.name == _STORE and operands[1] in self._counters:
            state.pop(operands[1], None)
            if (value := self.known(operands[0])) is not None:
                state[operands[1]] = value
        elif op.name in INTEGER_OPS:
            numbers = [value for operand in operands if (value := self.known(operand)) is not None]
            self.values[op.results[0]] = fold(op, numbers) if len(numbers) == len(operands) else None
        return state

    def _visit_regions(self, op: Operation, state: State) -> State:
        if op.name in _CHOICES:
            taken = self.taken(op)
            regions = op.regions if taken is None else [op.regions[taken]]
            return reduce(_meet, [self._visit(region.first_block, state) for region in regions])
        if op.name == "scf.for":
            self.first_entries.setdefault(op, state)
        head, last = self._repeat(op, [block for region in op.regions for block in region.blocks], state)
        return last if op.name == "scf.for" and trip_count(op) else head

    def _repeat(self, owner: Operation, blocks: Sequence[Block], state: State) -> tuple[State, State]:
        """The states before and after any of some blocks that may run in any order, any number of times.

        A later visit can only know less, so it starts where the last one ended. That keeps nested loops linear.
        """
        head = _meet(state, self._heads.get(owner, state))
        while True:
            after = [self._visit(block, head) for block in blocks]
            weaker = reduce(_meet, after, head)
            if len(weaker) == len(head):
                self._heads[owner] = head
                return head, after[-1] if after else head
            head = weaker


def fold_counters(core: CoreOp) -> None:
    facts = Propagation(core)
    facts.run()
    constant = Constants(core)
    choices = [(op, facts.taken(op)) for op in facts.dependents if op.name in _CHOICES]
    for op, taken in choices:
        if taken is not None and op.parent is not None:
            _inline(op, op.regions[taken].first_block)
    known = [(value, number) for value, number in facts.values.items() if number is not None]
    for value, _ in known:
        assert isinstance(value.owner, Operation)
        _discard(value.owner)
    for value, number in known:
        if value.first_use is not None:
            value.replace_all_uses_with(constant(number, value.type))
    for counter in facts.counters:
        _drop_if_idle(counter)
    for op in list(core.body.blocks[0].ops):
        if op.name == "arith.constant" and op.results[0].first_use is None:
            _discard(op)


def _discard(op: Operation) -> None:
    """Take an op out, with the ops in it, leaving its results for others to be redirected from."""
    if op.parent is not None:
        for inner in [*walk(op), op]:
            assert inner.parent is not None
            inner.set_operands(())
            inner.parent.detach_op(inner)


def _inline(choice: Operation, block: Block | None) -> None:
    if block is not None:
        *body, end = block.ops
        for result, value in zip(choice.results, end.operands, strict=True):
            result.replace_all_uses_with(value)
        for op in body:
            block.detach_op(op)
        insert_before(body, choice)
    _discard(choice)


def _drop_if_idle(counter: SSAValue) -> None:
    """Drop a counter that is read only to be updated."""
    readers = list(_dependents(_loads(counter)))
    if all(op.name in INTEGER_OPS or (op.name in (_LOAD, _STORE) and counter in op.operands) for op in readers):
        assert isinstance(counter.owner, Operation)
        for op in [*readers, *_users(counter), counter.owner]:
            _discard(op)
