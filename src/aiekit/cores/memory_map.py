"""Where a core sees its own and its neighbours' buffers, its stack and its data."""

from typing import NamedTuple

from aiekit.cores.symbols import buffer_name
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.memory import BufferOp
from aiekit.dialects.aie.tiles import TileOp
from aiekit.dialects.base import error_at
from aiekit.hardware.kinds import Tile, TileKind

_SIDES = ("south", "west", "north", "east")


class Placed(NamedTuple):
    name: str
    address: int  # as the core sees it
    size: int
    op: BufferOp


class Window(NamedTuple):
    """A quarter of a core's data address space."""

    side: str
    start: int
    owner: Tile | None
    buffers: list[Placed]

    @property
    def symbols(self) -> list[Placed]:
        """The buffers that a program can name."""
        return [each for each in self.buffers if not each.op.is_reservation]


class MemoryMap:
    def __init__(self, device: DeviceOp) -> None:
        self.device, self.hardware = device, device.hardware
        self.window_size = self.hardware.kind_limits[TileKind.CoreTile].memory_bytes
        self.tiles: list[Tile] = []
        self.cores: dict[Tile, CoreOp] = {}
        self._buffers: dict[Tile | None, list[BufferOp]] = {}
        for op in device.block.ops:
            if isinstance(op, TileOp):
                self.tiles.append(op.tile)
            elif isinstance(op, CoreOp):
                self.cores[op.position] = op
            elif isinstance(op, BufferOp):
                self._buffers.setdefault(op.position, []).append(op)

    def windows(self, tile: Tile) -> list[Window]:
        """A tile that has no core is listed as if it had one."""
        col, row = tile
        owners = self.hardware.memory_windows(tile)
        if not self.hardware.is_core(tile):
            owners = [None, Tile(col - 1, row), Tile(col, row + 1), tile]
        starts = (self.hardware.window_address(Tile(col, self.hardware.rows - 1), at) for at in range(len(_SIDES)))
        return [
            Window(side, start, owner, [self._placed(buffer, start) for buffer in self._buffers.get(owner, ())])
            for side, start, owner in zip(_SIDES, starts, owners, strict=True)
        ]

    def buffers_seen(self, tile: Tile) -> list[Placed]:
        return [buffer for window in self.windows(tile) for buffer in window.buffers]

    def _placed(self, buffer: BufferOp, start: int) -> Placed:
        return Placed(buffer_name(buffer), start + buffer.assigned_address(), buffer.size_bytes, buffer)

    def own_window(self, tile: Tile) -> Window:
        if tile not in self.tiles or not self.hardware.is_core(tile):
            raise error_at(self.device, f"this device has no core tile {tile}: choose one with --tilecol and --tilerow")
        return next(window for window in self.windows(tile) if window.owner == tile)

    def stack(self, own: Window) -> tuple[int, int]:
        """Its start and length."""
        core = None if own.owner is None else self.cores.get(own.owner)
        return (own.start, 0) if core is None else (own.start + core.stack_start, core.stack_bytes)

    def data_region(self, own: Window) -> tuple[int, int]:
        """Where the program's own data goes: the room kept for it, or else the most free memory in one piece."""
        for each in own.buffers:
            if each.op.core_data is not None:
                return each.address, each.size
        best, cursor = (own.start, 0), own.start
        for start, size in [
            *sorted([self.stack(own), *((each.address, each.size) for each in own.buffers)]),
            (own.start + self.window_size, 0),
        ]:
            if start - cursor > best[1]:
                best = cursor, start - cursor
            cursor = max(cursor, start + size)
        return best
