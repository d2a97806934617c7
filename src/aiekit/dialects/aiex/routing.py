"""Shorthands for several flows from one port."""

from typing import TYPE_CHECKING

from xdsl.irdl import prop_def, region_def

from aiekit.dialects.aie.device import TOP_LEVEL
from aiekit.dialects.aie.routing import PORT_SYNTAX, I8Attr, PortOp, check_contents
from aiekit.dialects.base import AieOp, define_op
from aiekit.hardware.kinds import Bundle

if TYPE_CHECKING:
    from aiekit.dialects.scope import Scope

_SOURCE_SYNTAX = "`(` $tile `,` $bundle `:` $channel `)` $ports attr-dict"


@define_op("aiex.multi_dest", PORT_SYNTAX, keywords={"bundle": Bundle}, parents=("aiex.multicast",))
class MultiDestOp(PortOp):
    pass


@define_op("aiex.multicast", _SOURCE_SYNTAX, keywords={"bundle": Bundle}, parents=TOP_LEVEL, implicit_end=True)
class MulticastOp(PortOp):
    ports = region_def()

    def check(self, scope: Scope) -> None:
        super().check(scope)
        check_contents(self, MultiDestOp)


@define_op("aiex.bp_dest", PORT_SYNTAX, keywords={"bundle": Bundle}, parents=("aiex.bp_id",))
class BPDestOp(PortOp):
    pass


@define_op("aiex.bp_id", "`(` $ID `)` $ports attr-dict", parents=("aiex.broadcast_packet",), implicit_end=True)
class BPIDOp(AieOp):
    ID = prop_def(I8Attr)
    ports = region_def()

    def check(self, scope: Scope) -> None:
        check_contents(self, BPDestOp)


@define_op("aiex.broadcast_packet", _SOURCE_SYNTAX, keywords={"bundle": Bundle}, parents=TOP_LEVEL, implicit_end=True)
class BroadcastPacketOp(PortOp):
    ports = region_def()

    def check(self, scope: Scope) -> None:
        super().check(scope)
        check_contents(self, BPIDOp)
