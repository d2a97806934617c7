"""Each affine op as the arithmetic that evaluates its maps, and then the plain op of the same meaning."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, i1
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineConstantExpr, AffineDimExpr, AffineExpr, AffineMap, AffineSymExpr

from aiekit.dialects.base import error_at, int_attr, replace
from aiekit.dialects.catalog import op_named
from aiekit.dialects.construct import create

_INDEX = IndexType()
_OPERATORS = {"Add": "addi", "Mul": "muli", "FloorDiv": "floordivsi", "CeilDiv": "ceildivsi"}
_PREDICATES = {"==": "eq", ">=": "sge", "<=": "sle", "<": "slt"}


class _Builder:
    """The ops that replace one."""

    def __init__(self) -> None:
        self.ops: list[Operation] = []

    def add(self, name: str, operands: Sequence[SSAValue], types: Sequence[Attribute], **parts: Any) -> list[SSAValue]:
        kind: Any = op_named(name)
        self.ops.append(create(kind, operands=operands, result_types=types, **parts))
        return list(self.ops[-1].results)

    def constant(self, number: int) -> SSAValue:
        return self.add("arith.constant", (), [_INDEX], properties={"value": IntegerAttr(number, _INDEX)})[0]

    def binary(self, name: str, left: SSAValue, right: SSAValue) -> SSAValue:
        return self.add(f"arith.{name}", (left, right), [left.type])[0]

    def compare(self, sign: str, left: SSAValue, right: SSAValue) -> SSAValue:
        predicate = int_attr(arith.CMPI_COMPARISON_OPERATIONS.index(_PREDICATES[sign]), 64)
        return self.add("arith.cmpi", (left, right), [i1], properties={"predicate": predicate})[0]

    def value(self, expression: AffineExpr, inputs: Sequence[SSAValue], dimensions: int) -> SSAValue:
        if isinstance(expression, AffineConstantExpr):
            return self.constant(expression.value)
        if isinstance(expression, AffineDimExpr | AffineSymExpr):
            return inputs[expression.position + dimensions * isinstance(expression, AffineSymExpr)]
        assert isinstance(expression, AffineBinaryOpExpr)
        left, right = (self.value(side, inputs, dimensions) for side in (expression.lhs, expression.rhs))
        if expression.kind.name != "Mod":
            return self.binary(_OPERATORS[expression.kind.name], left, right)
        rest = self.binary("remsi", left, right)
        choice = self.compare("<", rest, self.constant(0)), self.binary("addi", rest, right), rest
        return self.add("arith.select", choice, [_INDEX])[0]

    def apply(self, mapping: AffineMap, inputs: Sequence[SSAValue]) -> list[SSAValue]:
        return [self.value(result, inputs, mapping.num_dims) for result in mapping.results]

    def extreme(self, name: str, mapping: AffineMap, inputs: Sequence[SSAValue]) -> SSAValue:
        return reduce(partial(self.binary, name), self.apply(mapping, inputs))


def _map(op: Any, name: str = "map") -> Any:
    return op.properties[name].data


def _for(b: _Builder, op: Any) -> list[SSAValue]:
    lower = b.extreme("maxsi", _map(op, "lowerBoundMap"), op.lowerBoundOperands)
    upper = b.extreme("minsi", _map(op, "upperBoundMap"), op.upperBoundOperands)
    operands = lower, upper, b.constant(op.step.value.data), *op.inits
    return b.add(scf.ForOp.name, operands, op.result_types, regions=[op.detach_region(0)], attributes=op.attributes)


def _if(b: _Builder, op: Any) -> list[SSAValue]:
    allowed, tests = _map(op, "condition"), []
    for constraint in allowed.constraints:
        sides = (b.value(side, op.operands, allowed.num_dims) for side in (constraint.lhs, constraint.rhs))
        tests.append(b.compare(constraint.kind.value, *sides))
    condition = reduce(partial(b.binary, "andi"), tests or [b.compare("==", *[b.constant(0)] * 2)])
    regions = [op.detach_region(0), op.detach_region(0)]
    return b.add(scf.IfOp.name, [condition], op.result_types, regions=regions, attributes=op.attributes)


def _access(name: str, plain: int, b: _Builder, op: Any) -> list[SSAValue]:
    """The first operands, the value and the memref, stay as they are."""
    return b.add(name, (*op.operands[:plain], *b.apply(_map(op), op.operands[plain:])), op.result_types)


_RULES: dict[str, Callable[[_Builder, Any], list[SSAValue]]] = {
    "affine.apply": lambda b, op: b.apply(_map(op), op.operands),
    "affine.min": lambda b, op: [b.extreme("minsi", _map(op), op.operands)],
    "affine.max": lambda b, op: [b.extreme("maxsi", _map(op), op.operands)],
    "affine.for": _for,
    "affine.if": _if,
    "affine.yield": lambda b, op: b.add(scf.YieldOp.name, op.operands, ()),
    "affine.load": partial(_access, "memref.load", 1),
    "affine.store": partial(_access, "memref.store", 2),
    "affine.vector_load": partial(_access, "vector.load", 1),
    "affine.vector_store": partial(_access, "vector.store", 2),
}


def lower(op: Operation) -> None:
    if op.name not in _RULES:
        raise error_at(op, f"'{op.name}' cannot be lowered: write it with affine.for")
    builder = _Builder()
    values = _RULES[op.name](builder, op)
    replace(op, builder.ops, values)
