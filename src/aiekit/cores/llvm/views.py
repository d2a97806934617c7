"""Rules that make memrefs: buffers, globals, the stack, and views of them. No view touches memory."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from math import prod
from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseIntOrFPElementsAttr, MemRefType, UnitAttr
from xdsl.ir import Attribute, Operation

from aiekit.cores.llvm.arithmetic import compare
from aiekit.cores.llvm.emitter import Emitter, Rule
from aiekit.cores.llvm.values import (
    BYTE,
    UnsupportedError,
    Value,
    View,
    element_of,
    integer,
    integers,
    setting,
    shape_of,
    static,
    static_layout,
)
from aiekit.cores.symbols import referenced
from aiekit.dialects.aie.memory import type_bytes
from aiekit.dialects.base import error_at
from aiekit.hardware.kinds import TileKind


def storage_bytes(type_: Attribute, op: Operation) -> int:
    if DYNAMIC_INDEX in shape_of(type_):
        raise error_at(op, f"the memory of a core needs a static shape, unlike {type_}")
    return prod(shape_of(type_)) * type_bytes(element_of(type_), op)


def initial_bytes(op: Operation, size: int) -> bytes | None:
    """What a global or a stack allocation holds at first; None if another object file defines it."""
    value = setting(op, "initial_value")
    if isinstance(value, DenseIntOrFPElementsAttr):
        if len(value.data.data) != size:
            raise error_at(op, f"an initial value of type {value.type} is not supported in a core")
        return value.data.data
    return bytes(size) if isinstance(value, UnitAttr) or op.name == "memref.alloca" else None


def _storage(e: Emitter, op: Operation) -> View:
    type_: Any = op.results[0].type
    owner = referenced(e.scope, op, "name", "memref.global") if op.name == "memref.get_global" else op
    if owner is not op and shape_of(setting(owner, "type")) != shape_of(type_):
        raise UnsupportedError(f"the global is a {setting(owner, 'type')}")
    size, capacity = storage_bytes(type_, op), e.scope.hardware.kind_limits[TileKind.CoreTile].memory_bytes
    if op.name != "aie.buffer" and size > capacity:
        raise UnsupportedError(f"it takes {size} bytes, and a core has {capacity}")
    layout = [integer(part) for part in static_layout(type_) if part is not None]
    return View.of([*e.storage(owner, type_, size), *layout])


def _mixed(e: Emitter, op: Operation, *names: str) -> list[list[Value]]:
    """Lists of constants in which the operands after the first fill the gaps."""
    dynamic = [e[operand] for operand in op.operands[1:]]
    return [
        [dynamic.pop(0) if at == DYNAMIC_INDEX else integer(at) for at in integers(setting(op, name))] for name in names
    ]


def element_offset(e: Emitter, view: View, indices: Sequence[Value]) -> Value:
    steps = (e.multiply(index, stride) for index, stride in zip(indices, view.strides, strict=True))
    return reduce(e.add, steps, view.offset)


def _packed_strides(e: Emitter, sizes: Sequence[Value], innermost: Value) -> list[Value]:
    strides = [innermost]
    for size in reversed(sizes[1:]):
        strides.append(e.multiply(strides[-1], size))
    return strides[::-1] if sizes else []


def _subview(e: Emitter, op: Operation) -> View:
    view: View = e[op.operands[0]]
    offsets, sizes, steps = _mixed(e, op, "static_offsets", "static_sizes", "static_strides")
    wanted, declared = shape_of(op.results[0].type), integers(setting(op, "static_sizes"))
    kept: list[int] = []
    for dimension, size in enumerate(declared):
        if size != 1 or wanted[len(kept) : len(kept) + 1] == (1,):
            kept.append(dimension)
    return view._replace(
        offset=element_offset(e, view, offsets),
        sizes=tuple(sizes[at] for at in kept),
        strides=tuple(e.multiply(view.strides[at], steps[at]) for at in kept),
    )


def _reinterpret(e: Emitter, op: Operation) -> View:
    (offset,), sizes, strides = _mixed(e, op, "static_offsets", "static_sizes", "static_strides")
    view: View = e[op.operands[0]]
    return view._replace(offset=offset, sizes=tuple(sizes), strides=tuple(strides))


def _groups(op: Operation) -> list[list[int]]:
    return [integers(group) for group in setting(op, "reassociation").data]


def _collapse(e: Emitter, op: Operation) -> View:
    view: View = e[op.operands[0]]
    sizes, strides = [], []
    for group in _groups(op):
        moving = [at for at in group if static(view.sizes[at]) != 1] or group
        for outer, inner in pairwise(moving):
            stride, size, step = (
                static(part) for part in (view.strides[outer], view.sizes[inner], view.strides[inner])
            )
            if stride is not None and size is not None and step is not None and stride != size * step:
                raise UnsupportedError(f"dimensions {outer} and {inner} are not contiguous")
        sizes.append(reduce(e.multiply, (view.sizes[at] for at in group)))
        strides.append(view.strides[moving[-1]])
    return view._replace(sizes=tuple(sizes), strides=tuple(strides))


def _expand(e: Emitter, op: Operation) -> View:
    view: View = e[op.operands[0]]
    (sizes,) = _mixed(e, op, "static_output_shape")
    strides = [
        stride
        for group, innermost in zip(_groups(op), view.strides, strict=True)
        for stride in _packed_strides(e, [sizes[at] for at in group], innermost)
    ]
    return view._replace(sizes=tuple(sizes), strides=tuple(strides or [integer(1)] * len(sizes)))


def _byte_view(e: Emitter, op: Operation) -> View:
    source, shift, *dynamic = e.operands(op)
    shift = e.add(source.offset, shift)
    if e.CHECKED:
        e.require(compare(e, "ule", shift, source.room), "makes a view that starts outside its buffer")
    sizes = [dynamic.pop(0) if size == DYNAMIC_INDEX else integer(size) for size in shape_of(op.results[0].type)]
    base = e.builder.gep(source.base, [shift], source_etype=BYTE)
    room = e.builder.sub(source.room, shift) if e.CHECKED else source.room
    return View(base, room, integer(0), tuple(sizes), tuple(_packed_strides(e, sizes, integer(1))))


def _dimension(e: Emitter, op: Operation) -> Value:
    view, wanted = e.operands(op)
    if (known := static(wanted)) is not None:
        return view.sizes[known]
    size = integer(0)
    for dimension, candidate in enumerate(view.sizes):
        size = e.builder.select(compare(e, "eq", wanted, dimension), candidate, size)
    return size


def _metadata(e: Emitter, op: Operation) -> list[Value]:
    view = e[op.operands[0]]
    return [View(view.base, view.room, integer(0), (), ()), view.offset, *view.sizes, *view.strides]


def _same(e: Emitter, op: Operation) -> list[Value]:
    if not isinstance(op.operands[0].type, MemRefType):
        raise UnsupportedError("unranked memrefs are not supported in a core")
    return [e[op.operands[0]] for _ in op.results]


RULES: dict[str, Rule] = {
    "aie.buffer": _storage,
    "memref.get_global": _storage,
    "memref.alloca": _storage,
    "memref.subview": _subview,
    "memref.reinterpret_cast": _reinterpret,
    "memref.collapse_shape": _collapse,
    "memref.expand_shape": _expand,
    "memref.view": _byte_view,
    "memref.cast": _same,
    "memref.memory_space_cast": _same,
    "memref.assume_alignment": _same,
    "memref.dim": _dimension,
    "memref.rank": lambda e, op: integer(len(shape_of(op.operands[0].type))),
    "memref.extract_strided_metadata": _metadata,
}
