"""The words that a descriptor visits, and cursors that move a block of them at a time."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aiekit.hardware.descriptors import Descriptor

Words = NDArray[np.uint32]
Offsets = NDArray[np.intp]

# No more words move at once, and only patterns this short keep their offsets, which bounds the memory used.
LONGEST_BLOCK = 1 << 17
_PADDING = -1


class Memory:
    """What a DMA reads and writes. `words` is replaced when a host buffer of unknown size grows."""

    def __init__(self, words: Words) -> None:
        self.words = words


class _Dimension(NamedTuple):
    step: int
    wrap: int
    before: int = 0
    after: int = 0


class Pattern:
    """Offsets in words from a descriptor's address. The last dimension, or the first with no wrap, never wraps."""

    def __init__(self, length: int, dimensions: tuple[_Dimension, ...]) -> None:
        self._dimensions = dimensions
        self.padded = any(dimension.before or dimension.after for dimension in dimensions)
        self._all = self._compute(0, length) if length <= LONGEST_BLOCK else None
        self.span = self._reach(length) if self._all is None else int(self._all.max(initial=-1)) + 1

    def offsets(self, start: int, count: int) -> Offsets:
        return self._compute(start, count) if self._all is None else self._all[start : start + count]

    def _compute(self, start: int, count: int) -> Offsets:
        rest = np.arange(start, start + count, dtype=np.intp)
        offsets, outside = np.zeros(count, np.intp), np.zeros(count, bool)
        for step, wrap, before, after in self._dimensions:
            rest, index = np.divmod(rest, before + wrap + after) if wrap else (rest, rest)
            if before or after:
                index = index - before
                outside |= (index < 0) | (index >= (wrap or np.inf))
            offsets += index * step
        offsets[outside] = _PADDING
        return offsets

    def _reach(self, length: int) -> int:
        """At least one more than the largest offset. Patterns with padding are never long enough to need this."""
        reach, last = 1, length - 1
        for step, wrap, _, _ in self._dimensions:
            reach += step * (min(last, wrap - 1) if wrap else last)
            last //= wrap or 1
        return reach


def pattern_of(descriptor: Descriptor, padded: bool) -> Pattern | None:
    """None stands for consecutive words."""
    d = descriptor
    dimensions = (
        (d.d0_stepsize, d.d0_wrap, d.d0_zero_before * padded, d.d0_zero_after * padded),
        (d.d1_stepsize, d.d1_wrap, d.d1_zero_before * padded, d.d1_zero_after * padded),
        (d.d2_stepsize, d.d2_wrap, d.d2_zero_before * padded, d.d2_zero_after * padded),
        (d.d3_stepsize, 0, 0, 0),
    )
    return _pattern(d.buffer_length, dimensions)


@lru_cache(maxsize=128)
def _pattern(length: int, fields: tuple[tuple[int, int, int, int], ...]) -> Pattern | None:
    dimensions: list[_Dimension] = []
    consecutive, covered = True, 1
    for dimension in map(_Dimension._make, fields):
        dimensions.append(dimension)
        moves = dimension.wrap != 1 and covered < length
        consecutive &= not (dimension.before or dimension.after or (moves and dimension.step != covered))
        covered *= dimension.wrap
        if not covered:
            break
    return None if consecutive else Pattern(length, tuple(dimensions))


class Cursor:
    """A transfer under way. What `read` returns may be a view of the memory."""

    __slots__ = ("base", "done", "left", "memory", "pad_value", "pattern")

    def __init__(self, memory: Memory, base: int, length: int, pattern: Pattern | None = None) -> None:
        self.memory = memory
        self.base = base
        self.pattern = pattern
        self.done = 0
        self.left = length
        self.pad_value = 0

    @staticmethod
    def over(data: bytes) -> Cursor:
        return Cursor(Memory(np.frombuffer(data, np.uint32)), 0, len(data) // 4)

    @staticmethod
    def blank(size: int) -> Cursor:
        """Room for so many bytes, which `contents` gives back."""
        return Cursor(Memory(np.zeros(size // 4, np.uint32)), 0, size // 4)

    def contents(self) -> bytes:
        return self.memory.words.tobytes()

    def peek(self) -> int:
        word = int(self.read(1)[0])
        self.done -= 1
        self.left += 1
        return word

    def read(self, count: int) -> Words:
        start, pattern = self.done, self.pattern
        self.done += count
        self.left -= count
        if pattern is None:
            start += self.base
            return self.memory.words[start : start + count]
        offsets = pattern.offsets(start, count)
        words = self.memory.words[self.base :].take(offsets)
        if pattern.padded:
            words[offsets == _PADDING] = self.pad_value
        return words

    def write(self, words: Words) -> None:
        start, count = self.done, len(words)
        self.done += count
        self.left -= count
        if self.pattern is None:
            start += self.base
            self.memory.words[start : start + count] = words
        else:
            self.memory.words[self.base :][self.pattern.offsets(start, count)] = words


class GuardedCursor(Cursor):
    """A transfer that may pass word `end` of its memory. It is at fault only if it gets that far."""

    __slots__ = ("end", "fault")

    end: int
    fault: Callable[[int], Exception]

    def _check(self, count: int) -> None:
        offsets = (
            np.arange(self.done, self.done + count) if self.pattern is None else self.pattern.offsets(self.done, count)
        )
        beyond = offsets[offsets >= self.end - self.base]
        if beyond.size:
            raise self.fault(self.base + max(int(beyond[0]), 0))

    def read(self, count: int) -> Words:
        self._check(count)
        return super().read(count)

    def write(self, words: Words) -> None:
        self._check(len(words))
        super().write(words)
