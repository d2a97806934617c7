"""Simpler forms of descriptors and their chains, which move the same data with less of the hardware."""

from math import prod
from typing import TYPE_CHECKING

from aiekit.dialects.aie.attributes import Dimension
from aiekit.dialects.aie.device import hardware_of
from aiekit.dialects.aie.dma import DMAEngine, DMAStartOp, NextBDOp
from aiekit.dialects.aie.dma_bd import DMABDOp, Pattern, is_contiguous
from aiekit.dialects.aie.memory import ExternalBufferOp, UseLockOp
from aiekit.dialects.aie.tiles import SHIM_KINDS, TileLike
from aiekit.dialects.base import constant_of, walk

if TYPE_CHECKING:
    from collections.abc import Hashable

    from xdsl.ir import Block


def simplify_descriptor(op: DMABDOp) -> bool:
    """Turn constant operands into literals, and give a contiguous shim transfer the wide length register."""
    pattern = op.constant_pattern
    simplest = _linear(op, pattern) or pattern
    changed = simplest != op.pattern
    if changed:
        op.set_pattern(simplest)
    return changed


def _linear(op: DMABDOp, pattern: Pattern) -> Pattern | None:
    offset, length, sizes, strides = pattern
    dimensions = [Dimension(n, step) for n, step in zip(sizes, strides) if isinstance(n, int) and isinstance(step, int)]
    if len(sizes) < 2 or len(dimensions) != len(sizes) or not is_contiguous(dimensions) or not _is_on_shim(op):
        return None
    count = prod(size for size, _ in dimensions)
    # A shorter length makes the outermost dimension an iteration, which has no linear form.
    whole = op.buffer_elements is not None if length is None else length == count
    return Pattern(offset, count) if whole else None


def _is_on_shim(op: DMABDOp) -> bool:
    if isinstance(op.operands[0].owner, ExternalBufferOp):
        return True
    site = op.parent_op()
    while site is not None and site.name not in ("aie.shim_dma", "aiex.dma_configure_task"):
        site = site.parent_op()
    tile = None if site is None else site.operands[0].owner
    return isinstance(tile, TileLike) and tile.kind_on(hardware_of(op)) in SHIM_KINDS


def _signature(block: Block) -> Hashable:
    """Equal for blocks that describe the same transfer. A descriptor that iterates keeps its own count."""
    return tuple(
        (
            op.name,
            id(op) if "iteration" in op.properties else None,
            tuple(value if (constant := constant_of(value)) is None else constant for value in op.operands),
            frozenset((op.properties | op.attributes).items()),
        )
        for op in block.ops
        if op.name != "arith.constant" and op is not block.last_op
    )


def _fold_ring(start: DMAStartOp) -> None:
    """Close a ring of descriptors after one period, if it only repeats itself."""
    blocks = start.blocks
    last = blocks[-1].last_op
    if len(blocks) < 2 or not isinstance(last, NextBDOp) or last.dest is not blocks[0]:
        return
    signatures = [_signature(block) for block in blocks]
    period = len(set(signatures))
    closing = blocks[period - 1].last_op
    if closing is not None and signatures == signatures[:period] * (len(blocks) // period):
        closing.successors = [blocks[0]]


def simplify_chains(engine: DMAEngine) -> bool:
    """Shorten the rings that repeat themselves, and drop the blocks that no channel runs."""
    blocks = list(engine.body.blocks)
    for block in blocks:
        # Packets and cores name descriptors by id, so theirs are all needed.
        if isinstance(block.last_op, DMAStartOp) and not (block.last_op.out_of_order or block.last_op.core_pushes):
            _fold_ring(block.last_op)
    reached = blocks[:1]
    idle = dict.fromkeys(blocks[1:])
    for block in reached:
        for successor in block.last_op.successors if block.last_op else ():
            if successor in idle:
                del idle[successor]
                reached.append(successor)
    for block in idle:
        engine.body.erase_block(block, safe_erase=False)
    return bool(idle)


def simplify_engine(engine: DMAEngine) -> None:
    """All that `--canonicalize` does to a DMA's configuration."""
    for op in walk(engine):
        if isinstance(op, DMABDOp | UseLockOp):
            op.canonicalize()
    simplify_chains(engine)
