"""The cheapest tree for one stream, at the prices that the other streams' routes set.

A tree grows from its source one destination at a time, each by an A* search from all of the tree so far. Nothing but a
fixed setting or another flow's end bars a link: one that is in use only costs more.
"""

from heapq import heapify, heappop, heappush

from aiekit.array.routing.grid import CHANNEL_BITS, PORT_BITS
from aiekit.array.routing.market import HOP, Market, Route
from aiekit.diagnostics import AiekitError
from aiekit.hardware.switches import MSELS

_WITH_KIN = -1  # packets prefer a link that their source or destination already uses, which leaves more links free
_WITH_STRANGERS = 3 * HOP
_ARRIVED = -1


def lay(market: Market, route: Route) -> None:
    search = _Search(market, route)
    route.hops[route.source] = ()
    for dest in route.dests:
        master: int | None = dest
        for slave in search.path(dest):
            assert master is not None
            route.hops[slave] = tuple(sorted((*route.hops.get(slave, ()), master)))
            master = market.grid.across(slave)
    market.add(route)


class _Search:
    def __init__(self, market: Market, route: Route) -> None:
        self.market = market
        self.route = route
        self.prices: dict[int, int] = {}
        # Where packets crowd, hardly a link is free, and a search that hoped for free ones would visit every port.
        self.expected_hop = HOP + _WITH_STRANGERS if route.ids and market.strangers_share else HOP

    def path(self, dest: int) -> list[int]:
        """The slave ports from the destination's switch back to the tree. A switch that can join the two ends does."""
        route, grid = self.route, self.market.grid
        if grid.joins(route.source, dest):
            return [route.source]
        before = self._explore(dest)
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
            load = market.load(link)
            if not route.ids:
                price += market.pressure * (load.circuits + bool(load.ids))
            elif load.circuits or (load.ids & route.ids and not all(map(route.can_share, users))):
                price += market.pressure * max(1, load.circuits)
            elif all(map(route.is_kin, users)):
                price += _WITH_KIN
            else:
                price += _WITH_STRANGERS if market.strangers_share else market.pressure
        self.prices[link] = price
        return price

    def _turn_price(self, slave: int, master: int | None) -> int:
        """What packets pay to leave a slave port by a master: for a rule or an msel that the switch does not have."""
        market, route = self.market, self.route
        assert master is not None
        market.steps += 1
        masters = tuple(sorted((*route.hops[slave], master))) if slave in route.hops else (master,)
        load, clusters = market.load(slave), market.clusters(slave >> PORT_BITS)
        faults = int(not load.rules_fit(masters if masters in load.groups else (), route.ids))
        if masters not in clusters.get(master, ()):
            faults += max(0, len({masters}.union(*(clusters.get(each, ()) for each in masters))) - MSELS)
        return faults * market.pressure

    def _explore(self, dest: int) -> dict[int, int]:
        """For each slave port that the search reached, the one before it.

        A turn is slow to price, so it is priced only once the link after it has become the most promising.
        """
        grid, barred, route, prices = self.market.grid, self.market.barred, self.route, self.prices
        goal = dest >> PORT_BITS
        remaining, hop = grid.distances(goal), self.expected_hop
        # An estimate of the whole cost, minus the cost so far, the port, the one before it, and if the turn is unpaid.
        heap = [(hop * remaining[slave >> PORT_BITS], 0, slave, slave, False) for slave in route.hops]
        heapify(heap)
        before: dict[int, int] = {}
        entered: set[int] = set()  # bundles of a tile: most exits are the same for all of a bundle's channels
        packets = bool(route.ids)
        while heap:
            estimate, spent, slave, previous, unpaid = heappop(heap)
            if slave in before:
                continue
            if unpaid and (extra := self._turn_price(previous, dest if slave == _ARRIVED else grid.across(slave))):
                heappush(heap, (estimate + extra, spent - extra, slave, previous, False))
                continue
            before[slave] = previous
            if slave == _ARRIVED:
                break
            tile = slave >> PORT_BITS
            if tile == goal and grid.joins(slave, dest):
                heappush(heap, (-spent - 1, spent, _ARRIVED, slave, packets))
            is_plain = not packets or not (self.market.users.get(slave) or slave in route.hops)
            again = is_plain and slave >> CHANNEL_BITS in entered
            if is_plain:
                entered.add(slave >> CHANNEL_BITS)
            for step, ports, by_channel in grid.exits(slave):
                if (by_channel or not again) and grid.kinds[tile + step] is not None:
                    left, base = hop * remaining[tile + step], tile + step << PORT_BITS
                    self.market.steps += len(ports)
                    for port in ports:
                        if (link := base | port) not in before and link not in barred and link not in route.hops:
                            cost = (prices.get(link) or self._link_price(link)) - spent
                            heappush(heap, (cost + left, -cost, link, slave, packets))
        return before
