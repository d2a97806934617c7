"""The device, its tiles (placed or not yet), and what all the ops that sit on a tile share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Self

from xdsl.dialects.builtin import ArrayAttr, IndexType, StringAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import operand_def, opt_prop_def, prop_def, region_def, result_def, traits_def
from xdsl.traits import IsolatedFromAbove, IsTerminator, Pure, SymbolOpInterface, SymbolTable

from aiekit.dialects.base import (
    AieOp,
    BoolAttr,
    I32Attr,
    ancestor,
    define_op,
    error_at,
    int_attr,
    located,
    note_at,
    ops_of,
)
from aiekit.dialects.syntax import parse_keyword
from aiekit.hardware.devices import (
    DEFAULT_STACK_SIZE,
    DEVICES_BY_NAME,
    DEVICES_BY_NUMBER,
    Device,
    TileLimits,
    device_named,
)
from aiekit.hardware.kinds import Tile, TileKind

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope

INDEX = IndexType()
MAIN = StringAttr("main")
SHIM_KINDS = (TileKind.ShimNOCTile, TileKind.ShimPLTile)
KIND_NAMES = {
    TileKind.CoreTile: "core tile",
    TileKind.MemTile: "memory tile",
    TileKind.ShimNOCTile: "shim NOC tile",
    TileKind.ShimPLTile: "shim PL tile",
}
_VALUE_NAMES = {
    TileKind.CoreTile: "core",
    TileKind.MemTile: "mem",
    TileKind.ShimNOCTile: "shim_noc",
    TileKind.ShimPLTile: "shim_pl",
}


@define_op("aie.end")
class EndOp(AieOp):
    traits = traits_def(IsTerminator())


@define_op("aie.device", parents=("builtin.module",), implicit_end=True)
class DeviceOp(AieOp):
    """One configuration of a whole array. Its block ends with an `aie.end`: add ops with `append`."""

    device = prop_def(I32Attr)
    symbol = prop_def(StringAttr, default_value=MAIN, prop_name="sym_name")
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), SymbolTable(), SymbolOpInterface())

    @classmethod
    def make(cls, hardware: Device, name: str = "main") -> Self:
        properties: dict[str, Attribute] = {"device": int_attr(hardware.number), "sym_name": StringAttr(name)}
        return cls.create(properties=properties, regions=[Region(Block([EndOp.create()]))])

    @property
    def hardware(self) -> Device:
        hardware = DEVICES_BY_NUMBER.get(self.device.value.data)
        if hardware is None:
            raise error_at(self, f"no device has the number {self.device.value.data}")
        return hardware

    @property
    def sym_name(self) -> str:
        return self.symbol.data

    @property
    def block(self) -> Block:
        return self.body.block

    def append(self, *ops: Operation) -> None:
        end = self.block.last_op
        assert end is not None
        self.block.insert_ops_before(ops, end)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_punctuation("(")
        start = parser.pos
        name = parser.parse_optional_str_literal() or parser.parse_identifier()
        if name not in DEVICES_BY_NAME:
            parser.raise_error(f"unknown device '{name}': expected one of {', '.join(DEVICES_BY_NAME)}", start)
        parser.parse_punctuation(")")
        symbol = parser.parse_optional_symbol_name() or MAIN
        body = parser.parse_region()
        attributes = parser.parse_optional_attr_dict()
        properties = {"device": int_attr(device_named(name).number), "sym_name": attributes.pop("sym_name", symbol)}
        op = cls.create(properties=properties, attributes=attributes, regions=[body])
        op.upgrade(parser)
        return op

    def upgrade(self, parser: Parser) -> None:
        """In 2025 a shim allocation named a column, and shared its name with an otherwise unused `memref.global`."""
        ops = list(self.body.ops) if len(self.body.blocks) == 1 else []
        tiles_used = ((op, op.operands[0].owner) for op in ops if op.name == "aie.shim_dma_allocation")
        older = {op: tile.tile for op, tile in tiles_used if isinstance(tile, TileOp) and tile.parent is None}
        if not older:
            return
        tiles = TileIndex(self)
        for op, tile in older.items():
            op.operands = [tiles.before(op, tile).result]
        names = {op.properties.get("sym_name") for op in older}
        for op in ops:
            if op.name == "memref.global" and op.properties.get("sym_name") in names:
                self.block.erase_op(op)

    def print(self, printer: Printer) -> None:
        printer.print_string(f"({self.hardware.name}) ")
        if self.symbol != MAIN:
            printer.print_symbol_name(self.sym_name)
            printer.print_string(" ")
        printer.print_region(self.body, print_block_terminators=False)
        printer.print_op_attributes(self.attributes)

    def check(self, scope: Scope) -> None:
        cores: dict[Tile, CoreOp] = {}
        for core in ops_of(self.block, CoreOp):
            tile = tile_like(core.tile, core).position
            if tile is not None and cores.setdefault(tile, core) is not core:
                raise error_at(core, f"tile {tile} has only one core", note_at(cores[tile], "its program is here"))


def hardware_of(op: Operation) -> Device:
    """The tables of the device around an op. Ops outside any device are read as xcvc1902."""
    device = ancestor(op, DeviceOp)
    return device_named("xcvc1902") if device is None else device.hardware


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
                raise error_at(self, f"{hardware.name} has no {noun} {self.integer(name)}: it has 0 to {count - 1}")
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
        hint = self.results[0].name_hint if self.results else None
        return f"{kind} '{name}'" if name else f"{kind} %{hint}" if hint else f"an unnamed {kind}"

    def result_name(self) -> str | None:
        position = tile_like(self.tile, self).position
        numbered = position and f"{self.name.partition('.')[2]}_{position.col}_{position.row}"
        return self.text("sym_name") or numbered

    def check(self, scope: Scope) -> None:
        kind = tile_like(self.tile, self).kind_on(scope.hardware)
        if kind not in self.KINDS:
            wanted = " or ".join(KIND_NAMES[allowed] for allowed in self.KINDS)
            raise error_at(self, f"{self.name} needs a {wanted}, but its tile is a {KIND_NAMES[kind]}")


@define_op("aie.core", "`(` $tile `)` $body attr-dict")
class CoreOp(TileElement):
    KINDS: ClassVar[tuple[TileKind, ...]] = (TileKind.CoreTile,)

    stack_size = opt_prop_def(I32Attr)
    link_with = opt_prop_def(StringAttr)
    link_files = opt_prop_def(ArrayAttr[StringAttr])
    link_merge_files = opt_prop_def(ArrayAttr[StringAttr])
    elf_file = opt_prop_def(StringAttr)
    dynamic_objfifo_lowering = opt_prop_def(BoolAttr)
    emit_parameter_sync_preamble = opt_prop_def(BoolAttr)
    result = result_def(IndexType)
    body = region_def()

    @property
    def stack_bytes(self) -> int:
        return self.integer("stack_size", DEFAULT_STACK_SIZE)

    @property
    def is_empty(self) -> bool:
        return len(self.body.blocks) == 1 and isinstance(self.body.block.first_op, EndOp)

    def check(self, scope: Scope) -> None:
        super().check(scope)
        refuse_attributes(self, "stack_address", "stack_bank", "data_size", "processor_bus")
        if self.body.first_block is None:
            raise error_at(self, "the body of a core cannot be empty: it needs at least an aie.end")
        if self.elf_file is not None and not self.is_empty:
            raise error_at(self, "a core with an elf_file runs that file, so its body must be only aie.end")
        if self.link_with is not None and (self.link_files is not None or self.link_merge_files is not None):
            raise error_at(self, "a core cannot have link_with as well as link_files or link_merge_files")
        for path in set(self.link_files or ()) & set(self.link_merge_files or ()):
            raise error_at(self, f"{path} cannot be in both link_files and link_merge_files")
        memory = scope.hardware.kind_limits[TileKind.CoreTile].memory_bytes
        if not 0 < self.stack_bytes < memory:
            raise error_at(self, f"stack_size must be positive and under the tile's {memory} bytes of memory")


def refuse_attributes(op: Operation, *names: str) -> None:
    """Refuse attributes of newer MLIR-AIE releases that would change what the op does."""
    for name in names:
        if name in op.attributes or name in op.properties:
            raise error_at(op, f"the '{name}' attribute of {op.name} is not supported")


def parse_attr_dict(parser: Parser, op_class: type[AieOp], properties: dict[str, Attribute]) -> dict[str, Attribute]:
    """Read an op's dictionary: its declared properties go to `properties`, and the rest is returned."""
    attributes = parser.parse_optional_attr_dict()
    for name in attributes.keys() & op_class.get_irdl_definition().properties.keys():
        properties[name] = attributes.pop(name)
    return attributes


def print_attr_dict(printer: Printer, op: AieOp, shown: Iterable[str] = ()) -> None:
    """Print the properties that are not `shown` elsewhere and not at their default, with the attributes."""
    declared = op.get_irdl_definition().properties
    properties = {
        name: value
        for name, value in op.properties.items()
        if name not in declared or value != declared[name].default_value
    }
    printer.print_op_attributes(properties | op.attributes, reserved_attr_names=tuple(shown))
