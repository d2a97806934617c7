"""External kernels as Python functions: MLIR values as NumPy views and Python numbers, and back."""

from operator import index
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import MemRefType, VectorType, bf16
from xdsl.ir import Attribute, Operation

from aiekit.cores.host.rules import is_signed
from aiekit.cores.llvm.arithmetic import is_float
from aiekit.cores.llvm.values import element_of, setting, shape_of
from aiekit.diagnostics import Location
from aiekit.dialects.aie.memory import type_bits, type_bytes
from aiekit.dialects.base import location_of


class Kernel(NamedTuple):
    """A function that a core calls, and that is only declared."""

    name: str
    declaration: Operation

    @property
    def location(self) -> Location | None:
        return location_of(self.declaration)

    def stub(self) -> str:
        """The Python function to write."""
        signature = setting(self.declaration, "function_type")
        lines = [f"def {self.name}({', '.join(f'arg{at}' for at in range(len(signature.inputs)))}):"]
        lines += (f"    # arg{at}: {self._describe(type_)}" for at, type_ in enumerate(signature.inputs))
        results = ", ".join(map(self._describe, signature.outputs))
        return "\n".join([*lines, f"    return ...  # {results}" if results else "    ..."])

    def _describe(self, type_: Attribute) -> str:
        dtype = dtype_of(type_, self.declaration)
        if not isinstance(type_, MemRefType | VectorType):
            return f"{'float' if is_float(type_) else 'int'} ({type_})"
        shape = ", ".join("?" if size < 0 else str(size) for size in (*shape_of(type_), *dtype.shape))
        return f"{dtype.base.name} array [{shape}]"


def dtype_of(type_: Attribute, user: Operation) -> np.dtype[Any]:
    """Of a type's elements. One that NumPy lacks, such as a block float, is a last dimension of bytes."""
    element = element_of(type_)
    if isinstance(element, VectorType):
        return np.dtype((dtype_of(element, user), element.get_shape()))
    if element == bf16:
        from ml_dtypes import bfloat16

        dtype: np.dtype[Any] = np.dtype(bfloat16)
        return dtype
    size = type_bytes(element, user)
    if size not in (1, 2, 4, 8):
        return np.dtype((np.uint8, size))
    if type_bits(element, user) == 1:
        return np.dtype(np.bool_)
    integer = "int" if is_signed(element) else "uint"
    return np.dtype(f"{'float' if is_float(element) else integer}{8 * size}")


def decode(data: bytes, type_: Attribute, user: Operation) -> Any:
    """A scalar as a Python number, or a vector as an array."""
    if isinstance(type_, VectorType):
        dtype = dtype_of(type_, user)
        return np.frombuffer(data, dtype).reshape(*type_.get_shape(), *dtype.shape).copy()
    if is_float(type_):
        return float(np.frombuffer(data, dtype_of(type_, user))[0])
    return int.from_bytes(data, "little", signed=is_signed(type_))


def encode(value: Any, type_: Attribute, user: Operation) -> bytes:
    """The inverse of `decode`. Raises TypeError, ValueError or OverflowError if the value does not fit."""
    numbers: NDArray[Any] = np.asarray(value, object).reshape(shape_of(type_)).ravel()
    if is_float(type_):
        return np.array([float(number) for number in numbers]).astype(dtype_of(type_, user)).tobytes()
    bits, size = type_bits(element_of(type_), user), type_bytes(element_of(type_), user)
    wholes = [index(number) for number in numbers]
    if not all(-(1 << bits - 1) <= whole < 1 << bits for whole in wholes):
        raise OverflowError(value)
    return b"".join(whole.to_bytes(size, "little", signed=whole < 0) for whole in wholes)
