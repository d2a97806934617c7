"""Switch settings as plain data, and where they take a stream."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from aiekit.diagnostics import Location
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Port, Tile
from aiekit.hardware.packet_ids import EVERY_ID, matching
from aiekit.hardware.switches import OPPOSITE, neighbour

Select = tuple[int, int]  # an arbiter and one of its msels


class End(NamedTuple):
    tile: Tile
    port: Port

    def __str__(self) -> str:
        return f"{self.tile} {self.port}"

    def across(self) -> End | None:
        """The port at the other end of a link between switches. Its tile may lie outside the device."""
        side = self.port.bundle
        return End(neighbour(self.tile, side), Port(OPPOSITE[side], self.port.channel)) if side in OPPOSITE else None


class Rule(NamedTuple):
    mask: int
    value: int
    select: Select


class Switch:
    """One tile's settings. `mux` holds the connections of a shim tile's multiplexer, from source to destination."""

    def __init__(self) -> None:
        self.connects: dict[Port, list[Port]] = {}
        self.rules: dict[Port, list[Rule]] = {}
        self.masters: dict[Port, list[Select]] = {}
        self.mux: dict[Port, Port] = {}
        self.locations: dict[tuple[Port, bool], Location | None] = {}  # by port, and whether it is a master

    def branches(self, slave: Port, ids: int) -> Iterator[tuple[Port, int, bool]]:
        """The masters that ids entering a slave port leave by, which ids, and whether rules chose them."""
        for master in self.connects.get(slave, ()):
            yield master, ids, False
        for mask, value, select in self.rules.get(slave, ()):
            if matched := ids & matching(mask, value):
                ids &= ~matched
                yield from ((master, matched, True) for master, selects in self.masters.items() if select in selects)

    def absorb(self, other: Switch) -> None:
        for slave, masters in other.connects.items():
            self.connects.setdefault(slave, []).extend(masters)
        for slave, rules in other.rules.items():
            self.rules.setdefault(slave, []).extend(rules)
        for master, selects in other.masters.items():
            self.masters.setdefault(master, []).extend(selects)


Switches = defaultdict[Tile, Switch]


class Arrival(NamedTuple):
    end: End
    ids: int
    packets: bool  # whether rules chose the way
    path: tuple[End, ...]  # the slave ports on the way


def follow(
    hardware: Device, switches: Switches, source: End, ids: int = EVERY_ID, stops: Collection[End] = ()
) -> list[Arrival]:
    """Every master port at which ids sent into a slave port leave the links, or meet one of `stops`.

    An id that comes to a port for the second time, in a loop or by two ways, arrives at the master before that port.
    """
    arrivals = []
    seen = {source: ids}
    pending: list[tuple[int, bool, tuple[End, ...]]] = [(ids, False, (source,))]
    while pending:
        ids, packets, path = pending.pop()
        tile, slave = path[-1]
        for master, going, ruled in switches[tile].branches(slave, ids) if tile in switches else ():
            end = End(tile, master)
            onward = end.across()
            if onward is None or onward.tile not in hardware or end in stops or going & seen.get(onward, 0):
                arrivals.append(Arrival(end, going, packets or ruled, path))
            else:
                seen[onward] = seen.get(onward, 0) | going
                pending.append((going, packets or ruled, (*path, onward)))
    return arrivals
