"""Telling groups of packet ids apart with the few rules of a slave port.

A rule matches a subcube of the 32 ids. Ids that never come to the port may be matched by any rule. Where they fit, the
rules of different groups do not overlap; where they do not, a later rule relies on earlier ones to take ids away.
"""

from functools import cache, lru_cache

from aiekit.hardware.packet_ids import IDS, matching, tightest_rule

# For each rule in order: the position of its group, and the ids that it is there for.
Cover = tuple[tuple[int, int], ...]


@cache
def _subcubes() -> list[int]:
    return [matching(mask, value) for mask in IDS for value in IDS if value & mask == value]


@lru_cache(maxsize=1 << 16)
def _hull(ids: int) -> int:
    return matching(*tightest_rule(ids))


@lru_cache(maxsize=1 << 16)
def _pieces(ids: int, others: int) -> list[int]:
    """The largest parts of `ids` that one rule can match without matching `others`."""
    if not _hull(ids) & others:
        return [ids]
    parts = sorted(
        {ids & cube for cube in _subcubes() if not cube & others}, key=lambda part: (-part.bit_count(), part)
    )
    largest: list[int] = []
    for part in parts:
        if all(part & ~larger for larger in largest):
            largest.append(part)
    return largest


def _split(ids: int, others: int, slots: int) -> list[int] | None:
    if not _hull(ids) & others:
        return [ids]
    lowest = ids & -ids
    for piece in _pieces(ids, others) if slots > 1 else ():
        if piece & lowest and (rest := _split(ids & ~piece, others, slots - 1)):
            return [piece, *rest]
    return None


def _disjoint_cover(groups: tuple[int, ...], slots: int) -> Cover | None:
    cover: list[tuple[int, int]] = []
    for position, ids in enumerate(groups):
        spare = slots - len(cover) - (len(groups) - position - 1)
        splits = (_split(ids, sum(groups) - ids, count) for count in range(1, spare + 1))
        pieces = next(filter(None, splits), None)
        if pieces is None:
            return None
        cover += ((position, piece) for piece in pieces)
    return tuple(cover)


@lru_cache(maxsize=1 << 14)
def _ordered_cover(groups: tuple[int, ...], slots: int) -> Cover | None:
    spare = slots - sum(map(bool, groups))
    if spare < 0:
        return None
    if not any(groups):
        return ()
    for position, ids in enumerate(groups):
        others = sum(groups) - ids
        if not ids or (not spare and _hull(ids) & others):
            continue
        for piece in _pieces(ids, others):
            rest = _ordered_cover((*groups[:position], ids & ~piece, *groups[position + 1 :]), slots - 1)
            if rest is not None:
                return ((position, piece), *rest)
    return None


@lru_cache(maxsize=1 << 16)
def cover(groups: tuple[int, ...], slots: int) -> Cover | None:
    """At most `slots` rules that give each id its own group, or None. No id is in two groups."""
    ordered = (_ordered_cover(groups, count) for count in range(len(groups), slots + 1))
    return _disjoint_cover(groups, slots) or next(filter(None, ordered), None)
