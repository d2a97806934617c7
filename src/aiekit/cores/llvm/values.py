"""How MLIR values look in LLVM IR.

`index` is i64. A vector of any rank is one flat LLVM vector in row-major order. A memref is a `View`: a handful of
separate values, most of them constants.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from llvmlite import ir
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    ContainerType,
    DenseArrayBase,
    MemRefType,
    NoneAttr,
    ShapedType,
    StridedLayoutAttr,
    bf16,
)
from xdsl.ir import Attribute, Operation

from aiekit.dialects.standard.integers import signed

type Value = Any
type Type = Any

BIT, BYTE, I16, I32, I64 = map(ir.IntType, (1, 8, 16, 32, 64))
F32 = ir.FloatType()
POINTER = ir.PointerType()
VOID = ir.VoidType()


class UnsupportedError(Exception):
    """A rule cannot lower its op. The emitter adds the op's location."""


class BFloatType(ir.Type):  # type: ignore[misc]
    null = "0xR0000"
    intrinsic_name = "bf16"

    def __str__(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BFloatType)

    def __hash__(self) -> int:
        return hash(BFloatType)

    def format_constant(self, value: float) -> str:
        return f"0xR{bfloat_bits(value):04X}"


class View(NamedTuple):
    """A memref. Its offset and strides count elements; `room` is the bytes from `base` to the end of its buffer."""

    base: Value
    room: Value
    offset: Value
    sizes: tuple[Value, ...]
    strides: tuple[Value, ...]

    @classmethod
    def of(cls, parts: Sequence[Value]) -> View:
        middle = 3 + (len(parts) - 3) // 2
        return cls(parts[0], parts[1], parts[2], tuple(parts[3:middle]), tuple(parts[middle:]))

    @property
    def parts(self) -> list[Value]:
        return [self.base, self.room, self.offset, *self.sizes, *self.strides]


def bfloat_bits(value: float) -> int:
    return int.from_bytes(bf16.pack((value,)), "little")


@lru_cache(maxsize=1 << 14)
def integer(value: int, type_: Type = I64) -> Value:
    """A constant, wrapped to its type as arithmetic would. A vector type gives it in every lane."""
    return ir.Constant(type_, signed(value, scalar_type(type_).width))


def static(value: Value) -> int | None:
    """The value of a scalar integer constant."""
    return value.constant if isinstance(value, ir.Constant) and isinstance(value.constant, int) else None


def lane_count(type_: Type) -> int | None:
    return type_.count if isinstance(type_, ir.VectorType) else None


def scalar_type(type_: Type) -> Type:
    return type_.element if isinstance(type_, ir.VectorType) else type_


def with_scalar(type_: Type, scalar: Type) -> Type:
    """A type with as many lanes as `type_`, of another scalar."""
    return ir.VectorType(scalar, type_.count) if isinstance(type_, ir.VectorType) else scalar


def mangled(type_: Type) -> str:
    """A type as it is spelled in the name of an overloaded intrinsic."""
    lanes = lane_count(type_)
    return f"{f'v{lanes}' if lanes else ''}{scalar_type(type_).intrinsic_name}"


def element_of(type_: Attribute) -> Attribute:
    return type_.get_element_type() if isinstance(type_, ContainerType) else type_


def shape_of(type_: Attribute) -> tuple[int, ...]:
    return type_.get_shape() if isinstance(type_, ShapedType) else ()


def row_major(shape: Sequence[int]) -> list[int]:
    strides = [1] * len(shape)
    for dimension in reversed(range(len(shape) - 1)):
        strides[dimension] = strides[dimension + 1] * shape[dimension + 1]
    return strides


def static_layout(type_: MemRefType[Any]) -> list[int | None]:
    """The offset, sizes and strides that a memref type fixes, with None for the others."""
    shape = type_.get_shape()
    sizes = [None if size == DYNAMIC_INDEX else size for size in shape]
    if isinstance(type_.layout, StridedLayoutAttr):
        return [type_.layout.get_offset(), *sizes, *type_.layout.get_strides()]
    if not isinstance(type_.layout, NoneAttr):
        raise UnsupportedError(f"only strided layouts are supported, unlike that of {type_}")
    strides = (None if None in sizes[at + 1 :] else stride for at, stride in enumerate(row_major(shape)))
    return [0, *sizes, *strides]


def setting(op: Operation, name: str) -> Any:
    """A property or attribute, or None."""
    return op.properties.get(name, op.attributes.get(name))


def integers(attribute: Any) -> list[int]:
    """The members of either kind of integer array attribute."""
    if isinstance(attribute, DenseArrayBase):
        return [int(member) for member in attribute.get_values()]
    return [member.value.data for member in attribute.data] if isinstance(attribute, ArrayAttr) else []
