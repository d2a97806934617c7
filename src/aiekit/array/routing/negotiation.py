"""Negotiated congestion: streams that get in each other's way are routed again, at rising prices, until none does.

Priority routes settle first, alone, so that they do not depend on the rest of the design. Then the others try to fit
around them with no link or arbiter shared between unrelated packet streams. Only if that fails may strangers share, and
priority routes move.
"""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from aiekit.array.routing.arbiters import Arbitration, arbitrate
from aiekit.array.routing.grid import PORT_BITS, grid_of, port_of
from aiekit.array.routing.market import HOP, Market, Route
from aiekit.array.routing.search import lay
from aiekit.array.routing.settings import End, Switch
from aiekit.array.routing.streams import Demand
from aiekit.diagnostics import AiekitError
from aiekit.hardware.kinds import Port, Tile
from aiekit.hardware.switches import RULES_PER_PORT

# A stage is given up after this many rounds without fewer disputes than before, or this many search steps in all.
PATIENCE = 8
STEPS = 30_000
LAST_PATIENCE = 250
MAX_STEPS = 1_500_000

# More packet routes than this that clash as they are first laid cannot be parted within a stage's steps.
_MOST_CLASHES = 40
# In the last stage: how many of a switch's routes move in a round, and how often the stuck ones all start again.
_CROWD = 12
_STUCK = 4
_PRESSURE_GROWTH = 1.15
_MAX_PRESSURE = 50 * HOP


class Dispute(NamedTuple):
    """Routes that cannot all stay as they are at a slave port, or at its switch."""

    over: str  # "link", "rules" or "arbiters"
    slaves: list[int]
    routes: list[Route]


class Negotiation:
    def __init__(self, demand: Demand, closed: Sequence[Tile]) -> None:
        self.demand = demand
        self.closed = closed  # tiles that no route may cross
        self.grid = grid = grid_of(demand.hardware)
        self.routes = [Route(stream, grid) for stream in demand.streams]
        self.sources = {route.source for route in self.routes}
        masters = [dest for route in self.routes for dest in route.dests]
        slaves = self.sources.union(*map(grid.ports, closed))
        rule_slots = {}
        for tile, switch in demand.fixed.items():
            for port, is_master in switch.locations:
                (masters.append if is_master else slaves.add)(grid.number(End(tile, port)))
            for port, rules in switch.rules.items():
                rule_slots[grid.number(End(tile, port))] = RULES_PER_PORT - len(rules)
        self.market = Market(grid, slaves.union(filter(None, map(grid.across, masters))), rule_slots)

    def settle(self, pinned: bool) -> list[Dispute]:
        """Route every stream, and return what stays in dispute. With `pinned`, priority routes never move."""
        urgent = [route for route in self.routes if route.stream.priority]
        others = self.routes[len(urgent) :]
        for stage in (urgent, others):
            self._lay_all(stage)
            disputes = self._rounds(stage, PATIENCE, min(self.market.steps + STEPS, MAX_STEPS))
        if disputes:
            self.market.strangers_share = True
            disputes = self._rounds(others if pinned and others else self.routes, LAST_PATIENCE, MAX_STEPS)
        return disputes

    def _lay_all(self, routes: list[Route]) -> None:
        market, clashing = self.market, 0
        for route in routes:
            if market.steps >= MAX_STEPS:
                message = f"cannot route {route.stream.flow}: the search stopped at its limit of {MAX_STEPS} steps"
                raise AiekitError(message, route.stream.flow.location)
            lay(market, route)
            if route.ids and not market.strangers_share:
                clashing += any(market.clashes(route, link) for link in route.hops if link != route.source)
                market.strangers_share = clashing > _MOST_CLASHES

    def _rounds(self, movable: list[Route], patience: int, steps: int) -> list[Dispute]:
        market = self.market
        disputes = self._disputes()
        fewest, stale = len(disputes), 0
        while disputes and stale < patience and market.steps < steps:
            for slave in (slave for dispute in disputes for slave in dispute.slaves):
                market.history[slave] = market.history.get(slave, 0) + HOP
            involved = {route for dispute in disputes for route in self._to_move(dispute)}
            moving = [route for route in movable if route in involved]
            if market.strangers_share and stale % _STUCK == _STUCK - 1:
                self._lay_afresh(moving, stale)
            else:
                for route in moving:
                    if market.steps < steps:
                        market.lift(route)
                        lay(market, route)
            market.pressure = min(int(market.pressure * _PRESSURE_GROWTH), _MAX_PRESSURE)
            disputes = self._disputes()
            fewest, stale = (len(disputes), 0) if len(disputes) < fewest else (fewest, stale + 1)
        return disputes

    def _lay_afresh(self, routes: list[Route], seed: int) -> None:
        """Where no single move helps, take all the routes away and bring them back in another order."""
        for route in routes:
            self.market.lift(route)
        for route in Random(seed).sample(routes, len(routes)):
            lay(self.market, route)

    def _to_move(self, dispute: Dispute) -> list[Route]:
        """Of a crowd at a switch, a few will do: those that take the rarest sets of masters, as each needs a select."""
        if dispute.over != "arbiters" or not self.market.strangers_share or len(dispute.routes) <= _CROWD:
            return dispute.routes
        tile = dispute.slaves[0] >> PORT_BITS
        takers = defaultdict(list)
        for slave in self.packet_slaves()[tile]:
            for route in self.market.users[slave]:
                takers[route.hops[slave]].append(route)
        return [route for routes in sorted(takers.values(), key=len) for route in routes][:_CROWD]

    def _disputes(self) -> list[Dispute]:
        market = self.market
        disputes = []
        for slave, users in market.users.items():
            if slave not in self.sources and any(market.clashes(route, slave) for route in users[1:]):
                disputes.append(Dispute("link", [slave], list(users)))
            elif users and users[0].ids and not market.load(slave).rules_fit():
                disputes.append(Dispute("rules", [slave], list(users)))
        troubled = {dispute.slaves[0] >> PORT_BITS for dispute in disputes}
        for tile, slaves in self.packet_slaves().items():
            if tile not in troubled:
                result = self.arbitrate(slaves)
                if result is None or (result.shared and not market.strangers_share):
                    routes = list(dict.fromkeys(route for slave in slaves for route in market.users[slave]))
                    disputes.append(Dispute("arbiters", self._links_at(slaves), routes))
        return disputes

    def _links_at(self, slaves: list[int]) -> list[int]:
        """The slave ports, and the links by which their streams leave the switch."""
        masters = {master for slave in slaves for route in self.market.users[slave] for master in route.hops[slave]}
        return [*slaves, *filter(None, map(self.grid.across, masters))]

    def packet_slaves(self) -> dict[int, list[int]]:
        """The slave ports that carry packets, by the number of their tile."""
        slaves = defaultdict(list)
        for slave in sorted({slave for route in self.routes if route.ids for slave in route.hops}):
            slaves[slave >> PORT_BITS].append(slave)
        return slaves

    def arbitrate(self, slaves: list[int]) -> Arbitration | None:
        """The settings for the packets that enter one switch."""
        traffic = {}
        ends: set[Port] = set()
        urgent: set[Port] = set()
        for slave in slaves:
            # The groups of priority routes come first, so that their rules do not depend on the others.
            first = {route.hops[slave] for route in self.market.users[slave] if route.stream.priority}
            groups = sorted(self.market.load(slave).groups.items(), key=lambda group: (group[0] not in first, group))
            traffic[port_of(slave)] = {frozenset(map(port_of, masters)): ids for masters, ids in groups}
            for route in self.market.users[slave]:
                ends.update(map(port_of, route.dest_set.intersection(route.hops[slave])))
                urgent.update(map(port_of, route.hops[slave] if route.stream.priority else ()))
        return arbitrate(traffic, self.demand.fixed.get(self.grid.end(slaves[0]).tile) or Switch(), ends, urgent)
