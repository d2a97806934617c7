"""Gives each lock without an id the lowest one that is free on its tile."""

from aiekit.array.tiles import by_tile, elements_of
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.memory import LockOp
from aiekit.dialects.base import error_at, int_attr, note_at


def assign_lock_ids(device: DeviceOp) -> None:
    for tile, locks in by_tile(elements_of(device, LockOp)).items():
        holders: dict[int, LockOp] = {}
        waiting = []
        for lock in locks:
            number = lock.lock_id
            if number is None:
                waiting.append(lock)
            elif holders.setdefault(number, lock) is not lock:
                note = note_at(holders[number], f"{holders[number].label} has it")
                raise error_at(lock, f"lock {number} of tile {tile} is already taken", note)
        count = device.hardware.limits(tile).locks
        free = [number for number in range(count) if number not in holders]
        holders.update(zip(free, waiting))
        if len(waiting) > len(free):
            notes = (note_at(lock, f"lock {number} is {lock.label}") for number, lock in sorted(holders.items()))
            raise error_at(waiting[len(free)], f"tile {tile} needs {len(locks)} locks, but has {count}", *notes)
        for number, lock in zip(free, waiting):
            lock.properties["lockID"] = int_attr(number)
