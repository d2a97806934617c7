"""Rules that read and write memory. Every address is formed in `Memory.address`, which is where checked code checks."""

from collections.abc import Sequence
from functools import reduce
from math import prod

from llvmlite import ir
from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from aiekit.cores.llvm.arithmetic import compare
from aiekit.cores.llvm.control import counted_loop
from aiekit.cores.llvm.emitter import Emitter, Rule
from aiekit.cores.llvm.lanes import concatenate, coordinates, pick, positions, splat
from aiekit.cores.llvm.values import (
    BIT,
    BYTE,
    I32,
    POINTER,
    VOID,
    UnsupportedError,
    Value,
    View,
    element_of,
    integer,
    integers,
    lane_count,
    mangled,
    row_major,
    scalar_type,
    setting,
    shape_of,
    static,
    with_scalar,
)
from aiekit.cores.llvm.views import element_offset
from aiekit.dialects.aie.memory import type_bytes


class Memory:
    """A memref, at the current position in the code."""

    def __init__(self, e: Emitter, memref: SSAValue) -> None:
        if not isinstance(memref.type, MemRefType):
            raise UnsupportedError(f"it needs a ranked memref, not {memref.type}")
        self.e = e
        self.memref = memref
        self.view: View = e[memref]
        self.element = e.type_of(element_of(memref.type))
        self.size = type_bytes(element_of(memref.type), e.op)
        # An integer of odd width lies in whole bytes.
        self.stored = ir.IntType(8 * self.size) if isinstance(self.element, ir.IntType) else self.element

    def offset(self, indices: Sequence[Value]) -> Value:
        return element_offset(self.e, self.view, indices)

    def address(self, offset: Value, count: Value, mask: Value = None) -> Value:
        """The address of `count` elements; or, for a vector of offsets, a vector of addresses."""
        self.e.check_access(self.memref, self.view, offset, count, mask)
        address = self.e.builder.gep(self.view.base, [offset], source_etype=ir.ArrayType(BYTE, self.size))
        address.type = with_scalar(offset.type, POINTER)
        return address

    def load(self, offset: Value, lanes: int | None = None) -> Value:
        """One element, or a vector of adjacent ones."""
        stored, wanted = (
            type_ if lanes is None else ir.VectorType(type_, lanes) for type_ in (self.stored, self.element)
        )
        loaded = self.e.builder.load(self.address(offset, integer(lanes or 1)), typ=stored)
        self.e.describe_access(loaded, self.memref)
        return self.e.builder.trunc(loaded, wanted)

    def store(self, value: Value, offset: Value) -> None:
        lanes = None if value.type == self.element else lane_count(value.type)
        address = self.address(offset, integer(lanes or 1))
        self.e.describe_access(self.e.builder.store(self._padded(value), address), self.memref)

    def gather(self, offsets: Value, mask: Value, otherwise: Value) -> Value:
        addresses, stored = self.address(offsets, integer(1), mask), self._padded(otherwise)
        name = f"llvm.masked.gather.{mangled(stored.type)}.{mangled(addresses.type)}"
        loaded = self.e.call_named(name, stored.type, addresses, self._alignment(), mask, stored)
        return self.e.builder.trunc(loaded, otherwise.type)

    def scatter(self, value: Value, offsets: Value, mask: Value) -> None:
        addresses, stored = self.address(offsets, integer(1), mask), self._padded(value)
        name = f"llvm.masked.scatter.{mangled(stored.type)}.{mangled(addresses.type)}"
        self.e.call_named(name, VOID, stored, addresses, self._alignment(), mask)

    def _padded(self, value: Value) -> Value:
        if value.type == self.element:
            return self.e.builder.zext(value, self.stored)
        if scalar_type(value.type) != self.element:
            raise UnsupportedError(f"the elements of {self.memref.type} have another type")
        return self.e.builder.zext(value, with_scalar(value.type, self.stored))

    def _alignment(self) -> Value:
        return integer(1 if self.e.CHECKED else self.size & -self.size, I32)


class Window:
    """The elements that a vector covers: each of its dimensions runs along one of the memref's, or along none."""

    def __init__(
        self, memory: Memory, indices: Sequence[Value], vector: Attribute, along: Sequence[int | None] | None = None
    ) -> None:
        self.memory, self.e, self.indices = memory, memory.e, indices
        self.lanes: int = self.e.type_of(vector).count
        self.start = memory.offset(indices)
        self.is_element = isinstance(element_of(memory.memref.type), VectorType)
        self.shape = () if self.is_element else shape_of(vector)
        rank = len(indices)
        self.along = (
            along if along is not None else [at if at >= 0 else None for at in range(rank - len(self.shape), rank)]
        )
        self.steps = [integer(0) if at is None else memory.view.strides[at] for at in self.along]
        self.mask: Value = None

    def restrict(self, mask: Value) -> None:
        self.mask = mask if self.mask is None else self.e.builder.and_(self.mask, mask)

    def clip(self, dimension: int) -> None:
        """Leave out the lanes that lie outside the memref along one of the vector's dimensions."""
        if (at := self.along[dimension]) is None:
            return
        e, first, size = self.e, self.indices[at], self.memory.view.sizes[at]
        known, room = static(first), static(size)
        if known is None or room is None or not 0 <= known <= room - self.shape[dimension]:
            index = e.builder.add(splat(e, first, self.lanes), coordinates(self.shape, dimension))
            self.restrict(compare(e, "ult", index, splat(e, size, self.lanes)))

    def read(self, otherwise: Value = None) -> Value:
        if self.is_element:
            return self.memory.load(self.start)
        if rows := self._rows():
            return concatenate(self.e, [self.memory.load(row, self.lanes // len(rows)) for row in rows])
        if otherwise is None:
            otherwise = ir.Constant(ir.VectorType(self.memory.element, self.lanes), None)
        return self.memory.gather(self._offsets(), self._mask(), otherwise)

    def write(self, value: Value) -> None:
        if self.is_element:
            self.memory.store(value, self.start)
        elif rows := self._rows():
            length = self.lanes // len(rows)
            for at, row in enumerate(rows):
                self.memory.store(pick(self.e, value, range(at * length, (at + 1) * length)), row)
        else:
            self.memory.scatter(value, self._offsets(), self._mask())

    def _rows(self) -> list[Value]:
        """The starts of equal runs of adjacent elements that make up the window, if it is that simple."""
        moving = [(size, step) for size, step in zip(self.shape, self.steps, strict=True) if size > 1]
        length = 1
        while moving and static(moving[-1][1]) == length:
            length *= moving.pop()[0]
        if self.mask is not None or (length == 1 and moving):
            return []
        e, rows = self.e, [self.start]
        for size, step in moving:
            rows = [e.add(row, e.multiply(integer(index), step)) for row in rows for index in range(size)]
        return rows

    def _offsets(self) -> Value:
        e = self.e
        terms = (
            e.builder.mul(coordinates(self.shape, dimension), splat(e, step, self.lanes))
            for dimension, step in enumerate(self.steps)
        )
        return reduce(e.builder.add, terms, splat(e, self.start, self.lanes))

    def _mask(self) -> Value:
        return integer(1, ir.VectorType(BIT, self.lanes)) if self.mask is None else self.mask


def _place(e: Emitter, operands: Sequence[SSAValue]) -> tuple[Memory, list[Value], list[Value]]:
    """Operands that are a memref, its indices, and maybe more."""
    memory, rest = Memory(e, operands[0]), [e[operand] for operand in operands[1:]]
    rank = len(memory.view.sizes)
    return memory, rest[:rank], rest[rank:]


def _load(e: Emitter, op: Operation) -> Value:
    memory, indices, () = _place(e, op.operands)
    return memory.load(memory.offset(indices))


def _store(e: Emitter, op: Operation) -> None:
    memory, indices, () = _place(e, op.operands[1:])
    memory.store(e[op.operands[0]], memory.offset(indices))


def _vector_load(e: Emitter, op: Operation) -> Value:
    memory, indices, rest = _place(e, op.operands)
    window = Window(memory, indices, op.results[0].type)
    if not rest:
        return window.read()
    mask, otherwise = rest
    window.restrict(mask)
    return window.read(otherwise)


def _vector_store(e: Emitter, op: Operation) -> None:
    memory, indices, () = _place(e, op.operands[1:])
    Window(memory, indices, op.operands[0].type).write(e[op.operands[0]])


def _masked_store(e: Emitter, op: Operation) -> None:
    memory, indices, (mask, value) = _place(e, op.operands)
    window = Window(memory, indices, op.operands[-1].type)
    window.restrict(mask)
    window.write(value)


def _transfer_window(
    op: Operation, memory: Memory, indices: list[Value], vector: Attribute, masks: list[Value]
) -> Window:
    results = setting(op, "permutation_map").data.results
    along = [result.position if isinstance(result, AffineDimExpr) else None for result in results]
    window = Window(memory, indices, vector, along)
    if window.is_element and results:
        raise UnsupportedError("it can move only one element of a memref of vectors")
    for dimension, in_bounds in enumerate(integers(setting(op, "in_bounds")) or [0] * len(along)):
        if not in_bounds:
            window.clip(dimension)
    for mask in masks:
        # The mask's dimensions are in the order of the memref's.
        order = sorted(at for at in along if at is not None)
        steps = dict(zip(order, row_major(shape_of(op.operands[-1].type))))
        window.restrict(pick(memory.e, mask, positions(window.shape, [0 if at is None else steps[at] for at in along])))
    return window


def _transfer_read(e: Emitter, op: Operation) -> Value:
    memory, indices, (padding, *masks) = _place(e, op.operands)
    window = _transfer_window(op, memory, indices, op.results[0].type, masks)
    return window.read(None if window.mask is None else splat(e, padding, window.lanes))


def _transfer_write(e: Emitter, op: Operation) -> None:
    memory, indices, masks = _place(e, op.operands[1:])
    _transfer_window(op, memory, indices, op.operands[0].type, masks).write(e[op.operands[0]])


def _is_packed(view: View) -> bool:
    sizes = [size for size in map(static, view.sizes) if size is not None]
    return len(sizes) == len(view.sizes) and all(
        size == 1 or static(stride) == packed for size, stride, packed in zip(sizes, view.strides, row_major(sizes))
    )


def _copy(e: Emitter, op: Operation, indices: Sequence[Value] = ()) -> None:
    """Loop over outer dimensions until what is left of both sides is one run of bytes."""
    source, target = (Memory(e, operand) for operand in op.operands)
    depth, rank = len(indices), len(source.view.sizes)
    known = [[static(size) for size in side.view.sizes] for side in (source, target)]
    if source.element != target.element or any(a != b for a, b in zip(*known, strict=True) if None not in (a, b)):
        raise UnsupportedError("its memrefs differ in shape or element type")
    rests = [
        side.view._replace(sizes=side.view.sizes[depth:], strides=side.view.strides[depth:])
        for side in (source, target)
    ]
    if not all(map(_is_packed, rests)):

        def body(index: Value, _: list[Value]) -> list[Value]:
            _copy(e, op, [*indices, index])
            return []

        counted_loop(e, op, integer(0), source.view.sizes[depth], integer(1), body)
        return
    corner = [*indices, *[integer(0)] * (rank - depth)]
    count = prod(size or 0 for size in known[0][depth:])
    if depth == rank:
        target.store(source.load(source.offset(corner)), target.offset(corner))
    elif count:
        addresses = (side.address(side.offset(corner), integer(count)) for side in (target, source))
        name = "memmove" if e.CHECKED else "memcpy"
        e.call_named(f"llvm.{name}.p0.p0.i64", VOID, *addresses, integer(count * source.size), integer(0, BIT))


RULES: dict[str, Rule] = {
    "memref.load": _load,
    "memref.store": _store,
    "memref.copy": _copy,
    "vector.load": _vector_load,
    "vector.maskedload": _vector_load,
    "vector.store": _vector_store,
    "vector.maskedstore": _masked_store,
    "vector.transfer_read": _transfer_read,
    "vector.transfer_write": _transfer_write,
}
