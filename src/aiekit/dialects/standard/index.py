"""MLIR's `index` dialect, which xDSL lacks."""

from enum import auto
from typing import Self

from xdsl.dialects.builtin import IndexType, IntegerAttr, i1
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Dialect, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition, operand_def, prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.str_enum import StrEnum

from aiekit.dialects.base import ANY_INTEGER, AieOp, BoolAttr, define_op, error_at
from aiekit.dialects.scope import Scope

_BINARY = (
    *("add", "sub", "mul", "divs", "divu", "ceildivs", "ceildivu", "floordivs", "rems", "remu"),
    *("maxs", "maxu", "mins", "minu", "shl", "shrs", "shru", "and", "or", "xor"),
)


class Predicate(StrEnum):
    EQ = auto()
    NE = auto()
    SLT = auto()
    SLE = auto()
    SGT = auto()
    SGE = auto()
    ULT = auto()
    ULE = auto()
    UGT = auto()
    UGE = auto()


@irdl_attr_definition
class PredicateAttr(EnumAttribute[Predicate], SpacedOpaqueSyntaxAttribute):
    name = "index.cmp_predicate"


class _BinaryOp(AieOp):
    lhs = operand_def(IndexType)
    rhs = operand_def(IndexType)
    result = result_def(IndexType)
    traits = traits_def(Pure())


class _CastOp(AieOp):
    input = operand_def(ANY_INTEGER)
    output = result_def(ANY_INTEGER)
    traits = traits_def(Pure())

    def check(self, scope: Scope) -> None:
        if isinstance(self.input.type, IndexType) == isinstance(self.output.type, IndexType):
            raise error_at(self, f"{self.name} converts between index and an integer type")


@define_op("index.cmp", "$pred `` `(` $lhs `,` $rhs `)` attr-dict")
class CmpOp(AieOp):
    pred = prop_def(PredicateAttr)
    lhs = operand_def(IndexType)
    rhs = operand_def(IndexType)
    result = result_def(i1)
    traits = traits_def(Pure())


@define_op("index.constant")
class ConstantOp(AieOp):
    value = prop_def(IntegerAttr[IndexType])
    result = result_def(IndexType)
    traits = traits_def(Pure())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        value = IntegerAttr(parser.parse_integer(), IndexType())
        return cls.create(result_types=[IndexType()], properties={"value": value}, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" {self.integer('value')}")

    def result_name(self) -> str:
        return f"idx{self.integer('value')}"


@define_op("index.bool.constant", "attr-dict $value")
class BoolConstantOp(AieOp):
    value = prop_def(BoolAttr)
    result = result_def(i1)
    traits = traits_def(Pure())

    def result_name(self) -> str:
        return "true" if self.integer("value") else "false"


@define_op("index.sizeof")
class SizeOfOp(AieOp):
    result = result_def(IndexType)
    traits = traits_def(Pure())


def _variants(kind: type[AieOp], syntax: str, *names: str) -> list[type[AieOp]]:
    return [define_op(f"index.{name}", syntax)(type(f"{name.title()}Op", (kind,), {})) for name in names]


DIALECT = Dialect(
    "index",
    [
        *_variants(_BinaryOp, "$lhs `,` $rhs attr-dict", *_BINARY),
        *_variants(_CastOp, "$input attr-dict `:` type($input) `to` type($output)", "casts", "castu"),
        CmpOp,
        ConstantOp,
        BoolConstantOp,
        SizeOfOp,
    ],
    [PredicateAttr],
)
