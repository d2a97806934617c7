"""Pieces of op syntax that xDSL's assembly formats lack."""

import re
from collections.abc import Collection
from enum import IntEnum
from functools import cache
from typing import TYPE_CHECKING, cast

from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    FormatProgram,
    ParsingState,
    PrintingState,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

if TYPE_CHECKING:
    from aiekit.dialects.base import AieOp
    from aiekit.dialects.reader import DesignParser


def parse_optional_keyword[EnumT: IntEnum](parser: Parser, enum: type[EnumT]) -> EnumT | None:
    """An enum member's name, bare or quoted."""
    start = parser.pos
    for name, member in enum.__members__.items():
        if parser.parse_optional_keyword(name):
            return member
    quoted = parser.parse_optional_str_literal()
    if quoted is not None and quoted not in enum.__members__:
        parser.raise_error(f"expected one of {', '.join(enum.__members__)}", start)
    return None if quoted is None else enum[quoted]


def parse_keyword[EnumT: IntEnum](parser: Parser, enum: type[EnumT]) -> EnumT:
    member = parse_optional_keyword(parser, enum)
    if member is None:
        parser.raise_error(f"expected one of {', '.join(enum.__members__)}")
    return member


def constant_operand(parser: Parser, value: Attribute) -> SSAValue:
    """An `arith.constant` placed before the op being parsed, for older syntax that wrote a literal there."""
    return cast("DesignParser", parser).constant_before(value)


@irdl_custom_directive
class Keyword(CustomDirective):
    """A property listed in the op's `keywords`."""

    variable: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        enum = cast("type[AieOp]", state.op_type).SPEC.keywords[self.variable.name]
        member = (parse_optional_keyword if self.variable.is_optional else parse_keyword)(parser, enum)
        if member is not None:
            self.variable.set(state, IntegerAttr(int(member), i32))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        attribute = self.variable.get(op)
        if isinstance(attribute, IntegerAttr):
            state.print_whitespace(printer)
            printer.print_string(cast("AieOp", op).SPEC.keywords[self.variable.name](attribute.value.data).name)

    def is_present(self, op: IRDLOperation) -> bool:
        return self.variable.is_present(op)

    def is_anchorable(self) -> bool:
        return self.variable.is_anchorable()

    def can_parse_empty(self) -> bool:
        return self.variable.is_optional


def compile_syntax(op_class: type[AieOp]) -> FormatProgram:
    definition = op_class.get_irdl_definition()
    definition.custom_directives["Keyword"] = Keyword
    text = op_class.SPEC.syntax
    for name in op_class.SPEC.keywords:
        text = re.sub(rf"\${name}\b", f"custom<Keyword>(${name})", text)
    return FormatProgram.from_str(text, definition)


def parse_attr_dict(parser: Parser, op_class: type[AieOp], properties: dict[str, Attribute]) -> dict[str, Attribute]:
    """Read an op's dictionary: its declared properties go to `properties`, and the rest is returned."""
    attributes = parser.parse_optional_attr_dict()
    for name in attributes.keys() & op_class.get_irdl_definition().properties.keys():
        properties[name] = attributes.pop(name)
    return attributes


def print_attr_dict(printer: Printer, op: AieOp, shown: Collection[str] = ()) -> None:
    """Print the properties that are not `shown` elsewhere and not at their default, with the attributes."""
    entries = op.properties | op.attributes
    for name, default in _defaults(type(op)):
        if entries.get(name) == default:
            del entries[name]
    printer.print_op_attributes(entries, reserved_attr_names=shown)


@cache
def _defaults(op_class: type[AieOp]) -> list[tuple[str, Attribute]]:
    declared = op_class.get_irdl_definition().properties
    return [(name, each.default_value) for name, each in declared.items() if each.default_value is not None]
