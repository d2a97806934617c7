"""Ops that put a channel, a core or a lock back to a known state in the middle of a runtime sequence."""

from typing import TYPE_CHECKING, Self

from xdsl.dialects.builtin import I32, FlatSymbolRefAttrConstr, IndexType
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, opt_operand_def, opt_prop_def, prop_def

from aiekit.dialects.aie.memory import LockOp, lock_of
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aie.tiles import KIND_NAMES, tile_like
from aiekit.dialects.aiex.fields import parse_dictionary, parse_word
from aiekit.dialects.base import AieOp, I32Attr, ancestor, constant_of, define_op, error_at, int_attr
from aiekit.hardware.kinds import Direction, TileKind

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope
    from aiekit.hardware.devices import Device

_IN_SEQUENCE = ("aie.runtime_sequence",)


def _refuse_aie1(op: AieOp, hardware: Device) -> None:
    if hardware.is_aie1:
        raise error_at(op, f"{op.name} is not supported on AIE1 devices such as {hardware.name}")


@define_op(
    "aiex.dma_channel_reset",
    "`(` $tile `,` $direction `,` $channel `)` attr-dict",
    keywords={"direction": Direction},
    parents=_IN_SEQUENCE,
)
class DmaChannelResetOp(AieOp):
    """Empty a channel's task queue and stop it. Its locks keep their values, and it stays idle until the next push."""

    tile = operand_def(IndexType)
    direction = prop_def(I32Attr)
    channel = prop_def(I32Attr)

    def check(self, scope: Scope) -> None:
        _refuse_aie1(self, scope.hardware)
        kind = tile_like(self.tile, self).kind_on(scope.hardware)
        if kind not in (TileKind.CoreTile, TileKind.MemTile):
            raise error_at(self, "a shim tile's DMA channels have no reset: only those of core and memory tiles do")
        channel, count = self.integer("channel"), scope.hardware.kind_limits[kind].channels
        if not 0 <= channel < count:
            raise error_at(self, f"a {KIND_NAMES[kind]} has DMA channels 0 to {count - 1}, not {channel}")


@define_op("aiex.dma_channel_reset_for", "`(` $objfifo `)` attr-dict", parents=_IN_SEQUENCE)
class DmaChannelResetForOp(AieOp):
    """Restart a FIFO: reset its channels, give its locks their first values, and start the channels again."""

    objfifo = prop_def(FlatSymbolRefAttrConstr)

    @property
    def target(self) -> str:
        """The FIFO, or its re-arm binding once the FIFO has been lowered."""
        return self.objfifo.root_reference.data

    def check(self, scope: Scope) -> None:
        _refuse_aie1(self, scope.hardware)
        target = scope.symbols.get(self.target)
        if target is not None and target.name not in ("aie.objectfifo", "aie.objectfifo_rearm_binding"):
            raise error_at(self, f"@{self.target} must be an aie.objectfifo or its re-arm binding, not {target.name}")


@define_op("aiex.core_reset", "`(` $tile `)` attr-dict", parents=_IN_SEQUENCE)
class CoreResetOp(AieOp):
    """Send a core back to the start of its program. Its memory, locks and DMA are left as they are."""

    tile = operand_def(IndexType)

    def check(self, scope: Scope) -> None:
        _refuse_aie1(self, scope.hardware)
        kind = tile_like(self.tile, self).kind_on(scope.hardware)
        if kind is not TileKind.CoreTile:
            raise error_at(self, f"a {KIND_NAMES[kind]} has no core to reset")


@define_op("aiex.set_lock")
class SetLockOp(AieOp):
    """The value is a literal or, since late 2026, an operand."""

    lock = operand_def(IndexType)
    computed = opt_operand_def(I32)
    literal = opt_prop_def(I32Attr, prop_name="value")

    @property
    def value(self) -> int | SSAValue:
        return self.integer("value") if len(self.operands) == 1 else self.operands[1]

    @property
    def constant(self) -> int | None:
        return self.value if isinstance(self.value, int) else constant_of(self.value)

    @property
    def lock_op(self) -> LockOp:
        return lock_of(self.operands[0], self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            lock = parser.parse_operand()
            parser.parse_punctuation(",")
            value = parser.parse_optional_operand()
            literal = {} if value else {"value": int_attr(parse_word(parser))}
        return parse_dictionary(cls, parser, [lock, value] if value else [lock], **literal)

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_list(self.operands, printer.print_ssa_value)
            if isinstance(self.value, int):
                printer.print_string(f", {self.value}")
        printer.print_op_attributes(self.attributes)

    def check(self, scope: Scope) -> None:
        _refuse_aie1(self, scope.hardware)
        if ancestor(self, RuntimeSequenceOp) is None:
            raise error_at(self, "aiex.set_lock belongs in an aie.runtime_sequence")
        if (self.literal is None) == (self.computed is None):
            raise error_at(self, "aiex.set_lock takes one value, as a literal or as an operand")
        lock_of(self.operands[0], self)
        check_lock_value(self, self.constant or 0, scope.hardware)


def check_lock_value(op: AieOp, value: int, hardware: Device) -> None:
    if not 0 <= value <= hardware.largest_lock_value:
        raise error_at(op, f"a lock holds 0 to {hardware.largest_lock_value}, not {value}")
