"""`affine.max`, which xDSL lacks, and MLIR's custom form of `affine.apply`, `affine.min` and `affine.if`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr, IndexType
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import prop_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from aiekit.dialects.base import AieOp, define_op, error_at
from aiekit.dialects.declarations import run_verifier
from aiekit.dialects.scope import Scope
from aiekit.dialects.standard import RULES, SYNTAX, Syntax
from aiekit.dialects.standard.forms import parse_result_types, terminated


def _parse_application(parser: Parser, kind: type[AffineMapAttr | AffineSetAttr]) -> tuple[Attribute, list[SSAValue]]:
    """`#map(%dimensions)[%symbols]`."""
    start, attribute = parser.pos, parser.parse_attribute()
    if not isinstance(attribute, kind):
        parser.raise_error(f"expected an {kind.name}", start)
    operand = partial(parser.parse_operand, IndexType())
    dimensions = parser.parse_comma_separated_list(parser.Delimiter.PAREN, operand)
    symbols = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, operand) or []
    if (len(dimensions), len(symbols)) != (attribute.data.num_dims, attribute.data.num_symbols):
        parser.raise_error(
            f"this takes {attribute.data.num_dims} dimensions and {attribute.data.num_symbols} symbols", start
        )
    return attribute, [*dimensions, *symbols]


def _print_application(printer: Printer, attribute: Any, operands: Sequence[SSAValue]) -> None:
    printer.print_string(" ")
    printer.print_attribute(attribute)
    with printer.in_parens():
        printer.print_list(operands[: attribute.data.num_dims], printer.print_operand)
    if attribute.data.num_symbols:
        with printer.in_square_brackets():
            printer.print_list(operands[attribute.data.num_dims :], printer.print_operand)


@define_op("affine.max")
class MaxOp(AieOp):
    arguments = var_operand_def(IndexType)
    map = prop_def(AffineMapAttr)
    result = result_def(IndexType)
    traits = traits_def(Pure())

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        return _parse_mapped(cls, parser)

    def print(self, printer: Printer) -> None:
        _print_mapped(self, printer)


def _parse_mapped(op_class: type[Operation], parser: Parser) -> Operation:
    mapping, operands = _parse_application(parser, AffineMapAttr)
    attributes = parser.parse_optional_attr_dict()
    return op_class.create(
        operands=operands, result_types=[IndexType()], properties={"map": mapping}, attributes=attributes
    )


def _print_mapped(op: Operation, printer: Printer) -> None:
    _print_application(printer, op.properties["map"], op.operands)
    printer.print_op_attributes(op.attributes)


def _parse_if(parser: Parser) -> Operation:
    condition, operands = _parse_application(parser, AffineSetAttr)
    types = parse_result_types(parser)
    regions = [terminated(parser.parse_region(), affine.YieldOp), Region()]
    if parser.parse_optional_keyword("else"):
        regions[1] = terminated(parser.parse_region(), affine.YieldOp)
    attributes = parser.parse_optional_attr_dict()
    properties = {"condition": condition}
    return affine.IfOp.create(
        operands=operands, result_types=types, regions=regions, properties=properties, attributes=attributes
    )


def _print_if(op: Operation, printer: Printer) -> None:
    _print_application(printer, op.properties["condition"], op.operands)
    if op.results:
        printer.print_string(" -> ")
        with printer.in_parens():
            printer.print_list(op.result_types, printer.print_attribute)
    for region, opening in zip(op.regions, (" ", " else ")):
        if region.blocks:
            printer.print_string(opening)
            printer.print_region(region, print_block_terminators=bool(op.results))
    printer.print_op_attributes(op.attributes)


def _check_access(op: Operation, scope: Scope) -> None:
    run_verifier(op, type(op).verify_)
    access: Any = op
    mapping, rank = access.map.data, access.memref.type.get_num_dims()
    if (len(access.indices), rank) != (mapping.num_dims + mapping.num_symbols, len(mapping.results)):
        raise error_at(op, f"the map {mapping} does not take {len(access.indices)} indices to {rank} dimensions")


RULES |= dict.fromkeys(("affine.load", "affine.store"), _check_access)
SYNTAX |= {
    "affine.apply": Syntax(partial(_parse_mapped, affine.ApplyOp), _print_mapped),
    "affine.min": Syntax(partial(_parse_mapped, affine.MinOp), _print_mapped),
    "affine.if": Syntax(_parse_if, _print_if),
}
