"""Rules for the `vector` ops that do not touch memory. They become generic LLVM vectors."""

from collections.abc import Sequence
from functools import partial, reduce
from math import prod

from llvmlite import ir
from xdsl.dialects.builtin import DYNAMIC_INDEX, VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from aiekit.cores.llvm.arithmetic import binary, bitcast, compare, convert, is_float
from aiekit.cores.llvm.emitter import MOST_LANES_IN_ALL, Emitter, Rule
from aiekit.cores.llvm.lanes import coordinates, lane, pack, pick, place, positions, splat
from aiekit.cores.llvm.values import (
    BIT,
    UnsupportedError,
    Value,
    integer,
    integers,
    lane_count,
    row_major,
    setting,
    shape_of,
    static,
)


def _as_result(e: Emitter, op: Operation, vector: Value) -> Value:
    return vector if isinstance(op.results[0].type, VectorType) else lane(e, vector, 0)


def _broadcast(e: Emitter, op: Operation) -> Value:
    source, target = shape_of(op.operands[0].type), shape_of(op.results[0].type)
    e.type_of(op.results[0].type)
    steps = [0 if size == 1 else step for size, step in zip(source, row_major(source))]
    return pick(e, e[op.operands[0]], positions(target, [0] * (len(target) - len(source)) + steps))


def _transpose(e: Emitter, op: Operation) -> Value:
    shape, order = shape_of(op.operands[0].type), integers(setting(op, "permutation"))
    if sorted(order) != list(range(len(shape))):
        raise UnsupportedError(f"{order} is not a permutation of {len(shape)} dimensions")
    steps = row_major(shape)
    return pick(e, e[op.operands[0]], positions([shape[at] for at in order], [steps[at] for at in order]))


def _shuffle(e: Emitter, op: Operation) -> Value:
    first, second = e.operands(op)
    row = prod(shape_of(op.operands[0].type)[1:])
    # A mask of -1 asks for poison, which any row can stand for.
    return pick(
        e, first, (max(at, 0) * row + rest for at in integers(setting(op, "mask")) for rest in range(row)), second
    )


def _interleave(e: Emitter, op: Operation) -> Value:
    first, second = e.operands(op)
    return pick(e, first, positions([first.type.count, 2], [1, first.type.count]), second)


def _deinterleave(e: Emitter, op: Operation) -> list[Value]:
    source = e[op.operands[0]]
    return [pick(e, source, range(parity, source.type.count, 2)) for parity in (0, 1)]


def _part(e: Emitter, op: Operation, whole: SSAValue, dynamic: Sequence[SSAValue]) -> tuple[Value, int]:
    """The first lane and the lane count of what an extract or insert names."""
    shape, rest = shape_of(whole.type), [e[operand] for operand in dynamic]
    indices = [rest.pop(0) if at == DYNAMIC_INDEX else integer(at) for at in integers(setting(op, "static_position"))]
    start = integer(0)
    for index, size, step in zip(indices, shape[: len(indices)], row_major(shape)[: len(indices)], strict=True):
        known = static(index)
        if known is None and e.CHECKED:
            e.require(compare(e, "ult", index, size), f"indexes outside {whole.type}")
        elif known is not None and not 0 <= known < size:
            raise UnsupportedError(f"position {known} is outside {whole.type}")
        start = e.add(start, e.multiply(index, integer(step)))
    return start, prod(shape[len(indices) :])


def _extract(e: Emitter, op: Operation) -> Value:
    vector = e[op.operands[0]]
    start, count = _part(e, op, op.operands[0], op.operands[1:])
    if (first := static(start)) is not None:
        return _as_result(e, op, pick(e, vector, range(first, first + count)))
    scalars = [e.builder.extract_element(vector, e.add(start, integer(at))) for at in range(count)]
    return _as_result(e, op, pack(e, scalars))


def _insert(e: Emitter, op: Operation) -> Value:
    part, vector = e[op.operands[0]], e[op.operands[1]]
    start, count = _part(e, op, op.operands[1], op.operands[2:])
    if (first := static(start)) is not None:
        return place(e, vector, part, range(first, first + count))
    if count != (lane_count(part.type) or 1):
        raise ValueError(count)
    for at in range(count):
        scalar = lane(e, part, at) if lane_count(part.type) else part
        vector = e.builder.insert_element(vector, scalar, e.add(start, integer(at)))
    return vector


def _slice(op: Operation, whole: Attribute, part: Attribute) -> list[int]:
    """The lanes of `whole` that a strided slice covers."""
    shape, offsets = shape_of(whole), integers(setting(op, "offsets"))
    sizes = [1] * (len(shape) - len(shape_of(part))) + list(shape_of(part))
    offsets += [0] * (len(shape) - len(offsets))
    if set(integers(setting(op, "strides"))) - {1}:
        raise UnsupportedError("its strides must be 1")
    if not all(0 <= offset <= room - size for offset, size, room in zip(offsets, sizes, shape, strict=True)):
        raise UnsupportedError(f"the slice does not lie inside {whole}")
    steps = row_major(shape)
    return positions(sizes, steps, sum(offset * step for offset, step in zip(offsets, steps)))


def _extract_slice(e: Emitter, op: Operation) -> Value:
    return pick(e, e[op.operands[0]], _slice(op, op.operands[0].type, op.results[0].type))


def _insert_slice(e: Emitter, op: Operation) -> Value:
    part, vector = e.operands(op)
    return place(e, vector, part, _slice(op, op.operands[1].type, op.operands[0].type))


def _mask(e: Emitter, op: Operation) -> Value:
    shape, lanes = shape_of(op.results[0].type) or (1,), e.type_of(op.results[0].type).count
    bounds = e.operands(op) or [integer(bound) for bound in integers(setting(op, "mask_dim_sizes"))]
    inside = [
        compare(e, "slt", coordinates(shape, dimension), splat(e, bound, lanes))
        for dimension, bound in zip(range(len(shape)), bounds, strict=True)
    ]
    return reduce(e.builder.and_, inside, integer(1, ir.VectorType(BIT, lanes)))


def _step(e: Emitter, op: Operation) -> Value:
    return coordinates([e.type_of(op.results[0].type).count], 0)


def _combine(e: Emitter, op: Operation, total: Value, term: Value) -> Value:
    """One step of a reduction of the op's `kind`."""
    type_, kind = op.results[0].type, setting(op, "kind")
    name = "add" if kind is None else kind.data.value
    if name in ("add", "mul", "and", "or", "xor"):
        name += "f" if is_float(type_) else "i"
    return term if total is None else binary(e, name, total, term, type_)


def _reduce(e: Emitter, op: Operation) -> Value:
    """In lane order from the accumulator, so that floats round as MLIR says."""
    vector, *initial = e.operands(op)
    shape = shape_of(op.operands[0].type)
    steps, named = row_major(shape), setting(op, "reduction_dims")
    folded = list(range(len(shape))) if named is None else sorted(integers(named))
    kept = [at for at in range(len(shape)) if at not in folded]
    if len(kept) + len(folded) != len(shape):
        raise UnsupportedError(f"{folded} are not distinct dimensions of {op.operands[0].type}")
    total = initial[0] if initial else None
    for start in positions([shape[at] for at in folded], [steps[at] for at in folded]):
        lanes = positions([shape[at] for at in kept], [steps[at] for at in kept], start)
        term = pick(e, vector, lanes) if isinstance(op.results[0].type, VectorType) else lane(e, vector, start)
        total = _combine(e, op, total, term)
    return total


def _products(e: Emitter, op: Operation, dimensions: Sequence[Sequence[int]]) -> Value:
    """Accumulate products. `dimensions` has the loop that each dimension of each factor and of the result runs on."""
    result = op.results[0].type
    e.type_of(result)
    sizes: dict[int, int] = {}
    for loops, type_ in zip(dimensions, (op.operands[0].type, op.operands[1].type, result), strict=True):
        for loop, size in zip(loops, shape_of(type_), strict=True):
            if sizes.setdefault(loop, size) != size:
                raise UnsupportedError(f"the sizes of its operands differ along d{loop}")
    if prod(sizes.values()) > MOST_LANES_IN_ALL:
        raise UnsupportedError(f"it has more than {MOST_LANES_IN_ALL} products: tile it with loops")
    kept, folded = dimensions[2], sorted(sizes.keys() - set(dimensions[2]))
    terms = []
    for operand, loops in zip(op.operands[:2], dimensions):
        steps = dict(zip(loops, row_major(shape_of(operand.type))))
        factor = convert(e, e[operand], operand.type, result)
        lanes = partial(positions, [sizes[loop] for loop in kept], [steps.get(loop, 0) for loop in kept])
        starts = positions([sizes[loop] for loop in folded], [steps.get(loop, 0) for loop in folded])
        terms.append([_as_result(e, op, pick(e, factor, lanes(start))) for start in starts])
    total = e[op.operands[2]] if len(op.operands) > 2 else None
    for left, right in zip(*terms):
        total = _combine(e, op, total, binary(e, "mulf" if is_float(result) else "muli", left, right, result))
    return total


def _loops_of(indexing: AffineMap) -> list[int]:
    loops = [result.position for result in indexing.results if isinstance(result, AffineDimExpr)]
    if len(set(loops)) != len(indexing.results):
        raise UnsupportedError(f"the indexing map {indexing} must only permute and drop dimensions")
    return loops


def _contract(e: Emitter, op: Operation) -> Value:
    return _products(e, op, [_loops_of(indexing.data) for indexing in setting(op, "indexing_maps").data])


def _outer_product(e: Emitter, op: Operation) -> Value:
    return _products(e, op, [[0], [1], [0, 1]] if shape_of(op.operands[1].type) else [[0], [], [0]])


RULES: dict[str, Rule] = {
    "vector.broadcast": _broadcast,
    "vector.splat": _broadcast,
    "vector.shape_cast": lambda e, op: e[op.operands[0]],
    "vector.bitcast": bitcast,
    "vector.transpose": _transpose,
    "vector.shuffle": _shuffle,
    "vector.interleave": _interleave,
    "vector.deinterleave": _deinterleave,
    "vector.extract": _extract,
    "vector.insert": _insert,
    "vector.extract_strided_slice": _extract_slice,
    "vector.insert_strided_slice": _insert_slice,
    "vector.from_elements": lambda e, op: pack(e, e.operands(op)),
    "vector.create_mask": _mask,
    "vector.constant_mask": _mask,
    "vector.step": _step,
    "vector.reduction": _reduce,
    "vector.multi_reduction": _reduce,
    "vector.contract": _contract,
    "vector.outerproduct": _outer_product,
}
