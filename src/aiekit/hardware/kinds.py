"""The array's vocabulary. Members are spelled and numbered as in MLIR-AIE's IR."""

from enum import IntEnum
from typing import NamedTuple


class Architecture(IntEnum):
    AIE1 = 1
    AIE2 = 2
    AIE2p = 3
    AIE2ps = 4


class TileKind(IntEnum):
    CoreTile = 0
    MemTile = 1
    ShimNOCTile = 2
    ShimPLTile = 3


class Bundle(IntEnum):
    Core = 0
    DMA = 1
    FIFO = 2
    South = 3
    West = 4
    North = 5
    East = 6
    PLIO = 7
    NOC = 8
    Trace = 9
    TileControl = 10
    Ctrl = TileControl  # its name until 2025


class Direction(IntEnum):
    S2MM = 0
    MM2S = 1


class LockAction(IntEnum):
    Acquire = 0
    Release = 1
    AcquireGreaterEqual = 2


class Tile(NamedTuple):
    col: int
    row: int

    def __str__(self) -> str:
        return f"({self.col}, {self.row})"


class Port(NamedTuple):
    bundle: Bundle
    channel: int

    def __str__(self) -> str:
        return f"{self.bundle.name} : {self.channel}"
