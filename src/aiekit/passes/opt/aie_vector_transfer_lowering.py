"""Turn each vector transfer that is a plain run of memory, in bounds and unmasked, into a load or a store."""

from typing import Any

from xdsl.dialects.builtin import MemRefType, VectorType

from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import replace, walk
from aiekit.dialects.catalog import op_named
from aiekit.dialects.construct import create

_PLAIN = {"vector.transfer_read": "vector.load", "vector.transfer_write": "vector.store"}


def run(device: DeviceOp, *, max_transfer_rank: int = -1) -> None:
    for op in walk(device, prune=(RuntimeSequenceOp,)):
        if op.name in _PLAIN and _is_plain(op, max_transfer_rank):
            kind: Any = op_named(_PLAIN[op.name])
            # A read's last operand is its padding.
            operands = op.operands[:-1] if op.results else op.operands
            plain = create(kind, operands=operands, result_types=op.result_types)
            replace(op, [plain], plain.results)


def _is_plain(op: Any, highest_rank: int) -> bool:
    memref, vector = op.source.type, (op.results or op.operands)[0].type
    if not isinstance(memref, MemRefType) or not isinstance(vector, VectorType) or op.mask is not None:
        return False
    rank, strides = len(vector.shape), memref.get_strides()
    return (
        rank > 0
        and not 0 <= highest_rank < rank
        and memref.element_type == vector.element_type
        and op.permutation_map.data.is_minor_identity()
        and [flag.value.data != 0 for flag in op.in_bounds] == [True] * rank
        and list(strides or ())[-1:] == [1]
    )
