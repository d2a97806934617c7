"""Turn affine loops, conditions, maps and accesses into scf, arith, memref and vector ops."""

from xdsl.ir import Operation

from aiekit.dialects.base import walk


def run(root: Operation) -> None:
    if found := [op for op in walk(root) if op.name.startswith("affine.")]:
        from aiekit.passes.affine import lower

        for op in found:
            lower(op)
