"""The words after an arith op's operands, such as `overflow<nsw>`, on the ops where xDSL does not read them."""

from collections.abc import Collection

from xdsl.dialects.arith import FastMathFlagsAttr, IntegerOverflowAttr
from xdsl.dialects.builtin import IntegerAttr, UnitAttr
from xdsl.ir import Attribute, Operation
from xdsl.parser import Parser
from xdsl.printer import Printer

from aiekit.dialects.base import int_attr

_ROUNDING_MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")
_BIT_SETS: dict[str, tuple[str, type[FastMathFlagsAttr | IntegerOverflowAttr]]] = {
    "fastmath": ("fastmath", FastMathFlagsAttr),
    "overflowFlags": ("overflow", IntegerOverflowAttr),
}


def parse_flags(parser: Parser, names: Collection[str]) -> dict[str, Attribute]:
    """Those of the named attributes that are written."""
    found: dict[str, Attribute] = {}
    for number, mode in enumerate(_ROUNDING_MODES if "roundingmode" in names else ()):
        if parser.parse_optional_keyword(mode):
            found["roundingmode"] = int_attr(number)
    if "isExact" in names and parser.parse_optional_keyword("exact"):
        found["isExact"] = UnitAttr()
    for name, (keyword, kind) in _BIT_SETS.items():
        if name in names and parser.parse_optional_keyword(keyword):
            found[name] = kind.new(kind.parse_parameter(parser))
    return found


def print_flags(printer: Printer, op: Operation, names: Collection[str]) -> None:
    """The flags, and then the op's other attributes."""
    rest = op.attributes | op.properties
    for name in names:
        flag = rest.get(name)
        if name == "roundingmode" and isinstance(flag, IntegerAttr) and 0 <= flag.value.data < len(_ROUNDING_MODES):
            printer.print_string(f" {_ROUNDING_MODES[flag.value.data]}")
        elif name == "isExact" and isinstance(flag, UnitAttr):
            printer.print_string(" exact")
        elif name in _BIT_SETS and isinstance(flag, FastMathFlagsAttr | IntegerOverflowAttr):
            if flag.data:
                printer.print_string(f" {_BIT_SETS[name][0]}")
                flag.print_parameter(printer)
        else:
            continue
        del rest[name]
    printer.print_op_attributes(rest)
