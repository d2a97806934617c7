"""Sets of packet ids. There are 32 ids, so a set is an integer with a bit for each."""

from functools import cache

from aiekit.hardware.devices import LARGEST_PACKET_ID

IDS = range(LARGEST_PACKET_ID + 1)
EVERY_ID = (1 << len(IDS)) - 1


@cache
def matching(mask: int, value: int) -> int:
    """The ids that a packet rule matches. The switch masks the rule's value as well as the id."""
    return sum(1 << packet_id for packet_id in IDS if packet_id & mask == value & mask)


def members(ids: int) -> list[int]:
    return [packet_id for packet_id in range(ids.bit_length()) if ids >> packet_id & 1]


@cache
def tightest_rule(ids: int) -> tuple[int, int]:
    """The mask and value that match a set of ids, and as few others as can be."""
    first, *others = members(ids)
    mask = LARGEST_PACKET_ID
    for other in others:
        mask &= ~(first ^ other)
    return mask, first & mask
