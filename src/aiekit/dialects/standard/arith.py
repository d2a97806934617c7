"""The arith ops that xDSL lacks, and its conversions widened to vectors as in MLIR."""

from typing import Any, ClassVar

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, VectorType
from xdsl.ir import Attribute, Operation
from xdsl.irdl import VarConstraint, operand_def, opt_prop_def, result_def, traits_def
from xdsl.traits import Pure

from aiekit.dialects.base import AieOp, define_op, error_at
from aiekit.dialects.standard import OWN_DECLARATIONS, SYNTAX
from aiekit.dialects.standard.forms import conversion


@define_op("arith.index_castui", "$input attr-dict `:` type($input) `to` type($result)")
class IndexCastUIOp(AieOp):
    input = operand_def()
    result = result_def()
    traits = traits_def(Pure())


@define_op("arith.remf", "$lhs `,` $rhs attr-dict `:` type($result)")
class RemfOp(AieOp):
    T: ClassVar = VarConstraint("T", arith.floatingPointLike)
    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(T)
    fastmath = opt_prop_def(arith.FastMathFlagsAttr)
    traits = traits_def(Pure())


def _kind(element: Attribute) -> str:
    kinds = {"index": IndexType, "integer": IntegerType, "float": AnyFloat}
    return next((name for name, kind in kinds.items() if isinstance(element, kind)), "other")  # type: ignore[arg-type]


# The (source, result) element kinds of each conversion, and the sign of its change in width if that is fixed.
_INDEX_CASTS = ([("index", "integer"), ("integer", "index")], None)
_CONVERSIONS: dict[str, tuple[list[tuple[str, str]], int | None]] = {
    "arith.index_cast": _INDEX_CASTS,
    "arith.index_castui": _INDEX_CASTS,
    "arith.extsi": ([("integer", "integer")], 1),
    "arith.extui": ([("integer", "integer")], 1),
    "arith.trunci": ([("integer", "integer")], -1),
    "arith.extf": ([("float", "float")], 1),
    "arith.truncf": ([("float", "float")], -1),
    "arith.fptosi": ([("float", "integer")], None),
    "arith.fptoui": ([("float", "integer")], None),
    "arith.sitofp": ([("integer", "float")], None),
    "arith.uitofp": ([("integer", "float")], None),
}


def _check_conversion(op: Operation) -> None:
    (source,), (result,) = op.operand_types, op.result_types
    kinds, widening = _CONVERSIONS[op.name]
    before: Any = source
    after: Any = result
    if isinstance(source, VectorType) and isinstance(result, VectorType) and source.shape == result.shape:
        before, after = source.element_type, result.element_type
    if (_kind(before), _kind(after)) not in kinds or (widening and (after.bitwidth - before.bitwidth) * widening <= 0):
        raise error_at(op, f"'{op.name}' cannot convert {source} to {result}")


OWN_DECLARATIONS |= dict.fromkeys(_CONVERSIONS, _check_conversion)
SYNTAX |= {op.name: conversion(op) for op in arith.Arith.operations if op.name in _CONVERSIONS}
