"""DMA engines and their channels.

A channel runs a chain of descriptors. It is written either as `aie.dma_start` and blocks joined by `aie.next_bd`, or
as one `aie.dma` with a region for each descriptor. `DMAEngine.channels` reads both the same way.
"""

from typing import TYPE_CHECKING, ClassVar, Self

from xdsl.dialects.builtin import I1, IndexType, StringAttr, SymbolRefAttr, UnitAttr, i1
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import (
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    successor_def,
    traits_def,
    var_region_def,
)
from xdsl.traits import IsTerminator, NoTerminator, SymbolOpInterface

from aiekit.dialects.aie.attributes import PacketInfo, PacketInfoAttr, format_record, parse_record
from aiekit.dialects.aie.device import TOP_LEVEL
from aiekit.dialects.aie.dma_bd import DMABDOp
from aiekit.dialects.aie.memory import TRUE
from aiekit.dialects.aie.memory_rules import ENGINES
from aiekit.dialects.aie.tiles import INDEX, SHIM_KINDS, TileElement, TileOp, tile_like, tile_of
from aiekit.dialects.base import (
    AieOp,
    BoolAttr,
    I32Attr,
    I64Attr,
    define_op,
    error_at,
    int_attr,
    ops_of,
)
from aiekit.dialects.syntax import parse_attr_dict, parse_keyword, parse_optional_keyword, print_attr_dict
from aiekit.hardware.kinds import Direction, Tile, TileKind

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope

_ENGINE_SYNTAX = "`(` $tile `)` $body attr-dict"
_ZERO = int_attr(0)


class DMAEngine(TileElement):
    """The static program of one tile's DMA."""

    result = result_def(IndexType)
    body = region_def()

    @classmethod
    def make(cls, tile: SSAValue, body: Region) -> Self:
        return cls.create(operands=[tile], result_types=[INDEX], regions=[body])

    @property
    def channels(self) -> list[DMAChannel]:
        blocks = list(self.body.blocks)
        written = [op for block in blocks[:1] for op in ops_of(block, DMAOp)]
        return [*written, *(op for op in (block.last_op for block in blocks) if type(op) is DMAStartOp)]

    def check(self, scope: Scope) -> None:
        from aiekit.dialects.aie.dma_rules import check_engine

        super().check(scope)
        check_engine(self, scope.hardware)

    def canonicalize(self) -> bool:
        from aiekit.dialects.aie.dma_folding import simplify_chains

        return simplify_chains(self)


@define_op("aie.mem", _ENGINE_SYNTAX, parents=TOP_LEVEL)
class MemOp(DMAEngine):
    KINDS: ClassVar[tuple[TileKind, ...]] = (TileKind.CoreTile,)


@define_op("aie.memtile_dma", _ENGINE_SYNTAX, parents=TOP_LEVEL)
class MemTileDMAOp(DMAEngine):
    KINDS: ClassVar[tuple[TileKind, ...]] = (TileKind.MemTile,)


@define_op("aie.shim_dma", _ENGINE_SYNTAX, parents=TOP_LEVEL)
class ShimDMAOp(DMAEngine):
    KINDS: ClassVar[tuple[TileKind, ...]] = (TileKind.ShimNOCTile,)


def descriptor_in(block: Block) -> DMABDOp | None:
    op = block.first_op
    while op is not None:
        if type(op) is DMABDOp:
            return op
        op = op.next_op
    return None


class Directed(AieOp):
    """An op that names one channel of a DMA."""

    channel_dir = prop_def(I32Attr)

    @property
    def direction(self) -> Direction:
        return Direction(self.channel_dir.value.data)

    @property
    def channel(self) -> int:
        return self.integer("channel_index")

    @property
    def label(self) -> str:
        """What messages call the channel."""
        return f"{self.direction.name} channel {self.channel}"


class DMAChannel(Directed):
    """A channel started with a chain of descriptors."""

    channel_index = prop_def(I32Attr)
    repeat_count = prop_def(I32Attr, default_value=_ZERO)
    pad_value = opt_prop_def(I32Attr, default_value=_ZERO)
    # Each packet's header names the descriptor that receives it.
    out_of_order = opt_prop_def(UnitAttr)
    # The configuration starts no task: the core does.
    core_pushes = opt_prop_def(UnitAttr)
    # The aie.route_endpoint that stands for the channel's number, until it has one.
    endpoint = opt_prop_def(SymbolRefAttr)
    valid = result_def(I1)

    @property
    def channel(self) -> int:
        if "endpoint" in self.properties:
            raise error_at(self, "this channel has no number yet: run --aie-objectFifo-stateful-transform first")
        return self.integer("channel_index")

    @property
    def channel_name(self) -> str:
        """The number or the endpoint, as it is written."""
        return str(self.endpoint or self.channel)

    @property
    def label(self) -> str:
        return f"{self.direction.name} channel {self.channel_name}"

    def upgrade(self, parser: Parser) -> None:
        """In late 2026 one property holds the number or the endpoint."""
        if (given := self.properties.pop("channel", None)) is not None:
            self.properties.update(_channel_properties(given))

    @property
    def blocks(self) -> list[Block]:
        """The blocks of the chain in the order that they first run, each once."""
        raise NotImplementedError

    @property
    def descriptors(self) -> list[DMABDOp]:
        return [op for op in map(descriptor_in, self.blocks) if op is not None]

    def check(self, scope: Scope) -> None:
        if self.out_of_order is not None and self.direction is not Direction.S2MM:
            raise error_at(self, "only a receiving channel can run its descriptors out of order")
        if self.endpoint is not None:
            from aiekit.dialects.aie.endpoints import check_start

            check_start(self, scope)
        if self.integer("repeat_count") < 0:
            raise error_at(self, "a repeat_count cannot be negative")

    @classmethod
    def parse_channel(cls, parser: Parser) -> dict[str, Attribute]:
        parser.parse_punctuation("(")
        direction = parse_keyword(parser, Direction)
        parser.parse_punctuation(",")
        name = parser.parse_optional_symbol_name()
        given = int_attr(parser.parse_integer(allow_boolean=False)) if name is None else SymbolRefAttr(name)
        return {"channel_dir": int_attr(direction), **_channel_properties(given)}


def _channel_properties(given: Attribute) -> dict[str, Attribute]:
    return {"channel_index": _ZERO, "endpoint": given} if isinstance(given, SymbolRefAttr) else {"channel_index": given}


@define_op("aie.dma_start", keywords={"channel_dir": Direction}, parents=(*ENGINES, "func.func"))
class DMAStartOp(DMAChannel):
    dest = successor_def()
    chain = successor_def()
    traits = traits_def(IsTerminator())

    @classmethod
    def make(cls, direction: Direction, channel: int, dest: Block, chain: Block, repeat_count: int = 0) -> Self:
        properties = {
            "channel_dir": int_attr(direction),
            "channel_index": int_attr(channel),
            "repeat_count": int_attr(repeat_count),
        }
        return cls.create(result_types=[i1], properties=properties, successors=[dest, chain])

    @property
    def blocks(self) -> list[Block]:
        seen: dict[Block, None] = {}
        block = self.successors[0]
        while block not in seen:
            seen[block] = None
            if isinstance(block.last_op, NextBDOp):
                block = block.last_op.successors[0]
        return list(seen)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = cls.parse_channel(parser)
        successors = [parser.parse_punctuation(",") and parser.parse_successor() for _ in ("dest", "chain")]
        if parser.parse_optional_punctuation(","):
            parser.parse_keyword("repeat_count")
            parser.parse_punctuation("=")
            properties["repeat_count"] = int_attr(parser.parse_integer(allow_boolean=False))
        parser.parse_punctuation(")")
        attributes = parse_attr_dict(parser, cls, properties)
        return cls.create(result_types=[i1], properties=properties, attributes=attributes, successors=successors)

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_string(f"{self.direction.name}, {self.channel_name}, ")
            printer.print_list(self.successors, printer.print_block_name)
            if repeats := self.integer("repeat_count"):
                printer.print_string(f", repeat_count = {repeats}")
        print_attr_dict(printer, self, ("channel_dir", "channel_index", "endpoint", "repeat_count"))


@define_op("aie.dma", keywords={"channel_dir": Direction}, parents=ENGINES)
class DMAOp(DMAChannel):
    loop = prop_def(BoolAttr, default_value=TRUE)
    sym_name = opt_prop_def(StringAttr)
    bds = var_region_def("single_block")
    traits = traits_def(NoTerminator())

    @property
    def blocks(self) -> list[Block]:
        return [region.block for region in self.regions]

    def result_name(self) -> str | None:
        return self.text("sym_name")

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if self.parent is not None and (self.parent.prev_block or self.parent.next_block):
            raise error_at(self, "aie.dma cannot share a DMA with aie.dma_start and its blocks")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = cls.parse_channel(parser)
        parser.parse_punctuation(")")
        attributes = parse_attr_dict(parser, cls, properties)
        regions = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_region)
        return cls.create(result_types=[i1], properties=properties, attributes=attributes, regions=regions)

    def print(self, printer: Printer) -> None:
        printer.print_string(f"({self.direction.name}, {self.channel_name})")
        print_attr_dict(printer, self, ("channel_dir", "channel_index", "endpoint"))
        printer.print_string(" ")
        with printer.in_square_brackets():
            printer.print_list(self.regions, printer.print_region)


@define_op("aie.next_bd", "$dest attr-dict")
class NextBDOp(AieOp):
    dest = successor_def()
    traits = traits_def(IsTerminator())

    @classmethod
    def make(cls, dest: Block) -> Self:
        return cls.create(successors=[dest])


@define_op("aie.shim_dma_allocation", keywords={"channel_dir": Direction}, parents=("aie.device",))
class ShimDMAAllocationOp(Directed):
    """Names a shim channel for runtime sequences."""

    tile = operand_def(IndexType)
    sym_name = prop_def(StringAttr)
    channel_index = prop_def(I64Attr)
    plio = prop_def(BoolAttr, default_value=int_attr(0, 1))
    packet = opt_prop_def(PacketInfoAttr)
    traits = traits_def(SymbolOpInterface())

    @classmethod
    def make(
        cls,
        name: str,
        tile: SSAValue,
        direction: Direction,
        channel: int,
        plio: bool = False,
        packet: PacketInfo | None = None,
    ) -> Self:
        properties: dict[str, Attribute] = {
            "sym_name": StringAttr(name),
            "channel_dir": int_attr(direction),
            "channel_index": int_attr(channel, 64),
            "plio": int_attr(plio, 1),
        }
        if packet is not None:
            properties["packet"] = PacketInfoAttr(packet)
        return cls.create(operands=[tile], properties=properties)

    @property
    def position(self) -> Tile:
        return tile_of(self.tile)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        """`@name(%tile, MM2S, 0)`, or as in 2025 `@name(MM2S, 0, column)`."""
        properties: dict[str, Attribute] = {"sym_name": parser.parse_symbol_name()}
        parser.parse_punctuation("(")
        direction = parse_optional_keyword(parser, Direction)
        operands = []
        if direction is None:
            operands.append(parser.parse_operand(INDEX))
            parser.parse_punctuation(",")
            direction = parse_keyword(parser, Direction)
        properties["channel_dir"] = int_attr(direction)
        for name in ("channel_index",) if operands else ("channel_index", "col"):
            parser.parse_punctuation(",")
            properties[name] = int_attr(parser.parse_integer(allow_boolean=False), 64)
        if parser.parse_optional_punctuation(","):
            properties["packet"] = PacketInfoAttr(parse_record(parser, PacketInfo))
        parser.parse_punctuation(")")
        attributes = parse_attr_dict(parser, cls, properties)
        op = cls.create(operands=operands, properties=properties, attributes=attributes)
        op.upgrade(parser)
        return op

    def upgrade(self, parser: Parser) -> None:
        """A column becomes a tile op outside the IR, which the device replaces with its own."""
        if not self.operands and "col" in self.properties:
            self.set_operands([TileOp.make(Tile(self.integer("col"), 0)).result])
            del self.properties["col"]
        name = self.properties.get("sym_name")
        if isinstance(name, SymbolRefAttr):
            self.properties["sym_name"] = name.root_reference

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        with printer.in_parens():
            printer.print_ssa_value(self.tile)
            printer.print_string(f", {self.direction.name}, {self.channel}")
            if self.packet is not None:
                printer.print_string(", " + format_record(self.packet.data))
        print_attr_dict(printer, self, ("sym_name", "channel_dir", "channel_index", "packet"))

    def check(self, scope: Scope) -> None:
        kind = tile_like(self.tile, self).kind_on(scope.hardware)
        if kind not in SHIM_KINDS:
            raise error_at(self, "aie.shim_dma_allocation needs a shim tile")
