"""Move ops that give the same result in every iteration out of their scf.for."""

from xdsl.ir import Operation
from xdsl.traits import is_speculatable

from aiekit.dialects.base import walk
from aiekit.passes.effects import is_pure


def run(root: Operation) -> None:
    for loop in reversed([op for op in walk(root) if op.name == "scf.for"]):
        body = loop.regions[0].block
        assert loop.parent
        for op in body.ops:
            varies = any(body in (value.owner, value.owner.parent) for value in op.operands)
            if is_pure(op) and is_speculatable(op) and not varies:
                op.detach()
                loop.parent.insert_op_before(op, loop)
