"""The array's ports as integers, for a search that has to be quick.

A port's number holds its tile, bundle and channel, so a step to a neighbour adds a constant. The grid has a border of
tiles that do not exist. A link between two switches goes by the number of the slave port at its far end.
"""

from functools import cache
from typing import NamedTuple

from aiekit.array.routing.settings import End
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Bundle, Port, Tile, TileKind
from aiekit.hardware.switches import OPPOSITE, STEPS, can_connect, register_ports

PORT_BITS = 7
PORT_MASK = (1 << PORT_BITS) - 1
CHANNEL_BITS = 3

_PORTS = [Port(bundle, channel) for bundle in Bundle for channel in range(1 << CHANNEL_BITS)]


def _port_number(port: Port) -> int:
    return port.bundle << CHANNEL_BITS | port.channel


def port_of(number: int) -> Port:
    return _PORTS[number & PORT_MASK]


class Exit(NamedTuple):
    """The links by which a slave port's stream can leave on one side."""

    step: int  # to the neighbour's tile number
    slaves: tuple[int, ...]  # the neighbour's ports
    by_channel: bool  # whether the slave's other channels have other links to choose from


class Grid:
    def __init__(self, hardware: Device) -> None:
        self.hardware = hardware
        self.height = height = hardware.rows + 2
        tiles = [Tile(col, row) for col in range(-1, hardware.columns + 1) for row in range(-1, height - 1)]
        self.tiles = tiles
        self.kinds = [hardware.kind(tile) if tile in hardware else None for tile in tiles]
        self._steps = {side: across * height + up for side, (across, up) in STEPS.items()}
        self._across = {
            side: (step << PORT_BITS) + (OPPOSITE[side] - side << CHANNEL_BITS) for side, step in self._steps.items()
        }
        self._distances: dict[int, list[int]] = {}
        self._exits: dict[tuple[TileKind | None, int], list[Exit]] = {}

    def number(self, end: End) -> int:
        (col, row), port = end
        return ((col + 1) * self.height + row + 1) << PORT_BITS | _port_number(port)

    def ports(self, tile: Tile) -> range:
        first = self.number(End(tile, _PORTS[0]))
        return range(first, first + len(_PORTS))

    def end(self, number: int) -> End:
        return End(self.tiles[number >> PORT_BITS], port_of(number))

    def across(self, number: int) -> int | None:
        """The port at the other end of a link."""
        offset = self._across.get(port_of(number).bundle)
        return None if offset is None else number + offset

    def distances(self, tile: int) -> list[int]:
        """The fewest hops to a tile from each tile."""
        if tile not in self._distances:
            col, row = self.tiles[tile]
            self._distances[tile] = [abs(other_col - col) + abs(other_row - row) for other_col, other_row in self.tiles]
        return self._distances[tile]

    def joins(self, slave: int, master: int) -> bool:
        kind = self.kinds[slave >> PORT_BITS]
        if kind is None or slave >> PORT_BITS != master >> PORT_BITS:
            return False
        return can_connect(self.hardware.is_aie1, kind, port_of(slave), port_of(master))

    def exits(self, slave: int) -> list[Exit]:
        """The ways on from a slave port. Some may lead into the border."""
        key = self.kinds[slave >> PORT_BITS], slave & PORT_MASK
        if key not in self._exits:
            assert key[0] is not None
            self._exits[key] = self._find_exits(key[0], port_of(slave))
        return self._exits[key]

    def _find_exits(self, kind: TileKind, slave: Port) -> list[Exit]:
        is_aie1 = self.hardware.is_aie1
        exits = []
        for side, step in self._steps.items():
            masters = [port for port in register_ports(is_aie1, kind, True) if port.bundle is side]
            reached = [port.channel for port in masters if can_connect(is_aie1, kind, slave, port)]
            if reached:
                slaves = tuple(OPPOSITE[side] << CHANNEL_BITS | channel for channel in reached)
                exits.append(Exit(step, slaves, len(reached) < len(masters)))
        return exits


grid_of = cache(Grid)
