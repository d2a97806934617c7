"""Which sequence each `aiex.run` calls, and whether calling them all comes to an end."""

from typing import NamedTuple

from aiekit.control.sequence.channels import Sites
from aiekit.control.sequence.limits import MAX_CALL_DEPTH, MAX_STEPS, too_long
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex.loading import ConfigureOp, RunOp, referenced_device
from aiekit.dialects.aiex.tasks import TaskOp
from aiekit.dialects.base import ancestor, error_at, note_at, walk


class Cost(NamedTuple):
    """A sequence's ops with its calls inlined, and how deep the calls go."""

    size: int
    depth: int


class Calls:
    def __init__(self, sites: Sites) -> None:
        self.sites = sites
        self._callees: dict[RunOp, RuntimeSequenceOp] = {}
        self._costs: dict[RuntimeSequenceOp, Cost] = {}

    def callee(self, op: RunOp) -> RuntimeSequenceOp:
        if op not in self._callees:
            configure, caller = op.parent_op(), ancestor(op, RuntimeSequenceOp)
            if not isinstance(configure, ConfigureOp) or caller is None:
                raise error_at(op, "'aiex.run' must be directly inside aiex.configure")
            device = referenced_device(configure, "symbol", self.sites.of(caller.parent_op()).scope)
            self._callees[op] = op.callee(self.sites.of(device).scope)
        return self._callees[op]

    def cost(self, sequence: RuntimeSequenceOp, callers: tuple[RuntimeSequenceOp, ...] = ()) -> Cost:
        """Refuses calls that go round in a circle, or on for too long."""
        if sequence not in self._costs:
            size, depth, running = 0, 0, (*callers, sequence)
            for op in walk(sequence, prune=(TaskOp,)):
                size += 1
                if isinstance(op, RunOp):
                    inner = self._cost_of_call(op, running)
                    size, depth = size + inner.size, max(depth, inner.depth + 1)
                    if size > MAX_STEPS:
                        raise too_long(op)
            self._costs[sequence] = Cost(size, depth)
        return self._costs[sequence]

    def _cost_of_call(self, op: RunOp, running: tuple[RuntimeSequenceOp, ...]) -> Cost:
        callee = self.callee(op)
        if callee in running:
            raise error_at(running[0], "running this sequence never ends", note_at(op, "this call closes a cycle"))
        cost = self.cost(callee, running) if len(running) < MAX_CALL_DEPTH else None
        if cost is None or len(running) + cost.depth >= MAX_CALL_DEPTH:
            raise error_at(op, f"sequences run one another more than {MAX_CALL_DEPTH} deep")
        return cost
