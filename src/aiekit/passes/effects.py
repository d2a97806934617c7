"""Which ops can be dropped or merged, and dropping the unused ones."""

from functools import cache

from xdsl.ir import Operation
from xdsl.traits import IsTerminator, MemoryReadEffect, MemoryWriteEffect, NoMemoryEffect

from aiekit.dialects.base import erase, walk


@cache
def _has_no_effect(kind: type[Operation]) -> bool:
    return kind.has_trait(NoMemoryEffect, value_if_unregistered=False) and not kind.has_trait(IsTerminator)


@cache
def _only_reads(kind: type[Operation]) -> bool:
    return _has_no_effect(kind) or (
        kind.has_trait(MemoryReadEffect, value_if_unregistered=False) and not kind.has_trait(MemoryWriteEffect)
    )


def is_pure(op: Operation) -> bool:
    return _has_no_effect(type(op))


def _is_removable(op: Operation) -> bool:
    if not op.regions:
        return _only_reads(type(op))
    if op.name not in ("scf.for", "scf.if", "scf.index_switch"):
        return False
    return all(
        inner.name == "scf.yield" or _is_removable(inner)
        for region in op.regions
        for block in region.blocks
        for inner in block.ops
    )


def drop_unused(root: Operation) -> None:
    """Going backwards frees an op's operands before their own turn comes."""
    for op in reversed(list(walk(root))):
        for result in op.results:
            if result.first_use is not None:
                break
        else:
            if _is_removable(op):
                erase(op)
