"""Finds what each core acquires and releases, and refuses what cannot work."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from xdsl.ir import Operation

from aiekit.array.fifos.plan import End, Fifo
from aiekit.diagnostics import warn
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.objectfifo_access import (
    FifoAccessOp,
    ObjectFifoAcquireOp,
    ObjectFifoReleaseOp,
    ObjectFifoSubviewAccessOp,
)
from aiekit.dialects.aie.objectfifo_types import FifoPort, ObjectFifoSubviewType
from aiekit.dialects.base import error_at, location_of, note_at, walk
from aiekit.dialects.standard.trips import trip_count
from aiekit.hardware.devices import Device


class Access(NamedTuple):
    op: FifoAccessOp
    end: End

    @property
    def acquires(self) -> bool:
        return type(self.op) is ObjectFifoAcquireOp


def find_accesses(ops: Iterable[Operation], fifos: Mapping[str, Fifo]) -> dict[CoreOp, list[Access]]:
    """Each core's accesses in text order. Tells each end the most that its core acquires at once."""
    found: dict[CoreOp, list[Access]] = {}
    for core in ops:
        if type(core) is CoreOp:
            for op in walk(core):
                if type(op) is ObjectFifoAcquireOp or type(op) is ObjectFifoReleaseOp:
                    fifo = fifos[op.fifo_name]
                    produces = op.port_in(core, fifo.op) is FifoPort.Produce
                    access = Access(op, fifo.producer if produces else fifo.consumer_on(core.position))
                    if access.acquires:
                        access.end.most_acquired = max(access.end.most_acquired, op.count)
                    found.setdefault(core, []).append(access)
    return found


def check_accesses(accesses: list[Access], hardware: Device) -> None:
    """Judge one core's accesses, once the pools are planned."""
    for access in accesses:
        _check_end(access)
    _check_loops(accesses)
    for op, end in accesses:
        if op.count > end.most_acquired:
            problem = f"this releases {op.count} of {end}, but the core acquires at most {end.most_acquired}"
            if hardware.is_aie1:
                raise error_at(op, problem)
            warn(problem, location_of(op))


def _check_end(access: Access) -> None:
    op, end = access
    pool = end.pool
    if end.is_stream:
        raise error_at(op, f"this end of {end} is a stream port, which has no objects", end.fifo.note)
    if end.link is not None:
        message = f"this end of {end} belongs to a link, so the core cannot use it too"
        raise error_at(op, message, note_at(end.link.op, "the link is here"))
    if pool is None:
        raise error_at(op, f"this end of {end} has a depth of 0, so it has no objects", end.fifo.note)
    for use in op.results[0].uses if op.results and isinstance(op.results[0].type, ObjectFifoSubviewType) else ():
        if not isinstance(use.operation, ObjectFifoSubviewAccessOp):
            raise error_at(use.operation, "a subview can be used only by aie.objectfifo.subview.access")
    if op.count > len(pool.buffers):
        raise error_at(op, f"this needs {op.count} objects, but {end} has {len(pool.buffers)} here", end.fifo.note)


def _check_loops(accesses: list[Access]) -> None:
    """A loop whose body releases more than it acquires must live on objects that were acquired before it."""
    direct: dict[tuple[Operation, End], list[Access]] = {}
    nested: set[tuple[Operation, End]] = set()
    for access in accesses:
        loops = [op for op in ancestors(access.op) if op.name == "scf.for"]
        if loops:
            direct.setdefault((loops[0], access.end), []).append(access)
            nested.update((outer, access.end) for outer in loops[1:])
    acquires = Counter(access.end for access in accesses if access.acquires)
    for (loop, end), inside in direct.items():
        # An acquire under a condition may run, and a release there may not.
        taken = [access.op for access in inside if access.acquires]
        acquired = sum(op.count for op in taken)
        released = sum(op.count for op, _ in inside if type(op) is ObjectFifoReleaseOp and op.parent_op() is loop)
        spare = end.most_acquired if acquires[end] > len(taken) else 0
        if (
            released > acquired
            and (loop, end) not in nested
            and (released - acquired) * (trip_count(loop) or 1) > spare
        ):
            message = f"each pass of this loop releases {released} of {end}, but acquires only {acquired}"
            raise error_at(taken[0] if taken else inside[0].op, message, note_at(loop, "the loop is here"))


def ancestors(op: Operation) -> list[Operation]:
    """The ops between this one and its core, innermost first."""
    found = []
    while (parent := op.parent_op()) is not None and type(parent) is not CoreOp:
        found.append(op := parent)
    return found
