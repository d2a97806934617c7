"""A descriptor given field by field, with the values that the registers hold."""

from typing import TYPE_CHECKING, Self

from xdsl.irdl import opt_prop_def, prop_def

from aiekit.diagnostics import warn
from aiekit.dialects.aiex.fields import DEFAULT_AXCACHE, PADDING, burst_code, check_range, offset_unit, parse_dictionary
from aiekit.dialects.base import AieOp, I32Attr, define_op, error_at, int_attr, location_of
from aiekit.hardware.descriptors import Descriptor, encode_descriptor
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Tile, TileKind

if TYPE_CHECKING:
    from xdsl.parser import Parser

    from aiekit.dialects.scope import Scope

_SAME_NAME = (
    *("buffer_length", "enable_packet", "packet_id", "packet_type", "iteration_current", "next_bd", "use_next_bd"),
    *("valid_bd", "lock_rel_id", "lock_acq_enable", "lock_acq_id", *PADDING),
)
# The op's name for each part of a descriptor. The op holds a part less its default.
_PARTS = {
    **{name: name for name in _SAME_NAME},
    **{f"d{dimension}_stride": f"d{dimension}_stepsize" for dimension in range(3)},
    "d0_size": "d0_wrap",
    "d1_size": "d1_wrap",
    "iteration_size": "iteration_wrap",
    "iteration_stride": "iteration_stepsize",
    "out_of_order_id": "out_of_order_bd_id",
    "lock_rel_val": "lock_rel_value",
    "lock_acq_val": "lock_acq_value",
}
_REQUIRED = (*_PARTS, "column", "row", "bd_id", "buffer_offset", "d2_size")
_Fields: type[AieOp] = type("_Fields", (AieOp,), {name: prop_def(I32Attr) for name in _REQUIRED})


@define_op("aiex.npu.writebd")
class NpuWriteBdOp(_Fields):  # type: ignore[misc,valid-type]
    burst_length = opt_prop_def(I32Attr, default_value=int_attr(0))
    axcache = opt_prop_def(I32Attr)

    @classmethod
    def make(cls, tile: Tile, kind: TileKind, bd_id: int, descriptor: Descriptor, **others: int) -> Self:
        fields = {name: getattr(descriptor, part) - Descriptor._field_defaults[part] for name, part in _PARTS.items()}
        fields |= {"column": tile.col, "row": tile.row, "bd_id": bd_id, "d2_size": descriptor.d2_wrap}
        # An offset past 32 bits is left to the address patch, which replaces this one anyway.
        offset = descriptor.base_address // offset_unit(kind)
        fields["buffer_offset"] = 0 if offset >> 32 else offset
        if kind == TileKind.ShimNOCTile and descriptor.axcache != DEFAULT_AXCACHE:
            fields["axcache"] = descriptor.axcache
        op: Self = cls.create(properties={name: int_attr(value) for name, value in (fields | others).items()})
        return op

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = parse_dictionary(cls, parser)
        op.upgrade(parser)
        return op

    def upgrade(self, parser: Parser) -> None:
        """Padding and the third size came later than the op."""
        if "row" not in self.properties and "ddr_id" in self.attributes:
            parser.raise_error("this is the writebd of 2024: add a row, and an aiex.npu.address_patch for its ddr_id")
        for name in (*PADDING, "d2_size"):
            self.properties.setdefault(name, int_attr(0))

    @property
    def position(self) -> Tile:
        return Tile(self.integer("column"), self.integer("row"))

    def descriptor(self, hardware: Device) -> Descriptor:
        kind = hardware.kind(self.position)
        parts = {part: self.integer(name) + Descriptor._field_defaults[part] for name, part in _PARTS.items()}
        parts["buffer_length"] &= 0xFFFFFFFF
        parts["base_address"] = (self.integer("buffer_offset") & 0xFFFFFFFF) * offset_unit(kind) & ~3
        for name in ("lock_acq_value", "lock_rel_value"):
            # The 7 bits of a negative value may be written as they lie in the register.
            parts[name] -= 128 * (64 <= parts[name] < 128)
        if kind == TileKind.ShimNOCTile:
            if self.integer("d2_size"):
                raise error_at(self, "a shim descriptor has no d2_size: its length ends its third dimension")
            parts["burst_length"] = burst_code(self, hardware, self.integer("burst_length"))
            parts["axcache"] = self.integer("axcache", DEFAULT_AXCACHE)
        elif self.integer("burst_length") or self.axcache is not None:
            raise error_at(self, "only a shim NOC tile has a burst length and axcache")
        return Descriptor(**parts)

    def words(self, hardware: Device) -> bytes:
        words, offset = self._encode(hardware), self.integer("buffer_offset")
        if offset * offset_unit(hardware.kind(self.position)) % 4:
            warn(f"a DMA starts on a 4-byte boundary, so buffer_offset {offset} is rounded down", location_of(self))
        return words

    def _encode(self, hardware: Device) -> bytes:
        tile = self.position
        kind = hardware.kind(tile)
        if tile not in hardware or kind == TileKind.ShimPLTile:
            raise error_at(self, f"{hardware.name} has no DMA at {tile}")
        check_range(self, "the descriptor id", self.integer("bd_id"), hardware.limits(tile).descriptors)
        return encode_descriptor(kind, self.descriptor(hardware), location_of(self))

    def check(self, scope: Scope) -> None:
        if not scope.hardware.is_aie1:
            self._encode(scope.hardware)
