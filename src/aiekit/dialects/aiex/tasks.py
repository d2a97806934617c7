"""DMA tasks: a chain of descriptors that a runtime sequence writes, starts on a channel, waits for and frees."""

from typing import TYPE_CHECKING, Self

from xdsl.dialects.builtin import DenseArrayBase, IndexType, SymbolRefAttr, UnitAttr, i32
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
)

from aiekit.dialects.aie.attributes import PacketInfo, PacketInfoAttr, format_record, parse_record
from aiekit.dialects.aie.dma_bd import DMABDOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aie.tiles import INDEX, tile_like
from aiekit.dialects.aiex.fields import FALSE, parse_typed_operand, parse_word
from aiekit.dialects.base import ANY_INTEGER, AieOp, BoolAttr, I32Attr, ancestor, define_op, error_at, int_attr, ops_of
from aiekit.dialects.syntax import parse_attr_dict, parse_keyword, print_attr_dict
from aiekit.hardware.access_patterns import LOOPS
from aiekit.hardware.kinds import Direction, TileKind

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope

_SEGMENTS = "operandSegmentSizes"
_ONLY_TILE = DenseArrayBase.from_list(i32, [1, 0, 0])


class InSequence(AieOp):
    def check(self, scope: Scope) -> None:
        if ancestor(self, RuntimeSequenceOp) is None:
            raise error_at(self, f"'{self.name}' must be inside an aie.runtime_sequence")


class TaskOp(InSequence):
    """An op whose result is a task. The task runs once more than its repeat count."""

    issue_token = opt_prop_def(BoolAttr, default_value=FALSE)
    repeat_count = opt_prop_def(I32Attr, default_value=int_attr(0))
    result = result_def(IndexType)


def check_task_descriptor(descriptor: DMABDOp, kind: TileKind) -> None:
    if (rank := descriptor.checked_rank()) > LOOPS:
        raise error_at(descriptor, f"a task's descriptor has at most {LOOPS} dimensions, not {rank}")
    if descriptor.iteration is not None:
        raise error_at(descriptor, "a task's descriptor has no 'iteration': its fourth dimension is its iteration")
    if descriptor.integer("burst_length") and kind != TileKind.ShimNOCTile:
        raise error_at(descriptor, "only a shim NOC tile has a burst length")


def _check_chain(body: Region, kind: TileKind) -> None:
    for block in body.blocks:
        if block is not body.first_block and block.last_op is not None and not block.predecessors():
            raise error_at(block.last_op, "no aie.next_bd leads to the block that ends here")
        for descriptor in ops_of(block, DMABDOp):
            check_task_descriptor(descriptor, kind)


def _parse_option(parser: Parser, keyword: str) -> list[SSAValue]:
    return [parse_typed_operand(parser)] if parser.parse_optional_keyword(keyword) else []


@define_op("aiex.dma_configure_task", keywords={"direction": Direction})
class DMAConfigureTaskOp(TaskOp):
    tile = operand_def(IndexType)
    direction = prop_def(I32Attr)
    channel = prop_def(I32Attr)
    repeat_count_val = opt_operand_def(ANY_INTEGER)
    bd_id_val = opt_operand_def(i32)
    packet = opt_prop_def(PacketInfoAttr)
    body = region_def()

    irdl_options = (AttrSizedOperandSegments(),)

    @property
    def packet_info(self) -> PacketInfo | None:
        return None if self.packet is None else self.packet.data

    @classmethod
    def make(cls, tile: SSAValue, repeats: list[SSAValue], properties: dict[str, Attribute], body: Region) -> Self:
        segments = DenseArrayBase.from_list(i32, [1, 1, 0]) if repeats else _ONLY_TILE
        return cls.create(
            operands=[tile, *repeats],
            result_types=[INDEX],
            properties={**properties, _SEGMENTS: segments},
            regions=[body],
        )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            tile = parser.parse_operand(INDEX)
            parser.parse_punctuation(",")
            properties: dict[str, Attribute] = {"direction": int_attr(parse_keyword(parser, Direction))}
            parser.parse_punctuation(",")
            properties["channel"] = int_attr(parse_word(parser))
            if parser.parse_optional_punctuation(","):
                properties["packet"] = PacketInfoAttr(parse_record(parser, PacketInfo))
        repeats, ids = _parse_option(parser, "repeat"), _parse_option(parser, "bd_id")
        properties[_SEGMENTS] = DenseArrayBase.from_list(i32, [1, len(repeats), len(ids)])
        body = parser.parse_region()
        attributes = parse_attr_dict(parser, cls, properties)
        return cls.create(
            operands=[tile, *repeats, *ids],
            result_types=[INDEX],
            properties=properties,
            attributes=attributes,
            regions=[body],
        )

    def upgrade(self, parser: Parser) -> None:
        self.properties.setdefault(_SEGMENTS, DenseArrayBase.from_list(i32, [1, len(self.operands) - 1, 0]))

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_ssa_value(self.tile)
            printer.print_string(f", {Direction(self.integer('direction')).name}, {self.integer('channel')}")
            if self.packet is not None:
                printer.print_string(", " + format_record(self.packet.data))
        for keyword, value in (("repeat", self.repeat_count_val), ("bd_id", self.bd_id_val)):
            if value is not None:
                printer.print_string(f" {keyword} ")
                printer.print_ssa_value(value)
                printer.print_string(f" : {value.type}")
        printer.print_string(" ")
        printer.print_region(self.body)
        print_attr_dict(printer, self, ("direction", "channel", "packet", _SEGMENTS))

    def check(self, scope: Scope) -> None:
        super().check(scope)
        _check_chain(self.body, tile_like(self.operands[0], self).kind_on(scope.hardware))


@define_op(
    "aiex.dma_configure_task_for", "$alloc (`repeat` $repeat_count_val^ `:` type($repeat_count_val))? $body attr-dict"
)
class DMAConfigureTaskForOp(TaskOp):
    """A task on the channel of a shim allocation, or of an objectFIFO's shim end."""

    alloc = prop_def(SymbolRefAttr)
    repeat_count_val = opt_operand_def(ANY_INTEGER)
    body = region_def()

    def check(self, scope: Scope) -> None:
        super().check(scope)
        # An objectFIFO has no allocation until it is lowered.
        allocation = scope.symbols.get(self.text("alloc") or "")
        if allocation is not None and allocation.name == "aie.shim_dma_allocation":
            _check_chain(self.body, TileKind.ShimNOCTile)


@define_op("aiex.dma_start_task", "`(` $task `)` (`repeat` $repeat_count_val^ `:` type($repeat_count_val))? attr-dict")
class DMAStartTaskOp(InSequence):
    """Its own repeat count replaces the task's, and `no_token` withholds the token, for this start alone."""

    task = operand_def(IndexType)
    repeat_count_val = opt_operand_def(ANY_INTEGER)
    repeat_count = opt_prop_def(I32Attr)
    no_token = opt_prop_def(UnitAttr)


@define_op("aiex.dma_await_task", "`(` $task `)` attr-dict")
class DMAAwaitTaskOp(InSequence):
    task = operand_def(IndexType)


@define_op("aiex.dma_free_task", "`(` $task `)` attr-dict")
class DMAFreeTaskOp(InSequence):
    task = operand_def(IndexType)
