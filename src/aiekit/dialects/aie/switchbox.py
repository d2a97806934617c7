"""The settings of stream switches and shim multiplexers, and the wires between them."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import operand_def, opt_prop_def, prop_def, region_def, result_def, var_operand_def

from aiekit.dialects.aie.device import TOP_LEVEL
from aiekit.dialects.aie.routing import (
    BOTH_ENDS,
    I8Attr,
    Link,
    closed_region,
    flag_properties,
    optional_flag,
    port_of,
    port_properties,
)
from aiekit.dialects.aie.tiles import INDEX, SHIM_KINDS, TileElement
from aiekit.dialects.base import AieOp, BoolAttr, I32Attr, define_op, error_at, int_attr, ops_of
from aiekit.hardware.kinds import Bundle, Port, TileKind

if TYPE_CHECKING:
    from aiekit.dialects.scope import Scope

_IN_SWITCHBOX = ("aie.switchbox",)


@define_op(
    "aie.connect",
    "`<` $source_bundle `:` $source_channel `,` $dest_bundle `:` $dest_channel `>` attr-dict",
    keywords=BOTH_ENDS,
    parents=("aie.switchbox", "aie.shim_mux"),
)
class ConnectOp(Link):
    @classmethod
    def make(cls, source: Port, dest: Port) -> Self:
        return cls.create(properties=port_properties(source, "source_") | port_properties(dest, "dest_"))


@define_op("aie.amsel", "`<` $arbiterID `>` ` ` `(` $msel `)` attr-dict", parents=_IN_SWITCHBOX)
class AMSelOp(AieOp):
    arbiterID = prop_def(I8Attr)
    msel = prop_def(I8Attr)
    result = result_def(IndexType)

    @classmethod
    def make(cls, arbiter: int, msel: int) -> Self:
        properties = {"arbiterID": int_attr(arbiter, 8), "msel": int_attr(msel, 8)}
        return cls.create(result_types=[INDEX], properties=properties)

    @property
    def select(self) -> tuple[int, int]:
        """The arbiter and the msel."""
        return self.integer("arbiterID"), self.integer("msel")


def select_of(user: Operation, amsel: SSAValue) -> tuple[int, int]:
    """The arbiter and msel that an operand stands for."""
    if not isinstance(amsel.owner, AMSelOp):
        raise error_at(user, f"{user.name} takes the result of an aie.amsel")
    return amsel.owner.select


@define_op(
    "aie.masterset",
    "`(` $dest_bundle `:` $dest_channel `,` $amsels `)` attr-dict",
    keywords={"dest_bundle": Bundle},
    parents=_IN_SWITCHBOX,
)
class MasterSetOp(AieOp):
    dest_bundle = prop_def(I32Attr)
    dest_channel = prop_def(I32Attr)
    keep_pkt_header = opt_prop_def(BoolAttr)
    amsels = var_operand_def(IndexType)
    result = result_def(IndexType)

    @classmethod
    def make(cls, dest: Port, amsels: Sequence[SSAValue], keep_header: bool | None = None) -> Self:
        properties = port_properties(dest, "dest_") | flag_properties(keep_pkt_header=keep_header)
        return cls.create(operands=amsels, result_types=[INDEX], properties=properties)

    @property
    def dest_port(self) -> Port:
        return port_of(self, "dest_")

    @property
    def selects(self) -> list[tuple[int, int]]:
        """The (arbiter, msel) pairs that feed the port."""
        return [select_of(self, amsel) for amsel in self.operands]

    @property
    def keep_header(self) -> bool | None:
        return optional_flag(self, "keep_pkt_header")


@define_op("aie.rule", "`(` $mask `,` $value `,` $amsel `)` attr-dict", parents=("aie.packet_rules",))
class PacketRuleOp(AieOp):
    mask = prop_def(I8Attr)
    value = prop_def(I8Attr)
    amsel = operand_def(IndexType)

    @classmethod
    def make(cls, mask: int, value: int, amsel: SSAValue) -> Self:
        return cls.create(operands=(amsel,), properties={"mask": int_attr(mask, 8), "value": int_attr(value, 8)})

    @property
    def pattern(self) -> tuple[int, int]:
        """The mask and the value."""
        return self.integer("mask") & 0xFF, self.integer("value") & 0xFF

    @property
    def select(self) -> tuple[int, int]:
        return select_of(self, self.operands[0])


@define_op(
    "aie.packet_rules",
    "`(` $source_bundle `:` $source_channel `)` $body attr-dict",
    keywords={"source_bundle": Bundle},
    implicit_end=True,
)
class PacketRulesOp(AieOp):
    source_bundle = prop_def(I32Attr)
    source_channel = prop_def(I32Attr)
    body = region_def()

    @classmethod
    def make(cls, source: Port, rules: Iterable[PacketRuleOp]) -> Self:
        return cls.create(properties=port_properties(source, "source_"), regions=closed_region(rules))

    @property
    def source_port(self) -> Port:
        return port_of(self, "source_")

    @property
    def rules(self) -> list[PacketRuleOp]:
        return ops_of(self.body.block, PacketRuleOp)

    def check(self, scope: Scope) -> None:
        from aiekit.dialects.aie.switch_rules import check_packet_rules

        check_packet_rules(self)


class Interconnect(TileElement):
    """The settings of a tile's switch or multiplexer."""

    connections = region_def()
    result = result_def(IndexType)

    @classmethod
    def make(cls, tile: SSAValue, ops: Iterable[Operation] = ()) -> Self:
        return cls.create(operands=(tile,), result_types=[INDEX], regions=closed_region(ops))

    @property
    def block(self) -> Block:
        return self.connections.block


@define_op("aie.switchbox", "`(` $tile `)` $connections attr-dict", parents=TOP_LEVEL, implicit_end=True)
class SwitchboxOp(Interconnect):
    def check(self, scope: Scope) -> None:
        from aiekit.dialects.aie.switch_rules import check_switchbox

        check_switchbox(self, scope.hardware)


@define_op("aie.shim_mux", "`(` $tile `)` $connections attr-dict", parents=TOP_LEVEL, implicit_end=True)
class ShimMuxOp(Interconnect):
    KINDS: ClassVar[tuple[TileKind, ...]] = SHIM_KINDS

    def check(self, scope: Scope) -> None:
        from aiekit.dialects.aie.switch_rules import check_shim_mux

        super().check(scope)
        check_shim_mux(self)


@define_op("aie.wire", "`(` $source `:` $source_bundle `,` $dest `:` $dest_bundle `)` attr-dict", keywords=BOTH_ENDS)
class WireOp(AieOp):
    source = operand_def(IndexType)
    dest = operand_def(IndexType)
    source_bundle = prop_def(I32Attr)
    dest_bundle = prop_def(I32Attr)

    @classmethod
    def make(cls, source: SSAValue, source_bundle: Bundle, dest: SSAValue, dest_bundle: Bundle) -> Self:
        properties = {"source_bundle": int_attr(source_bundle), "dest_bundle": int_attr(dest_bundle)}
        return cls.create(operands=(source, dest), properties=properties)


@define_op("aie.plio", "`(` $col `)` attr-dict")
class PLIOOp(AieOp):
    col = prop_def(I32Attr)
    result = result_def(IndexType)
