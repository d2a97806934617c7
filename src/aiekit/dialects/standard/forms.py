"""Custom forms that several standard ops share."""

from typing import Any

from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.printer import Printer

from aiekit.dialects.standard import Syntax


def create(op_class: type[IRDLOperation], dictionary: dict[str, Attribute], **parts: Any) -> Operation:
    """An op whose attribute dictionary may hold properties too."""
    declared = op_class.get_irdl_definition().properties
    properties = {name: dictionary.pop(name) for name in list(dictionary) if name in declared}
    return op_class.create(properties=properties, attributes=dictionary, **parts)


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
