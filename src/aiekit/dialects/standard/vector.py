"""The vector ops that xDSL lacks. How their shapes must agree is checked when a core is lowered."""

from enum import auto
from typing import Any, ClassVar

from xdsl.dialects.builtin import (
    I64,
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    IntegerAttr,
    StringAttr,
    VectorType,
)
from xdsl.dialects.utils import EnumAttribute
from xdsl.dialects.vector import CombiningKindAttr, CombiningKindFlag
from xdsl.ir import Attribute
from xdsl.irdl import (
    AnyAttr,
    VarConstraint,
    irdl_attr_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.str_enum import StrEnum

from aiekit.dialects.base import AieOp, define_op, error_at
from aiekit.dialects.scope import Scope
from aiekit.dialects.standard.forms import create

_ADD = CombiningKindAttr(CombiningKindFlag.ADD)
_Integers = ArrayAttr[IntegerAttr[I64]]


class IteratorType(StrEnum):
    PARALLEL = auto()
    REDUCTION = auto()


@irdl_attr_definition
class IteratorTypeAttr(EnumAttribute[IteratorType]):
    name = "vector.iterator_type"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> IteratorType:
        with parser.in_angle_brackets():
            return parser.parse_str_enum(IteratorType)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data.value}>")


class _PureOp(AieOp):
    traits = traits_def(Pure())


@define_op("vector.shape_cast", "$source attr-dict `:` type($source) `to` type($result)")
class ShapeCastOp(_PureOp):
    source = operand_def(VectorType)
    result = result_def(VectorType)


@define_op("vector.splat", "$input attr-dict `:` type($result)")
class SplatOp(_PureOp):
    """What `vector.broadcast` of a scalar was called until MLIR 21."""

    T: ClassVar = VarConstraint("T", AnyAttr())
    input = operand_def(T)
    result = result_def(VectorType.constr(T))


@define_op("vector.transpose", "$vector `,` $permutation attr-dict `:` type($vector) `to` type($result)")
class TransposeOp(_PureOp):
    vector = operand_def(VectorType)
    permutation = prop_def(DenseArrayBase[I64])
    result = result_def(VectorType)


@define_op("vector.interleave", "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)")
class InterleaveOp(_PureOp):
    T: ClassVar = VarConstraint.get("T", VectorType)
    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(VectorType)


@define_op("vector.deinterleave", "$source attr-dict `:` type($source) `->` type($res1)")
class DeinterleaveOp(_PureOp):
    T: ClassVar = VarConstraint.get("T", VectorType)
    source = operand_def(VectorType)
    res1 = result_def(T)
    res2 = result_def(T)


@define_op("vector.extract_strided_slice", "$source attr-dict `:` type($source) `to` type($result)")
class ExtractStridedSliceOp(_PureOp):
    source = operand_def(VectorType)
    offsets = prop_def(_Integers)
    sizes = prop_def(_Integers)
    strides = prop_def(_Integers)
    result = result_def(VectorType)


@define_op("vector.insert_strided_slice", "$part `,` $dest attr-dict `:` type($part) `into` type($dest)")
class InsertStridedSliceOp(_PureOp):
    T: ClassVar = VarConstraint.get("T", VectorType)
    part = operand_def(VectorType)
    dest = operand_def(T)
    offsets = prop_def(_Integers)
    strides = prop_def(_Integers)
    result = result_def(T)


@define_op("vector.from_elements", "$elements attr-dict `:` type($result)")
class FromElementsOp(_PureOp):
    T: ClassVar = VarConstraint("T", AnyAttr())
    elements = var_operand_def(T)
    result = result_def(VectorType.constr(T))


@define_op("vector.constant_mask", "$mask_dim_sizes attr-dict `:` type($result)")
class ConstantMaskOp(_PureOp):
    mask_dim_sizes = prop_def(DenseArrayBase[I64])
    result = result_def(VectorType)


@define_op("vector.step", "attr-dict `:` type($result)")
class StepOp(_PureOp):
    result = result_def(VectorType)


@define_op(
    "vector.multi_reduction", "$kind `,` $source `,` $acc attr-dict $reduction_dims `:` type($source) `to` type($dest)"
)
class MultiDimReductionOp(_PureOp):
    T: ClassVar = VarConstraint("T", AnyAttr())
    kind = prop_def(CombiningKindAttr)
    source = operand_def(VectorType)
    acc = operand_def(T)
    reduction_dims = prop_def(DenseArrayBase[I64])
    dest = result_def(T)


class _ProductOp(_PureOp):
    lhs = operand_def(VectorType)
    rhs = operand_def()
    acc = opt_operand_def()
    kind = prop_def(CombiningKindAttr, default_value=_ADD)
    result = result_def()

    def _print_factor_types(self, printer: Printer) -> None:
        printer.print_string(" : ")
        printer.print_list(self.operand_types[:2], printer.print_attribute)


def _parse_factors(parser: Parser) -> tuple[list[Any], dict[str, Attribute], list[Attribute]]:
    """`%lhs, %rhs, %acc {attributes} : type, type`."""
    operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
    dictionary = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    types = [parser.parse_type()]
    parser.parse_punctuation(",")
    return operands, dictionary, [*types, parser.parse_type()]


@define_op("vector.outerproduct")
class OuterProductOp(_ProductOp):
    @classmethod
    def parse(cls, parser: Parser) -> Any:
        operands, dictionary, types = _parse_factors(parser)
        if not isinstance(types[0], VectorType):
            parser.raise_error("the first factor must be a vector")
        shape = [size for type_ in types if isinstance(type_, VectorType) for size in type_.get_shape()]
        result = VectorType(types[0].element_type, shape)
        values = parser.resolve_operands(operands, [*types, result][: len(operands)], parser.pos)
        return create(cls, dictionary, operands=values, result_types=[result])

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        if self.acc is not None:
            printer.print_op_attributes(self.properties | self.attributes)
        self._print_factor_types(printer)


@define_op("vector.contract")
class ContractionOp(_ProductOp):
    indexing_maps = prop_def(ArrayAttr[AffineMapAttr])
    iterator_types = prop_def(ArrayAttr[IteratorTypeAttr])

    def check(self, scope: Scope) -> None:
        if self.acc is None or self.acc.type != self.result.type:
            raise error_at(self, "a contraction needs an accumulator of its result's type")

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        """In this form the iterator types are strings."""
        traits: Any = parser.parse_attribute()
        dictionary = dict(traits.data) if isinstance(traits, DictionaryAttr) else {}
        names: Any = dictionary.get("iterator_types")
        if not isinstance(names, ArrayAttr) or not {*names} <= {StringAttr(kind.value) for kind in IteratorType}:
            parser.raise_error('expected a dictionary whose iterator_types are "parallel" or "reduction"')
        dictionary["iterator_types"] = ArrayAttr(IteratorTypeAttr(IteratorType(name.data)) for name in names)
        operands, more, types = _parse_factors(parser)
        parser.parse_keyword("into")
        types.append(parser.parse_type())
        values = parser.resolve_operands(operands, types, parser.pos)
        return create(cls, dictionary | more, operands=values, result_types=types[2:])

    def print(self, printer: Printer) -> None:
        names = ArrayAttr(StringAttr(kind.data.value) for kind in self.iterator_types)
        printer.print_op_attributes(self.properties | {"iterator_types": names})
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        printer.print_op_attributes(self.attributes)
        self._print_factor_types(printer)
        printer.print_string(" into ")
        printer.print_attribute(self.result.type)
