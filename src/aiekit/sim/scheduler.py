"""Takes turns among the parts of the array that can move.

Each part is a generator that runs until it must wait, adds itself to the waiters of what it lacks, and yields. A
wake-up promises nothing: the part looks again. There is no clock but the count of turns.
"""

from collections import deque
from collections.abc import Callable, Iterator
from random import Random

from aiekit.hardware.kinds import Tile

# What the array may do between two commands. Silicon does less: a command takes about a microsecond.
TURNS_PER_COMMAND = 1024
STEPS_PER_COMMAND = 1024
# The same between enabling the cores and the next command, where silicon takes milliseconds.
HEAD_START_TURNS = 1 << 14
HEAD_START_STEPS = 1 << 22
# A turn costs the simulator about as much time as this many loop iterations of a core.
STEPS_PER_TURN = 1000

Turns = Iterator[None]
Waiters = dict["Actor", None]  # an ordered set


class Actor:
    """A DMA channel, a core or a control port."""

    body: Turns

    def __init__(self, tile: Tile, scheduler: Scheduler) -> None:
        self.tile = tile
        self.scheduler = scheduler
        self.ready = False
        self.may_spill = False
        self.awaits: object = None  # the lock, inlet, outlet or cascade that it last had to wait for

    def wait_for(self, resource: object, waiters: Waiters) -> None:
        self.awaits = resource
        waiters[self] = None


class Scheduler:
    """First come, first served.

    A sender whose receiver is not ready could still move a few words into the buffers of its route. That splits its
    block in two, so it is `deferred` until nothing else can move. A core that has used up its `allowance` of loop
    iterations is `resting` until the next call of `run`.
    """

    def __init__(self) -> None:
        self.ready: deque[Actor] = deque()
        self.deferred: Waiters = {}
        self.resting: Waiters = {}
        self.round = 0
        self.allowance = 0
        self.turns = 0
        self.steps = 0

    @property
    def work(self) -> int:
        return self.steps + STEPS_PER_TURN * self.turns

    @property
    def quiet(self) -> bool:
        return not (self.ready or self.deferred or self.resting)

    def can_move(self, actor: Actor) -> bool:
        return actor.ready or actor in self.deferred or actor in self.resting

    def wake(self, actor: Actor) -> None:
        if not actor.ready:
            actor.ready = True
            self.ready.append(actor)

    def wake_all(self, waiters: Waiters) -> None:
        for actor in waiters:
            if not actor.ready:
                actor.ready = True
                self.ready.append(actor)
        waiters.clear()

    def clear(self) -> None:
        self.ready.clear()
        self.deferred.clear()
        self.resting.clear()

    def run_ahead(self, head_start: bool) -> None:
        """Let the array move before the next command."""
        if head_start:
            self.run(HEAD_START_TURNS, HEAD_START_STEPS)
        else:
            self.run(TURNS_PER_COMMAND, STEPS_PER_COMMAND)

    def run(self, turns: int, allowance: int) -> None:
        """Give out at most so many turns."""
        self.round += 1
        self.allowance = allowance
        self.wake_all(self.resting)
        ready, choose = self.ready, self._chooser()
        for _ in range(turns):
            if not ready and not self._spill():
                return
            actor = choose()
            actor.ready = False
            self.turns += 1
            next(actor.body)
        self._spill()  # or a part that never waits would keep the deferred ones from ever moving

    def _chooser(self) -> Callable[[], Actor]:
        return self.ready.popleft

    def _spill(self) -> bool:
        if not self.deferred:
            return False
        actor = next(iter(self.deferred))
        del self.deferred[actor]
        actor.may_spill = True
        self.wake(actor)
        return True


class RandomScheduler(Scheduler):
    """Any part may go next, and the array may lag behind the commands until they wait for it."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._random = Random(seed)
        self._eagerness = self._random.choice((0.0, 0.05, 0.3, 0.9))

    def run_ahead(self, head_start: bool) -> None:
        if self._random.random() < self._eagerness:
            self.run(TURNS_PER_COMMAND, STEPS_PER_COMMAND)

    def run(self, turns: int, allowance: int) -> None:
        shrink = self._random.randrange
        super().run(1 + (turns >> shrink(turns.bit_length() + 1)), 1 + (allowance >> shrink(8)))

    def _chooser(self) -> Callable[[], Actor]:
        return self._choose

    def _choose(self) -> Actor:
        if self.deferred and self._random.random() < 0.2:
            self._spill()
        self.ready.rotate(self._random.randrange(len(self.ready)))
        return self.ready.popleft()
