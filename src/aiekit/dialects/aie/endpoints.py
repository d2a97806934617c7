"""Flows whose channels are left to the compiler: a route joins endpoints by name, and DMA programs use those names."""

from typing import TYPE_CHECKING, Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    IndexType,
    IntegerAttr,
    StringAttr,
    SymbolNameConstraint,
    SymbolRefAttr,
    UnitAttr,
)
from xdsl.irdl import operand_def, opt_prop_def, prop_def, traits_def
from xdsl.traits import SymbolOpInterface

from aiekit.dialects.aie.attributes import NO_PACKET_ID, PacketInfoAttr
from aiekit.dialects.aie.memory_rules import same_tile
from aiekit.dialects.aie.tiles import STREAM_PORTS, tile_like
from aiekit.dialects.aiex.fields import check_packet, check_range
from aiekit.dialects.base import AieOp, I32Attr, define_op, error_at, note_at, ops_of
from aiekit.dialects.syntax import parse_attr_dict, print_attr_dict
from aiekit.hardware.kinds import Bundle, Direction, TileKind

if TYPE_CHECKING:
    from xdsl.ir import Attribute, Operation
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.aie.dma import DMAChannel
    from aiekit.dialects.scope import Scope

_SIDES = {Direction.MM2S: "sources", Direction.S2MM: "destinations"}


@define_op(
    "aie.route_endpoint",
    "$sym_name `(` $tile `)` $bundle attr-dict",
    keywords={"bundle": Bundle},
    parents=("aie.device",),
)
class RouteEndpointOp(AieOp):
    """A DMA channel or a core's stream port. The routes that name it give it its direction."""

    sym_name = prop_def(SymbolNameConstraint())
    tile = operand_def(IndexType)
    bundle = prop_def(I32Attr)
    channelIndex = opt_prop_def(IntegerAttr)
    packet = opt_prop_def(PacketInfoAttr)
    fifoName = opt_prop_def(StringAttr)
    traits = traits_def(SymbolOpInterface())

    @property
    def label(self) -> str:
        return f"@{self.text('sym_name')}"

    @property
    def port_bundle(self) -> Bundle:
        return Bundle(self.integer("bundle"))

    def channel_count(self, scope: Scope) -> int:
        kind = tile_like(self.tile, self).kind_on(scope.hardware)
        if self.port_bundle is Bundle.DMA:
            return scope.hardware.kind_limits[kind].channels
        return STREAM_PORTS * (self.port_bundle is Bundle.Core and kind is TileKind.CoreTile)

    def check(self, scope: Scope) -> None:
        count = self.channel_count(scope)
        if not count:
            raise error_at(self, "an endpoint is a DMA channel of a tile that has a DMA, or a core's stream port")
        check_range(self, "channelIndex", self.integer("channelIndex"), count)
        if self.packet is not None:
            check_packet(self, *self.packet.data)


@define_op("aie.route", parents=("aie.device",))
class RouteOp(AieOp):
    sources = prop_def(ArrayAttr[SymbolRefAttr])
    destinations = prop_def(ArrayAttr[SymbolRefAttr])
    packet = opt_prop_def(PacketInfoAttr)
    keep_pkt_header = opt_prop_def(UnitAttr)

    def ends(self, direction: Direction, scope: Scope) -> list[RouteEndpointOp]:
        """Those that send, or those that receive."""
        names = self.sources if direction is Direction.MM2S else self.destinations
        return [endpoint_named(self, name.root_reference.data, scope) for name in names]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {}
        for word, side in zip(("from", "to"), _SIDES.values()):
            parser.parse_keyword(word)
            names = parser.parse_attribute()
            properties[side] = ArrayAttr([names]) if isinstance(names, SymbolRefAttr) else names
        attributes = parse_attr_dict(parser, cls, properties)
        return cls.create(properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" from {self.sources.data[0] if len(self.sources) == 1 else self.sources}")
        printer.print_string(f" to {self.destinations}")
        print_attr_dict(printer, self, _SIDES.values())

    def check(self, scope: Scope) -> None:
        if not len(self.sources) or not len(self.destinations):
            raise error_at(self, "a route needs a source and a destination")
        if self.packet is None and (len(self.sources) > 1 or self.keep_pkt_header is not None):
            raise error_at(self, "only a route with 'packet' can have several sources, or headers to keep")
        is_open = self.packet is not None and self.packet.data.pkt_id == NO_PACKET_ID
        if self.packet is not None:
            check_packet(self, self.packet.data.pkt_type, 0 if is_open else self.packet.data.pkt_id)
        for direction in Direction:
            for end in self.ends(direction, scope):
                self._check_sharing(end, direction, scope.memo(routes_of)[end], is_open)

    def _check_sharing(self, end: RouteEndpointOp, direction: Direction, uses: list[Use], is_open: bool) -> None:
        first, side = uses[0]
        if len(uses) > 1 and (side is not direction or self.packet is None):
            message = f"only packet routes can share {end.label}, and all as a source or all as a destination"
            raise error_at(self, message, note_at(first, "this route names it"))
        if is_open and direction is Direction.MM2S and (len(uses) > 1 or end.port_bundle is Bundle.Core):
            raise error_at(self, f"the program at {end.label} writes its own headers, so this route needs a pkt_id")


Use = tuple[RouteOp, Direction]


def routes_of(scope: Scope) -> dict[RouteEndpointOp, list[Use]]:
    """The routes that name each endpoint, and as what."""
    uses: dict[RouteEndpointOp, list[Use]] = {}
    for route in ops_of(scope.op.regions[0].block, RouteOp):
        for direction in _SIDES:
            for end in route.ends(direction, scope):
                uses.setdefault(end, []).append((route, direction))
    return uses


def endpoint_named(user: Operation, name: str, scope: Scope) -> RouteEndpointOp:
    end = scope.symbols.get(name)
    if not isinstance(end, RouteEndpointOp):
        raise error_at(user, f"this device has no aie.route_endpoint @{name}")
    return end


def check_start(start: DMAChannel, scope: Scope) -> None:
    end, engine = endpoint_named(start, start.text("endpoint") or "", scope), start.parent_op()
    declared = note_at(end, f"{end.label} is declared here")
    if end.port_bundle is not Bundle.DMA or not (
        engine and engine.operands and same_tile(end.tile, engine.operands[0])
    ):
        raise error_at(start, f"{end.label} is not a DMA channel of this tile", declared)
    if [side for _, side in scope.memo(routes_of).get(end, ())][:1] != [start.direction]:
        raise error_at(start, f"no aie.route has {end.label} among its {_SIDES[start.direction]}", declared)
