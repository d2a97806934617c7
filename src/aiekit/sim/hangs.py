"""Explains a hang by following who waits on whom, from the sequence to a circle or to a part that has nothing to do."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from aiekit.diagnostics import AiekitError, Note, Where
from aiekit.sim.channels import Channel
from aiekit.sim.cores import Core
from aiekit.sim.machine import Machine
from aiekit.sim.obstacles import Obstacle, Obstacles, counted
from aiekit.sim.results import Deadlock, Wait
from aiekit.sim.scheduler import Actor


class Stall(NamedTuple):
    """What a command stream waits for. Without `helpers`, it is not known who could end the wait."""

    who: str
    reason: str
    helpers: Sequence[Actor]
    location: Where


class Blocked(NamedTuple):
    """A command stream that cannot go on until `ready`."""

    ready: Callable[[], bool]
    stall: Callable[[], Stall]


class HangError(AiekitError):
    def __init__(self, message: str, location: Where, notes: list[Note], deadlock: Deadlock) -> None:
        super().__init__(message, location, notes)
        self.deadlock = deadlock


def _blame(wait: Wait, chain: list[Wait]) -> tuple[bool, bool, bool]:
    """Of several that could help, follow one that leads on: one that waits only on the chain has done its share."""
    names = {link.actor for link in chain}
    return wait.actor not in names, not names.issuperset(wait.on), not wait.on


class WaitGraph:
    """Every actor that some stalls depend on. An actor needs any one of its helpers, so all of them are stuck."""

    def __init__(self, machine: Machine, stalls: Sequence[Stall]) -> None:
        self._machine = machine
        self._stalls = stalls
        self._view = Obstacles(machine)
        self._obstacles = self._follow([helper for stall in stalls for helper in stall.helpers])

    def _follow(self, actors: list[Actor]) -> dict[Actor, Obstacle]:
        obstacles: dict[Actor, Obstacle] = {}
        for actor in actors:
            if actor not in obstacles:
                obstacles[actor] = self._view.of(actor)
                actors += obstacles[actor].helpers
        return obstacles

    @property
    def is_stuck(self) -> bool:
        """Whether the stalls are for good, even though other parts of the array still move."""
        known = all(stall.helpers for stall in self._stalls)
        concerned = [*self._obstacles, *self._follow(self._view.register_writers)]
        return known and not any(map(self._machine.scheduler.can_move, concerned))

    def _wait(self, actor: Actor) -> Wait:
        reason, helpers = self._obstacles[actor]
        kind = "channel" if isinstance(actor, Channel) else "core" if isinstance(actor, Core) else "control port"
        location = actor.location if isinstance(actor, Channel | Core) else None
        stream = actor.name if isinstance(actor, Channel) else ""
        return Wait(str(actor), kind, actor.tile, stream, reason, tuple(map(str, helpers)), location)

    def deadlock(self) -> Deadlock:
        roots = [Wait(who, "sequence", None, "", why, tuple(map(str, on)), at) for who, why, on, at in self._stalls]
        waits = {wait.actor: wait for wait in map(self._wait, self._obstacles)}
        chain = [max(roots, key=lambda root: bool(root.on))]
        while chain[-1].on:
            following = max((waits[name] for name in chain[-1].on), key=lambda wait: _blame(wait, chain))
            if following in chain:
                return Deadlock(chain, chain[chain.index(following) :], [*roots, *waits.values()])
            chain.append(following)
        return Deadlock(chain, [], [*roots, *waits.values()])

    def error(self, headline: str) -> HangError:
        """`headline` goes before what the sequence waits for."""
        deadlock = self.deadlock()
        (first, *rest), cycle = deadlock.chain, deadlock.cycle
        others = [wait for wait in deadlock.waits if wait.kind == "sequence" and wait is not first]
        notes = [Note(f"{wait.actor} {wait.reason}", wait.location) for wait in (*others, *rest)]
        if cycle:
            circle = "\n  waits on ".join(wait.actor for wait in (*cycle[1:], cycle[0]))
            notes.append(
                Note(f"the cause is a cycle of {counted(len(cycle), 'wait')}:\n  {cycle[0].actor}\n  waits on {circle}")
            )
        elif rest:
            notes.append(Note(f"the starved end is {rest[-1].actor}: all the rest wait on it, and nothing can move it"))
        return HangError(f"{headline}: {first.actor} {first.reason}", first.location, notes, deadlock)
