"""Fold constants, simplify ops, resolve constant conditions and drop what is unused."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from aiekit.dialects.base import constant_of, located, replace
from aiekit.dialects.standard.integers import INTEGER_OPS, fold
from aiekit.dialects.standard.trips import trip_count
from aiekit.passes.effects import drop_unused

# Constants gather at the top of the nearest of these, so that a core or a sequence stays complete in itself.
_CONSTANT_OWNERS = frozenset(
    ["builtin.module", "func.func"]
    + [f"aie.{name}" for name in ("device", "core", "runtime_sequence", "mem", "memtile_dma", "shim_dma")]
)

# Ops that give their left operand when the right one is this, and those of them whose operands may swap.
_NEUTRAL = {f"arith.{name}": 0 for name in ("addi", "subi", "ori", "xori", "shli", "shrsi", "shrui")} | {
    f"arith.{name}": 1 for name in ("muli", "divsi", "divui")
}
_BRANCHING = ("scf.if", "scf.index_switch", "scf.for")
_COMMUTATIVE = ("arith.addi", "arith.muli", "arith.ori", "arith.xori")


def run(root: Operation) -> None:
    # The second round gathers the constants that ops' own simplifications made.
    for _ in range(2):
        if not _Simplifier().regions_of(root, None):
            break
    drop_unused(root)


class _Constants:
    """The constants at the top of one block."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.ops: dict[Attribute, Operation] = {}

    def adopt(self, op: Operation) -> SSAValue:
        """The one constant of this op's value. Their order is the one that MLIR gives."""
        kept = self.ops.setdefault(op.properties["value"], op)
        previous = op.prev_op
        if kept is not op:
            replace(op, values=kept.results)
        elif op.parent is not self.block or (previous is not None and previous.name != "arith.constant"):
            op.detach()
            assert self.block.first_op
            self.block.insert_op_before(op, self.block.first_op)
        return kept.results[0]


class _Simplifier:
    def __init__(self) -> None:
        self.made_ops = False

    def regions_of(self, parent: Operation, constants: _Constants | None) -> bool:
        for region in parent.regions:
            if region.first_block is None:
                continue
            if constants is None or parent.name in _CONSTANT_OWNERS:
                constants = _Constants(region.first_block)
            block: Block | None = region.first_block
            while block is not None:
                op = block.first_op
                while op is not None:
                    op = self.visit(op, constants)
                block = block.next_block
        return self.made_ops

    def visit(self, op: Operation, constants: _Constants) -> Operation | None:
        """Simplify an op, and give the one to visit next."""
        following, name = op.next_op, op.name
        if name == "arith.constant":
            constants.adopt(op)
        elif name in _BRANCHING and (taken := _taken_branch(op)) is not None:
            return _inline(op, *taken) or following
        elif name in INTEGER_OPS and (value := _folded(op, constants)) is not None:
            replace(op, values=[value])
        else:
            if op.regions:
                self.regions_of(op, constants)
            if simplify := getattr(op, "canonicalize", None):
                self.made_ops |= simplify()
        return following


def _folded(op: Operation, constants: _Constants) -> SSAValue | None:
    known = [constant_of(value) for value in op.operands]
    if op.name == "arith.select" and known[0] is not None:
        return op.operands[1 if known[0] else 2]
    numbers = [number for number in known if number is not None]
    if numbers == known and (value := fold(op, numbers)) is not None:
        result_type: Any = op.results[0].type
        constant = located(arith.ConstantOp(IntegerAttr(value, result_type)), op)
        assert op.parent
        op.parent.insert_op_before(constant, op)
        return constants.adopt(constant)
    if op.name in _NEUTRAL and known[1] == _NEUTRAL[op.name]:
        return op.operands[0]
    if op.name in _COMMUTATIVE and known[0] == _NEUTRAL[op.name]:
        return op.operands[1]
    return None


def _taken_branch(op: Operation) -> tuple[Block | None, Sequence[SSAValue]] | None:
    """The block that alone runs, if any does, and its arguments; or None where that is not known."""
    first = constant_of(op.operands[0])
    if first is None:
        return None
    if op.name == "scf.if":
        return op.regions[0 if first else 1].first_block, ()
    if op.name == "scf.index_switch":
        cases = list(op.properties["cases"].get_values())  # type: ignore[attr-defined]
        return op.regions[cases.index(first) + 1 if first in cases else 0].first_block, ()
    trips = trip_count(op)
    if trips == 0:
        return None, op.operands[3:]
    if trips == 1:
        return op.regions[0].block, (op.operands[0], *op.operands[3:])
    return None


def _inline(op: Operation, block: Block | None, arguments: Sequence[SSAValue]) -> Operation | None:
    """Replace the op by the block's ops, and give the first of them. With no block, it yields the arguments."""
    moved: list[Operation] = []
    if block is not None:
        for parameter, argument in zip(block.args, arguments):
            parameter.replace_all_uses_with(argument)
        *moved, end = block.ops
        arguments = tuple(end.operands)
        for each in moved:
            each.detach()
    replace(op, moved, arguments)
    return moved[0] if moved else None
