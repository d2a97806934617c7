"""What the host emitter must know about a core before it starts: which loops can pause, and which memrefs can alias."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue

from aiekit.cores.llvm.views import storage_bytes
from aiekit.cores.symbols import callee_of, has_body, referenced
from aiekit.dialects.aie.memory import BufferOp
from aiekit.dialects.base import error_at
from aiekit.dialects.scope import Scope
from aiekit.dialects.standard.trips import trip_count

# A nest of counted loops with more iterations than this is interrupted like an endless one.
LONGEST_UNPAUSED_NEST = 1 << 24
DEEPEST_CALLS = 32

_PAUSING_OPS = frozenset(
    {"aie.use_lock", "aie.get_stream", "aie.put_stream", "aie.get_cascade", "aie.put_cascade", "aie.debug", "scf.while"}
)


class Work(NamedTuple):
    pauses: bool  # it may return to the simulator midway
    iterations: int  # of the loops in it whose bounds are constant; the others count themselves as they start


class LoopAnalysis:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._bodies: dict[Operation, Work] = {}
        self._calling: list[Operation] = []

    def of(self, op: Operation) -> Work:
        if op.name == "func.call":
            return self._call(op)
        if not op.regions:
            return Work(op.name in _PAUSING_OPS or bool(op.successors), 0)
        pauses, iterations = self.of_body(op)
        if op.name in ("scf.for", "affine.for", "scf.parallel"):
            iterations = (trip_count(op) or 0) * (1 + iterations)
        return Work(pauses or op.name in _PAUSING_OPS or iterations > LONGEST_UNPAUSED_NEST, iterations)

    def of_body(self, op: Operation) -> Work:
        if op not in self._bodies:
            inner = [self.of(child) for region in op.regions for block in region.blocks for child in block.ops]
            self._bodies[op] = Work(any(work.pauses for work in inner), sum(work.iterations for work in inner))
        return self._bodies[op]

    def _call(self, call: Operation) -> Work:
        callee = callee_of(self.scope, call)
        if not has_body(callee):
            return Work(True, 0)
        if callee in self._calling or len(self._calling) == DEEPEST_CALLS:
            raise error_at(call, f"the simulator runs no recursion, nor calls nested more than {DEEPEST_CALLS} deep")
        self._calling.append(callee)
        work = self.of_body(callee)
        self._calling.pop()
        return work


class AliasAnalysis:
    """Memrefs in classes: two that any op could turn into each other are in the same one.

    Accesses to different classes never overlap, and no member has less room than its class's smallest buffer.
    """

    def __init__(self, scope: Scope, ops: list[Operation]) -> None:
        self._parents: dict[Hashable, Hashable] = {}
        rooms: dict[SSAValue, int] = {}
        for op in ops:
            for value in _carried_memrefs(scope, op):
                self._unite(op, value)
                self._unite(op, _partner(scope, op))
            for value in op.results:
                if (room := _room(op, value)) is not None:
                    rooms[value] = room
        for first, second in overlaps(ops):
            self._unite(first.result, second.result)
        self._rooms: dict[Hashable, int] = {}
        for value, room in rooms.items():
            self._rooms[self.class_of(value)] = min(room, self._rooms.get(self.class_of(value), room))

    def class_of(self, member: Hashable) -> Hashable:
        while (parent := self._parents.get(member, member)) is not member:
            grandparent = self._parents[member] = self._parents.get(parent, parent)
            member = grandparent
        return member

    def least_room(self, memref: SSAValue) -> int:
        return self._rooms.get(self.class_of(memref), 0)

    def _unite(self, first: Hashable, second: Hashable) -> None:
        self._parents[self.class_of(first)] = self.class_of(second)


def overlaps(ops: list[Operation]) -> Iterator[tuple[BufferOp, BufferOp]]:
    """Enough pairs to connect all the buffers among the ops that the user has placed over each other."""
    buffers = (op for op in ops if isinstance(op, BufferOp))
    holder, end = None, 0
    for buffer in sorted(buffers, key=lambda buffer: (buffer.position, buffer.assigned_address())):
        if holder is not None and holder.position == buffer.position and buffer.assigned_address() < end:
            yield holder, buffer
        else:
            holder, end = buffer, 0
        end = max(end, buffer.assigned_address() + buffer.size_bytes)


def _carried_memrefs(scope: Scope, op: Operation) -> Iterator[SSAValue]:
    """The memrefs that the op passes on, makes or receives."""
    if op.name == "memref.copy" or (op.name == "func.call" and not has_body(callee_of(scope, op))):
        return
    entries = (region.first_block for region in op.regions)
    arguments = (argument for block in (*entries, *op.successors) if block is not None for argument in block.args)
    yield from (value for value in (*op.operands, *op.results, *arguments) if isinstance(value.type, MemRefType))


def _partner(scope: Scope, op: Operation) -> Operation:
    """The op with which this one exchanges memrefs."""
    if op.name == "func.call":
        return callee_of(scope, op)
    if op.name == "memref.get_global":
        return referenced(scope, op, "name", "memref.global")
    return (op.parent_op() if op.next_op is None and not op.successors else None) or op


def _room(op: Operation, result: SSAValue) -> int | None:
    """The bytes that are sure to be behind a memref that has a base address of its own."""
    if op.name in ("aie.buffer", "memref.get_global", "memref.alloca"):
        return storage_bytes(result.type, op)
    return 0 if op.name == "memref.view" else None
