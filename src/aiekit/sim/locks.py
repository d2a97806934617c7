"""Semaphore locks. Their values lie in arrays that the cores' compiled code changes directly."""

import numpy as np
from numpy.typing import NDArray

from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Tile
from aiekit.sim.scheduler import Scheduler, Waiters


class Lock:
    __slots__ = ("_largest", "_scheduler", "_values", "number", "tile", "waiters")

    def __init__(self, tile: Tile, number: int, values: memoryview, largest: int, scheduler: Scheduler) -> None:
        self.tile = tile
        self.number = number
        self.waiters: Waiters = {}
        self._values = values
        self._largest = largest
        self._scheduler = scheduler

    @property
    def value(self) -> int:
        return self._values[self.number]

    def status(self) -> int:
        return self.value

    def set(self, value: int) -> None:
        self._values[self.number] = value
        self._scheduler.wake_all(self.waiters)

    def add(self, change: int) -> bool:
        """Change the value, unless that would take it out of range."""
        value = self._values[self.number] + change
        if not 0 <= value <= self._largest:
            return False
        self._values[self.number] = value
        if self.waiters:
            self._scheduler.wake_all(self.waiters)
        return True

    def acquire(self, request: int) -> bool:
        """A negative request takes that much away. Any other only asks whether the lock has exactly that value."""
        return self.add(request) if request < 0 else self._values[self.number] == request


class Locks(dict[tuple[Tile, int], Lock]):
    """Every lock by its tile and id, made when it is first used."""

    def __init__(self, hardware: Device, scheduler: Scheduler) -> None:
        self._hardware = hardware
        self._scheduler = scheduler
        self._arrays: dict[Tile, NDArray[np.int32]] = {}

    def array(self, tile: Tile) -> NDArray[np.int32]:
        if tile not in self._arrays:
            self._arrays[tile] = np.zeros(self._hardware.limits(tile).locks, np.int32)
        return self._arrays[tile]

    def __missing__(self, key: tuple[Tile, int]) -> Lock:
        tile, number = key
        self[key] = Lock(tile, number, self.array(tile).data, self._hardware.largest_lock_value, self._scheduler)
        return self[key]
