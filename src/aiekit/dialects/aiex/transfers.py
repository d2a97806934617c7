"""A transfer between the host and a shim channel in one op, and the wait for it."""

from collections.abc import Callable, Sequence
from math import prod
from typing import TYPE_CHECKING, Any, Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    FlatSymbolRefAttrConstr,
    MemRefType,
    SymbolRefAttr,
    UnrankedMemRefType,
    i32,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import AttrSizedOperandSegments, operand_def, opt_prop_def, prop_def, var_operand_def

from aiekit.dialects.aie.attributes import PacketInfo, PacketInfoAttr, format_record, parse_record
from aiekit.dialects.aie.dma import ShimDMAAllocationOp
from aiekit.dialects.aie.dma_bd import unpack_numbers
from aiekit.dialects.aie.memory import type_bits
from aiekit.dialects.aie.patterns import Number
from aiekit.dialects.aie.tiles import tile_like
from aiekit.dialects.aiex.fields import (
    FALSE,
    UI8,
    burst_code,
    check_packet,
    check_range,
    parse_dictionary,
)
from aiekit.dialects.base import (
    ANY_INTEGER,
    AieOp,
    BoolAttr,
    I64Attr,
    constant_of,
    define_op,
    error_at,
    int_attr,
    operands_of,
)
from aiekit.dialects.syntax import print_attr_dict
from aiekit.hardware.access_patterns import LOOPS, Loops, fault_of, split
from aiekit.hardware.devices import ADDRESS_GRANULE_BITS, Device, TileLimits

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope

_LISTS = ("static_offsets", "static_sizes", "static_strides")
_SEGMENTS = "operandSegmentSizes"
_ZERO = int_attr(0, 64)


@define_op("aiex.npu.dma_memcpy_nd")
class NpuDmaMemcpyNdOp(AieOp):
    memref = operand_def(MemRefType | UnrankedMemRefType)
    offsets = var_operand_def(ANY_INTEGER)
    sizes = var_operand_def(ANY_INTEGER)
    strides = var_operand_def(ANY_INTEGER)
    static_offsets = prop_def(DenseArrayBase.constr(i64))
    static_sizes = prop_def(DenseArrayBase.constr(i64))
    static_strides = prop_def(DenseArrayBase.constr(i64))
    packet = opt_prop_def(PacketInfoAttr)
    metadata = prop_def(SymbolRefAttr)
    id = prop_def(I64Attr)
    issue_token = opt_prop_def(BoolAttr, default_value=FALSE)
    d0_zero_before = opt_prop_def(I64Attr, default_value=_ZERO)
    d1_zero_before = opt_prop_def(I64Attr, default_value=_ZERO)
    d2_zero_before = opt_prop_def(I64Attr, default_value=_ZERO)
    d0_zero_after = opt_prop_def(I64Attr, default_value=_ZERO)
    d1_zero_after = opt_prop_def(I64Attr, default_value=_ZERO)
    d2_zero_after = opt_prop_def(I64Attr, default_value=_ZERO)
    burst_length = opt_prop_def(I64Attr, default_value=_ZERO)
    axcache = opt_prop_def(I64Attr)
    offset_parameter = opt_prop_def(FlatSymbolRefAttrConstr)
    offset_state_table_idx = opt_prop_def(UI8)

    irdl_options = (AttrSizedOperandSegments(),)

    @property
    def element_bits(self) -> int:
        memref: Any = self.operands[0].type
        return type_bits(memref.element_type, self)

    def lists(self, read: Callable[[SSAValue], Any] = lambda value: value) -> list[Sequence[Any]]:
        """The offsets, sizes and strides, outermost first, with `read` applied to those that are operands."""
        properties: dict[str, Any] = self.properties
        lists = [unpack_numbers(properties[name].data.data) for name in _LISTS]
        offsets, sizes, strides = lists
        if not len(offsets) == len(sizes) == len(strides) == LOOPS:
            raise error_at(self, f"there must be {LOOPS} offsets, {LOOPS} sizes and {LOOPS} strides")
        _, *operands = operands_of(self)
        if (offsets + sizes + strides).count(DYNAMIC_INDEX) != len(operands):
            raise error_at(self, "the offsets, sizes and strides need one operand for each dynamic entry")
        if not operands:
            return [*lists]
        remaining = map(read, operands)
        return [[next(remaining) if number == DYNAMIC_INDEX else number for number in numbers] for numbers in lists]

    def constant_loops(self) -> Loops | None:
        offsets, sizes, strides = self.lists(constant_of)
        if None in (*offsets, *sizes, *strides):
            return None
        return Loops.written(sizes, strides, self.element_bits)._replace(offsets=tuple(reversed(offsets)))

    def set_loops(self, loops: Loops) -> None:
        _, properties = _encode([numbers[::-1] for numbers in (loops.offsets, loops.sizes, loops.strides)])
        self.properties.update(properties)
        self.set_operands(self.operands[:1])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def number() -> Number:
            value = parser.parse_optional_operand()
            if value is not None:
                if parser.parse_optional_punctuation(":") and parser.parse_type() != value.type:
                    parser.raise_error(f"this value has the type {value.type}")
                return value
            literal = parser.parse_integer(allow_boolean=False)
            if abs(literal) >> 63:
                parser.raise_error("this number does not fit in 64 bits")
            return literal

        with parser.in_parens():
            # Until 2025 a column and a row came first. They chose nothing.
            while parser.parse_optional_integer(allow_boolean=False) is not None:
                parser.parse_punctuation(",")
            memref = parser.parse_operand()
            lists = [parser.parse_comma_separated_list(parser.Delimiter.SQUARE, number) for _ in _LISTS]
            if (len(lists[1]), len(lists[2])) == (LOOPS, LOOPS - 1):
                lists[2].append(1)  # until July 2024 the innermost stride was left out
            operands, properties = _encode(lists)
            if parser.parse_optional_punctuation(","):
                parser.parse_keyword("packet")
                parser.parse_punctuation("=")
                properties["packet"] = PacketInfoAttr(parse_record(parser, PacketInfo))
        op = parse_dictionary(cls, parser, [memref, *operands], **properties)
        parser.parse_punctuation(":")
        start = parser.pos
        if parser.parse_type() != memref.type:
            parser.raise_error(f"the buffer has the type {memref.type}", start)
        op.upgrade(parser)
        return op

    def upgrade(self, parser: Parser) -> None:
        for found in (self.properties, self.attributes):
            found.pop("x", None)
            found.pop("y", None)

    def print(self, printer: Printer) -> None:
        def print_number(number: Number) -> None:
            if isinstance(number, int):
                printer.print_string(str(number))
            else:
                printer.print_ssa_value(number)
                printer.print_string("" if number.type == i64 else f" : {number.type}")

        with printer.in_parens():
            printer.print_ssa_value(self.operands[0])
            for numbers in self.lists():
                with printer.in_square_brackets():
                    printer.print_list(numbers, print_number)
            if self.packet is not None:
                printer.print_string(", packet = " + format_record(self.packet.data))
        print_attr_dict(printer, self, (*_LISTS, "packet", _SEGMENTS))
        printer.print_string(" : ")
        printer.print_attribute(self.operands[0].type)

    def check(self, scope: Scope) -> None:
        hardware, loops = scope.hardware, self.constant_loops()
        self.check_options(hardware)
        if hardware.is_aie1:
            return
        if loops is not None and not loops.is_whole_words(loops.first_element):
            raise error_at(self, "the offset must be a whole number of 4-byte words")
        allocation = scope.symbols.get(self.text("metadata") or "")
        if isinstance(allocation, ShimDMAAllocationOp):
            limits = hardware.kind_limits[tile_like(allocation.tile, allocation).kind_on(hardware)]
            if loops is None:
                self._check_known_part(limits)
            else:
                self.pieces(loops, limits)

    def check_options(self, hardware: Device) -> None:
        """The rules that do not depend on the offsets, sizes and strides."""
        bits, memref = self.element_bits, self.operands[0].type
        if bits > ADDRESS_GRANULE_BITS:
            raise error_at(self, f"this op moves elements of at most {ADDRESS_GRANULE_BITS} bits, not {bits}")
        if (
            isinstance(memref, MemRefType)
            and memref.has_static_shape()
            and prod(memref.get_shape()) * bits < ADDRESS_GRANULE_BITS
        ):
            raise error_at(self, "the buffer is smaller than the least that a DMA moves, 4 bytes")
        burst_code(self, hardware, self.integer("burst_length"))
        check_range(self, "axcache", self.optional_integer("axcache"), 16)
        if self.packet is not None:
            check_packet(self, *self.packet.data)

    def _check_known_part(self, limits: TileLimits) -> None:
        _, sizes, strides = self.lists(constant_of)
        check_known_loops(self, sizes, strides, self.element_bits, limits)

    def pieces(self, loops: Loops, limits: TileLimits) -> tuple[Loops, ...]:
        """The loops of each descriptor that the transfer takes."""
        fault = fault_of(loops, limits, linear=loops.is_contiguous)
        if fault is None:
            return (loops,)
        pieces = None if loops.is_contiguous else split(loops, limits)
        if pieces is None:
            raise error_at(self, fault)
        return pieces

    def canonicalize(self) -> bool:
        """A contiguous transfer is written with one dimension, and its iteration."""
        loops = None if "length_unit" in self.attributes else self.constant_loops()
        if loops is None or not loops.is_contiguous or loops.sizes[1:3] + loops.strides[1:3] == (1, 1, 0, 0):
            return False
        start = loops.first_element - loops.offsets[3] * loops.strides[3]
        sizes, strides = (loops.run_elements, 1, 1, loops.sizes[3]), (1, 0, 0, loops.strides[3])
        if max(abs(start), abs(sizes[0])) >> 63:
            return False
        self.set_loops(Loops(sizes, strides, loops.element_bits, (start, 0, 0, loops.offsets[3])))
        return True


def check_known_loops(
    op: AieOp, sizes: Sequence[int | None], strides: Sequence[int | None], element_bits: int, limits: TileLimits
) -> None:
    """The rules for the constants among sizes and strides of which some are only known at run time."""
    harmless = ADDRESS_GRANULE_BITS
    loops = Loops.written(
        [harmless if size is None else size for size in sizes],
        [
            1 if stride is None and number == len(strides) else harmless if stride is None else stride
            for number, stride in enumerate(strides, 1)
        ],
        element_bits,
    )
    if fault := fault_of(loops, limits, linear=loops.is_contiguous):
        raise error_at(op, fault)


def _encode(lists: Sequence[Sequence[Number]]) -> tuple[list[SSAValue], dict[str, Attribute]]:
    """The operands after the buffer, and the properties, that hold the offsets, sizes and strides."""
    groups = [[number for number in numbers if not isinstance(number, int)] for numbers in lists]
    properties: dict[str, Attribute] = {
        name: DenseArrayBase.from_list(i64, [n if isinstance(n, int) else DYNAMIC_INDEX for n in numbers])
        for name, numbers in zip(_LISTS, lists)
    }
    properties[_SEGMENTS] = DenseArrayBase.from_list(i32, [1, *map(len, groups)])
    return [value for group in groups for value in group], properties


@define_op("aiex.npu.dma_wait")
class NpuDmaWaitOp(AieOp):
    symbol = prop_def(FlatSymbolRefAttrConstr)

    def check(self, scope: Scope) -> None:
        name = self.text("symbol")
        if scope.op.name == "aie.device" and name not in scope.symbols:
            raise error_at(self, f"this device has no objectFIFO or shim allocation @{name}")
