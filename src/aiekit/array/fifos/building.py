"""Small helpers for writing ops quickly."""

from xdsl.dialects.arith import ConstantOp
from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import Attribute, Block, Operation, SSAValue

from aiekit.dialects.base import int_attr, located


class Constants:
    """One `arith.constant` for each value that a region needs, at the top of its first block."""

    def __init__(self, block: Block, origin: Operation) -> None:
        self._block = block
        self._origin = origin
        self._values: dict[int | tuple[int, Attribute], SSAValue] = {}

    def __call__(self, value: int, type_: Attribute = i32) -> SSAValue:
        key = value if type_ is i32 else (value, type_)
        if key not in self._values:
            attribute = int_attr(value) if type_ is i32 else IntegerAttr(value, type_)  # type: ignore[call-overload]
            op = ConstantOp.create(result_types=[type_], properties={"value": attribute})
            prepend(self._block, located(op, self._origin))
            self._values[key] = op.results[0]
        return self._values[key]


def prepend(block: Block, op: Operation) -> None:
    if block.first_op is None:
        block.add_op(op)
    else:
        block.insert_op_before(op, block.first_op)


def insert_before(ops: list[Operation], anchor: Operation) -> None:
    assert anchor.parent is not None
    anchor.parent.insert_ops_before(ops, anchor)


def erase(op: Operation) -> None:
    op.detach()
    op.erase(safe_erase=False)
