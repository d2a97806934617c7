"""Writes the arithmetic and control flow that cores gain."""

from collections.abc import Mapping, Sequence

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import DenseArrayBase, MemRefType, UnitAttr, i1, i32, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from aiekit.array.fifos.constants import Constants
from aiekit.dialects.aie.memory import UseLockOp
from aiekit.dialects.aie.tiles import INDEX
from aiekit.dialects.base import int_attr
from aiekit.dialects.construct import create, empty_block, insert
from aiekit.hardware.kinds import LockAction

CELL = MemRefType(i32, ())
_NO_SIZES = {"operandSegmentSizes": DenseArrayBase.from_list(i32, [0, 0])}
_WRAPPING = {"overflowFlags": arith.IntegerOverflowAttr("none")}
_SIGNED_LESS = {"predicate": int_attr(2, 64)}


class Code:
    """A run of new ops, located at what they replace. A Python integer stands for an i32 constant."""

    def __init__(self, origin: Operation, constant: Constants) -> None:
        self.origin = origin
        self.constant = constant
        self.ops: list[Operation] = []

    def add(self, op: Operation) -> Operation:
        op.location = self.origin.location
        self.ops.append(op)
        return op

    def value(
        self,
        kind: type[Operation],
        operands: Sequence[SSAValue | int],
        result: Attribute = i32,
        properties: Mapping[str, Attribute] = {},
    ) -> SSAValue:
        given = [self.constant(operand) if isinstance(operand, int) else operand for operand in operands]
        return self.add(create(kind, operands=given, result_types=[result], properties=properties)).results[0]

    def arithmetic(self, kind: type[Operation], left: SSAValue, right: SSAValue | int) -> SSAValue:
        return self.value(kind, [left, right], left.type, _WRAPPING)

    def less(self, left: SSAValue, right: int) -> SSAValue:
        return self.value(arith.CmpiOp, [left, right], i1, _SIGNED_LESS)

    def counter(self, mark: str) -> SSAValue:
        """A cell on the stack that starts at 0."""
        cell = self.value(memref.AllocaOp, (), CELL, _NO_SIZES)
        self.ops[-1].attributes[mark] = UnitAttr()
        self.store(self.constant(0), cell)
        return cell

    def load(self, counter: SSAValue) -> SSAValue:
        return self.value(memref.LoadOp, [counter])

    def store(self, value: SSAValue, counter: SSAValue) -> None:
        self.add(create(memref.StoreOp, operands=[value, counter]))

    def use_lock(self, lock: SSAValue, action: LockAction, value: SSAValue | int) -> None:
        self.add(UseLockOp.make(lock, action, self.constant(value) if isinstance(value, int) else value))

    def branch(self) -> Code:
        return Code(self.origin, self.constant)

    def region(self, *results: SSAValue, block: Block | None = None) -> Region:
        """End the run by yielding `results`."""
        self.add(create(scf.YieldOp, operands=results))
        block = block or empty_block()
        insert(self.ops, block)
        return Region(block)

    def when(self, condition: SSAValue, then: Code) -> None:
        self.add(create(scf.IfOp, operands=[condition], regions=[then.region(), Region()]))

    def switch(self, counter: SSAValue, cases: list[Region], results: Sequence[Attribute] = ()) -> Operation:
        """Run the region that the counter numbers. The first is the default."""
        index = self.value(arith.IndexCastOp, [self.load(counter)], INDEX)
        numbers = {"cases": DenseArrayBase.from_list(i64, range(1, len(cases)))}
        return self.add(
            create(scf.IndexSwitchOp, operands=[index], result_types=results, properties=numbers, regions=cases)
        )
