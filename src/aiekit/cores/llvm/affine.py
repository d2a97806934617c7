"""Rules for `affine`: evaluate the maps, then do as `scf`, `memref` and `vector` do."""

from collections.abc import Sequence
from functools import partial, reduce

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineConstantExpr, AffineDimExpr, AffineExpr, AffineMap, AffineSymExpr

from aiekit.cores.llvm.arithmetic import INTEGER_OPS, Binary, compare
from aiekit.cores.llvm.control import conditional, for_loop
from aiekit.cores.llvm.emitter import Emitter, Rule
from aiekit.cores.llvm.memory import Memory, Window
from aiekit.cores.llvm.values import BIT, UnsupportedError, Value, integer, setting


def _modulo(e: Emitter, value: Value, modulus: Value) -> Value:
    rest = INTEGER_OPS["remsi"](e, value, modulus)
    return e.builder.select(compare(e, "slt", rest, 0), e.builder.add(rest, modulus), rest)


_OPERATORS: dict[str, Binary] = {
    "Add": Emitter.add,
    "Mul": Emitter.multiply,
    "Mod": _modulo,
    "FloorDiv": INTEGER_OPS["floordivsi"],
    "CeilDiv": INTEGER_OPS["ceildivsi"],
}


def _evaluate(e: Emitter, expression: AffineExpr, inputs: Sequence[Value], dimensions: int) -> Value:
    if isinstance(expression, AffineBinaryOpExpr):
        left, right = (_evaluate(e, side, inputs, dimensions) for side in (expression.lhs, expression.rhs))
        return _OPERATORS[expression.kind.name](e, left, right)
    if isinstance(expression, AffineConstantExpr):
        return integer(expression.value)
    assert isinstance(expression, AffineDimExpr | AffineSymExpr)
    return inputs[expression.position + dimensions * isinstance(expression, AffineSymExpr)]


def _apply(e: Emitter, mapping: AffineMap, operands: Sequence[SSAValue]) -> list[Value]:
    inputs = [e[operand] for operand in operands]
    return [_evaluate(e, result, inputs, mapping.num_dims) for result in mapping.results]


def _extreme(name: str, e: Emitter, mapping: AffineMap, operands: Sequence[SSAValue]) -> Value:
    return reduce(partial(INTEGER_OPS[name], e), _apply(e, mapping, operands))


def _for(e: Emitter, op: Operation) -> list[Value]:
    lower, upper = setting(op, "lowerBoundMap").data, setting(op, "upperBoundMap").data
    step = setting(op, "step").value.data
    if step <= 0:
        raise UnsupportedError("its step must be positive")
    first, carried = lower.num_dims + lower.num_symbols, len(op.operands) - len(op.results)
    bounds = _extreme("maxsi", e, lower, op.operands[:first]), _extreme("minsi", e, upper, op.operands[first:carried])
    return for_loop(e, op, *bounds, integer(step), [e[operand] for operand in op.operands[carried:]])


def _if(e: Emitter, op: Operation) -> list[Value]:
    constraints, inputs = setting(op, "condition").data, e.operands(op)
    condition = integer(1, BIT)
    for constraint in constraints.constraints:
        left, right = (_evaluate(e, side, inputs, constraints.num_dims) for side in (constraint.lhs, constraint.rhs))
        condition = e.builder.and_(condition, e.builder.icmp_signed(constraint.kind.value, left, right))
    return conditional(e, op, condition)


def _load(e: Emitter, op: Operation) -> Value:
    memory, indices = Memory(e, op.operands[0]), _apply(e, setting(op, "map").data, op.operands[1:])
    if isinstance(op.results[0].type, VectorType):
        return Window(memory, indices, op.results[0].type).read()
    return memory.load(memory.offset(indices))


def _store(e: Emitter, op: Operation) -> None:
    memory, indices = Memory(e, op.operands[1]), _apply(e, setting(op, "map").data, op.operands[2:])
    if isinstance(op.operands[0].type, VectorType):
        Window(memory, indices, op.operands[0].type).write(e[op.operands[0]])
    else:
        memory.store(e[op.operands[0]], memory.offset(indices))


RULES: dict[str, Rule] = {
    "affine.apply": lambda e, op: _apply(e, setting(op, "map").data, op.operands),
    "affine.min": lambda e, op: _extreme("minsi", e, setting(op, "map").data, op.operands),
    "affine.max": lambda e, op: _extreme("maxsi", e, setting(op, "map").data, op.operands),
    "affine.for": _for,
    "affine.if": _if,
    "affine.load": _load,
    "affine.vector_load": _load,
    "affine.store": _store,
    "affine.vector_store": _store,
}
