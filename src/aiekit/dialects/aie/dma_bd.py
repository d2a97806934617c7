"""Buffer descriptors: one transfer of a DMA channel.

A runtime sequence can hold 10^5 of these, so the views read the properties directly. `pattern` gives the numbers as
written, each an `int` or the value that computes it.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING, Any, Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    BytesAttr,
    DenseArrayBase,
    IntegerAttr,
    MemRefType,
    SymbolRefAttr,
    UnitAttr,
    UnrankedMemRefType,
    i32,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    var_operand_def,
)

from aiekit.dialects.aie.attributes import (
    BDDimLayoutArrayAttr,
    BDIterationAttr,
    BDPadLayoutArrayAttr,
    Dimension,
    PacketInfo,
    PacketInfoAttr,
    Padding,
    format_records,
)
from aiekit.dialects.aie.memory import type_bytes
from aiekit.dialects.aie.memory_rules import ENGINES
from aiekit.dialects.aie.patterns import Number, Pattern, parse_pattern, print_pattern
from aiekit.dialects.aiex.fields import check_packet, parse_typed_operand
from aiekit.dialects.base import ANY_INTEGER, AieOp, I32Attr, constant_of, define_op, error_at, int_attr
from aiekit.dialects.syntax import parse_attr_dict, print_attr_dict

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope

__all__ = ["CHOSEN_ID", "DMABDOp", "DMABDPACKETOp", "Pattern", "is_contiguous", "unpack_numbers"]

_SEGMENTS = "operandSegmentSizes"
_PATTERN_PROPERTIES = ("static_offset", "static_len", "static_sizes", "static_strides", _SEGMENTS)
_UNMATCHED = "the sizes and strides need one operand for each dynamic entry"
# Marks a descriptor whose last operand is its id, and no stride. Only MLIR-AIE's C++ output can hold one.
CHOSEN_ID = "bd_id_val"
# Properties of late 2026, which are kept as attributes so that the usual descriptor takes its short way.
_RARE = (
    *("pad_value", "axcache", "bd_tag", "out_of_order_id", "out_of_order_tag"),
    *("length_parameter", "length_unit", "length_state_table_idx", "length_core_encoded"),
)


@lru_cache(maxsize=1 << 12)
def _array(values: tuple[int, ...], code: str = "q") -> DenseArrayBase[Any]:
    return DenseArrayBase(i64 if code == "q" else i32, BytesAttr(struct.pack(f"<{len(values)}{code}", *values)))


@lru_cache(maxsize=1 << 12)
def unpack_numbers(data: bytes) -> tuple[int, ...]:
    """The values of an `array<i64>` from its bytes: xDSL takes microseconds to decode them."""
    return struct.unpack(f"<{len(data) // 8}q", data)


def _encode(pattern: Pattern, chosen_id: Sequence[SSAValue] = ()) -> tuple[list[SSAValue], dict[str, Attribute]]:
    """The operands after the buffer, and the properties, that hold a pattern."""
    properties: dict[str, Attribute] = {}
    groups: list[list[SSAValue]] = []
    for name, number in (("static_offset", pattern.offset), ("static_len", pattern.length)):
        if isinstance(number, int):
            properties[name] = int_attr(number, 32 if 0 <= number < 1 << 32 else 64)
        groups.append([] if number is None or isinstance(number, int) else [number])
    for name, numbers in (("static_sizes", pattern.sizes), ("static_strides", pattern.strides)):
        if numbers:
            properties[name] = _array(tuple(n if isinstance(n, int) else DYNAMIC_INDEX for n in numbers))
        groups.append([number for number in numbers if not isinstance(number, int)])
    groups[-1] += chosen_id
    properties[_SEGMENTS] = _array((1, *map(len, groups)), "i")
    return [value for group in groups for value in group], properties


def _scalar(attribute: Any) -> int | None:
    """An offset or length: 32 bits are unsigned, and anything that does not fit them is held in 64."""
    if attribute is None:
        return None
    number: int = attribute.value.data
    return number & 0xFFFFFFFF if number < 0 and attribute.type == i32 else number


def _folded(number: Number) -> Number:
    constant = None if isinstance(number, int) else constant_of(number)
    return number if constant is None else constant


def is_contiguous(dimensions: Sequence[Dimension]) -> bool:
    """Whether the pattern visits consecutive elements in order."""
    covered = 1
    for size, stride in reversed(dimensions):
        if size > 1 and stride != covered:
            return False
        covered *= size
    return not dimensions or dimensions[-1].stride == 1


@define_op("aie.dma_bd")
class DMABDOp(AieOp):
    buffer = operand_def(MemRefType | UnrankedMemRefType)
    offset = opt_operand_def(ANY_INTEGER)
    len = opt_operand_def(ANY_INTEGER)
    sizes = var_operand_def(ANY_INTEGER)
    strides = var_operand_def(ANY_INTEGER)
    static_offset = opt_prop_def(IntegerAttr)
    static_len = opt_prop_def(IntegerAttr)
    static_sizes = opt_prop_def(DenseArrayBase.constr(i64))
    static_strides = opt_prop_def(DenseArrayBase.constr(i64))
    pad_dimensions = opt_prop_def(BDPadLayoutArrayAttr)
    bd_id = opt_prop_def(I32Attr)
    packet = opt_prop_def(PacketInfoAttr)
    burst_length = opt_prop_def(I32Attr, default_value=int_attr(0))
    iteration = opt_prop_def(BDIterationAttr)
    offset_parameter = opt_prop_def(SymbolRefAttr)
    offset_state_table_idx = opt_prop_def(IntegerAttr)
    next_bd_id = opt_prop_def(I32Attr)
    irdl_options = (AttrSizedOperandSegments(),)

    @classmethod
    def make(
        cls,
        buffer: SSAValue,
        offset: Number | None,
        length: Number | None,
        dimensions: Sequence[tuple[Number, Number]] = (),
        padding: Sequence[Padding] = (),
        packet: PacketInfo | None = None,
    ) -> Self:
        operands, properties = _encode(Pattern(offset, length, *zip(*dimensions)))
        if padding:
            properties["pad_dimensions"] = BDPadLayoutArrayAttr(tuple(padding))
        if packet is not None:
            properties["packet"] = PacketInfoAttr(packet)
        return cls.create(operands=[buffer, *operands], properties=properties)

    @property
    def pattern(self) -> Pattern:
        found: dict[str, Any] = self.properties
        sizes, strides = found.get("static_sizes"), found.get("static_strides")
        static = Pattern(
            _scalar(found.get("static_offset")),
            _scalar(found.get("static_len")),
            () if sizes is None else unpack_numbers(sizes.data.data),
            () if strides is None else unpack_numbers(strides.data.data),
        )
        if len(self.operands) == 1:
            return static
        return Pattern(
            self.offset or static.offset,
            self.len or static.length,
            self._merged(static.sizes, self.sizes),
            self._merged(static.strides, self.strides[:-1] if CHOSEN_ID in self.attributes else self.strides),
        )

    @property
    def constant_pattern(self) -> Pattern:
        """The pattern, with numbers in place of the operands that are constants."""
        pattern = offset, length, sizes, strides = self.pattern
        if len(self.operands) == 1:
            return pattern
        return Pattern(
            offset and _folded(offset),
            length and _folded(length),
            tuple(map(_folded, sizes)),
            tuple(map(_folded, strides)),
        )

    def _merged(self, static: Sequence[Number], values: Sequence[SSAValue]) -> tuple[Number, ...]:
        if static.count(DYNAMIC_INDEX) != len(values):
            raise error_at(self, _UNMATCHED)
        remaining = iter(values)
        return tuple(next(remaining) if number == DYNAMIC_INDEX else number for number in static)

    def set_pattern(self, pattern: Pattern) -> None:
        operands, properties = _encode(pattern, self.operands[-1:] if CHOSEN_ID in self.attributes else ())
        for name in _PATTERN_PROPERTIES:
            self.properties.pop(name, None)
        self.properties.update(properties)
        self.set_operands([self.operands[0], *operands])

    def _constant(self, number: Number, what: str) -> int:
        folded = _folded(number)
        if not isinstance(folded, int):
            raise error_at(self, f"this descriptor's {what} must be a constant")
        return folded

    @property
    def element_offset(self) -> int:
        return self._constant(self.pattern.offset or 0, "offset")

    @property
    def element_count(self) -> int:
        """The length: the whole buffer's if none is given."""
        length = self.pattern.length
        if length is None:
            length = self.buffer_elements
        if length is None:
            raise error_at(self, "a descriptor needs a 'len' when its buffer's shape is not static")
        return self._constant(length, "length")

    @property
    def dimensions(self) -> list[Dimension]:
        _, _, sizes, strides = self.pattern
        return [Dimension(self._constant(n, "size"), self._constant(s, "stride")) for n, s in zip(sizes, strides)]

    @property
    def padding(self) -> tuple[Padding, ...]:
        attribute: Any = self.properties.get("pad_dimensions")
        return () if attribute is None else attribute.data

    @property
    def element_bytes(self) -> int:
        memref: Any = self.operands[0].type
        return type_bytes(memref.element_type, self)

    @property
    def is_ranked(self) -> bool:
        return isinstance(self.operands[0].type, MemRefType)

    @property
    def buffer_elements(self) -> int | None:
        memref = self.operands[0].type
        shape = memref.get_shape() if isinstance(memref, MemRefType) else (-1,)
        return None if min(shape, default=0) < 0 else prod(shape)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_punctuation("(")
        buffer = parse_typed_operand(parser)
        pattern, extras = parse_pattern(parser)
        parser.parse_punctuation(")")
        chosen = [parser.parse_operand(i32)] if parser.parse_optional_keyword(CHOSEN_ID) else []
        if chosen:
            parser.parse_punctuation(":")
            parser.parse_keyword("i32")
        operands, properties = _encode(pattern, chosen)
        properties.update(extras)
        attributes = parse_attr_dict(parser, cls, properties) | ({CHOSEN_ID: UnitAttr()} if chosen else {})
        op = cls.create(operands=[buffer, *operands], properties=properties, attributes=attributes)
        op.upgrade(parser)
        return op

    def upgrade(self, parser: Parser) -> None:
        """In 2025 the pattern was held by `offset`, `len` and `dimensions`."""
        segments = self.properties.setdefault(_SEGMENTS, _array((1, 0, 0, 0, 0), "i"))
        if isinstance(segments, DenseArrayBase) and len(segments) == 6:
            *sizes, strides, ids = map(int, segments.get_values())
            self.properties[_SEGMENTS] = _array((*sizes, strides + ids), "i")
            self.attributes.update({CHOSEN_ID: UnitAttr()} if ids else {})
        self.attributes.update({name: self.properties.pop(name) for name in _RARE if name in self.properties})
        if self.attributes.get("pad_value") == int_attr(0):
            del self.attributes["pad_value"]
        for found in (self.properties, self.attributes):
            for name in found.keys() & {"offset", "len"}:
                self.properties.setdefault("static_" + name, found.pop(name))
            dimensions = found.get("dimensions")
            if isinstance(dimensions, BDDimLayoutArrayAttr):
                del found["dimensions"]
                self.set_pattern(Pattern(*self.pattern[:2], *zip(*dimensions.data)))

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_ssa_value(self.operands[0])
            printer.print_string(" : ")
            printer.print_attribute(self.operands[0].type)
            print_pattern(printer, self.pattern)
            if self.pad_dimensions is not None:
                printer.print_string(" pad " + format_records(self.padding))
        if CHOSEN_ID in self.attributes:
            printer.print_string(f" {CHOSEN_ID} ")
            printer.print_ssa_value(self.operands[-1])
            printer.print_string(" : i32")
        print_attr_dict(printer, self, (*_PATTERN_PROPERTIES, "pad_dimensions", CHOSEN_ID))

    def checked_rank(self) -> int:
        """How many dimensions it has, each of which needs a size and a stride."""
        _, _, sizes, strides = self.pattern
        if DYNAMIC_INDEX in (*sizes, *strides):
            raise error_at(self, _UNMATCHED)
        if len(sizes) != len(strides):
            raise error_at(self, f"there are {len(sizes)} sizes but {len(strides)} strides")
        return len(sizes)

    def check(self, scope: Scope) -> None:
        self.checked_rank()
        parent = self.parent_op()
        engine = parent.parent_op() if parent is not None and parent.name == "aie.dma" else parent
        if engine is not None and engine.name in ENGINES:
            from aiekit.dialects.aie.dma_rules import check_descriptor

            check_descriptor(self, engine, scope.hardware)

    def canonicalize(self) -> bool:
        from aiekit.dialects.aie.dma_folding import simplify_descriptor

        return simplify_descriptor(self)


@define_op("aie.dma_bd_packet", "`(` $packet_type `,` $packet_id `)` attr-dict")
class DMABDPACKETOp(AieOp):
    """Gives the descriptor of its block a packet header."""

    packet_type = prop_def(I32Attr)
    packet_id = prop_def(I32Attr)

    @property
    def info(self) -> PacketInfo:
        return PacketInfo(self.packet_type.value.data, self.packet_id.value.data)

    def check(self, scope: Scope) -> None:
        check_packet(self, *self.info)
