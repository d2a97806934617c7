"""MLIR's custom forms of the memref ops that xDSL reads only in generic form."""

from typing import Any

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    IndexType,
    MemRefType,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    UnitAttr,
)
from xdsl.ir import Attribute, Operation
from xdsl.parser import Parser
from xdsl.printer import Printer

from aiekit.dialects.base import error_at
from aiekit.dialects.scope import Scope
from aiekit.dialects.standard import OWN_DECLARATIONS, RULES, SYNTAX, Syntax
from aiekit.dialects.standard.forms import conversion, create

_GLOBAL_FIELDS = ("sym_name", "sym_visibility", "type", "initial_value", "constant")


def _parse_global(parser: Parser) -> Operation:
    """As in MLIR, a global that is only declared has no `initial_value`."""
    fields: dict[str, Attribute] = {}
    if (visibility := parser.parse_optional_str_literal()) is not None:
        fields["sym_visibility"] = StringAttr(visibility)
    if parser.parse_optional_keyword("constant"):
        fields["constant"] = UnitAttr()
    fields["sym_name"] = parser.parse_symbol_name()
    parser.parse_punctuation(":")
    fields["type"] = shaped = parser.parse_type()
    if not isinstance(shaped, MemRefType) or not shaped.has_static_shape():
        parser.raise_error("a global's type must be a memref of fixed shape")
    if parser.parse_optional_punctuation("="):
        if parser.parse_keyword_in(("dense", "uninitialized")) == "dense":
            tensor: Any = TensorType(shaped.element_type, shaped.get_shape())
            fields["initial_value"] = parser.parse_dense_int_or_fp_elements_attr(tensor)
        else:
            fields["initial_value"] = UnitAttr()
    return create(memref.GlobalOp, fields | parser.parse_optional_attr_dict())


def _print_global(op: memref.GlobalOp, printer: Printer) -> None:
    if "sym_visibility" in op.properties:
        printer.print_string(" ")
        printer.print_attribute(op.sym_visibility)
    printer.print_string(" constant " if "constant" in op.properties else " ")
    printer.print_symbol_name(op.sym_name)
    printer.print_string(" : ")
    printer.print_attribute(op.type)
    value = op.properties.get("initial_value")
    if value is not None:
        printer.print_string(" = ")
        if isinstance(value, DenseIntOrFPElementsAttr):
            from aiekit.dialects.printer import dense_text

            printer.print_string(dense_text(value))
        else:
            printer.print_string("uninitialized")
    printer.print_op_attributes(op.properties | op.attributes, reserved_attr_names=_GLOBAL_FIELDS)


def _check_global(op: memref.GlobalOp) -> None:
    shaped, value = op.properties.get("type"), op.properties.get("initial_value", UnitAttr())
    if not isinstance(op.properties.get("sym_name"), StringAttr) or not isinstance(shaped, MemRefType):
        raise error_at(op, "a global needs a name and a memref type")
    if not isinstance(op.properties.get("sym_visibility", StringAttr("")), StringAttr):
        raise error_at(op, "a global's visibility must be a string")
    if not isinstance(value, UnitAttr) and not (
        isinstance(value, DenseIntOrFPElementsAttr)
        and (value.get_shape(), value.get_element_type()) == (shaped.get_shape(), shaped.element_type)
    ):
        raise error_at(op, f"the initial value must be dense data that fits {shaped}")


def _check_get_global(op: memref.GetGlobalOp, scope: Scope) -> None:
    name: SymbolRefAttr = op.name_
    found = scope.symbols.get(name.root_reference.data)
    if not isinstance(found, memref.GlobalOp):
        raise error_at(op, f"{name} is not a memref.global here")
    if found.type != op.memref.type:
        raise error_at(op, f"{name} has type {found.type}, not {op.memref.type}")


def _parse_copy(parser: Parser) -> Operation:
    operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
    dictionary = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    types = [parser.parse_type()]
    parser.parse_keyword("to")
    types.append(parser.parse_type())
    return create(memref.CopyOp, dictionary, operands=parser.resolve_operands(operands, types, parser.pos))


def _print_copy(op: Operation, printer: Printer) -> None:
    printer.print_string(" ")
    printer.print_list(op.operands, printer.print_operand)
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
    printer.print_list(op.operand_types, printer.print_attribute, " to ")


def _parse_rank(parser: Parser) -> Operation:
    operand = parser.parse_unresolved_operand()
    parser.parse_punctuation(":")
    value = parser.resolve_operand(operand, parser.parse_type())
    return memref.RankOp.create(operands=[value], result_types=[IndexType()])


SYNTAX |= {
    "memref.global": Syntax(_parse_global, _print_global),
    "memref.copy": Syntax(_parse_copy, _print_copy),
    "memref.rank": Syntax(_parse_rank),
    "memref.cast": conversion(memref.CastOp),
    "memref.memory_space_cast": conversion(memref.MemorySpaceCastOp),
    "memref.extract_aligned_pointer_as_index": conversion(memref.ExtractAlignedPointerAsIndexOp, "->"),
}
OWN_DECLARATIONS["memref.global"] = _check_global
RULES["memref.get_global"] = _check_get_global
