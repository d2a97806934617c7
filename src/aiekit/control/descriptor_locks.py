"""The `aie.use_lock` ops around a descriptor, in a static DMA program or in a task, as that descriptor's fields."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from aiekit.dialects.aie.memory import UseLockOp
from aiekit.dialects.base import error_at
from aiekit.hardware.kinds import LockAction


class Locks(NamedTuple):
    """The parts of a descriptor of the same names."""

    lock_acq_enable: int = 0
    lock_acq_id: int = 0
    lock_acq_value: int = 0
    lock_rel_id: int = 0
    lock_rel_value: int = 0


NO_LOCKS = Locks()


def locks_of(
    uses: Iterable[UseLockOp], id_of: Callable[[UseLockOp], int], value_of: Callable[[UseLockOp], int | None]
) -> Locks:
    """`id_of` gives the number by which the DMA knows a use's lock, and `value_of` its value if that is constant."""
    acquire: tuple[int, int, int] | None = None
    release: tuple[int, int] | None = None
    for use in uses:
        action, value = use.integer("action"), value_of(use)
        if release if action == LockAction.Release else acquire:
            raise error_at(use, "a descriptor acquires at most one lock and releases at most one")
        if value is None or not use.is_blocking:
            raise error_at(use, "a DMA's use of a lock must be blocking, with a constant value")
        if action == LockAction.Release:
            release = id_of(use), value
            continue
        if value < 0:
            raise error_at(use, f"a lock cannot be acquired with {value}")
        at_least = action == LockAction.AcquireGreaterEqual
        # The hardware would read "at least 0" as "exactly 0".
        enabled = bool(use.integer("acq_en", 1)) and not (at_least and value == 0)
        acquire = enabled, id_of(use), -value if at_least else value
    return Locks(*acquire or (0, 0, 0), *release or (0, 0))
