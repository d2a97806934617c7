"""The cheapest tree for one stream, at the prices that the other streams' routes set.

A tree grows from its source one destination at a time, each by an A* search from all of the tree so far. Nothing but a
fixed setting or another flow's end bars a link: one that is in use only costs more.
"""

from __future__ import annotations

from collections import defaultdict
from heapq import heapify, heappop, heappush

from aiekit.array.routing.grid import CHANNEL_BITS, PORT_BITS, Grid
from aiekit.array.routing.rules import cover
from aiekit.array.routing.streams import Stream
from aiekit.diagnostics import AiekitError
from aiekit.hardware.switches import RULES_PER_PORT

HOP = 4
_WITH_KIN = -1  # packets prefer a link that their source or destination already uses, which leaves more links free
_WITH_STRANGERS = 3 * HOP
_ARRIVED = -1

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


class Market:
    """Who uses each slave port, and what a link costs."""

    def __init__(self, grid: Grid, barred: set[int], rule_slots: dict[int, int]) -> None:
        self.grid = grid
        self.barred = barred
        self.rule_slots = rule_slots  # of the ports where fixed rules take some
        self.users: defaultdict[int, list[Route]] = defaultdict(list)
        self.history: dict[int, int] = {}  # the surcharge on links that were fought over
        self.pressure = 4 * HOP  # the surcharge for each clash
        self.strangers_share = False
        self.steps = 0

    def lift(self, route: Route) -> None:
        for slave in route.hops:
            self.users[slave].remove(route)
        route.hops = {}

    def lay(self, route: Route) -> None:
        route.hops[route.source] = ()
        for dest in route.dests:
            master: int | None = dest
            for slave in self._path(route, dest):
                assert master is not None
                route.hops[slave] = tuple(sorted((*route.hops.get(slave, ()), master)))
                master = self.grid.across(slave)
        for slave in route.hops:
            self.users[slave].append(route)

    def groups(self, slave: int) -> dict[Masters, int]:
        """The ids that go to each set of masters from a slave port, those of priority routes first."""
        groups: dict[Masters, int] = {}
        for route in sorted(self.users[slave], key=lambda route: (not route.stream.priority, route.hops[slave])):
            groups[route.hops[slave]] = groups.get(route.hops[slave], 0) | route.ids
        return groups

    def rules_fit(self, slave: int, groups: dict[Masters, int]) -> bool:
        id_sets = tuple(groups.values())
        apart = sum(ids.bit_count() for ids in id_sets) == sum(id_sets).bit_count()
        return apart and cover(id_sets, self.rule_slots.get(slave, RULES_PER_PORT)) is not None

    def clash(self, route: Route, other: Route) -> bool:
        return not route.can_share(other) or not (self.strangers_share or route.is_kin(other))

    def _link_price(self, route: Route, users: list[Route]) -> int:
        if not route.ids:
            return self.pressure * (sum(not other.ids for other in users) + any(other.ids for other in users))
        if any(self.clash(route, other) for other in users):
            return self.pressure * max(1, sum(not other.ids for other in users))
        return _WITH_KIN if all(map(route.is_kin, users)) else _WITH_STRANGERS

    def _turn_prices(self, route: Route, slave: int) -> tuple[dict[int | None, int], int]:
        """What packets pay to take each master that others take from a slave port, and to take any other."""
        groups = self.groups(slave)
        taken = route.hops.get(slave, ())

        def price(master: int) -> int:
            masters = tuple(sorted((*taken, master)))
            return 0 if self.rules_fit(slave, groups | {masters: groups.get(masters, 0) | route.ids}) else self.pressure

        return {master: price(master) for master in {m for masters in groups for m in masters}}, price(_ARRIVED)

    def _path(self, route: Route, dest: int) -> list[int]:
        """The slave ports from the destination's switch back to the tree."""
        if self.grid.joins(route.source, dest):
            return [route.source]
        before = self._explore(route, dest)
        if _ARRIVED not in before:
            flow = route.stream.dests[self.grid.end(dest)]
            raise AiekitError(f"cannot route {flow}: no free chain of links joins the two ports", flow.location)
        path = [before[_ARRIVED]]
        while path[-1] not in route.hops:
            path.append(before[path[-1]])
        return path

    def _explore(self, route: Route, dest: int) -> dict[int, int]:
        """For each slave port that the search settled, the one before it."""
        grid, users, history, barred, tree = self.grid, self.users, self.history, self.barred, route.hops
        tiles, kinds, goal = grid.tiles, grid.kinds, dest >> PORT_BITS
        goal_col, goal_row = tiles[goal]
        heap = []
        for slave in tree:
            col, row = tiles[slave >> PORT_BITS]
            left = HOP * (abs(col - goal_col) + abs(row - goal_row))
            heap.append((left, left, slave, slave))
        heapify(heap)
        before: dict[int, int] = {}
        entered: set[int] = set()  # bundles of a tile: most exits are the same for all of a bundle's channels
        while heap and _ARRIVED not in before:
            total, left, slave, previous = heappop(heap)
            if before.setdefault(slave, previous) != previous or slave == _ARRIVED:
                continue
            spent, tile = total - left, slave >> PORT_BITS
            crowded = route.ids and slave in users and any(other.ids for other in users[slave])
            turns, new_turn = self._turn_prices(route, slave) if crowded else ({}, 0)
            again = not crowded and slave >> CHANNEL_BITS in entered
            if not crowded:
                entered.add(slave >> CHANNEL_BITS)
            if tile == goal and grid.joins(slave, dest):
                heappush(heap, (spent + turns.get(dest, new_turn), -1, _ARRIVED, slave))
            for step, ports, by_channel in grid.exits(slave):
                if (again and not by_channel) or kinds[tile + step] is None:
                    continue
                col, row = tiles[tile + step]
                left = HOP * (abs(col - goal_col) + abs(row - goal_row))
                for port in ports:
                    link = tile + step << PORT_BITS | port
                    if link in before or link in barred or link in tree:
                        continue
                    total = spent + HOP + left + history.get(link, 0)
                    if holders := users.get(link):
                        total += self._link_price(route, holders)
                    if crowded:
                        total += turns.get(grid.across(link), new_turn)
                    heappush(heap, (total, left, link, slave))
        self.steps += len(before)
        return before
