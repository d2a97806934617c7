"""Turn all scf loops and conditionals into branches. A runtime sequence cannot hold those."""

from xdsl.ir import Operation

from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import ancestor, error_at, walk
from aiekit.passes.branches import lower_to_branches


def run(root: Operation) -> None:
    for op in walk(root):
        if op.regions and op.dialect_name() == "scf" and ancestor(op, RuntimeSequenceOp) is not None:
            raise error_at(
                op, "a runtime sequence has no branches: unroll this first, or use --aie-scf-to-control-flow"
            )
    lower_to_branches(root)
