"""One `arith.constant` for each value that a core or a DMA program needs, at the top of its first block."""

from xdsl.dialects.arith import ConstantOp
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, i32
from xdsl.ir import Attribute, Operation, SSAValue

from aiekit.dialects.base import constant_of, int_attr
from aiekit.dialects.construct import create, insert


class Constants:
    """Starts from the constants that are there already. `following` is the first op after those."""

    def __init__(self, owner: Operation) -> None:
        self._owner = owner
        self._values: dict[tuple[int | None, Attribute | None], SSAValue] = {}
        self.following = owner.regions[0].blocks[0].first_op
        while isinstance(self.following, ConstantOp):
            result = self.following.results[0]
            self._values[constant_of(result), None if result.type == i32 else result.type] = result
            self.following = self.following.next_op

    def __call__(self, value: int, type_: Attribute = i32) -> SSAValue:
        # Hashing a type is slow, and nearly all of these constants are i32.
        key = value, None if type_ is i32 or type_ == i32 else type_
        if key not in self._values:
            assert isinstance(type_, IntegerType | IndexType)
            attribute = int_attr(value) if key[1] is None else IntegerAttr(value, type_)
            op = create(ConstantOp, result_types=[type_], properties={"value": attribute})
            block = self._owner.regions[0].blocks[0]
            insert([op], block, block.first_op, self._owner.location)
            self._values[key] = op.results[0]
        return self._values[key]
