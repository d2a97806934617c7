"""What a core's host code and the Python around it agree on: the layout of its state, and why it stops."""

from enum import IntEnum
from typing import NamedTuple

from xdsl.ir import Attribute, Operation

from aiekit.diagnostics import Location
from aiekit.hardware.kinds import Tile

# The state is an array of 64-bit words. These come first; slots that the emitter hands out follow.
SITE = 0  # where the last step stopped; 0 is the entry
BUDGET = 1  # the steps left
CHANGED = 2  # a bit for each lock that the last step changed
DETAILS = 3  # a lock's id and value; or a bad access's base, room, offset and count
LOCKS = 7  # the address of each lock in the core's reach, by its local id, or 0
LOCK_COUNT = 64
FIRST_SLOT = LOCKS + LOCK_COUNT


class Stop(IntEnum):
    DONE = 0
    LOCK = 1
    OVERFLOW = 2
    GET_STREAM = 3
    PUT_STREAM = 4
    GET_CASCADE = 5
    PUT_CASCADE = 6
    KERNEL = 7
    DEBUG = 8
    OUT_OF_STEPS = 9
    FAULT = 10
    QUEUE = 11


class Slot(NamedTuple):
    """Bytes of the state that hold an MLIR value. A memref is the words of its `View`."""

    start: int
    end: int
    type: Attribute


class Site(NamedTuple):
    """A place where `step` returns."""

    stop: Stop
    op: Operation
    arguments: tuple[Slot, ...] = ()
    results: tuple[Slot, ...] = ()
    complaint: str = ""
    accessed: Attribute | None = None  # the memref type, if the fault is an access


class Parameter(NamedTuple):
    """A word of the state that stands for a buffer, global, stack allocation or lock."""

    word: int
    op: Operation
    user: Operation


class Storage(NamedTuple):
    """Memory that a core names: a buffer in a tile or, with no tile, a global or stack allocation of its own."""

    name: str
    tile: Tile | None
    address: int
    size: int
    type: Attribute
    initial: bytes
    location: Location | None
