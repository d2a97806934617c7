"""The `via (%tile : South : 0 -> North : 0, ...)` list, with which a flow pins hops of its route."""

from typing import TYPE_CHECKING, NamedTuple

from xdsl.dialects.builtin import DenseArrayBase, i32
from xdsl.ir import Operation, SSAValue
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    VariadicOperandVariable,
    irdl_custom_directive,
)

from aiekit.dialects.base import error_at
from aiekit.dialects.syntax import parse_keyword
from aiekit.hardware.kinds import Bundle, Port

if TYPE_CHECKING:
    from collections.abc import Sequence

    from xdsl.irdl import IRDLOperation
    from xdsl.irdl.declarative_assembly_format import ParsingState, PrintingState
    from xdsl.parser import Parser, UnresolvedOperand
    from xdsl.printer import Printer

_LISTS = ("via_ingress_bundles", "via_ingress_channels", "via_egress_bundles", "via_egress_channels")
VIA_SYNTAX = f"custom<Vias>($vias, {', '.join('$' + name for name in _LISTS)})"


class Waypoint(NamedTuple):
    tile: SSAValue
    ingress: Port
    egress: Port


def waypoints_of(op: Operation, tiles: Sequence[SSAValue]) -> list[Waypoint]:
    if not tiles:
        return []
    arrays = [op.properties.get(name) for name in _LISTS]
    lists = [list(map(int, array.get_values())) if isinstance(array, DenseArrayBase) else [] for array in arrays]
    if any(len(values) != len(tiles) for values in lists) or not set(lists[0] + lists[2]) <= set(Bundle):
        raise error_at(op, "each tile after 'via' needs one ingress and one egress port")
    return [
        Waypoint(tile, Port(Bundle(ingress), ingress_channel), Port(Bundle(egress), egress_channel))
        for tile, ingress, ingress_channel, egress, egress_channel in zip(tiles, *lists, strict=True)
    ]


def _parse_port(parser: Parser) -> list[int]:
    bundle = parse_keyword(parser, Bundle)
    parser.parse_punctuation(":")
    start = parser.pos
    channel = parser.parse_integer(allow_negative=False)
    if channel >> 31:
        parser.raise_error("this channel number is too large", start)
    return [int(bundle), channel]


def _parse_hop(parser: Parser) -> tuple[UnresolvedOperand, list[int]]:
    tile = parser.parse_unresolved_operand()
    parser.parse_punctuation(":")
    ingress = _parse_port(parser)
    parser.parse_punctuation("->")
    return tile, ingress + _parse_port(parser)


@irdl_custom_directive
class Vias(CustomDirective):
    tiles: VariadicOperandVariable
    ingress_bundles: AttributeVariable
    ingress_channels: AttributeVariable
    egress_bundles: AttributeVariable
    egress_channels: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        hops = []
        if parser.parse_optional_keyword("via"):
            hops = parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: _parse_hop(parser))
        self.tiles.set(state, [tile for tile, _ in hops])
        for position, name in enumerate(_LISTS if hops else ()):
            state.properties[name] = DenseArrayBase.from_list(i32, [ports[position] for _, ports in hops])

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        waypoints = waypoints_of(op, self.tiles.get(op))
        for position, (tile, ingress, egress) in enumerate(waypoints):
            printer.print_string(", " if position else " via (")
            printer.print_operand(tile)
            printer.print_string(f" : {ingress} -> {egress}")
        if waypoints:
            printer.print_string(")")

    def can_parse_empty(self) -> bool:
        return True
