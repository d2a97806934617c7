"""A core's locks, streams, cascades and events as calls of Peano's intrinsics, in the standard dialects.

`--aie-standard-lowering` puts an op's `Expansion` in its place; the LLVM emitter emits it and throws it away.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import (
    DenseArrayBase,
    IndexType,
    IntegerType,
    SymbolRefAttr,
    VectorType,
    f32,
    i1,
    i32,
    i64,
    i128,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from aiekit.dialects.aie.memory import UseLockOp, type_bits
from aiekit.dialects.base import AieOp, error_at, int_attr, located
from aiekit.dialects.catalog import op_named
from aiekit.hardware.kinds import Architecture, LockAction


class Intrinsic(NamedTuple):
    name: str
    parameters: Sequence[Attribute] = ()
    results: Sequence[Attribute] = ()


_I384 = IntegerType(384)
_ACCUMULATOR = VectorType(i32, [16])
_SIGNED_GREATER = 4

_AIE1 = {
    "debug": Intrinsic("debug_i32", [i32]),
    "event 0": Intrinsic("llvm.aie.event0"),
    "event 1": Intrinsic("llvm.aie.event1"),
    "put i32": Intrinsic("llvm.aie.put.ms", [i32, i32]),  # channel, value
    "put i128": Intrinsic("llvm.aie.put.wms", [i32, i128]),
    "put f32": Intrinsic("llvm.aie.put.fms", [i32, f32]),
    "get i32": Intrinsic("llvm.aie.get.ss", [i32], [i32]),
    "get i128": Intrinsic("llvm.aie.get.wss", [i32], [i128]),
    "get f32": Intrinsic("llvm.aie.get.fss", [i32], [f32]),
    "put cascade": Intrinsic("llvm.aie.put.mcd", [_I384]),
    "get cascade": Intrinsic("llvm.aie.get.scd", [], [_I384]),
    "acquire": Intrinsic("llvm.aie.lock.acquire.reg", [i32, i32]),  # lock, value
    "release": Intrinsic("llvm.aie.lock.release.reg", [i32, i32]),
}


def _later(triple: str) -> dict[str, Intrinsic]:
    return {
        "debug": _AIE1["debug"],
        "event": Intrinsic(f"llvm.{triple}.event", [i32]),
        "put": Intrinsic(f"llvm.{triple}.put.ms", [i32, i32]),  # value, last
        "get": Intrinsic(f"llvm.{triple}.get.ss", [], [i32, i32]),
        "put cascade": Intrinsic(f"llvm.{triple}.mcd.write.vec", [_ACCUMULATOR, i32]),  # value, enable
        "get cascade": Intrinsic(f"llvm.{triple}.scd.read.vec", [i32], [_ACCUMULATOR]),
        "acquire": Intrinsic(f"llvm.{triple}.acquire", [i32, i32]),
        "release": Intrinsic(f"llvm.{triple}.release", [i32, i32]),
        "control": Intrinsic(f"llvm.{triple}.set.ctrl.reg", [i32, i32]),
    }


class CoreTarget(NamedTuple):
    triple: str
    intrinsics: dict[str, Intrinsic]
    stack_alignment: int


_TARGETS = {
    Architecture.AIE1: CoreTarget("aie", _AIE1, 32),
    Architecture.AIE2: CoreTarget("aie2", _later("aie2"), 32),
    Architecture.AIE2p: CoreTarget("aie2p", _later("aie2p"), 64),
}


def core_target(architecture: Architecture, user: Operation) -> CoreTarget:
    if architecture not in _TARGETS:
        raise error_at(user, f"the cores of {architecture.name} cannot be lowered: those of AIE1, AIE2 and AIE2P can")
    return _TARGETS[architecture]


def new_op(
    name: str,
    origin: Operation,
    operands: Sequence[SSAValue] = (),
    results: Sequence[Attribute] = (),
    regions: Sequence[Region] = (),
    /,
    **properties: Attribute,
) -> Operation:
    op_class = op_named(name)
    assert op_class is not None
    return located(
        op_class.create(operands=operands, result_types=results, properties=properties, regions=regions), origin
    )


def is_acquire(op: UseLockOp) -> bool:
    """Whether the op is an acquire. One that asks not to wait is refused."""
    if not op.is_release and not op.is_blocking:
        raise error_at(op, "a core cannot acquire a lock without waiting for it: remove NonBlocking")
    return not op.is_release


class Expansion:
    """The detached ops that stand for one aie op, and the values that stand for its results."""

    def __init__(self, op: Operation, target: CoreTarget) -> None:
        self.origin = op
        self.intrinsics = target.intrinsics
        self.is_aie1 = target.intrinsics is _AIE1
        self.ops: list[Operation] = []
        result = EXPANSIONS[op.name](self, op)
        self.results = [] if result is None else [result]

    def value(self, name: str, type_: Attribute, *operands: SSAValue, **properties: Attribute) -> SSAValue:
        self.ops.append(new_op(name, self.origin, operands, [type_], **properties))
        return self.ops[-1].results[0]

    def constant(self, number: int, width: int = 32) -> SSAValue:
        value = int_attr(number, width)
        return self.value("arith.constant", value.type, value=value)

    def call(self, role: str, *operands: SSAValue) -> SSAValue | None:
        name, _, results = self.intrinsics[role]
        self.ops.append(new_op("func.call", self.origin, operands, results, callee=SymbolRefAttr(name)))
        return self.ops[-1].results[0] if results else None

    def as_i32(self, value: SSAValue) -> SSAValue:
        if isinstance(value.type, IndexType):
            return self.value("arith.index_cast", i32, value)
        bits = type_bits(value.type, self.origin)
        return value if bits == 32 else self.value("arith.extui" if bits < 32 else "arith.trunci", i32, value)

    def reinterpret(self, value: SSAValue, wanted: Attribute) -> SSAValue:
        """The same bits as another type, by way of one-dimensional vectors where they are needed."""
        if value.type == wanted:
            return value
        if not isinstance(value.type, VectorType) and not isinstance(wanted, VectorType):
            return self.value("arith.bitcast", wanted, value)
        before, after = _flat(value.type), _flat(wanted)
        if value.type != before:
            name = "vector.shape_cast" if isinstance(value.type, VectorType) else "vector.broadcast"
            value = self.value(name, before, value)
        if before != after:
            value = self.value("vector.bitcast", after, value)
        if not isinstance(wanted, VectorType):
            return self.value("vector.extract", wanted, value, static_position=DenseArrayBase.from_list(i64, [0]))
        return value if wanted == after else self.value("vector.shape_cast", wanted, value)


def _flat(type_: Attribute) -> Attribute:
    return (
        VectorType(type_.element_type, [prod(type_.get_shape())])
        if isinstance(type_, VectorType)
        else VectorType(type_, [1])
    )


def _use_lock(x: Expansion, op: Operation) -> None:
    assert isinstance(op, UseLockOp)
    role, known = "acquire" if is_acquire(op) else "release", op.constant_value
    if op.lock_action != LockAction.AcquireGreaterEqual:
        x.call(role, x.as_i32(op.lock), op.value)
        return
    # The hardware reads -n as "at least n", and 0 as "exactly 0", so a wait for at least 0 must not reach it.
    if known is not None and known <= 0:
        return
    lock, zero = x.as_i32(op.lock), x.constant(0)
    x.call(role, lock, x.value("arith.subi", i32, zero, op.value))
    if known is None:
        guarded = Region(Block([x.ops.pop(), new_op("scf.yield", op)]))
        needed = x.value("arith.cmpi", i1, op.value, zero, predicate=int_attr(_SIGNED_GREATER, 64))
        x.ops.append(new_op("scf.if", op, [needed], [], [guarded, Region()]))


def _put_stream(x: Expansion, op: Operation) -> None:
    channel, value = op.operands
    if x.is_aie1:
        x.call(f"put {value.type}", x.as_i32(channel), value)
    elif value.type != i128:
        x.call("put", x.reinterpret(value, i32), x.constant(0))
    else:
        for shift in range(0, 128, 32):
            x.call("put", x.as_i32(x.value("arith.shrui", i128, value, x.constant(shift, 128))), x.constant(0))


def _get_stream(x: Expansion, op: Operation) -> SSAValue | None:
    wanted = op.results[0].type
    if x.is_aie1:
        return x.call(f"get {wanted}", x.as_i32(op.operands[0]))
    words = [word for _ in range(type_bits(wanted, op) // 32) if (word := x.call("get")) is not None]
    if len(words) == 1:
        return x.reinterpret(words[0], wanted)
    total, *higher = [x.value("arith.extui", i128, word) for word in words]
    for at, word in enumerate(higher, 1):
        total = x.value("arith.ori", i128, total, x.value("arith.shli", i128, word, x.constant(32 * at, 128)))
    return total


def _enable(x: Expansion) -> list[SSAValue]:
    return [] if x.is_aie1 else [x.constant(1)]


def _put_cascade(x: Expansion, op: Operation) -> None:
    x.call("put cascade", x.reinterpret(op.operands[0], x.intrinsics["put cascade"].parameters[0]), *_enable(x))


def _get_cascade(x: Expansion, op: Operation) -> SSAValue | None:
    value = x.call("get cascade", *_enable(x))
    return value and x.reinterpret(value, op.results[0].type)


def _event(x: Expansion, op: Operation) -> SSAValue | None:
    assert isinstance(op, AieOp)
    number = op.integer("val")
    return x.call(f"event {number}") if x.is_aie1 else x.call("event", x.constant(number))


def _debug(x: Expansion, op: Operation) -> None:
    if op.operands[0].type != i32:
        raise error_at(op, f"on a device aie.debug shows only i32, not {op.operands[0].type}")
    x.call("debug", op.operands[0])


EXPANSIONS: dict[str, Callable[[Expansion, Operation], SSAValue | None]] = {
    "aie.use_lock": _use_lock,
    "aie.put_stream": _put_stream,
    "aie.get_stream": _get_stream,
    "aie.put_cascade": _put_cascade,
    "aie.get_cascade": _get_cascade,
    "aie.event": _event,
    "aie.debug": _debug,
}
