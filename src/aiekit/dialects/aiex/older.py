"""Runtime sequences as they were written until July 2024: as functions."""

from math import prod

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation

from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex.transfers import NpuDmaMemcpyNdOp
from aiekit.dialects.base import erase, error_at, located, walk
from aiekit.dialects.construct import insert_before


def upgrade_function(function: Operation) -> None:
    body = function.detach_region(0)
    if len(body.blocks) > 1:
        raise error_at(function, "a runtime sequence is one block: write its branches with scf.if and scf.for")
    if (end := body.block.last_op) is not None and end.name == "func.return":
        erase(end)
    sequence = RuntimeSequenceOp.create(properties={"sym_name": function.properties["sym_name"]}, regions=[body])
    insert_before([located(sequence, function)], function)
    erase(function)
    for op in walk(sequence):
        if isinstance(op, NpuDmaMemcpyNdOp):
            _count_offsets_by_shape(op)


def _count_offsets_by_shape(op: NpuDmaMemcpyNdOp) -> None:
    """Then the offsets were indices into the buffer. Now each is multiplied by its stride."""
    loops, memref = op.constant_loops(), op.memref.type
    if loops is None or not isinstance(memref, MemRefType):
        return
    shape = memref.get_shape()[::-1]
    start = sum(index * prod(shape[:inner]) for inner, index in enumerate(loops.offsets[: len(shape)]))
    if start == loops.first_element:
        return
    if loops.strides[0] != 1 or abs(start) >> 63:
        raise error_at(op, "in a func.func these offsets index the buffer: write this as an aie.runtime_sequence")
    op.set_loops(loops._replace(offsets=(start, 0, 0, 0)))
