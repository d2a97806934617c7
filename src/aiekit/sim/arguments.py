"""The host's side of a run: arrays for the sequence's arguments, and values for its scratchpad parameters."""

from collections.abc import Mapping, Sequence
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import MemRefType, ModuleOp, UnrankedMemRefType
from xdsl.ir import Attribute, Operation

from aiekit.cores.host.kernels import dtype_of, encode
from aiekit.diagnostics import AiekitError
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex.scratchpad import ParameterKind, ScratchpadParameterOp
from aiekit.dialects.base import error_at, location_of, ops_of
from aiekit.sim.memories import Bytes, HostMemory, zeros

Array = NDArray[Any]

# The firmware clears the two lowest bits of what it writes, so a core's parameter travels above them.
_CORE_PARAMETER_SHIFT = 2


def typed(data: Bytes, memref: Attribute | None, user: Operation) -> Array:
    """Bytes as the elements of a memref, in its shape if that is known. Without one they are 32-bit words."""
    if not isinstance(memref, MemRefType | UnrankedMemRefType):
        return data.view(np.uint32)
    dtype = dtype_of(memref.element_type, user)
    elements = data[: len(data) - len(data) % dtype.itemsize].view(dtype.base)
    shape = memref.get_shape() if isinstance(memref, MemRefType) and memref.has_static_shape() else (-1,)
    return elements.reshape((*shape, *dtype.shape))


class Arguments:
    """An array of None is made here, of zeros."""

    def __init__(self, owner: RuntimeSequenceOp | ModuleOp, arrays: Sequence[Array | None]) -> None:
        self._owner = owner
        types = owner.block.arg_types if isinstance(owner, RuntimeSequenceOp) else ()
        self._types = dict(enumerate(types))
        self._given = {number: array for number, array in enumerate(arrays) if array is not None}
        self.memory = HostMemory([self._bytes(number) for number in range(max(len(arrays), len(types)))])

    def _bytes(self, number: int) -> Bytes | None:
        memref, array = self._types.get(number), self._given.get(number)
        sized = isinstance(memref, MemRefType) and memref.has_static_shape()
        size = 0
        if isinstance(memref, MemRefType) and sized:
            size = prod(memref.get_shape()) * dtype_of(memref.element_type, self._owner).itemsize
        if array is None:
            return zeros(size, f"argument {number}", location_of(self._owner)) if sized else None
        if not isinstance(array, np.ndarray):
            raise AiekitError(f"argument {number} must be a NumPy array or None, not {type(array).__name__}")
        if array.dtype.hasobject:
            raise AiekitError(f"the array for argument {number} holds Python objects, not numbers")
        if not array.dtype.isnative:
            raise AiekitError(f"the array for argument {number} is big-endian, and the NPU is little-endian")
        if not array.flags.c_contiguous:
            raise AiekitError(f"the array for argument {number} is not contiguous: pass np.ascontiguousarray of it")
        if array.nbytes < size:
            given = f"its array, {array.dtype} of shape {array.shape}, has only {array.nbytes}"
            raise error_at(self._owner, f"argument {number} is a {memref} of {size} bytes, but {given}")
        return np.asarray(array).reshape(-1).view(np.uint8)

    def arrays(self) -> dict[int, Array]:
        """Every argument that is memory: the array that was given, or the one made for it."""
        made = {
            number: typed(buffer.data, self._types.get(number), self._owner)
            for number, buffer in self.memory.buffers.items()
            if len(buffer.data) and number not in self._given
        }
        return dict(sorted((made | self._given).items()))


def scratchpad_words(module: ModuleOp, values: Mapping[str, int | float]) -> dict[int, int]:
    """`values` are by the name of a parameter, or by the number of a word that the sequence reads itself."""
    declared = {op.text("sym_name"): op for op in ops_of(module.body.block, ScratchpadParameterOp)}
    words = {}
    for name, value in values.items():
        op = declared.get(name)
        if op is None and name.isdecimal():
            if not isinstance(value, Integral) or not 0 <= int(value) < 1 << 32:
                raise AiekitError(f"word {name} of the scratchpad holds 32 bits, and so not {value!r}")
            words[int(name)] = int(value)
            continue
        if op is None:
            known = ", ".join(map(str, declared)) or "none"
            raise AiekitError(f"the design has no scratchpad parameter '{name}'; it has {known}")
        try:
            word = int.from_bytes(encode(value, op.type, op), "little")
        except TypeError, ValueError, OverflowError:
            raise error_at(op, f"parameter '{name}' is a {op.type}, which cannot hold {value!r}") from None
        if op.integer("kind") == ParameterKind.core:
            word <<= _CORE_PARAMETER_SHIFT
        if word >> 32:
            raise error_at(op, f"the bits of {value!r} do not fit the 30 in which parameter '{name}' reaches a core")
        words[op.integer("state_table_idx")] = word
    return words
