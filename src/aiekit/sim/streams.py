"""Streams with back pressure.

A route is resolved once and then joins an outlet straight to its inlets. Words go from the sender's memory to the
receivers' when all of them are ready. Otherwise only what fits in the route's buffers goes, and the slowest receiver
of a broadcast holds up the rest. A packet holds the arbiters on its route from its header to its last word.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aiekit.hardware.devices import LARGEST_PACKET_ID
from aiekit.hardware.kinds import Port, Tile
from aiekit.sim.patterns import LONGEST_BLOCK, Cursor, Words
from aiekit.sim.routes import Switches
from aiekit.sim.scheduler import Actor, Scheduler, Turns, Waiters

_NOTHING = Cursor.blank(0)


class Inlet:
    """The receiving end of routes, with the words that wait on them."""

    def __init__(self, owner: Actor, port: Port) -> None:
        self.owner = owner
        self.port = port
        self.cursor = _NOTHING
        self.held: Words = np.zeros(0, np.uint32)
        self.senders: Waiters = {}

    def fill(self, cursor: Cursor) -> Turns:
        if len(self.held):
            count = cursor.left
            cursor.write(self.held[:count])
            self.held = self.held[count:]
        self.cursor = cursor
        if self.senders:
            self.owner.scheduler.wake_all(self.senders)
        while cursor.left:
            self.owner.awaits = self
            yield

    def deliver(self, words: Words) -> None:
        cursor = self.cursor
        wanted = cursor.left
        if len(words) > wanted:
            self.held = np.concatenate((self.held, words[wanted:]))
            words = words[:wanted]
        if wanted:
            cursor.write(words)
            if not cursor.left:
                self.owner.scheduler.wake(self.owner)

    def abandon(self) -> None:
        self.cursor = _NOTHING


class Arbiter:
    def __init__(self, tile: Tile, number: int) -> None:
        self.tile = tile
        self.number = number
        self.holder: Outlet | None = None
        self.waiters: Waiters = {}


@dataclass(slots=True)
class Route:
    inlets: list[Inlet]
    capacities: list[int]
    header_inlets: list[Inlet]  # those that are sent a packet's header too
    arbiters: list[Arbiter]
    problem: str


class Fabric:
    """The routes of one configuration. They are forgotten when a switch is written."""

    def __init__(self, switches: Switches, inlet_at: Callable[[Tile, Port], Inlet], scheduler: Scheduler) -> None:
        self.switches = switches
        self._inlet_at = inlet_at
        self._scheduler = scheduler
        self._routes: dict[tuple[Outlet, int | None], Route | None] = {}
        self._arbiters: dict[tuple[Tile, int], Arbiter] = {}

    def changed(self) -> None:
        for outlet, _ in self._routes:
            if outlet.route and not outlet.route.arbiters:
                outlet.route = None
            self._scheduler.wake(outlet.owner)
        self._routes.clear()

    def route(self, outlet: Outlet, packet_id: int | None = None) -> Route | None:
        """None if the route depends on a packet id, and none is given."""
        key = outlet, packet_id
        if key not in self._routes:
            path = self.switches.follow(outlet.owner.tile, outlet.port, packet_id)
            self._routes[key] = None
            if path:
                ends = [end for end in path.ends if not end.problem]
                inlets = [self._inlet_at(end.tile, end.port) for end in ends]
                self._routes[key] = Route(
                    inlets,
                    [end.words for end in ends],
                    [inlet for inlet, end in zip(inlets, ends) if end.keeps_header],
                    [self._arbiters.setdefault(arbiter, Arbiter(*arbiter)) for arbiter in path.arbiters],
                    next((end.problem for end in path.ends if end.problem), ""),
                )
        return self._routes[key]


class Outlet:
    """The sending end of routes. `route` is the circuit, or that of the packet under way."""

    def __init__(self, owner: Actor, port: Port, fabric: Fabric) -> None:
        self.owner = owner
        self.port = port
        self.route: Route | None = None
        self.obstacle: Inlet | Arbiter | str = ""  # what it last had to wait for, or what is wrong with its route
        self._fabric = fabric

    def send(self, cursor: Cursor) -> Turns:
        while cursor.left:
            route = self.route
            if route is None:
                if not self._connect(cursor):
                    yield
            elif count := self._room(route):
                words = cursor.read(min(count, cursor.left))
                for inlet in route.inlets:
                    inlet.deliver(words)
            else:
                yield

    def end_packet(self) -> None:
        if self.route and self.route.arbiters:
            for arbiter in self.route.arbiters:
                arbiter.holder = None
                self.owner.scheduler.wake_all(arbiter.waiters)
            self.route = None

    def _connect(self, cursor: Cursor) -> bool:
        """Find the circuit, or else take the next word as a packet's header and claim its route."""
        route = self._fabric.route(self) or self._fabric.route(self, cursor.peek() & LARGEST_PACKET_ID)
        assert route is not None
        if route.problem:
            self.owner.awaits, self.obstacle = self, route.problem
            return False
        if route.arbiters:
            for arbiter in route.arbiters:
                if arbiter.holder:
                    self.obstacle = arbiter
                    self.owner.wait_for(self, arbiter.waiters)
                    return False
            if not self._room(route):
                return False
            for arbiter in route.arbiters:
                arbiter.holder = self
            header = cursor.read(1)
            for inlet in route.header_inlets:
                inlet.deliver(header)
        self.route = route
        return True

    def _room(self, route: Route) -> int:
        """How many words can go now. If none, the owner is left waiting for that to change."""
        owner, count = self.owner, LONGEST_BLOCK
        for inlet in route.inlets:
            wanted = inlet.cursor.left
            if wanted < count:
                count = wanted
                if not count:
                    break
        else:
            owner.may_spill = False
            owner.scheduler.deferred.pop(owner, None)
            return count
        count, unready = LONGEST_BLOCK, inlet
        for inlet, capacity in zip(route.inlets, route.capacities):
            room = inlet.cursor.left + capacity - len(inlet.held)
            if room <= 0:
                count, unready = 0, inlet
                break
            count = min(count, room)
        if count and owner.may_spill:
            owner.may_spill = False
            return count
        if count:
            owner.scheduler.deferred[owner] = None
        self.obstacle = unready
        owner.wait_for(self, unready.senders)
        return 0
