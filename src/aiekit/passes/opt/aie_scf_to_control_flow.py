"""Turn scf loops and conditionals into branches, except in runtime sequences, which are evaluated."""

from xdsl.ir import Operation

from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.passes.branches import lower_to_branches


def run(root: Operation) -> None:
    lower_to_branches(root, (RuntimeSequenceOp,))
