"""Moving lanes about. Every rearrangement of an n-D vector is a list of flat positions, and so one shuffle."""

from collections.abc import Iterable, Sequence

from llvmlite import ir

from aiekit.cores.llvm.emitter import Emitter
from aiekit.cores.llvm.values import I32, I64, Value, integer, lane_count


def positions(shape: Sequence[int], steps: Sequence[int], start: int = 0) -> list[int]:
    """`start` plus each index of `shape` times `steps`, in row-major order."""
    found = [start]
    for size, step in zip(shape, steps, strict=True):
        found = [position + index * step for position in found for index in range(size)]
    return found


def coordinates(shape: Sequence[int], dimension: int) -> Value:
    """A constant vector of each lane's index along one dimension."""
    indices = positions(shape, [int(other == dimension) for other in range(len(shape))])
    return ir.Constant(ir.VectorType(I64, len(indices)), [integer(index) for index in indices])


def lane(e: Emitter, vector: Value, position: int) -> Value:
    return e.builder.extract_element(vector, integer(position, I32))


def pack(e: Emitter, scalars: Sequence[Value]) -> Value:
    vector = ir.Constant(ir.VectorType(scalars[0].type, len(scalars)), None)
    for position, scalar in enumerate(scalars):
        vector = e.builder.insert_element(vector, scalar, integer(position, I32))
    return vector


def as_vector(e: Emitter, value: Value) -> Value:
    return value if lane_count(value.type) else pack(e, [value])


def pick(e: Emitter, vector: Value, wanted: Iterable[int], second: Value = None) -> Value:
    """The wanted lanes of a vector, or of two vectors laid end to end. A scalar counts as one lane."""
    vector, chosen = as_vector(e, vector), list(wanted)
    count = vector.type.count
    if second is None:
        if chosen == list(range(count)):
            return vector
        if not all(0 <= position < count for position in chosen):
            raise IndexError(chosen)
        second = vector
    elif (other := (second := as_vector(e, second)).type.count) != count:
        # LLVM shuffles only vectors of one length.
        longest = max(count, other)
        vector = pick(e, vector, (at % count for at in range(longest)))
        second = pick(e, second, (at % other for at in range(longest)))
        chosen = [position if position < count else position - count + longest for position in chosen]
    mask = ir.Constant(ir.VectorType(I32, len(chosen)), [integer(position, I32) for position in chosen])
    return e.builder.shuffle_vector(vector, second, mask)


def splat(e: Emitter, scalar: Value, count: int) -> Value:
    return pick(e, scalar, [0] * count)


def place(e: Emitter, vector: Value, part: Value, targets: Sequence[int]) -> Value:
    """The vector with the lanes of `part` at the target positions."""
    count = vector.type.count
    if len(targets) != (lane_count(part.type) or 1) or min(targets) < 0:
        raise IndexError(targets)
    chosen = list(range(count))
    for source, target in enumerate(targets):
        chosen[target] = count + source
    return pick(e, vector, chosen, part)


def concatenate(e: Emitter, parts: Sequence[Value]) -> Value:
    if len(parts) == 1:
        return parts[0]
    first, second = concatenate(e, parts[: len(parts) // 2]), concatenate(e, parts[len(parts) // 2 :])
    return pick(e, first, range(first.type.count + second.type.count), second)
