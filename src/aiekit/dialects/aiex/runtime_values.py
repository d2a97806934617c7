"""Ops of sequences whose values are only known on the host, when it builds the stream for each run."""

from typing import TYPE_CHECKING, Self

from xdsl.dialects.builtin import UnitAttr, i32
from xdsl.ir import Attribute
from xdsl.irdl import operand_def, opt_prop_def, prop_def, result_def, var_operand_def

from aiekit.dialects.aiex.fields import parse_dictionary, parse_operand_types, parse_word
from aiekit.dialects.base import AieOp, I32Attr, constant_of, define_op, error_at, int_attr

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope


@define_op(
    "aiex.npu.blockwrite_values", "`(` $address `:` type($address) `)` `values` $words `:` type($words) attr-dict"
)
class NpuBlockWriteValuesOp(AieOp):
    address = operand_def(i32)
    words = var_operand_def(i32)


@define_op("aiex.npu.assert_bd_field", "`(` $value `)` attr-dict `:` type($value)")
class NpuAssertBdFieldOp(AieOp):
    value = operand_def(i32)
    max = prop_def(I32Attr)

    def check(self, scope: Scope) -> None:
        self.check_value(constant_of(self.value))

    def check_value(self, value: int | None) -> None:
        if value is not None and not 0 <= value <= self.integer("max"):
            raise error_at(self, f"{value} is outside the field's range, 0 to {self.integer('max')}")


@define_op("aiex.npu.assert_bd_divisible", "`(` $value `)` attr-dict `:` type($value)")
class NpuAssertBdDivisibleOp(AieOp):
    value = operand_def(i32)
    divisor = prop_def(I32Attr)
    allow_unit = opt_prop_def(UnitAttr)

    def check(self, scope: Scope) -> None:
        self.check_value(constant_of(self.value))

    def check_value(self, value: int | None) -> None:
        divisor = self.integer("divisor")
        if not divisor:
            raise error_at(self, "the divisor cannot be 0")
        if value is not None and value % divisor and not (value == 1 and self.allow_unit is not None):
            raise error_at(self, f"{value} is not a multiple of {divisor}, so it is not a whole number of words")


_POOL_PLACE = ("column", "row", "bd_begin", "bd_end")


class _PoolOp(AieOp):
    """Names a pool of descriptor ids: `(column, row)`, and optionally `partition [begin, end)`."""

    column = prop_def(I32Attr)
    row = prop_def(I32Attr)
    bd_begin = opt_prop_def(I32Attr)
    bd_end = opt_prop_def(I32Attr)

    @staticmethod
    def parse_place(parser: Parser) -> dict[str, Attribute]:
        def pair() -> list[Attribute]:
            first = parse_word(parser)
            parser.parse_punctuation(",")
            second = parse_word(parser)
            parser.parse_punctuation(")")
            return [int_attr(first), int_attr(second)]

        parser.parse_punctuation("(")
        values = pair()
        if parser.parse_optional_keyword("partition"):
            parser.parse_punctuation("[")
            values += pair()
        return dict(zip(_POOL_PLACE, values, strict=False))

    def print(self, printer: Printer) -> None:
        printer.print_string(f"({self.integer('column')}, {self.integer('row')})")
        if self.bd_begin is not None:
            printer.print_string(f" partition [{self.integer('bd_begin')}, {self.integer('bd_end')})")
        for operand in self.operands:
            printer.print_string(" bd_id ")
            printer.print_ssa_value(operand)
        printer.print_op_attributes(self.attributes | self.properties, reserved_attr_names=_POOL_PLACE)
        printer.print_string(" : i32")


@define_op("aiex.dma_bd_pool_pop")
class DMABdPoolPopOp(_PoolOp):
    bd_id = result_def(i32)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        place = cls.parse_place(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.create(result_types=[parser.parse_type()], properties=place, attributes=attributes)


@define_op("aiex.dma_bd_pool_push")
class DMABdPoolPushOp(_PoolOp):
    bd_id = operand_def(i32)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        place = cls.parse_place(parser)
        parser.parse_keyword("bd_id")
        op = parse_dictionary(cls, parser, [parser.parse_operand()], **place)
        parse_operand_types(parser, op)
        return op
