"""The devices: where each kind of tile lies, what it holds, and whose memory it reaches.

Register addresses are in `registers`, and stream switch ports in `switches`.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from aiekit.hardware.kinds import Architecture, Tile, TileKind

LARGEST_PACKET_ID = 31
QUEUE_DEPTH = 4  # the tasks that can wait on a channel: the hardware drops any more
DEFAULT_STACK_SIZE = 0x400
ADDRESS_GRANULE_BITS = 32
# Only a memory tile's first channels reach the memory and locks of the tiles beside it.
NEIGHBOUR_DMA_CHANNELS = 4

# Controller ids by row. Any two differ in enough bits for the few rules of a switch port to tell them apart.
_CONTROLLER_IDS = (
    (15, 26, 27, 29, 30, 31),
    (14, 21, 22, 23, 24, 25),
    (13, 11, 17, 18, 19, 20),
    (12, 28, 7, 8, 9, 10),
)


class TileLimits(NamedTuple):
    """What one kind of tile holds. Descriptor lengths, wraps and steps count 32-bit words."""

    memory_bytes: int
    banks: int
    bus_bits: int
    locks: int
    descriptors: int
    channels: int  # in each direction
    dimensions: int  # of a descriptor, without its iteration
    longest_transfer: int
    wrap_bits: int
    step_bits: int


def _limits(core: TileLimits, memory: TileLimits) -> dict[TileKind, TileLimits]:
    shim = TileLimits(0, 4, 32, 16, 16, 2, 3, 0xFFFFFFFF, 10, 20)
    return {
        TileKind.CoreTile: core,
        TileKind.MemTile: memory,
        TileKind.ShimNOCTile: shim,
        TileKind.ShimPLTile: shim._replace(channels=0),
    }


_MEMORY_TILE = TileLimits(0x80000, 8, 32, 64, 48, 6, 4, (1 << 17) - 1, 10, 17)
_AIE1_LIMITS = _limits(TileLimits(0x8000, 4, 128, 16, 16, 2, 3, 1 << 13, 8, 13), _MEMORY_TILE)
_AIE2_LIMITS = _limits(TileLimits(0x10000, 4, 256, 16, 16, 2, 3, (1 << 14) - 1, 8, 13), _MEMORY_TILE)


class Device:
    """One part, or a partition of an NPU's columns. There is one object per device, so `is` compares them."""

    def __init__(
        self,
        name: str,
        number: int,
        architecture: Architecture,
        columns: int,
        rows: int,
        memory_rows: int = 1,
        noc_columns: Collection[int] | None = None,
    ) -> None:
        self.name = name
        self.number = number  # in the generic form of `aie.device`
        self.architecture = architecture
        self.columns = columns
        self.rows = rows
        self.memory_rows = memory_rows
        self.noc_columns = range(columns) if noc_columns is None else noc_columns
        self.is_npu = name.startswith("npu")
        self.is_aie1 = first = architecture is Architecture.AIE1
        self.column_shift, self.row_shift = (23, 18) if first else (25, 20)
        self.kind_limits: Mapping[TileKind, TileLimits] = _AIE1_LIMITS if first else _AIE2_LIMITS
        self.largest_lock_value = 1 if first else 63
        self.cascade_bits = 384 if first else 512
        # In bytes. A length's position is its encoding in a shim descriptor.
        self.burst_lengths = (64, 128, 256, 512) if architecture >= Architecture.AIE2p else (64, 128, 256)
        self.block_formats = ("v8bfp16ebs8", "v16bfp16ebs16") if architecture is Architecture.AIE2p else ()
        self.has_pad_value = architecture is Architecture.AIE2p
        self.microcontrollers = columns if architecture is Architecture.AIE2ps else int(self.is_npu)

    def __repr__(self) -> str:
        return self.name

    def __contains__(self, tile: Tile) -> bool:
        return 0 <= tile[0] < self.columns and 0 <= tile[1] < self.rows

    def tiles(self, kind: TileKind | None = None) -> Iterator[Tile]:
        """Every tile, or those of one kind, column by column."""
        every = (Tile(col, row) for col in range(self.columns) for row in range(self.rows))
        return (tile for tile in every if kind is None or self.kind(tile) is kind)

    def kind(self, tile: Tile) -> TileKind:
        col, row = tile
        if row == 0:
            return TileKind.ShimNOCTile if col in self.noc_columns else TileKind.ShimPLTile
        return TileKind.MemTile if row <= self.memory_rows else TileKind.CoreTile

    def is_shim(self, tile: Tile) -> bool:
        return tile[1] == 0

    def is_memory(self, tile: Tile) -> bool:
        return 0 < tile[1] <= self.memory_rows

    def is_core(self, tile: Tile) -> bool:
        return tile[1] > self.memory_rows

    def limits(self, tile: Tile) -> TileLimits:
        return self.kind_limits[self.kind(tile)]

    def channel_descriptors(self, tile: Tile, channel: int) -> range:
        """The descriptor ids that a channel may run: a memory tile gives half to its even channels, half to its odd."""
        count = self.limits(tile).descriptors
        if not self.is_memory(tile):
            return range(count)
        return range(count // 2, count) if channel % 2 else range(count // 2)

    def address(self, tile: Tile, offset: int = 0) -> int:
        """The array address of an offset in a tile. The caller sees to it that both exist."""
        return tile[0] << self.column_shift | tile[1] << self.row_shift | offset

    def split_address(self, address: int) -> tuple[Tile, int]:
        """The tile and offset of an array address. The tile may lie outside the device."""
        col, rest = divmod(address, 1 << self.column_shift)
        row, offset = divmod(rest, 1 << self.row_shift)
        return Tile(col, row), offset

    def memory_windows(self, tile: Tile) -> list[Tile | None]:
        """The tiles whose memory and locks a tile sees, in address order, with None where the array has none.

        A core sees south, west, north and east, one of which is itself. A memory tile's DMA sees west, itself and
        east. A shim tile sees none.
        """
        col, row = tile
        if self.is_core(tile):
            west = col if self.is_aie1 and row % 2 == 0 else col - 1
            seen = [Tile(col, row - 1), Tile(west, row), Tile(col, row + 1), Tile(west + 1, row)]
            return [other if other in self and self.is_core(other) else None for other in seen]
        seen = [Tile(col - 1, row), tile, Tile(col + 1, row)] if self.is_memory(tile) else []
        return [other if other in self else None for other in seen]

    def window_address(self, tile: Tile, window: int) -> int:
        """Where one of the `memory_windows` starts, as a core or a memory tile's DMA addresses it."""
        size = self.limits(tile).memory_bytes
        first = 4 if self.is_core(tile) else 0  # below a core's windows lies its program
        return (first + window) * size

    def reaches(self, tile: Tile, owner: Tile) -> bool:
        """Whether a core, or a memory tile's DMA, can use the buffers and locks of `owner`."""
        return owner in self.memory_windows(tile)

    def lock_base(self, tile: Tile, owner: Tile) -> int | None:
        """The id by which `tile` knows lock 0 of `owner`, if it reaches it."""
        windows = self.memory_windows(tile)
        return windows.index(owner) * self.limits(tile).locks if owner in windows else None

    def controller_id(self, tile: Tile, per_column: bool = True) -> int | None:
        """The packet id of a tile's controller, unique in its column or in the device; None if ids run out."""
        if self.rows > len(_CONTROLLER_IDS[0]):
            return tile.row if per_column else None
        if per_column:
            return _CONTROLLER_IDS[0][tile.row]
        return _CONTROLLER_IDS[tile.col][tile.row] if self.columns <= len(_CONTROLLER_IDS) else None


DEVICES = (
    Device("xcvc1902", 1, Architecture.AIE1, 50, 9, 0, {2, 3, 6, 7, 10, 11, 18, 19, 26, 27, 34, 35, 42, 43, 46, 47}),
    Device("xcve2302", 2, Architecture.AIE2, 17, 4, 1, {2, 3, 6, 7, 10, 11}),
    Device("xcve2802", 3, Architecture.AIE2, 38, 11, 2, {2, 3, 6, 7, 14, 15, 22, 23, 30, 31, 34, 35}),
    Device("npu1", 4, Architecture.AIE2, 4, 6),
    *(Device(f"npu1_{columns}col", 4 + columns, Architecture.AIE2, columns, 6) for columns in range(1, 4)),
    Device("npu2", 8, Architecture.AIE2p, 8, 6),
    *(Device(f"npu2_{columns}col", 8 + columns, Architecture.AIE2p, columns, 6) for columns in range(1, 8)),
    Device("xcve3858", 16, Architecture.AIE2ps, 36, 7, 2),
)
DEVICES_BY_NUMBER = {device.number: device for device in DEVICES}
DEVICES_BY_NAME = {device.name: device for device in DEVICES}
# Its earlier names.
DEVICES_BY_NAME |= dict.fromkeys(("npu1_4col", "npu", "ipu"), DEVICES_BY_NAME["npu1"])


def device_named(name: str) -> Device:
    """The device of a name in `DEVICES_BY_NAME`."""
    return DEVICES_BY_NAME[name]
