"""How host code uses locks, streams and cascades, and calls functions: whatever it cannot do alone, it stops for."""

from functools import partial
from typing import TYPE_CHECKING

from llvmlite import ir
from xdsl.dialects.builtin import IntegerType, MemRefType, Signedness
from xdsl.ir import Attribute, Operation, SSAValue

from aiekit.cores.host import state
from aiekit.cores.host.state import Site, Slot, Stop
from aiekit.cores.intrinsics import is_acquire
from aiekit.cores.llvm.arithmetic import compare, resize
from aiekit.cores.llvm.control import emit_region
from aiekit.cores.llvm.emitter import Rule
from aiekit.cores.llvm.values import (
    I32,
    I64,
    POINTER,
    Type,
    UnsupportedError,
    Value,
    element_of,
    integer,
    lane_count,
    scalar_type,
    with_scalar,
)
from aiekit.cores.symbols import callee_of, has_body
from aiekit.dialects.aie.memory import LockOp, UseLockOp, type_bytes
from aiekit.hardware.kinds import LockAction

if TYPE_CHECKING:
    from aiekit.cores.host.emitter import HostEmitter


def is_signed(element: Attribute) -> bool:
    """Whether Python sees an integer type as signed. It does the signless ones, apart from i1."""
    return not isinstance(element, IntegerType) or (
        element.signedness.data != Signedness.UNSIGNED and element.bitwidth > 1
    )


def _lock_address(e: HostEmitter, op: UseLockOp, number: Value) -> Value:
    is_computed, complaint = not isinstance(op.lock.owner, LockOp), "uses a lock id that is not in its reach"
    if is_computed:
        e.require(compare(e, "ult", number, state.LOCK_COUNT), complaint)
    address = e.builder.load(e.word(e.add(number, integer(state.LOCKS))), typ=POINTER)
    if is_computed:
        e.require(e.builder.icmp_unsigned("!=", address, ir.Constant(POINTER, None)), complaint)
    return address


def _use_lock(e: HostEmitter, op: Operation) -> None:
    assert isinstance(op, UseLockOp)
    builder, stop, attempt = e.builder, Stop.LOCK if is_acquire(op) else Stop.OVERFLOW, e.new_block()
    builder.branch(attempt)
    e.start(attempt, reentered=True)
    number, amount = e.operands(op)
    address = _lock_address(e, op, number)
    held = builder.load(address, typ=I32)
    if op.lock_action == LockAction.Acquire:
        granted, after = compare(e, "eq", held, amount), None
    elif op.lock_action == LockAction.AcquireGreaterEqual:
        taken = amount if (op.constant_value or 0) > 0 else e.intrinsic("smax", amount, integer(0, I32))
        granted, after = compare(e, "sge", held, taken), builder.sub(held, taken)
    else:
        after = builder.add(held, amount)
        granted = compare(e, "ule", after, e.scope.hardware.largest_lock_value)
    with e.unless(granted):
        e.leave(Site(stop, op), attempt, (number, resize(e, amount, 64, signed=True)))
    if after is not None:
        builder.store(after, address)
        e.put(state.CHANGED, builder.or_(e.get(state.CHANGED), builder.shl(integer(1), number)))


def _slot(e: HostEmitter, type_: Attribute) -> tuple[Slot, Type]:
    """Room for a scalar or vector, and its type there, which has whole bytes for each element."""
    stored, size = e.type_of(type_), type_bytes(element_of(type_), e.op)
    if isinstance(scalar_type(stored), ir.IntType):
        stored = with_scalar(stored, ir.IntType(8 * size))
    size *= lane_count(stored) or 1
    start = 8 * e.allocate(size)
    return Slot(start, start + size, type_), stored


def _hand_over(e: HostEmitter, operand: SSAValue) -> Slot:
    value = e[operand]
    if isinstance(operand.type, MemRefType):
        e.type_of(element_of(operand.type))
        first = e.allocate(8 * len(value.parts))
        for at, part in enumerate(value.parts):
            e.put(first + at, part)
        return Slot(8 * first, 8 * e.words, operand.type)
    slot, stored = _slot(e, operand.type)
    if stored != value.type:
        value = resize(e, value, scalar_type(stored).width, is_signed(element_of(operand.type)))
    e.put(slot.start // 8, value)
    return slot


def _exchange(stop: Stop, skipped: int, e: HostEmitter, op: Operation) -> list[Value]:
    """Stop with the op's operands in slots, and go on with the results that the simulator leaves in others."""
    if any(isinstance(type_, MemRefType) for type_ in op.result_types):
        raise UnsupportedError("a simulated kernel cannot return a memref")
    arguments = tuple(_hand_over(e, operand) for operand in op.operands[skipped:])
    results, resume = [_slot(e, type_) for type_ in op.result_types], e.new_block()
    e.leave(Site(stop, op, arguments, tuple(slot for slot, _ in results)), resume)
    e.start(resume, reentered=True)
    return [e.builder.trunc(e.get(slot.start // 8, stored), e.type_of(slot.type)) for slot, stored in results]


def _call(e: HostEmitter, op: Operation) -> list[Value]:
    callee = callee_of(e.scope, op)
    if has_body(callee):
        return emit_region(e, callee.regions[0], e.operands(op), op.result_types)
    return _exchange(Stop.KERNEL, 0, e, op)


HOST_RULES: dict[str, Rule] = {
    "aie.lock": lambda e, op: e.parameter(op, I64),
    "aie.use_lock": _use_lock,
    # Since AIE2 a core has one stream each way, and the channel operand chooses nothing.
    "aie.get_stream": partial(_exchange, Stop.GET_STREAM, 1),
    "aie.put_stream": partial(_exchange, Stop.PUT_STREAM, 1),
    "aie.get_cascade": partial(_exchange, Stop.GET_CASCADE, 0),
    "aie.put_cascade": partial(_exchange, Stop.PUT_CASCADE, 0),
    "aie.debug": partial(_exchange, Stop.DEBUG, 0),
    "aie.dma_push_queue": partial(_exchange, Stop.QUEUE, 0),
    "aie.dma_poll_for_queue_space": partial(_exchange, Stop.QUEUE, 0),
    # An event only feeds the trace unit.
    "aie.event": lambda e, op: None,
    "func.call": _call,
}
