"""Says of one part of the array what it waits for, and who could provide that."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from aiekit.hardware.kinds import Bundle, Direction, LockAction, Port, Tile
from aiekit.hardware.packet_ids import IDS
from aiekit.hardware.registers import switch_inputs
from aiekit.sim import control_port
from aiekit.sim.channels import Channel
from aiekit.sim.cores import Cascade, Core
from aiekit.sim.locks import Lock
from aiekit.sim.machine import Machine
from aiekit.sim.scheduler import Actor
from aiekit.sim.streams import Arbiter, Inlet, Outlet

_NEEDS = {LockAction.AcquireGreaterEqual: "releases", LockAction.Release: "acquires", LockAction.Acquire: "changes"}


class Obstacle(NamedTuple):
    reason: str
    helpers: list[Actor] = []


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _either(actors: Iterable[Actor]) -> str:
    return " or ".join(map(str, actors))


class Obstacles:
    """A view of the machine as it stands, which must not run while this is in use."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def of(self, actor: Actor) -> Obstacle:
        if self._machine.scheduler.can_move(actor):
            return Obstacle("is still running")
        if isinstance(actor, Core) and (actor.done or not actor.enabled):
            return Obstacle("has reached the end of its program" if actor.done else "is not enabled")
        match actor.awaits:
            case Lock() as lock:
                return self._at_lock(actor, lock)
            case Inlet() as inlet:
                return self._at_inlet(inlet)
            case Outlet() as outlet:
                return self._at_outlet(outlet)
            case Cascade() as cascade:
                return self._at_cascade(actor, cascade)
            case Channel() as channel:
                return Obstacle(f"waits for room in the queue of {channel}", [channel])
        assert isinstance(actor, Channel)
        return self._at_empty_queue(actor)

    def _at_empty_queue(self, channel: Channel) -> Obstacle:
        core = self._machine.cores.get(channel.tile)
        pushes = core.program.pushes if core and core.program else []
        if core and any(push.place == (channel.direction, channel.number) for push in pushes):
            return Obstacle(f"waits for {core} to push a task", [core])
        if channel.cut_short:
            return Obstacle("lost its task to a reset, and has not been started again")
        if not channel.finished_tasks:
            return Obstacle("was never started")
        work = f"{counted(channel.moved_bytes, 'byte')} in {counted(channel.finished_tasks, 'task')}"
        return Obstacle(f"has no task left: it has {'sent' if channel.direction else 'received'} {work}")

    def _request(self, actor: Actor) -> tuple[LockAction, int]:
        if isinstance(actor, Core) and actor.code:
            return actor.code.lock_request
        assert isinstance(actor, Channel) and actor.transfer
        if actor.cursor:
            return LockAction.Release, actor.transfer.released
        value = actor.transfer.acquired
        return LockAction.AcquireGreaterEqual if value < 0 else LockAction.Acquire, abs(value)

    def _at_lock(self, actor: Actor, lock: Lock) -> Obstacle:
        action, value = self._request(actor)
        named = self._machine.legend.lock(lock.tile, lock.number)
        name = f"lock {named.name or lock.number}" + ("" if lock.tile == actor.tile else f" of tile {lock.tile}")
        helpers = [other for other in self.lock_users(lock, action) if other is not actor]
        state = f"{name} is {lock.value}"
        who = _either(helpers) or "something"
        if action is LockAction.Release:
            reason = f"cannot release by {value}: {state}, and would leave its range"
        elif named.fifo and action is LockAction.AcquireGreaterEqual:
            deed = "free" if "_prod_lock" in named.name else "fill"
            reason = f"waits for {who} to {deed} an object of @{named.fifo} ({state}, and it needs {value})"
        else:
            needs = "exactly" if action is LockAction.Acquire else "at least"
            reason = f"waits for {who} to release a lock ({state}, and it needs {needs} {value})"
        return Obstacle(reason + ("" if helpers else f", but nothing else in the array {_NEEDS[action]} it"), helpers)

    def lock_users(self, lock: Lock, action: LockAction) -> list[Actor]:
        """Who may move a lock the way that an action needs."""
        ways = {LockAction.AcquireGreaterEqual: [True], LockAction.Release: [False]}.get(action, [True, False])
        key = lock.tile, lock.number
        return [user for user, locks in self._locks_used.items() if any(key in locks[released] for released in ways)]

    @cached_property
    def _locks_used(self) -> dict[Actor, dict[bool, set[tuple[Tile, int]]]]:
        users: list[Core | Channel] = [*self._machine.cores.values(), *self._machine.channels()]
        return {user: {released: user.locks(released) for released in (False, True)} for user in users}

    @property
    def register_writers(self) -> list[Actor]:
        """Those with a route to a control port, through which they could end any wait in its tile."""
        return [
            sender for (_, port), senders in self._senders.items() if port == control_port.PORT for sender in senders
        ]

    @cached_property
    def _senders(self) -> dict[tuple[Tile, Port], list[Actor]]:
        senders: dict[tuple[Tile, Port], list[Actor]] = {}
        for outlet in [outlet for state in list(self._machine.tiles.values()) for outlet in state.outlets()]:
            for end in self._reached(outlet.owner.tile, outlet.port, self._packet_ids(outlet.owner)):
                senders.setdefault(end, []).append(outlet.owner)
        return senders

    def _packet_ids(self, sender: Actor) -> Iterable[int]:
        if isinstance(sender, Channel):
            descriptors = [sender.descriptors[number] for number in sender.used_descriptors()]
            if descriptors and all(descriptor.enable_packet for descriptor in descriptors):
                return {descriptor.packet_id for descriptor in descriptors}
        return IDS

    def _reached(self, tile: Tile, port: Port, packet_ids: Iterable[int]) -> set[tuple[Tile, Port]]:
        follow = self._machine.fabric.switches.follow
        circuit = follow(tile, port, None)
        paths = [circuit] if circuit else [follow(tile, port, packet_id) for packet_id in packet_ids]
        return {(end.tile, end.port) for path in paths if path for end in path.ends if not end.problem}

    def receives_trace(self, channel: Channel) -> bool:
        """Whether trace units feed a channel. They are not simulated, and fill a buffer only in part anyway."""
        ports = ((tile, port) for tile, state in self._machine.tiles.items() for port in switch_inputs(state.kind))
        return channel.direction is Direction.S2MM and any(
            (channel.tile, channel.inlet.port) in self._reached(tile, port, IDS)
            for tile, port in ports
            if port.bundle is Bundle.Trace
        )

    def _at_inlet(self, inlet: Inlet) -> Obstacle:
        owner, cursor = inlet.owner, inlet.cursor
        senders = self._senders.get((owner.tile, inlet.port), [])
        progress = f"it has {4 * cursor.done} of the {4 * (cursor.done + cursor.left)} bytes of its transfer"
        if senders:
            return Obstacle(f"waits for data from {_either(senders)}: {progress}", senders)
        if isinstance(owner, Channel) and self.receives_trace(owner):
            return Obstacle("waits for trace packets, which the simulator does not produce")
        return Obstacle(f"waits for data, but no route brings it any: {progress}")

    def _at_outlet(self, outlet: Outlet) -> Obstacle:
        owner, obstacle = outlet.owner, outlet.obstacle
        if isinstance(obstacle, str):
            return Obstacle(f"cannot send: {obstacle}")
        if isinstance(obstacle, Arbiter):
            holders = [obstacle.holder.owner] if obstacle.holder else []
            place = f"arbiter {obstacle.number} of tile {obstacle.tile}"
            return Obstacle(f"waits for {place}, which an unfinished packet from {_either(holders)} holds", holders)
        reason = f"cannot send, because {obstacle.owner} takes no more"
        if outlet.route and len(outlet.route.inlets) > 1:
            reason += f", which holds up all {len(outlet.route.inlets)} receivers of the broadcast"
        if isinstance(owner, Channel) and (cursor := owner.cursor):
            reason += f": it has sent {4 * cursor.done} of the {4 * (cursor.done + cursor.left)} bytes of its transfer"
        return Obstacle(reason, [obstacle.owner])

    def _at_cascade(self, actor: Actor, cascade: Cascade) -> Obstacle:
        puts = actor.tile == cascade.source
        tile = cascade.dest if puts else cascade.source
        reason = f"waits for {'room in the cascade to' if puts else 'a value on the cascade from'} tile {tile}"
        other = self._machine.cores.get(tile)
        if other is None or other.program is None:
            return Obstacle(f"{reason}, which runs no core")
        if other.cascade("Input" if puts else "Output") is not cascade:
            return Obstacle(f"{reason}, whose own cascade points elsewhere: is an aie.cascade_flow missing?")
        return Obstacle(reason, [other])
