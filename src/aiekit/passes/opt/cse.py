"""Merge equal ops that have no side effects, and drop unused ones."""

from collections.abc import Hashable

from xdsl.ir import Block, Operation
from xdsl.traits import IsolatedFromAbove

from aiekit.dialects.base import replace
from aiekit.passes.effects import drop_unused, is_pure


def run(root: Operation) -> None:
    _merge_below(root, {})
    drop_unused(root)


def _merge_below(parent: Operation, visible: dict[Hashable, Operation]) -> None:
    for region in parent.regions:
        outer = len(visible)
        for block in region.blocks:
            before = len(visible)
            _merge_in(block, visible)
            # Only the entry block is sure to run before the others.
            while block is not region.first_block and len(visible) > before:
                visible.popitem()
        while len(visible) > outer:
            visible.popitem()


def _merge_in(block: Block, visible: dict[Hashable, Operation]) -> None:
    for op in block.ops:
        if op.regions:
            _merge_below(op, {} if op.has_trait(IsolatedFromAbove) else visible)
        elif is_pure(op):
            key = (
                op.name,
                *op.operands,
                op.result_types,
                frozenset(op.properties.items()),
                frozenset(op.attributes.items()),
            )
            earlier = visible.setdefault(key, op)
            if earlier is not op:
                replace(op, values=earlier.results)
