"""A core as a resumable host function, `i32 step(ptr state, i64 steps)`, which returns the site where it stopped.

`step` begins with a jump to where it last left off. That cuts the code into *segments*: a value is used directly in
the segment that made it, and any later one loads it from a slot of the state. Loop nests that cannot pause lie whole in
one segment, so LLVM sees ordinary loops, proves their bounds checks away and vectorises them.

Buffer addresses and lock ids are read from the state, so that cores which differ only in those have the same text.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from llvmlite import ir
from xdsl.dialects.builtin import MemRefType, bf16
from xdsl.ir import Attribute, Operation, SSAValue

from aiekit.cores.host import state
from aiekit.cores.host.analysis import AliasAnalysis, LoopAnalysis
from aiekit.cores.host.rules import HOST_RULES
from aiekit.cores.host.state import Parameter, Site, Stop
from aiekit.cores.llvm.arithmetic import compare, resize
from aiekit.cores.llvm.control import emit_region
from aiekit.cores.llvm.emitter import MOST_LANES_IN_ALL, Emitter, Rule
from aiekit.cores.llvm.lanes import splat
from aiekit.cores.llvm.rules import STANDARD_RULES
from aiekit.cores.llvm.values import (
    F32,
    I16,
    I32,
    I64,
    POINTER,
    Type,
    UnsupportedError,
    Value,
    View,
    element_of,
    integer,
    lane_count,
    mangled,
    scalar_type,
    static,
    with_scalar,
)
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.memory import type_bytes
from aiekit.dialects.scope import Scope
from aiekit.dialects.standard.trips import trip_count

# Loops whose bounds are known only at run time, and that never wait, are not interrupted: past this they fault.
MOST_UNPAUSED_ITERATIONS = 1 << 32
# With fewer iterations between two pauses, optimising takes longer than it saves.
_WORTH_OPTIMISING = 1024
_MOST_OPTIMISED_INSTRUCTIONS = 30_000


def _words_at_most(type_: Type) -> int:
    """A 64-bit word for each lane, or as many as a wider integer fills."""
    return (lane_count(type_) or 1) * -(-int(getattr(scalar_type(type_), "width", 64)) // 64)


class HostEmitter(Emitter):
    RULES: ClassVar[dict[str, Rule]] = {**STANDARD_RULES, **HOST_RULES}
    # Hosts convert bfloat through a library that may be missing, and some change its bits on the way.
    BF16: ClassVar[Type] = I16
    CHECKED = True

    def __init__(self, scope: Scope, core: CoreOp, ops: list[Operation]) -> None:
        super().__init__(scope, core)
        self.loops, self.aliases = LoopAnalysis(scope), AliasAnalysis(scope, ops)
        self.loops.of_body(core)
        self.sites = [Site(Stop.OUT_OF_STEPS, core)]
        self.parameters: dict[Operation, Parameter] = {}
        self.words = state.FIRST_SLOT
        self.is_hot = False
        self._segment = 0
        self._segments: dict[Value, int] = {}
        self._spills: dict[Value, int] = {}
        self._tags: dict[Hashable, Value] = {}
        self._inside_unpaused = False
        function = self.declare("step", I32, [POINTER, I64])
        self._state, steps = function.args
        self.builder.position_at_end(function.append_basic_block("entry"))
        self._emit_dispatch(steps)
        with self.lowering(core):
            emit_region(self, core.body, [], [])
            self.leave(Site(Stop.DONE, core))
            self._weigh([instruction for block in function.blocks for instruction in block.instructions])
        self._state.attributes.dereferenceable = 8 * self.words

    def _weigh(self, instructions: Sequence[Value]) -> None:
        vectors = (instruction.type for instruction in instructions if lane_count(instruction.type))
        if sum(_words_at_most(vector) for vector in vectors) > MOST_LANES_IN_ALL:
            raise UnsupportedError(
                f"its vector code has more than {MOST_LANES_IN_ALL} lanes in all: tile it with loops"
            )
        self.is_hot &= len(instructions) <= _MOST_OPTIMISED_INSTRUCTIONS

    def _emit_dispatch(self, steps: Value) -> None:
        self.put(state.BUDGET, steps)
        self.put(state.CHANGED, integer(0))
        site, finished, first = self.get(state.SITE, I32), self.new_block(), self.new_block()
        self._dispatch = self.builder.switch(site, finished)
        self._dispatch.add_case(integer(0, I32), first)
        self.start(finished)
        self.builder.ret(site)
        self.start(first)

    # The state

    def allocate(self, size: int = 8) -> int:
        """The first word of a new slot."""
        first = self.words
        self.words += (size + 7) // 8
        return first

    def word(self, index: Value) -> Value:
        return self.builder.gep(self._state, [index], source_etype=I64)

    def get(self, word: int, type_: Type = I64) -> Value:
        return self._classified(self.builder.load(self.word(integer(word)), typ=type_, align=8), self._state)

    def put(self, word: int, value: Value) -> None:
        self._classified(self.builder.store(value, self.word(integer(word)), align=8), self._state)

    def parameter(self, op: Operation, type_: Type) -> Value:
        """The address of a buffer or the id of a lock, which is put in the state before the core runs."""
        if op not in self.parameters:
            self.parameters[op] = Parameter(self.allocate(), op, self.user)
        return self.get(self.parameters[op].word, type_)

    def storage(self, op: Operation, type_: MemRefType[Any], size: int) -> tuple[Value, Value]:
        return self.parameter(op, POINTER), integer(size)

    # Stopping and resuming

    def start(self, block: Value, *, reentered: bool = False) -> None:
        super().start(block)
        self._segment += reentered
        self._segments[block] = self._segment

    def reach(self, value: Value) -> Value:
        if isinstance(value, View):
            return View.of([self.reach(part) for part in value.parts])
        if not isinstance(value, ir.Instruction) or self._segments[value.parent] == self._segment:
            return value
        if value not in self._spills:
            self._spills[value] = self.allocate(8 * _words_at_most(value.type))
            with self.builder.goto_block(value.parent):
                self.put(self._spills[value], value)
        return self.get(self._spills[value], value.type)

    def leave(self, site: Site, resume: Value = None, details: Sequence[Value] = ()) -> None:
        """Return from `step`. The next one goes on in the block `resume`; without one it returns the same."""
        number = integer(len(self.sites), I32)
        self.sites.append(site)
        for at, detail in enumerate(details):
            self.put(state.DETAILS + at, detail)
        self.put(state.SITE, number)
        self.builder.ret(number)
        if resume is not None:
            self._dispatch.add_case(number, resume)

    @contextmanager
    def unless(self, condition: Value, *, reentered: bool = False) -> Iterator[Value]:
        """Emit code, which must `leave`, for when the condition fails. Gives the block that follows otherwise."""
        failed, passed = self.new_block(), self.new_block()
        self.builder.cbranch(condition, passed, failed)
        self.start(failed)
        yield passed
        self.start(passed, reentered=reentered)

    def _spend(self, steps: Value) -> Value:
        left = self.builder.sub(self.get(state.BUDGET), steps)
        self.put(state.BUDGET, left)
        return left

    def tick(self) -> None:
        self.is_hot |= self.op.name not in ("scf.for", "affine.for")
        with self.unless(compare(self, "sgt", self._spend(integer(1)), 0), reentered=True) as resume:
            self.leave(Site(Stop.OUT_OF_STEPS, self.op), resume)

    @contextmanager
    def counted(self, op: Operation, lower: Value, upper: Value, step: Value, unsigned: bool) -> Iterator[bool]:
        self.require(compare(self, "sgt", step, 0), "runs a loop whose step is not positive")
        work, outer = self.loops.of(op), self._inside_unpaused
        if work.pauses:
            self.is_hot |= not self.loops.of_body(op).pauses
        else:
            self.is_hot |= trip_count(op) is None or work.iterations > _WORTH_OPTIMISING
            self._charge(op, lower, upper, step, unsigned)
        self._inside_unpaused = not work.pauses
        yield work.pauses
        self._inside_unpaused = outer

    def _charge(self, op: Operation, lower: Value, upper: Value, step: Value, unsigned: bool) -> None:
        """Pay for a whole loop as it starts, and see to it that it ends."""
        builder, sign = self.builder, "u" if unsigned else "s"
        highest = integer((1 << lower.type.width - (not unsigned)) - 1, lower.type)
        last_bound = builder.sub(highest, builder.sub(step, integer(1, step.type)))
        self.require(compare(self, f"{sign}le", upper, last_bound), "runs a loop whose counter overflows")
        if trip_count(op) is not None:
            if not self._inside_unpaused:
                self._spend(integer(self.loops.of(op).iterations))
            return
        beyond_first = builder.udiv(builder.sub(builder.sub(upper, lower), integer(1, step.type)), step)
        beyond_first = builder.select(compare(self, f"{sign}lt", lower, upper), beyond_first, integer(0, step.type))
        complaint = f"runs more than {MOST_UNPAUSED_ITERATIONS} loop iterations without waiting for anything"
        trips = resize(self, beyond_first, max(64, step.type.width), signed=False)
        each = 1 + self.loops.of_body(op).iterations
        self.require(compare(self, "ult", trips, MOST_UNPAUSED_ITERATIONS // each), complaint)
        left = self._spend(builder.mul(builder.add(resize(self, trips, 64, False), integer(1)), integer(each)))
        self.require(compare(self, "sgt", left, -MOST_UNPAUSED_ITERATIONS), complaint)

    # Checks

    def require(self, condition: Value, complaint: str) -> None:
        if static(condition) != -1:
            with self.unless(self._in_all_lanes(condition)):
                self.leave(Site(Stop.FAULT, self.op, complaint=complaint))

    def _in_all_lanes(self, condition: Value) -> Value:
        lanes = lane_count(condition.type)
        return compare(self, "eq", self.builder.bitcast(condition, ir.IntType(lanes)), -1) if lanes else condition

    def check_access(self, memref: SSAValue, view: View, offset: Value, count: Value, mask: Value = None) -> None:
        builder, size, lanes = self.builder, type_bytes(element_of(memref.type), self.op), lane_count(offset.type)
        length = static(count) or 0
        # Against a constant first, which LLVM can prove of a whole loop even if the buffer is chosen at run time.
        surely_below = max(0, self.aliases.least_room(memref) // size - length + 1)
        if (known := static(offset)) is not None and 0 <= known < surely_below:
            return
        room = (
            builder.udiv(view.room, integer(size)) if static(view.room) is None else integer(view.room.constant // size)
        )
        below = self.intrinsic("usub.sat", room, integer(length - 1)) if length > 1 else room
        inside = builder.or_(
            compare(self, "ult", offset, surely_below),
            compare(self, "ult", offset, splat(self, below, lanes) if lanes else below),
        )
        if mask is not None:
            inside = builder.or_(inside, builder.not_(mask))
        with self.unless(self._in_all_lanes(inside)):
            if lanes:
                strays = builder.select(inside, integer(0, offset.type), offset)
                offset = self.call_named(f"llvm.vector.reduce.umax.{mangled(offset.type)}", I64, strays)
            self.leave(Site(Stop.FAULT, self.op, accessed=memref.type), details=(view.base, view.room, offset, count))

    def describe_access(self, instruction: Value, memref: SSAValue) -> None:
        instruction.align = 1
        self._classified(instruction, self.aliases.class_of(memref))

    def _classified(self, instruction: Value, key: Hashable) -> Value:
        """Each alias class, and the state, is its own type for LLVM's type-based alias analysis."""
        if key not in self._tags:
            kind = self.module.add_metadata([str(len(self._tags)), self.module.add_metadata(["memory"]), integer(0)])
            self._tags[key] = self.module.add_metadata([kind, kind, integer(0)])
        instruction.set_metadata("tbaa", self._tags[key])
        return instruction

    # bf16 as its bits

    def widen(self, value: Value, type_: Attribute) -> Value:
        if element_of(type_) != bf16:
            return super().widen(value, type_)
        bits = resize(self, value, 32, signed=False)
        return self.builder.bitcast(self.builder.shl(bits, integer(16, bits.type)), with_scalar(value.type, F32))

    def narrow(self, value: Value, type_: Attribute) -> Value:
        if element_of(type_) != bf16:
            return super().narrow(value, type_)
        builder, wide = self.builder, with_scalar(value.type, I32)
        bits = builder.bitcast(value, wide)
        odd = builder.and_(builder.lshr(bits, integer(16, wide)), integer(1, wide))
        rounded = builder.add(bits, builder.add(odd, integer(0x7FFF, wide)))
        quiet_nan = builder.or_(bits, integer(0x400000, wide))
        bits = builder.select(builder.fcmp_unordered("uno", value, value), quiet_nan, rounded)
        return resize(self, builder.lshr(bits, integer(16, wide)), 16, signed=False)
