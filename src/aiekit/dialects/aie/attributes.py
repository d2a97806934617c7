"""The attributes that describe a DMA transfer. Each holds a plain record, or a tuple of records, in `data`."""

from typing import NamedTuple

from xdsl.ir import Data, OpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer


class Dimension(NamedTuple):
    """One loop of an access pattern, in elements. Patterns list the outermost loop first."""

    size: int
    stride: int


class Padding(NamedTuple):
    const_pad_before: int
    const_pad_after: int


class PacketInfo(NamedTuple):
    pkt_type: int
    pkt_id: int


# The id of a packet whose route leaves the choice to the compiler. Nothing else may have it.
NO_PACKET_ID = -1


class Iteration(NamedTuple):
    """Each use of the descriptor starts `stride` elements further on, and wraps after `size` uses."""

    size: int
    stride: int
    current: int


_DEFAULTS: dict[type, tuple[tuple[str, int], ...]] = {PacketInfo: (("pkt_type", 0), ("pkt_id", NO_PACKET_ID))}
_FIELD_BITS = {Dimension: 32, Padding: 16, PacketInfo: 16, Iteration: 32}


type _Record = Dimension | Padding | PacketInfo | Iteration


def parse_record[RecordT: _Record](parser: AttrParser, kind: type[RecordT]) -> RecordT:
    """`<field = 1, other = 2>` with the fields in any order, or the same as a whole attribute."""
    start = parser.pos
    if parser.parse_optional_punctuation("<") is None:
        record = getattr(parser.parse_attribute(), "data", None)
        if not isinstance(record, kind):
            parser.raise_error(f"expected <{' = ..., '.join(kind._fields)} = ...>", start)
        return record

    def parse_field() -> tuple[str, int]:
        name = parser.parse_identifier()
        parser.parse_punctuation("=")
        position = parser.pos
        value = parser.parse_integer(allow_boolean=False)
        if not 0 <= value < 1 << _FIELD_BITS[kind]:
            parser.raise_error(f"'{name}' must fit {_FIELD_BITS[kind]} unsigned bits", position)
        return name, value

    fields = []
    if not parser.parse_optional_punctuation(">"):
        fields = parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_field)
        parser.parse_punctuation(">")
    fields += [default for default in _DEFAULTS.get(kind, ()) if default[0] not in dict(fields)]
    if sorted(name for name, _ in fields) != sorted(kind._fields):
        parser.raise_error(f"expected the fields {', '.join(kind._fields)}, each once", start)
    return kind(**dict(fields))


def parse_records[RecordT: _Record](parser: AttrParser, kind: type[RecordT]) -> tuple[RecordT, ...]:
    """`[<...>, <...>]`."""
    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_record(parser, kind)))


def format_record[RecordT: _Record](record: RecordT) -> str:
    given = ((name, value) for name, value in zip(record._fields, record) if value != NO_PACKET_ID)
    return "<" + ", ".join(f"{name} = {value}" for name, value in given) + ">"


def format_records[RecordT: _Record](records: tuple[RecordT, ...]) -> str:
    return "[" + ", ".join(map(format_record, records)) + "]"


@irdl_attr_definition
class PacketInfoAttr(Data[PacketInfo]):
    name = "aie.packet_info"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> PacketInfo:
        return parse_record(parser, PacketInfo)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(format_record(self.data))


@irdl_attr_definition
class BDIterationAttr(Data[Iteration]):
    name = "aie.bd_iteration"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Iteration:
        return parse_record(parser, Iteration)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(format_record(self.data))


@irdl_attr_definition
class BDDimLayoutAttr(Data[Dimension]):
    name = "aie.bd_dim_layout"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Dimension:
        return parse_record(parser, Dimension)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(format_record(self.data))


@irdl_attr_definition
class BDPadLayoutAttr(Data[Padding]):
    name = "aie.bd_pad_layout"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Padding:
        return parse_record(parser, Padding)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(format_record(self.data))


@irdl_attr_definition
class BDDimLayoutArrayAttr(Data[tuple[Dimension, ...]], OpaqueSyntaxAttribute):
    name = "aie.bd_dim_layout_array"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Dimension, ...]:
        return parse_records(parser, Dimension)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(format_records(self.data))


@irdl_attr_definition
class BDDimLayoutArrayArrayAttr(Data[tuple[tuple[Dimension, ...], ...]], OpaqueSyntaxAttribute):
    name = "aie.bd_dim_layout_array_array"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[tuple[Dimension, ...], ...]:
        patterns = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_records(parser, Dimension))
        return tuple(patterns)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string("[" + ", ".join(map(format_records, self.data)) + "]")


@irdl_attr_definition
class BDPadLayoutArrayAttr(Data[tuple[Padding, ...]], OpaqueSyntaxAttribute):
    name = "aie.bd_pad_layout_array"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Padding, ...]:
        return parse_records(parser, Padding)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(format_records(self.data))
