"""Sorting that orders equal keys as GCC's `std::sort` does.

MLIR-AIE lays out a tile's buffers in the order that this unstable sort leaves them. Its core programs have those
addresses linked in, so ours must break ties the same way. Up to 16 items the sort is stable; beyond that, rounds of
quicksort first shuffle equal items between partitions.
"""

from collections.abc import Callable, Iterable

_SMALL = 16


def sorted_as_gcc[T](items: Iterable[T], key: Callable[[T], int]) -> list[T]:
    keyed = [(key(item), item) for item in items]
    pending = [(0, len(keyed), 2 * (len(keyed).bit_length() - 1))]
    while pending:
        low, high, depth = pending.pop()
        if high - low > _SMALL and depth > 0:
            cut = _partition(keyed, low, high)
            pending += [(low, cut, depth - 1), (cut, high, depth - 1)]
    return [item for _, item in sorted(keyed, key=lambda pair: pair[0])]


def _partition[T](keyed: list[tuple[int, T]], low: int, high: int) -> int:
    """Hoare's partition about the median of the second, middle and last items, which is moved to the front."""
    second, middle, last = low + 1, (low + high) // 2, high - 1
    a, b, c = keyed[second][0], keyed[middle][0], keyed[last][0]
    if a < b:
        median = middle if b < c else last if a < c else second
    else:
        median = second if a < c else last if b < c else middle
    keyed[low], keyed[median] = keyed[median], keyed[low]
    pivot = keyed[low][0]
    left, right = second, last
    while True:
        while keyed[left][0] < pivot:
            left += 1
        while pivot < keyed[right][0]:
            right -= 1
        if left >= right:
            return left
        keyed[left], keyed[right] = keyed[right], keyed[left]
        left, right = left + 1, right - 1
