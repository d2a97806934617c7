"""Custom forms that several standard ops share."""

from typing import Any, cast

from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.printer import Printer

from aiekit.dialects import construct
from aiekit.dialects.base import is_terminator
from aiekit.dialects.standard import Syntax
from aiekit.dialects.standard.flags import parse_flags, print_flags


def create(op_class: type[IRDLOperation], dictionary: dict[str, Attribute], **parts: Any) -> Operation:
    """An op whose attribute dictionary may hold properties too."""
    declared = op_class.get_irdl_definition().properties
    properties = {name: dictionary.pop(name) for name in list(dictionary) if name in declared}
    return construct.create(op_class, properties=properties, attributes=dictionary, **parts)


def conversion(op_class: type[IRDLOperation], separator: str = "to", flags: tuple[str, ...] = ()) -> Syntax:
    """`%value flags {attributes} : type to type`."""

    def parse(parser: Parser) -> Operation:
        operand = parser.parse_unresolved_operand()
        dictionary = parse_flags(parser, flags) | parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        value = parser.resolve_operand(operand, parser.parse_type())
        parser.parse_characters(separator)
        return create(op_class, dictionary, operands=[value], result_types=[parser.parse_type()])

    def print_op(op: Operation, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(op.operands[0])
        print_flags(printer, op, flags)
        printer.print_string(" : ")
        printer.print_list((*op.operand_types, *op.result_types), printer.print_attribute, f" {separator} ")

    return Syntax(parse, print_op)


def binary(op_class: type[IRDLOperation], flags: tuple[str, ...]) -> Syntax:
    """`%left, %right flags {attributes} : type`."""

    def parse(parser: Parser) -> Operation:
        operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
        dictionary = parse_flags(parser, flags) | parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type_ = parser.parse_type()
        values = parser.resolve_operands(operands, [type_] * 2, parser.pos)
        return create(op_class, dictionary, operands=values, result_types=[type_])

    def print_op(op: Operation, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(op.operands, printer.print_operand)
        print_flags(printer, op, flags)
        printer.print_string(" : ")
        printer.print_attribute(op.result_types[0])

    return Syntax(parse, print_op)


def parse_result_types(parser: Parser) -> list[Attribute]:
    if not parser.parse_optional_punctuation("->"):
        return []
    listed = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    return [parser.parse_type()] if listed is None else [*listed]


def terminated(region: Region, terminator: type[Operation]) -> Region:
    """The region, with the terminator that its text may leave out."""
    if region.last_block is None:
        region.add_block(Block())
    block = cast(Block, region.last_block)
    if block.last_op is None or not is_terminator(type(block.last_op)):
        block.add_op(construct.create(terminator))
    return region
