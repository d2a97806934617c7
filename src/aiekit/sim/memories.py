"""The memory that outlives a reconfiguration: the tiles' data memories, and the host's buffers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from aiekit.diagnostics import AiekitError, Where
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Tile
from aiekit.sim.patterns import Memory

Bytes = NDArray[np.uint8]

# The most that the simulator allocates for an argument that the caller does not supply.
MAX_HOST_BYTES = 8 << 30
# Argument N lies at (N + 1) << this in the 48 bits that a shim descriptor addresses.
_ARGUMENT_SHIFT = 36
_MOST_ARGUMENTS = (1 << 48 - _ARGUMENT_SHIFT) - 1


def zeros(size: int, what: str, location: Where = None) -> Bytes:
    if size > MAX_HOST_BYTES:
        most = f"the simulator allocates at most {MAX_HOST_BYTES >> 30} GiB"
        raise AiekitError(f"{what} needs {size} bytes, and {most}", location)
    try:
        return np.zeros(size, np.uint8)
    except MemoryError:
        raise AiekitError(f"there is not enough memory for the {size} bytes of {what}", location) from None


class TileMemories(dict[Tile, Bytes]):
    """Each tile's data memory, made when it is first used."""

    def __init__(self, hardware: Device) -> None:
        self._hardware = hardware

    def __missing__(self, tile: Tile) -> Bytes:
        self[tile] = np.zeros(self._hardware.limits(tile).memory_bytes, np.uint8)
        return self[tile]


class HostBuffer(Memory):
    """One argument. Without data, it grows to the furthest access."""

    def __init__(self, number: int, data: Bytes | None) -> None:
        self.number = number
        self.grows = data is None
        self.data = np.zeros(0, np.uint8) if data is None else data
        super().__init__(self.data[: len(self.data) & ~3].view(np.uint32))

    def reach(self, end: int) -> None:
        """Make room for so many words, if this buffer may grow."""
        if self.grows and 4 * end > len(self.data):
            if end > len(self.words):
                room = zeros(max(4 * end, min(8 * len(self.words), MAX_HOST_BYTES)), f"argument {self.number}")
                room[: len(self.data)] = self.data
                self.words = room.view(np.uint32)
            self.data = self.words[:end].view(np.uint8)


class HostMemory:
    """Arguments past those given exist too: designs put trace buffers there without declaring them."""

    def __init__(self, arguments: Sequence[Bytes | None]) -> None:
        self.buffers = {number: HostBuffer(number, data) for number, data in enumerate(arguments)}

    def address_of(self, number: int) -> int | None:
        if number >= _MOST_ARGUMENTS:
            return None
        if number not in self.buffers:
            self.buffers[number] = HostBuffer(number, None)
        return number + 1 << _ARGUMENT_SHIFT

    def at(self, address: int) -> tuple[HostBuffer | None, int]:
        """The argument that an address lies in, and the offset there."""
        slot, offset = divmod(address, 1 << _ARGUMENT_SHIFT)
        return self.buffers.get(slot - 1), offset
