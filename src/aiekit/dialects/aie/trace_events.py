"""How trace ops name an event: `"LOCK_STALL"`, or with its family, `CoreEventAIE2::LOCK_STALL`."""

from typing import TYPE_CHECKING

from xdsl.dialects.builtin import IntegerAttr, StringAttr
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.irdl.declarative_assembly_format import AttributeVariable, CustomDirective, irdl_custom_directive

from aiekit.dialects.base import int_attr
from aiekit.hardware.events import FAMILIES, events_of

if TYPE_CHECKING:
    from xdsl.irdl import IRDLOperation
    from xdsl.irdl.declarative_assembly_format import ParsingState, PrintingState
    from xdsl.parser import AttrParser, Parser
    from xdsl.printer import Printer

MODES = ("Event-Time", "Event-PC", "Execution")


def _parse_name(parser: AttrParser) -> str:
    start = parser.pos
    quoted = parser.parse_optional_str_literal()
    if quoted is not None:
        return quoted
    family = parser.parse_identifier()
    parser.parse_punctuation(":")
    parser.parse_punctuation(":")
    name = parser.parse_identifier()
    if family not in FAMILIES:
        parser.raise_error(f"expected one of {', '.join(FAMILIES)}", start)
    if name not in events_of(family):
        parser.raise_error(f"{family} has no event {name}", start)
    return f"{family}::{name}"


def _print_name(printer: Printer, text: str) -> None:
    family, _, name = text.partition("::")
    if family in FAMILIES and name in events_of(family):
        printer.print_string(text)
    else:
        printer.print_string_literal(text)


@irdl_attr_definition
class TraceEventAttr(Data[str]):
    name = "aie.trace_event"

    @property
    def family(self) -> str:
        return self.data.rpartition("::")[0]

    @property
    def event(self) -> str:
        return self.data.rpartition("::")[2]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return _parse_name(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            _print_name(printer, self.data)


@irdl_custom_directive
class Event(CustomDirective):
    variable: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        self.variable.set(state, TraceEventAttr(TraceEventAttr.parse_parameter(parser)))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        event = self.variable.get(op)
        assert isinstance(event, TraceEventAttr)
        state.print_whitespace(printer)
        event.print_parameter(printer)

    def is_present(self, op: IRDLOperation) -> bool:
        return self.variable.is_present(op)

    def is_anchorable(self) -> bool:
        return self.variable.is_anchorable()


@irdl_custom_directive
class FieldValue(CustomDirective):
    """A number, an event, or a switch port such as "North:1"."""

    variable: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        start = parser.pos
        number = parser.parse_optional_integer(allow_boolean=False)
        if number is not None and not -(1 << 31) <= number < 1 << 32:
            parser.raise_error("a register's value must fit 32 bits", start)
        self.variable.set(state, StringAttr(_parse_name(parser)) if number is None else int_attr(number))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        value = self.variable.get(op)
        state.print_whitespace(printer)
        if isinstance(value, IntegerAttr):
            printer.print_int(value.value.data)
        else:
            assert isinstance(value, StringAttr | TraceEventAttr)
            _print_name(printer, value.data)


@irdl_custom_directive
class Mode(CustomDirective):
    variable: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        start = parser.pos
        name = parser.parse_optional_str_literal() or parser.parse_optional_identifier()
        if name not in MODES:
            parser.raise_error(f"expected one of {', '.join(MODES)}", start)
        self.variable.set(state, int_attr(MODES.index(name)))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        mode = self.variable.get(op)
        assert isinstance(mode, IntegerAttr)
        state.print_whitespace(printer)
        printer.print_identifier_or_string_literal(MODES[mode.value.data])
