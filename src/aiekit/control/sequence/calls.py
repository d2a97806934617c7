"""Which sequence each `aiex.run` calls, and whether calling them all comes to an end."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from xdsl.ir import Operation

from aiekit.control.sequence.channels import Site
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex.tasks import TaskOp
from aiekit.dialects.base import error_at, note_at, walk
from aiekit.dialects.scope import Scope

if TYPE_CHECKING:
    from aiekit.dialects.aiex.loading import RunOp

# Ops evaluated for one sequence, with its loops unrolled and its calls inlined.
MAX_STEPS = 5_000_000
# Sequences that are running at once.
MAX_CALL_DEPTH = 32


def too_long(op: Operation) -> Exception:
    return error_at(op, f"with its loops and calls unrolled, the sequence has more than {MAX_STEPS:,} operations")


class Sites:
    """The devices of a module."""

    def __init__(self, module: Operation) -> None:
        self.scope = Scope(module)
        self._sites: dict[int, Site] = {}
        self._costs: dict[int, tuple[int, int]] = {}

    def of(self, device: Operation | None) -> Site:
        assert isinstance(device, DeviceOp)
        if id(device) not in self._sites:
            self._sites[id(device)] = Site(device, self.scope if device.parent_op() is self.scope.op else None)
        return self._sites[id(device)]

    def callee(self, op: RunOp, caller: Site) -> RuntimeSequenceOp:
        from aiekit.dialects.aiex.loading import ConfigureOp, referenced_device

        configure = op.parent_op()
        if not isinstance(configure, ConfigureOp):
            raise error_at(op, "'aiex.run' must be directly inside aiex.configure")
        return op.callee(self.of(referenced_device(configure, "symbol", caller.scope)).scope)

    def calls(self, sequence: RuntimeSequenceOp) -> Iterator[tuple[Operation, RuntimeSequenceOp | None]]:
        """Each op of a sequence, with the sequence that it runs if it runs one."""
        site = self.of(sequence.parent_op())
        for op in walk(sequence, prune=(TaskOp,)):
            yield op, self.callee(op, site) if op.name == "aiex.run" else None  # type: ignore[arg-type]

    def check_calls(self, sequence: RuntimeSequenceOp, callers: tuple[Operation, ...] = ()) -> tuple[int, int]:
        """The sequence's size with its calls inlined, and how deep they go. Refuses those that go on too long."""
        if id(sequence) not in self._costs:
            size = depth = 0
            for op, callee in self.calls(sequence):
                size += 1
                if callee is sequence or callee in callers:
                    first = callers[0] if callers else sequence
                    raise error_at(first, "running this sequence never ends", note_at(op, "this call closes a cycle"))
                if callee is not None:
                    inner = (0, 0) if len(callers) >= MAX_CALL_DEPTH else self.check_calls(callee, (*callers, sequence))
                    size, depth = size + inner[0], max(depth, inner[1] + 1)
                    if len(callers) + depth >= MAX_CALL_DEPTH:
                        raise error_at(op, f"sequences run one another more than {MAX_CALL_DEPTH} deep")
                    if size > MAX_STEPS:
                        raise too_long(op)
            self._costs[id(sequence)] = size, depth
        return self._costs[id(sequence)]
