"""Nested loops over a buffer: whether one descriptor can run them, and how to split them if it cannot.

A runtime sequence gives a transfer up to four loops. The inner three are the descriptor's dimensions. The outermost is
its iteration: each run of the descriptor starts one stride further on, and the task's repeat count supplies the runs.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import isqrt, prod
from typing import NamedTuple

from aiekit.hardware.devices import ADDRESS_GRANULE_BITS, TileLimits

LOOPS = 4
MOST_ITERATIONS = 64
MOST_RUNS = 256  # of a task, for one push
_MOST_SPLIT_TRIALS = 10_000
_LARGEST_FACTORED = 1 << 36


class Loops(NamedTuple):
    """Four loops, innermost first, counted in elements. The first element is at the sum of offset * stride."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    element_bits: int
    offsets: tuple[int, ...] = (0,) * LOOPS

    @classmethod
    def written(cls, sizes: Sequence[int], strides: Sequence[int], element_bits: int) -> Loops:
        """From lists as MLIR has them: outermost first, and perhaps short."""
        missing = LOOPS - len(sizes)
        return cls((*reversed(sizes), *[1] * missing), (*reversed(strides), *[0] * missing), element_bits)

    @property
    def first_element(self) -> int:
        return sum(offset * stride for offset, stride in zip(self.offsets, self.strides))

    @property
    def run_elements(self) -> int:
        """How many elements one run of the descriptor moves."""
        return prod(self.sizes[:3])

    @property
    def is_contiguous(self) -> bool:
        """Whether one run moves consecutive elements."""
        (inner, middle, outer, _), strides = self.sizes, self.strides
        return strides[0] == 1 and (middle <= 1 or strides[1] == inner) and (outer <= 1 or strides[2] == inner * middle)

    def words(self, elements: int) -> int:
        return elements * self.element_bits // ADDRESS_GRANULE_BITS

    def is_whole_words(self, elements: int) -> bool:
        return elements * self.element_bits % ADDRESS_GRANULE_BITS == 0

    def without_idle_strides(self) -> Loops:
        """A loop of one step never adds its stride, so that stride need not be one that the hardware could add."""
        outer = (stride if size > 1 else 0 for size, stride in zip(self.sizes[1:], self.strides[1:]))
        return Loops(self.sizes, (self.strides[0], *outer), self.element_bits)


_NAMES = ("innermost", "second", "third", "outermost")


def _shape_fault(loops: Loops, limits: TileLimits) -> str | None:
    width = f"elements of {loops.element_bits} bits"
    for index, (name, size, stride) in enumerate(zip(_NAMES, loops.sizes, loops.strides)):
        least = 0 if index == LOOPS - 1 else 1
        if size < 1:
            return f"the {name} size is {size}, but a size must be at least 1"
        if index == 0 and not loops.is_whole_words(size):
            return f"the innermost size, {size} {width}, is not a whole number of 4-byte words"
        if size > 1 and stride < least:
            return f"the {name} stride is {stride}, but it must be at least {least}"
        if not loops.is_whole_words(stride) and (index, stride) != (0, 1):
            return f"the {name} stride, {stride} {width}, is not a whole number of 4-byte words"
        if index == 0 and size > 1 and stride > 1 and loops.element_bits > ADDRESS_GRANULE_BITS:
            return f"{width} need an innermost stride of 1: add an innermost dimension of size 1"
        if (size > 1 or index == 0) and loops.words(stride) > 1 << limits.step_bits:
            return (
                f"the {name} stride is {loops.words(stride)} words, but this DMA steps at most {1 << limits.step_bits}"
            )
    return None


def _size_fault(loops: Loops, limits: TileLimits, *, linear: bool) -> str | None:
    longest = (1 << limits.wrap_bits) - 1
    inner, middle, _, iterations = loops.sizes
    if not linear and loops.words(inner) > longest:
        return f"the innermost size is {loops.words(inner)} words, but a descriptor holds at most {longest}"
    if not linear and middle > longest:
        return f"the second size is {middle}, but a descriptor holds at most {longest}"
    # With no stride, the runs only repeat, and the iteration field is not used.
    most = MOST_ITERATIONS if loops.strides[-1] else MOST_ITERATIONS + 1
    if iterations > most:
        return f"the outermost size is {iterations}, but a descriptor iterates at most {MOST_ITERATIONS} times"
    return None


def fault_of(loops: Loops, limits: TileLimits, *, linear: bool) -> str | None:
    """Why one descriptor cannot run the loops. A `linear` one uses no dimensions, only its length."""
    return _shape_fault(loops, limits) or _size_fault(loops, limits, linear=linear)


@lru_cache(maxsize=1 << 10)
def split(loops: Loops, limits: TileLimits, *, linear: bool = False) -> tuple[Loops, ...] | None:
    """Loops that each fit a descriptor and together visit the same elements in the same order, if there are any."""
    return _Splitter(limits, linear).split(loops)


def fit(loops: Loops, limits: TileLimits, *, linear: bool, may_add_runs: bool) -> tuple[Loops, ...] | None:
    """As `split`, but it overlooks the strides of loops that take one step, unless one descriptor does without that."""
    as_written = split(loops, limits, linear=linear) or ()
    if len(as_written) == 1 and (may_add_runs or as_written[0].sizes[-1] == loops.sizes[-1]):
        return as_written
    return split(loops.without_idle_strides(), limits, linear=linear)


class _Splitter:
    """Two moves keep the order: making one loop two, if the outermost is free, and cutting up the outermost in use.

    The first also moves the loops outside it outwards, which can take one with no stride to where that is allowed.
    """

    def __init__(self, limits: TileLimits, linear: bool) -> None:
        self.limits = limits
        self.linear = linear
        self.trials = 0

    def split(self, loops: Loops) -> tuple[Loops, ...] | None:
        if not fault_of(loops, self.limits, linear=self.linear):
            return (loops,)
        self.trials += 1
        inner, *outer = loops.without_idle_strides().strides
        mended = loops._replace(strides=(inner, *(stride or ADDRESS_GRANULE_BITS for stride in outer)))
        if self.trials > _MOST_SPLIT_TRIALS or _shape_fault(mended, self.limits):
            return None
        factorings = () if self.linear else _factorings(loops)
        return next(filter(None, map(self.split, factorings)), None) or self.cut(loops)

    def cut(self, loops: Loops) -> tuple[Loops, ...] | None:
        index = max((index for index, size in enumerate(loops.sizes) if size > 1), default=0)
        size, longest = loops.sizes[index], (1 << self.limits.wrap_bits) - 1
        if index == 0:
            longest = longest * ADDRESS_GRANULE_BITS // loops.element_bits
            while not loops.is_whole_words(longest):
                longest -= 1
        elif index == LOOPS - 1:
            longest = MOST_ITERATIONS
        if not longest < size <= longest * self.limits.descriptors:
            return None
        pieces: list[Loops] = []
        for start in range(0, size, longest):
            sizes = _with(loops.sizes, index, min(longest, size - start))
            offsets = _with(loops.offsets, index, loops.offsets[index] + start)
            part = self.split(loops._replace(sizes=sizes, offsets=offsets))
            if part is None:
                return None
            pieces += part
        return tuple(pieces)


def _with(values: tuple[int, ...], index: int, *new: int) -> tuple[int, ...]:
    """The values with one replaced. Two in its place push the outermost off the end."""
    return (*values[:index], *new, *values[index + 1 :])[:LOOPS]


def _factorings(loops: Loops) -> Iterator[Loops]:
    if loops.sizes[-1] > 1 or loops.offsets[-1] * loops.strides[-1]:
        return
    for index, (size, stride, offset) in enumerate(zip(loops.sizes[:-1], loops.strides, loops.offsets)):
        for inner in _factors(size):
            yield Loops(
                _with(loops.sizes, index, inner, size // inner),
                _with(loops.strides, index, stride, stride * inner),
                loops.element_bits,
                _with(loops.offsets, index, offset, 0),
            )


@lru_cache(maxsize=1 << 10)
def _factors(number: int) -> list[int]:
    """The proper factors, largest first."""
    small = [n for n in range(2, isqrt(number) + 1) if number % n == 0] if number < _LARGEST_FACTORED else []
    return sorted({*small, *(number // n for n in small)}, reverse=True)
