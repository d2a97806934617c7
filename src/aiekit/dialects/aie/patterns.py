"""A descriptor's offset, length, sizes and strides, and their text: named as today, or positional as in 2025."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer

from aiekit.dialects.aie.attributes import BDPadLayoutArrayAttr, Dimension, Padding, parse_records
from aiekit.dialects.base import int_attr

Number = int | SSAValue


class Pattern(NamedTuple):
    """Where a descriptor reads or writes, in elements, outermost dimension first. `None` was left out."""

    offset: Number | None
    length: Number | None
    sizes: Sequence[Number] = ()
    strides: Sequence[Number] = ()


def parse_pattern(parser: Parser) -> tuple[Pattern, dict[str, Attribute]]:
    """The pattern after a descriptor's buffer, and the properties that are written with it."""
    return _parse_positional(parser) if parser.parse_optional_punctuation(",") else _parse_named(parser)


def _parse_number(parser: Parser, usual_type: Attribute) -> Number:
    start = parser.pos
    literal = parser.parse_optional_integer(allow_boolean=False)
    if literal is not None:
        if abs(literal) >> 63:
            parser.raise_error("this number does not fit 64 bits", start)
        return literal
    unresolved = parser.parse_unresolved_operand()
    if parser.parse_optional_punctuation(":"):
        return parser.resolve_operand(unresolved, parser.parse_type())
    defined = parser.ssa_values.get(unresolved.operand_name, ())
    known = unresolved.index < len(defined)
    return parser.resolve_operand(unresolved, defined[unresolved.index].type if known else usual_type)


def _parse_named(parser: Parser) -> tuple[Pattern, dict[str, Attribute]]:
    """`offset = 0 len = 8 sizes = [..] strides = [..] pad [..]`, each part optional."""

    def has(name: str) -> bool:
        return bool(parser.parse_optional_keyword(name) and parser.parse_punctuation("="))

    def parse_list() -> list[Number]:
        return parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: _parse_number(parser, i64))

    offset, length = (_parse_number(parser, i32) if has(name) else None for name in ("offset", "len"))
    sizes, strides = (parse_list() if has(name) else [] for name in ("sizes", "strides"))
    extras: dict[str, Attribute] = {}
    if parser.parse_optional_keyword("pad"):
        extras["pad_dimensions"] = BDPadLayoutArrayAttr(parse_records(parser, Padding))
    return Pattern(offset, length, sizes, strides), extras


def _parse_positional(parser: Parser) -> tuple[Pattern, dict[str, Attribute]]:
    """The form of 2025: `0, 8, [<size = , stride = >], [<const_pad_before = , ..>], pad_value = 0`."""
    numbers: list[Number | None] = []
    lists: list[Any] = []
    extras: dict[str, Attribute] = {}
    while True:
        if parser.parse_optional_keyword("pad_value"):
            parser.parse_punctuation("=")
            extras["pad_value"] = int_attr(parser.parse_integer(allow_boolean=False))
        elif len(lists) < 2 and parser.lexer.input.at(parser.pos) == "[":
            lists.append(parse_records(parser, Padding) if lists else parse_records(parser, Dimension))
        elif len(numbers) < 2 and not lists:
            numbers.append(_parse_number(parser, i32))
        else:
            parser.raise_error("expected an offset, a length, dimensions and padding, in that order")
        if not parser.parse_optional_punctuation(","):
            break
    offset, length = [*numbers, None, None][:2]
    dimensions, padding = [*lists, (), ()][:2]
    if padding:
        extras["pad_dimensions"] = BDPadLayoutArrayAttr(padding)
    return Pattern(offset, length, *zip(*dimensions)), extras


def print_pattern(printer: Printer, pattern: Pattern) -> None:
    def print_number(number: Number) -> None:
        if isinstance(number, int):
            printer.print_string(str(number))
        else:
            printer.print_ssa_value(number)

    for name, number in (("offset", pattern.offset), ("len", pattern.length)):
        if number is not None:
            printer.print_string(f" {name} = ")
            print_number(number)
    for name, numbers in (("sizes", pattern.sizes), ("strides", pattern.strides)):
        if set(map(type, numbers)) == {int}:
            printer.print_string(f" {name} = {list(numbers)}")
        elif numbers:
            printer.print_string(f" {name} = ")
            with printer.in_square_brackets():
                printer.print_list(numbers, print_number)
