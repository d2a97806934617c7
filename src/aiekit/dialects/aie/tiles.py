"""Tiles, placed or not yet, and what all the ops that sit on a tile share."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

from xdsl.dialects.builtin import IndexType, StringAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import operand_def, opt_prop_def, prop_def, result_def, traits_def
from xdsl.traits import Pure

from aiekit.diagnostics import Note
from aiekit.dialects.aie.attributes import PacketInfo, PacketInfoAttr
from aiekit.dialects.aie.device import DeviceOp, hardware_of
from aiekit.dialects.base import (
    AieOp,
    I32Attr,
    define_op,
    error_at,
    int_attr,
    located,
    note_at,
    ops_of,
)
from aiekit.dialects.syntax import parse_attr_dict, parse_keyword, print_attr_dict
from aiekit.hardware.devices import (
    Device,
    TileLimits,
)
from aiekit.hardware.kinds import Tile, TileKind

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope

INDEX = IndexType()
STREAM_PORTS = 2  # of a core, each way
SHIM_KINDS = (TileKind.ShimNOCTile, TileKind.ShimPLTile)
KIND_NAMES = {
    TileKind.CoreTile: "core tile",
    TileKind.MemTile: "memory tile",
    TileKind.ShimNOCTile: "shim NOC tile",
    TileKind.ShimPLTile: "shim PL tile",
}
_FIFTH_COLUMN = Note("until 2025 npu1 counted a first column that has no shim DMA: take 1 from every column")
_VALUE_NAMES = {
    TileKind.CoreTile: "core",
    TileKind.MemTile: "mem",
    TileKind.ShimNOCTile: "shim_noc",
    TileKind.ShimPLTile: "shim_pl",
}


class TileLike(AieOp):
    """A tile, placed or not."""

    allocation_scheme = opt_prop_def(StringAttr)
    result = result_def(IndexType)

    @property
    def position(self) -> Tile | None:
        """The coordinates, if both are known."""
        col, row = self.optional_integer("col"), self.optional_integer("row")
        return None if col is None or row is None else Tile(col, row)

    def kind_on(self, hardware: Device) -> TileKind:
        raise NotImplementedError

    def check(self, scope: Scope) -> None:
        hardware = scope.hardware
        for name, noun, count in (("col", "column", hardware.columns), ("row", "row", hardware.rows)):
            if not 0 <= self.integer(name) < count:
                notes = [_FIFTH_COLUMN] * ((hardware.name, name, self.integer(name)) == ("npu1", "col", 4))
                message = f"{hardware.name} has no {noun} {self.integer(name)}: it has 0 to {count - 1}"
                raise error_at(self, message, *notes)
        if self.allocation_scheme is not None and self.kind_on(hardware) in SHIM_KINDS:
            raise error_at(self, "a shim tile has no memory, so it cannot have an allocation_scheme")


@define_op("aie.tile", "`(` $col `,` $row `)` attr-dict")
class TileOp(TileLike):
    col = prop_def(I32Attr)
    row = prop_def(I32Attr)
    traits = traits_def(Pure())

    @classmethod
    def make(cls, tile: Tile) -> Self:
        return cls.create(result_types=[INDEX], properties={"col": int_attr(tile.col), "row": int_attr(tile.row)})

    @property
    def tile(self) -> Tile:
        found: dict[str, Any] = self.properties
        return Tile(found["col"].value.data, found["row"].value.data)

    @property
    def position(self) -> Tile:
        return self.tile

    def kind_on(self, hardware: Device) -> TileKind:
        return hardware.kind(self.tile)

    def result_name(self) -> str:
        kind = self.kind_on(hardware_of(self))
        prefix = "" if kind == TileKind.CoreTile else _VALUE_NAMES[kind] + "_"
        return f"{prefix}tile_{self.tile.col}_{self.tile.row}"

    def check(self, scope: Scope) -> None:
        super().check(scope)
        switches = [use.operation for use in self.result.uses if use.operation.name == "aie.switchbox"]
        if len(switches) > 1:
            notes = (note_at(switch, "a switchbox is here") for switch in switches)
            raise error_at(self, f"tile {self.tile} can have only one aie.switchbox", *notes)


@define_op("aie.logical_tile", keywords={"tile_type": TileKind})
class LogicalTileOp(TileLike):
    """A tile of some kind whose column, row or both are left to the placer."""

    tile_type = prop_def(I32Attr)
    col = opt_prop_def(I32Attr)
    row = opt_prop_def(I32Attr)

    @property
    def kind(self) -> TileKind:
        return TileKind(self.tile_type.value.data)

    def kind_on(self, hardware: Device) -> TileKind:
        return self.kind

    def result_name(self) -> str:
        return "logical_" + _VALUE_NAMES[self.kind]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_angle_brackets():
            properties: dict[str, Attribute] = {"tile_type": int_attr(parse_keyword(parser, TileKind))}
        for opening, name in (("(", "col"), (",", "row")):
            parser.parse_characters(opening)
            if parser.parse_optional_punctuation("?") is None:
                properties[name] = int_attr(parser.parse_integer(allow_boolean=False))
        parser.parse_punctuation(")")
        attributes = parse_attr_dict(parser, cls, properties)
        return cls.create(result_types=[INDEX], properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        col, row = ("?" if part is None else part.value.data for part in (self.col, self.row))
        printer.print_string(f"<{self.kind.name}>({col}, {row})")
        print_attr_dict(printer, self, ("tile_type", "col", "row"))

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if self.kind not in scope.memo(_kinds_present):
            raise error_at(self, f"{scope.hardware.name} has no {KIND_NAMES[self.kind]}")
        position = self.position
        if position is not None and (actual := scope.hardware.kind(position)) != self.kind:
            raise error_at(self, f"tile {position} is a {KIND_NAMES[actual]}, not a {KIND_NAMES[self.kind]}")


def _kinds_present(scope: Scope) -> set[TileKind]:
    return set(map(scope.hardware.kind, scope.hardware.tiles()))


def tile_like(value: SSAValue, user: Operation | None = None) -> TileLike:
    """The placed or logical tile op that defines a value."""
    owner = value.owner
    if not isinstance(owner, TileLike):
        culprit = user or (owner if isinstance(owner, Operation) else owner.parent_op())
        assert culprit is not None
        raise error_at(culprit, "expected a tile: the result of aie.tile or aie.logical_tile")
    return owner


def tile_of(value: SSAValue) -> Tile:
    """The coordinates of the tile that a value stands for."""
    owner = tile_like(value)
    position = owner.position
    if position is None:
        raise error_at(owner, "this tile has no place yet: run --aie-place-tiles first")
    return position


class TileIndex:
    """A device's tile ops by coordinates."""

    def __init__(self, device: DeviceOp) -> None:
        self.block = device.block
        self.ops: dict[Tile, TileOp] = {}
        for op in self.block.ops:
            if isinstance(op, TileOp):
                self.ops.setdefault(op.tile, op)

    def get(self, tile: Tile, origin: Operation | None = None) -> TileOp:
        """The tile's op; a missing one is made at the top of the device."""
        if tile not in self.ops:
            self.ops[tile] = located(TileOp.make(tile), origin)
            if self.block.first_op is None:
                self.block.add_op(self.ops[tile])
            else:
                self.block.insert_op_before(self.ops[tile], self.block.first_op)
        return self.ops[tile]

    def before(self, user: Operation, tile: Tile) -> TileOp:
        """The tile's op, moved up if it comes after an op of the device that is to use it."""
        declared = tile in self.ops
        op = self.get(tile, user)
        if declared and not op.is_before_in_block(user):
            self.block.insert_op_before(self.block.detach_op(op), user)
        return op


class TileElement(AieOp):
    """An op that belongs to the tile that is its first operand. `KINDS` lists the tiles that can have one."""

    KINDS: ClassVar[tuple[TileKind, ...]] = tuple(TileKind)

    tile = operand_def(IndexType)

    @property
    def position(self) -> Tile:
        return tile_of(self.tile)

    def limits(self, scope: Scope) -> TileLimits:
        return scope.hardware.kind_limits[tile_like(self.operands[0], self).kind_on(scope.hardware)]

    @property
    def label(self) -> str:
        """What messages call the op."""
        kind, name = self.name.partition(".")[2], self.text("sym_name")
        written = getattr(self.results[0], "written_name", "") if self.results else ""
        return f"{kind} '{name}'" if name else f"{kind} %{written}" if written[:1] > "9" else f"an unnamed {kind}"

    def result_name(self) -> str | None:
        position = tile_like(self.tile, self).position
        numbered = position and f"{self.name.partition('.')[2]}_{position.col}_{position.row}"
        return self.text("sym_name") or numbered

    def check(self, scope: Scope) -> None:
        kind = tile_like(self.tile, self).kind_on(scope.hardware)
        if kind not in self.KINDS:
            wanted = " or ".join(KIND_NAMES[allowed] for allowed in self.KINDS)
            raise error_at(self, f"{self.name} needs a {wanted}, but its tile is a {KIND_NAMES[kind]}")


def stated_controllers(device: DeviceOp) -> dict[Tile, PacketInfo]:
    """The packet header that reaches each tile's controller, for the tiles that have a `controller_id`."""
    stated = ((op.tile, op.attributes.get("controller_id")) for op in ops_of(device.block, TileOp))
    return {tile: header.data for tile, header in stated if isinstance(header, PacketInfoAttr)}
