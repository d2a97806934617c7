"""The ops that stand for one controller command each, and the two that only need an address worked out."""

from functools import partial
from typing import TYPE_CHECKING, ClassVar, Self

from xdsl.dialects.builtin import (
    FlatSymbolRefAttrConstr,
    IntegerAttr,
    MemRefType,
    StringAttr,
    SymbolRefAttr,
    UnrankedMemRefType,
    i32,
)
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, opt_prop_def, prop_def, var_operand_def

from aiekit.dialects.aie.memory import BufferOp
from aiekit.dialects.aiex.fields import (
    UI8,
    UI32,
    check_range,
    parse_dictionary,
    parse_operand_types,
    parse_typed_operand,
    parse_word,
    take_literals,
    unsigned_attr,
)
from aiekit.dialects.base import ANY_INTEGER, AieOp, BoolAttr, I32Attr, constant_of, define_op, error_at, int_attr
from aiekit.dialects.syntax import constant_operand, parse_keyword
from aiekit.hardware.access_patterns import MOST_RUNS
from aiekit.hardware.kinds import Direction, Tile

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope


class _WordsOp(AieOp):
    """`(%a, %b) {...} : i32, i32`, which was `{a = 1 : ui32, b = 2 : ui32, ...}` before the words became operands."""

    WORDS: ClassVar[tuple[str, ...]]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_operand)
        op = parse_dictionary(cls, parser, operands or ())
        if operands is None:
            op.upgrade(parser)
        else:
            parse_operand_types(parser, op)
        return op

    def upgrade(self, parser: Parser) -> None:
        if not self.operands:
            self.set_operands(take_literals(self, parser, self.WORDS))


class Addressed(AieOp):
    """An op whose address counts words of `buffer`, or bytes of tile (`column`, `row`), or else bytes of the array."""

    buffer = opt_prop_def(FlatSymbolRefAttrConstr)
    column = opt_prop_def(I32Attr)
    row = opt_prop_def(I32Attr)


def named_buffer(op: AieOp, scope: Scope) -> BufferOp:
    name = op.text("buffer") or ""
    buffer = scope.symbols.get(name)
    if not isinstance(buffer, BufferOp):
        raise error_at(op, f"this device has no buffer @{name}")
    return buffer


@define_op("aiex.npu.write32", "`(` $address `,` $value `)` attr-dict `:` type($address) `,` type($value)")
class NpuWrite32Op(_WordsOp, Addressed):
    WORDS: ClassVar = ("address", "value")
    address = operand_def(i32)
    value = operand_def(i32)


_MASKED = "`(` $address `,` $value `,` $mask `)` attr-dict `:` type($address) `,` type($value) `,` type($mask)"


class _MaskedOp(_WordsOp, Addressed):
    WORDS: ClassVar = ("address", "value", "mask")
    address = operand_def(i32)
    value = operand_def(i32)
    mask = operand_def(i32)


@define_op("aiex.npu.maskwrite32", _MASKED)
class NpuMaskWrite32Op(_MaskedOp):
    pass


@define_op("aiex.npu.maskpoll", _MASKED)
class NpuMaskPollOp(_MaskedOp):
    pass


@define_op("aiex.npu.blockwrite", "`(` $data `)` attr-dict `:` type($data)")
class NpuBlockWriteOp(Addressed):
    address = prop_def(UI32)
    data = operand_def(MemRefType)


@define_op(
    "aiex.npu.sync",
    "`(` $column `,` $row `,` $direction `,` $channel `,` $column_num `,` $row_num `)` attr-dict `:` type(operands)",
)
class NpuSyncOp(_WordsOp):
    WORDS: ClassVar = ("column", "row", "direction", "channel", "column_num", "row_num")
    column = operand_def(i32)
    row = operand_def(i32)
    direction = operand_def(i32)
    channel = operand_def(i32)
    column_num = operand_def(i32)
    row_num = operand_def(i32)

    def check(self, scope: Scope) -> None:
        self.check_counts(constant_of(self.column_num), constant_of(self.row_num))

    def check_counts(self, columns: int | None, rows: int | None) -> None:
        if 0 in (columns, rows):
            raise error_at(self, "a wait covers at least one column and one row")


@define_op("aiex.npu.address_patch")
class NpuAddressPatchOp(AieOp):
    """Its operands are an optional register address, the offset, and an optional host buffer."""

    addr = prop_def(UI32)
    arg_idx = opt_prop_def(I32Attr)
    values = var_operand_def()

    @property
    def buffer(self) -> SSAValue | None:
        last = self.operands[-1]
        return last if isinstance(last.type, MemRefType | UnrankedMemRefType) else None

    @property
    def arg_plus(self) -> SSAValue:
        return self.operands[-1 if self.buffer is None else -2]

    @property
    def addr_val(self) -> SSAValue | None:
        return self.operands[0] if len(self.operands) > (1 if self.buffer is None else 2) else None

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        typed = partial(parse_typed_operand, parser)
        operands = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, typed) or []
        if parser.parse_optional_keyword("addr"):
            operands.insert(0, typed())
        if parser.parse_optional_keyword("buffer"):
            operands.append(typed())
        op = parse_dictionary(cls, parser, operands)
        op.upgrade(parser)
        return op

    def upgrade(self, parser: Parser) -> None:
        self.properties.pop("operandSegmentSizes", None)
        if not self.operands:
            self.set_operands(take_literals(self, parser, ["arg_plus"]))
        if len(self.operands) - (self.buffer is not None) not in (1, 2):
            parser.raise_error("an address patch takes an offset, and may take a register address and a buffer")

    def print(self, printer: Printer) -> None:
        for before, value, after in (
            ("(", self.arg_plus, ")"),
            (" addr ", self.addr_val, ""),
            (" buffer ", self.buffer, ""),
        ):
            if value is not None:
                printer.print_string(before)
                printer.print_ssa_value(value)
                printer.print_string(" : ")
                printer.print_attribute(value.type)
                printer.print_string(after)
        printer.print_op_attributes(self.attributes | self.properties)

    def check(self, scope: Scope) -> None:
        if (self.buffer is None) == (self.arg_idx is None):
            raise error_at(self, "name the host buffer by exactly one of 'buffer' and 'arg_idx'")
        if self.addr_val is not None and self.addr_val.type != i32:
            raise error_at(self, "the register address must be an i32")


@define_op("aiex.npu.preempt")
class NpuPreemptOp(AieOp):
    level = prop_def(UI8)


@define_op("aiex.npu.rtp_write", "`(` $buffer `,` $index `,` $value `)` attr-dict `:` type($value)")
class NpuWriteRTPOp(AieOp):
    buffer = prop_def(FlatSymbolRefAttrConstr)
    index = prop_def(UI32)
    value = operand_def(i32)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            # Until July 2024 a column and a row stood here, and the dictionary named the buffer.
            buffer = parser.parse_attribute()
            parser.parse_punctuation(",")
            if isinstance(buffer, IntegerAttr):
                parse_word(parser)
                parser.parse_punctuation(",")
            index = parse_word(parser, allow_negative=False)
            parser.parse_punctuation(",")
            operand = parser.parse_optional_operand()
            value = operand or constant_operand(parser, int_attr(parse_word(parser)))
        op = parse_dictionary(cls, parser, [value], buffer=buffer, index=unsigned_attr(index))
        if isinstance(name := op.attributes.pop("buffer_sym_name", None), StringAttr):
            op.properties["buffer"] = SymbolRefAttr(name)
        if operand is not None:
            parse_operand_types(parser, op)
        return op

    def upgrade(self, parser: Parser) -> None:
        if not self.operands:
            self.set_operands(take_literals(self, parser, ["value"]))


@define_op(
    "aiex.npu.push_queue",
    "`(` $column `,` $row `,` $direction `:` $channel `)` `bd_id` $bd_id `repeat` $repeat_count"
    " attr-dict `:` type($bd_id) `,` type($repeat_count)",
    keywords={"direction": Direction},
)
class NpuPushQueueOp(AieOp):
    column = prop_def(I32Attr)
    row = prop_def(I32Attr)
    direction = prop_def(I32Attr)
    channel = prop_def(I32Attr)
    issue_token = prop_def(BoolAttr)
    repeat_count = operand_def(ANY_INTEGER)
    bd_id = operand_def(i32)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            column = int_attr(parse_word(parser))
            parser.parse_punctuation(",")
            row = int_attr(parse_word(parser))
            parser.parse_punctuation(",")
            direction = int_attr(parse_keyword(parser, Direction))
            parser.parse_punctuation(":")
            channel = int_attr(parse_word(parser))
        operands = []
        if parser.parse_optional_keyword("bd_id"):
            bd_id = parser.parse_operand()
            parser.parse_keyword("repeat")
            operands = [parser.parse_operand(), bd_id]
        op = parse_dictionary(cls, parser, operands, column=column, row=row, direction=direction, channel=channel)
        if operands:
            parse_operand_types(parser, op)
        op.upgrade(parser)
        return op

    def upgrade(self, parser: Parser) -> None:
        if not self.operands:
            self.set_operands(take_literals(self, parser, ["repeat_count", "bd_id"]))

    @property
    def position(self) -> Tile:
        return Tile(self.integer("column"), self.integer("row"))

    def check(self, scope: Scope) -> None:
        descriptors = scope.hardware.limits(self.position).descriptors
        check_range(self, "the descriptor id", constant_of(self.bd_id), descriptors)
        check_range(self, "the repeat count", constant_of(self.repeat_count), MOST_RUNS)
