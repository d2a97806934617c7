"""Making ops whose operands are constant words."""

from xdsl.dialects.arith import ConstantOp
from xdsl.ir import Attribute, Operation, SSAValue

from aiekit.dialects import construct
from aiekit.dialects.base import AieOp, int_attr


def word_op(value: int, width: int = 32) -> Operation:
    attribute = int_attr(value, width)
    return construct.create(ConstantOp, result_types=[attribute.type], properties={"value": attribute})


def with_words(op_class: type[AieOp], *words: int | SSAValue, **properties: Attribute) -> list[Operation]:
    """An op whose operands are these words, after an `arith.constant` for each that is a number."""
    made: list[Operation] = []
    operands = []
    for word in words:
        if isinstance(word, int):
            made.append(word_op(word))
        operands.append(made[-1].results[0] if isinstance(word, int) else word)
    return [*made, op_class.create(operands=operands, properties=properties)]
