"""The routes laid so far, and what they leave of each port and switch."""

from collections import Counter, defaultdict

from aiekit.array.routing.arbiters import clusters_by_master
from aiekit.array.routing.grid import PORT_BITS, Grid
from aiekit.array.routing.rules import cover
from aiekit.array.routing.streams import Stream
from aiekit.hardware.switches import RULES_PER_PORT

HOP = 4  # the price of a free link

Masters = tuple[int, ...]


class Route:
    """A stream, and the masters that it takes from each slave port on its way."""

    def __init__(self, stream: Stream, grid: Grid) -> None:
        self.stream = stream
        self.ids = stream.ids
        self.source = grid.number(stream.source)
        col, row = stream.source.tile
        nearest_first = sorted(stream.dests, key=lambda end: (abs(end.tile.col - col) + abs(end.tile.row - row), end))
        self.dests = [grid.number(end) for end in nearest_first]
        self.dest_set = frozenset(self.dests)
        self.hops: dict[int, Masters] = {}

    def can_share(self, other: Route) -> bool:
        """Switches can part two streams by their ids, and need not part two that have the same one destination."""
        if not self.ids or not other.ids:
            return False
        return not self.ids & other.ids or (len(self.dests) == 1 and self.dests == other.dests)

    def is_kin(self, other: Route) -> bool:
        """Streams with an end in common take turns there anyway, so sharing a link adds no way to deadlock."""
        related = self.source == other.source or not self.dest_set.isdisjoint(other.dest_set)
        return related and self.stream.priority == other.stream.priority


class Load:
    """What the routes through one slave port add up to."""

    def __init__(self, slave: int, users: list[Route], slots: int) -> None:
        self.slots = slots
        self.circuits = self.ids = 0
        self.groups: dict[Masters, int] = {}  # the ids that go to each set of masters
        self._turns: dict[tuple[Masters, int], bool] = {}
        for route in users:
            if route.ids:
                self.ids |= route.ids
                self.groups[route.hops[slave]] = self.groups.get(route.hops[slave], 0) | route.ids
            else:
                self.circuits += 1

    def rules_fit(self, masters: Masters = (), ids: int = 0) -> bool:
        """Whether the port's rules can tell its ids apart, with some more that go to `masters`."""
        if (masters, ids) not in self._turns:
            groups = self.groups | {masters: self.groups.get(masters, 0) | ids} if ids else self.groups
            # Whether there is a cover does not depend on the groups' order, so one order serves for all.
            id_sets = tuple(sorted(groups.values()))
            apart = sum(id_sets) == self.ids | ids
            self._turns[masters, ids] = apart and len(id_sets) <= self.slots and cover(id_sets, self.slots) is not None
        return self._turns[masters, ids]


class Market:
    """Who uses each slave port, and the surcharges that make streams give way."""

    def __init__(self, grid: Grid, barred: set[int], rule_slots: dict[int, int]) -> None:
        self.grid = grid
        self.barred = barred
        self.rule_slots = rule_slots  # of the ports where fixed rules take some
        self.users: defaultdict[int, list[Route]] = defaultdict(list)
        self.history: dict[int, int] = {}  # the surcharge on links that were fought over
        self.pressure = 4 * HOP  # the surcharge for each clash
        self.strangers_share = False
        self.steps = 0  # a measure of the work so far that is the same on every machine
        self._master_sets: defaultdict[int, Counter[Masters]] = defaultdict(Counter)  # of packet routes, by tile
        self._loads: dict[int, Load] = {}
        self._clusters: dict[int, dict[int, set[Masters]]] = {}

    def add(self, route: Route) -> None:
        for slave in route.hops:
            self.users[slave].append(route)
        self._count(route, 1)

    def lift(self, route: Route) -> None:
        for slave in route.hops:
            self.users[slave].remove(route)
        self._count(route, -1)
        route.hops = {}

    def _count(self, route: Route, change: int) -> None:
        for slave, masters in route.hops.items():
            self._loads.pop(slave, None)
            if route.ids:
                self._master_sets[slave >> PORT_BITS][masters] += change
                self._clusters.pop(slave >> PORT_BITS, None)

    def load(self, slave: int) -> Load:
        if slave not in self._loads:
            self._loads[slave] = Load(slave, self.users.get(slave, []), self.rule_slots.get(slave, RULES_PER_PORT))
        return self._loads[slave]

    def clusters(self, tile: int) -> dict[int, set[Masters]]:
        if tile not in self._clusters:
            self._clusters[tile] = clusters_by_master(+self._master_sets[tile])
        return self._clusters[tile]

    def clashes(self, route: Route, link: int) -> bool:
        """Whether a route cannot share a link with the others on it."""
        return any(
            not route.can_share(other) or not (self.strangers_share or route.is_kin(other))
            for other in self.users[link]
            if other is not route
        )
