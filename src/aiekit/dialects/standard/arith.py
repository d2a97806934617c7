"""The arith ops that xDSL lacks, and its conversions, comparisons and select widened to vectors as in MLIR."""

from functools import partial
from typing import Any, ClassVar, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, VectorType, i1
from xdsl.ir import Attribute, Operation
from xdsl.irdl import VarConstraint, operand_def, opt_prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from aiekit.dialects.base import AieOp, define_op, error_at, int_attr
from aiekit.dialects.standard import OWN_DECLARATIONS, SYNTAX, Syntax
from aiekit.dialects.standard.flags import parse_flags
from aiekit.dialects.standard.forms import binary, conversion, create


@define_op("arith.index_castui", "$input attr-dict `:` type($input) `to` type($result)")
class IndexCastUIOp(AieOp):
    input = operand_def()
    result = result_def()
    traits = traits_def(Pure())


@define_op("arith.remf", "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($result)")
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


_FLAGS = {"arith.trunci": ("overflowFlags",), "arith.extf": ("fastmath",), "arith.truncf": ("roundingmode", "fastmath")}


def _check_conversion(op: Operation) -> None:
    (source,), (result,) = op.operand_types, op.result_types
    kinds, widening = _CONVERSIONS[op.name]
    before: Any = source
    after: Any = result
    if isinstance(source, VectorType) and isinstance(result, VectorType) and source.shape == result.shape:
        before, after = source.element_type, result.element_type
    if (_kind(before), _kind(after)) not in kinds or (widening and (after.bitwidth - before.bitwidth) * widening <= 0):
        raise error_at(op, f"'{op.name}' cannot convert {source} to {result}")


def _truth_type(compared: Attribute) -> Attribute:
    return VectorType(i1, compared.shape) if isinstance(compared, VectorType) else i1


_COMPARISONS: dict[str, tuple[Any, list[str], tuple[str, ...]]] = {
    "arith.cmpi": (arith.CmpiOp, arith.CMPI_COMPARISON_OPERATIONS, ("integer", "index")),
    "arith.cmpf": (arith.CmpfOp, arith.CMPF_COMPARISON_OPERATIONS, ("float",)),
}


def _parse_comparison(name: str, parser: Parser) -> Operation:
    op_class, predicates, _ = _COMPARISONS[name]
    start, predicate = parser.pos, parser.parse_identifier()
    if predicate not in predicates:
        parser.raise_error(f"expected one of {', '.join(predicates)}", start)
    dictionary: dict[str, Attribute] = {"predicate": int_attr(predicates.index(predicate), 64)}
    parser.parse_punctuation(",")
    operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
    dictionary |= parse_flags(parser, ["fastmath"] * (op_class is arith.CmpfOp)) | parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    compared = parser.parse_type()
    values = parser.resolve_operands(operands, [compared] * 2, start)
    return create(op_class, dictionary, operands=values, result_types=[_truth_type(compared)])


def _check_comparison(op: Any) -> None:
    _, predicates, kinds = _COMPARISONS[op.name]
    left, right = op.operand_types
    element = left.element_type if isinstance(left, VectorType) else left
    if left != right or _kind(element) not in kinds or op.result_types != (_truth_type(left),):
        raise error_at(op, f"'{op.name}' cannot compare {left} with {right}")
    if op.predicate.value.data not in range(len(predicates)):
        raise error_at(op, f"'{op.name}' has no predicate {op.predicate.value.data}")
    if "fastmath" in op.properties and not isinstance(op.properties["fastmath"], arith.FastMathFlagsAttr):
        raise error_at(op, "fastmath must be an #arith.fastmath attribute")


def _parse_select(parser: Parser) -> Operation:
    operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
    dictionary = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    *condition, chosen = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    values = parser.resolve_operands(operands, [*(condition or [i1]), chosen, chosen], parser.pos)
    return create(arith.SelectOp, dictionary, operands=values, result_types=[chosen])


def _print_select(op: Operation, printer: Printer) -> None:
    printer.print_string(" ")
    printer.print_list(op.operands, printer.print_operand)
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
    condition, chosen, _ = op.operand_types
    printer.print_list([condition, chosen] if isinstance(condition, VectorType) else [chosen], printer.print_attribute)


def _print_constant(op: Operation, printer: Printer) -> None:
    printer.print_op_attributes(op.attributes)
    printer.print_string(" ")
    printer.print_attribute(op.properties["value"])


def _check_select(op: Operation) -> None:
    condition, first, second = op.operand_types
    if (first,) != op.result_types or first != second or condition not in (i1, _truth_type(first)):
        raise error_at(op, f"a condition of type {condition} cannot choose between {first} and {second}")


SYNTAX |= {name: Syntax(partial(_parse_comparison, name)) for name in _COMPARISONS}
SYNTAX["arith.constant"] = Syntax(print=_print_constant)
SYNTAX["arith.select"] = Syntax(_parse_select, _print_select)
OWN_DECLARATIONS |= dict.fromkeys(_COMPARISONS, _check_comparison) | {"arith.select": _check_select}
OWN_DECLARATIONS |= dict.fromkeys(_CONVERSIONS, _check_conversion)
SYNTAX |= {
    op.name: conversion(cast(Any, op), flags=_FLAGS.get(op.name, ()))
    for op in arith.Arith.operations
    if op.name in _CONVERSIONS
}
SYNTAX |= {op.name: binary(op, ("isExact",)) for op in (arith.DivSIOp, arith.DivUIOp, arith.ShRSIOp, arith.ShRUIOp)}
