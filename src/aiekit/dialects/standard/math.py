"""The math ops that xDSL lacks."""

from typing import Any, ClassVar

from xdsl.dialects.arith import FastMathFlagsAttr, floatingPointLike
from xdsl.dialects.builtin import VectorType, i1
from xdsl.irdl import VarConstraint, operand_def, prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.traits import Pure

from aiekit.dialects.base import AieOp, define_op
from aiekit.dialects.standard.forms import create

_TAIL = "(`fastmath` `` $fastmath^)? attr-dict `:` type($operand)"


class _FloatOp(AieOp):
    T: ClassVar = VarConstraint("T", floatingPointLike)
    operand = operand_def(T)
    fastmath = prop_def(FastMathFlagsAttr, default_value=FastMathFlagsAttr("none"))
    traits = traits_def(Pure())


@define_op("math.erfc", f"$operand {_TAIL}")
class ErfcOp(_FloatOp):
    result = result_def(_FloatOp.T)


class _ClassifyOp(_FloatOp):
    result = result_def()

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        operand = parser.parse_unresolved_operand()
        dictionary = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type_ = parser.parse_type()
        result = VectorType(i1, type_.get_shape()) if isinstance(type_, VectorType) else i1
        return create(cls, dictionary, operands=[parser.resolve_operand(operand, type_)], result_types=[result])

    def print(self, printer: Any) -> None:
        printer.print_string(" ")
        printer.print_operand(self.operand)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.operand.type)


@define_op("math.isnan")
class IsNaNOp(_ClassifyOp):
    pass


@define_op("math.isinf")
class IsInfOp(_ClassifyOp):
    pass


@define_op("math.isfinite")
class IsFiniteOp(_ClassifyOp):
    pass
