"""Custom forms that several standard ops share."""

from typing import Any, cast

from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.printer import Printer

from aiekit.dialects import construct
from aiekit.dialects.base import is_terminator
from aiekit.dialects.standard import Syntax


def create(op_class: type[IRDLOperation], dictionary: dict[str, Attribute], **parts: Any) -> Operation:
    """An op whose attribute dictionary may hold properties too."""
    declared = op_class.get_irdl_definition().properties
    properties = {name: dictionary.pop(name) for name in list(dictionary) if name in declared}
    return construct.create(op_class, properties=properties, attributes=dictionary, **parts)


def conversion(op_class: type[IRDLOperation], separator: str = "to") -> Syntax:
    """`%value {attributes} : type to type`."""

    def parse(parser: Parser) -> Operation:
        operand = parser.parse_unresolved_operand()
        dictionary = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        value = parser.resolve_operand(operand, parser.parse_type())
        parser.parse_characters(separator)
        return create(op_class, dictionary, operands=[value], result_types=[parser.parse_type()])

    def print_op(op: Operation, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(op.operands[0])
        printer.print_op_attributes(op.attributes)
        printer.print_string(" : ")
        printer.print_list((*op.operand_types, *op.result_types), printer.print_attribute, f" {separator} ")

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
