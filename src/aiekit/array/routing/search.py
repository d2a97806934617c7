"""The cheapest tree for one stream, at the prices that the other streams' routes set.

A tree grows from its source one destination at a time, each by an A* search from all of the tree so far. Nothing but a
fixed setting or another flow's end bars a link: one that is in use only costs more.
"""

from __future__ import annotations

from collections import defaultdict
from functools import cache, partial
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
        self.steps = 0  # a measure of the work so far that is the same on every machine

    def lift(self, route: Route) -> None:
        for slave in route.hops:
            self.users[slave].remove(route)
        route.hops = {}

    def lay(self, route: Route) -> None:
        search = _Search(self, route)
        route.hops[route.source] = ()
        for dest in route.dests:
            master: int | None = dest
            for slave in search.path(dest):
                assert master is not None
                route.hops[slave] = tuple(sorted((*route.hops.get(slave, ()), master)))
                master = self.grid.across(slave)
        for slave in route.hops:
            self.users[slave].append(route)

    def groups(self, slave: int) -> dict[Masters, int]:
        """The ids that go to each set of masters from a slave port, those of priority routes first."""
        groups: dict[Masters, int] = {}
        packets = (route for route in self.users[slave] if route.ids)
        for route in sorted(packets, key=lambda route: (not route.stream.priority, route.hops[slave])):
            groups[route.hops[slave]] = groups.get(route.hops[slave], 0) | route.ids
        return groups

    def slots(self, slave: int) -> int:
        return self.rule_slots.get(slave, RULES_PER_PORT)

    def rules_fit(self, slave: int, groups: dict[Masters, int]) -> bool:
        # Whether there is a cover does not depend on the groups' order, so one order serves for all.
        id_sets, slots = tuple(sorted(groups.values())), self.slots(slave)
        apart = sum(map(int.bit_count, id_sets)) == sum(id_sets).bit_count()
        return apart and len(id_sets) <= slots and cover(id_sets, slots) is not None

    def clash(self, route: Route, other: Route) -> bool:
        return not route.can_share(other) or not (self.strangers_share or route.is_kin(other))


class _Search:
    def __init__(self, market: Market, route: Route) -> None:
        self.market = market
        self.route = route
        self.prices: dict[int, int] = {}
        self.clashes = cache(partial(market.clash, route))

    def path(self, dest: int) -> list[int]:
        """The slave ports from the destination's switch back to the tree. A switch that can join the two ends does."""
        route, grid = self.route, self.market.grid
        if grid.joins(route.source, dest):
            return [route.source]
        before = self._explore(dest)
        self.market.steps += len(before)
        if _ARRIVED not in before:
            flow = route.stream.dests[grid.end(dest)]
            raise AiekitError(f"cannot route {flow}: no free chain of links joins the two ports", flow.location)
        path = [before[_ARRIVED]]
        while path[-1] not in route.hops:
            path.append(before[path[-1]])
        return path

    def _link_price(self, link: int) -> int:
        market, route = self.market, self.route
        price = HOP + market.history.get(link, 0)
        if users := market.users.get(link):
            circuits = [other.ids for other in users].count(0)
            if not route.ids:
                price += market.pressure * (circuits + (circuits < len(users)))
            elif any(map(self.clashes, users)):
                price += market.pressure * max(1, circuits)
            else:
                price += _WITH_KIN if all(map(route.is_kin, users)) else _WITH_STRANGERS
        self.prices[link] = price
        return price

    def _turn_prices(self, slave: int) -> tuple[dict[int | None, int], int] | None:
        """What packets pay to take each master that others take from a slave port, and any other; None if nothing."""
        market, route = self.market, self.route
        ids = 0
        for other in market.users.get(slave, ()):
            ids |= other.ids
        if not ids or (not ids & route.ids and (ids | route.ids).bit_count() <= market.slots(slave)):
            return None
        groups, taken = market.groups(slave), route.hops.get(slave, ())
        market.steps += len(groups) * ids.bit_count()

        def price(master: int) -> int:
            masters = tuple(sorted((*taken, master)))
            fits = market.rules_fit(slave, groups | {masters: groups.get(masters, 0) | route.ids})
            return 0 if fits else market.pressure

        return {master: price(master) for masters in groups for master in masters}, price(_ARRIVED)

    def _explore(self, dest: int) -> dict[int, int]:
        """For each slave port that the search reached, the one before it."""
        grid, barred, route, prices = self.market.grid, self.market.barred, self.route, self.prices
        goal = dest >> PORT_BITS
        remaining = grid.distances(goal)
        heap = [(HOP * remaining[slave >> PORT_BITS], 0, slave) for slave in route.hops]  # estimate, -cost, port
        heapify(heap)
        costs = dict.fromkeys(route.hops, 0)
        before: dict[int, int] = {}
        entered: set[int] = set()  # bundles of a tile: most exits are the same for all of a bundle's channels

        def offer(link: int, cost: int, slave: int, left: int) -> None:
            costs[link], before[link] = cost, slave
            heappush(heap, (cost + left, -cost, link))

        while heap:
            _, spent, slave = heappop(heap)
            if slave == _ARRIVED:
                break
            spent, tile = -spent, slave >> PORT_BITS
            if spent > costs[slave]:
                continue
            costs[slave] = 0  # settled
            turns = self._turn_prices(slave) if route.ids else None
            again = turns is None and slave >> CHANNEL_BITS in entered
            if turns is None:
                entered.add(slave >> CHANNEL_BITS)
            if tile == goal and grid.joins(slave, dest):
                cost = spent + (turns[0].get(dest, turns[1]) if turns else 0)
                if cost < costs.get(_ARRIVED, cost + 1):
                    offer(_ARRIVED, cost, slave, -1)
            for step, ports, by_channel in grid.exits(slave):
                if (by_channel or not again) and grid.kinds[tile + step] is not None:
                    for port in ports:
                        link = tile + step << PORT_BITS | port
                        cost = spent + (prices.get(link) or self._link_price(link))
                        if turns:
                            cost += turns[0].get(grid.across(link), turns[1])
                        if cost < costs.get(link, cost + 1) and link not in barred:
                            offer(link, cost, slave, HOP * remaining[tile + step])
        return before
