"""The flows that a design asks for: circuits, packets and cascades. `switchbox` has the settings that carry them."""

from collections.abc import Iterable
from enum import IntEnum
from typing import TYPE_CHECKING, Self

from xdsl.dialects.builtin import I8, DenseArrayBase, IndexType, IntegerAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import operand_def, opt_prop_def, prop_def, region_def, var_operand_def

from aiekit.dialects.aie.device import TOP_LEVEL, EndOp
from aiekit.dialects.aie.waypoints import VIA_SYNTAX, Vias, Waypoint, waypoints_of
from aiekit.dialects.base import AieOp, BoolAttr, I32Attr, define_op, error_at, int_attr, ops_of
from aiekit.hardware.kinds import Bundle, Port

if TYPE_CHECKING:
    from aiekit.dialects.scope import Scope

I8Attr = IntegerAttr[I8]

PORT_SYNTAX = "`<` $tile `,` $bundle `:` $channel `>` attr-dict"

_BUNDLES = tuple(Bundle)
BOTH_ENDS = {"source_bundle": Bundle, "dest_bundle": Bundle}


class CascadeDir(IntEnum):
    South = 3
    West = 4
    North = 5
    East = 6


def port_of(op: AieOp, end: str = "") -> Port:
    """The port in the properties `<end>bundle` and `<end>channel`."""
    return Port(_BUNDLES[op.integer(end + "bundle")], op.integer(end + "channel"))


def port_properties(port: Port, end: str = "") -> dict[str, Attribute]:
    return {end + "bundle": int_attr(port.bundle), end + "channel": int_attr(port.channel)}


def flag_properties(**flags: bool | None) -> dict[str, Attribute]:
    return {name: int_attr(value, 1) for name, value in flags.items() if value is not None}


def closed_region(ops: Iterable[Operation]) -> list[Region]:
    return [Region(Block([*ops, EndOp.create()]))]


def check_channels(op: AieOp, *ends: str) -> None:
    if any(op.integer(end + "channel") < 0 for end in ends):
        raise error_at(op, "a channel number cannot be negative")


def check_contents(op: Operation, *allowed: type[Operation]) -> None:
    """Refuse a body that is not one block of ops of the given classes."""
    if len(op.regions[0].blocks) != 1:
        raise error_at(op, f"{op.name} needs a body of one block")
    for inner in op.regions[0].block.ops:
        if not isinstance(inner, (*allowed, EndOp)):
            raise error_at(inner, f"{op.name} holds only {', '.join(kind.name for kind in allowed)}")


def optional_flag(op: AieOp, name: str) -> bool | None:
    value = op.optional_integer(name)
    return None if value is None else bool(value)


class Link(AieOp):
    """An op that joins a source port to a destination port."""

    source_bundle = prop_def(I32Attr)
    source_channel = prop_def(I32Attr)
    dest_bundle = prop_def(I32Attr)
    dest_channel = prop_def(I32Attr)

    @property
    def source_port(self) -> Port:
        return port_of(self, "source_")

    @property
    def dest_port(self) -> Port:
        return port_of(self, "dest_")

    def check(self, scope: Scope) -> None:
        check_channels(self, "source_", "dest_")


class _Pinned(AieOp):
    """A flow that may list hops that its route has to make."""

    via_ingress_bundles = opt_prop_def(DenseArrayBase)
    via_ingress_channels = opt_prop_def(DenseArrayBase)
    via_egress_bundles = opt_prop_def(DenseArrayBase)
    via_egress_channels = opt_prop_def(DenseArrayBase)


@define_op(
    "aie.flow",
    "`(` $source `,` $source_bundle `:` $source_channel `,` $dest `,` $dest_bundle `:` $dest_channel `)` "
    f"{VIA_SYNTAX} attr-dict",
    keywords=BOTH_ENDS,
    parents=TOP_LEVEL,
)
class FlowOp(Link, _Pinned):
    source = operand_def(IndexType)
    dest = operand_def(IndexType)
    vias = var_operand_def(IndexType)
    custom_directives = (Vias,)

    @classmethod
    def make(cls, source: SSAValue, source_port: Port, dest: SSAValue, dest_port: Port) -> Self:
        properties = port_properties(source_port, "source_") | port_properties(dest_port, "dest_")
        return cls.create(operands=(source, dest), properties=properties)

    @property
    def waypoints(self) -> list[Waypoint]:
        return waypoints_of(self, self.operands[2:])


class PortOp(AieOp):
    """An op that names one port of a tile."""

    tile = operand_def(IndexType)
    bundle = prop_def(I32Attr)
    channel = prop_def(I32Attr)

    @classmethod
    def make(cls, tile: SSAValue, port: Port) -> Self:
        return cls.create(operands=(tile,), properties=port_properties(port))

    @property
    def port(self) -> Port:
        return port_of(self)

    def check(self, scope: Scope) -> None:
        check_channels(self, "")


@define_op("aie.packet_source", PORT_SYNTAX, keywords={"bundle": Bundle}, parents=("aie.packet_flow",))
class PacketSourceOp(PortOp):
    pass


@define_op("aie.packet_dest", PORT_SYNTAX, keywords={"bundle": Bundle}, parents=("aie.packet_flow",))
class PacketDestOp(PortOp):
    pass


@define_op(
    "aie.packet_flow",
    f"`(` $ID (`,` `mask` `=` $mask^)? `)` $ports {VIA_SYNTAX} attr-dict",
    parents=TOP_LEVEL,
    implicit_end=True,
)
class PacketFlowOp(_Pinned):
    ID = prop_def(I8Attr)
    mask = opt_prop_def(I8Attr)
    keep_pkt_header = opt_prop_def(BoolAttr)
    priority_route = opt_prop_def(BoolAttr)
    vias = var_operand_def(IndexType)
    ports = region_def()
    custom_directives = (Vias,)

    @classmethod
    def make(
        cls,
        packet_id: int,
        sources: Iterable[tuple[SSAValue, Port]],
        dests: Iterable[tuple[SSAValue, Port]],
        *,
        keep_header: bool | None = None,
        priority: bool | None = None,
    ) -> Self:
        ends = [*(PacketSourceOp.make(*end) for end in sources), *(PacketDestOp.make(*end) for end in dests)]
        properties = {
            "ID": int_attr(packet_id, 8),
            **flag_properties(keep_pkt_header=keep_header, priority_route=priority),
        }
        return cls.create(properties=properties, regions=closed_region(ends))

    @property
    def packet_id(self) -> int:
        return self.integer("ID") & 0xFF

    @property
    def sources(self) -> list[PacketSourceOp]:
        return ops_of(self.ports.block, PacketSourceOp)

    @property
    def dests(self) -> list[PacketDestOp]:
        return ops_of(self.ports.block, PacketDestOp)

    @property
    def keep_header(self) -> bool | None:
        return optional_flag(self, "keep_pkt_header")

    @property
    def waypoints(self) -> list[Waypoint]:
        return waypoints_of(self, self.operands)

    def check(self, scope: Scope) -> None:
        check_contents(self, PacketSourceOp, PacketDestOp)
        if not self.sources or not self.dests:
            raise error_at(self, f"a packet flow needs at least one aie.packet_{'dest' if self.sources else 'source'}")
        if self.packet_id & ~self.integer("mask", -1):
            raise error_at(self, "no packet can match: the id has a bit that the mask leaves out")
        if self.waypoints and len(self.sources) + len(self.dests) > 2:
            raise error_at(self, "a packet flow with 'via' has one source and one destination")


@define_op("aie.cascade_flow", "`(` $source_tile `,` $dest_tile `)` attr-dict", parents=TOP_LEVEL)
class CascadeFlowOp(AieOp):
    source_tile = operand_def(IndexType)
    dest_tile = operand_def(IndexType)

    def check(self, scope: Scope) -> None:
        from aiekit.dialects.aie.switch_rules import check_cascade_flow

        check_cascade_flow(self, scope.hardware)


@define_op(
    "aie.configure_cascade",
    "`(` $tile `,` $inputDir `,` $outputDir `)` attr-dict",
    keywords={"inputDir": CascadeDir, "outputDir": CascadeDir},
    parents=("aie.device",),
)
class ConfigureCascadeOp(AieOp):
    tile = operand_def(IndexType)
    inputDir = prop_def(I32Attr)
    outputDir = prop_def(I32Attr)

    @classmethod
    def make(cls, tile: SSAValue, input_side: Bundle, output_side: Bundle) -> Self:
        properties = {"inputDir": int_attr(input_side), "outputDir": int_attr(output_side)}
        return cls.create(operands=(tile,), properties=properties)

    @property
    def sides(self) -> tuple[Bundle, Bundle]:
        """Where the cascade comes in, and where it goes out."""
        return Bundle(self.integer("inputDir")), Bundle(self.integer("outputDir"))

    def check(self, scope: Scope) -> None:
        from aiekit.dialects.aie.switch_rules import check_configure_cascade

        check_configure_cascade(self, scope.hardware)
