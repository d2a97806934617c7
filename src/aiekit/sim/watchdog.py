"""Runs the array while the commands wait for it, and notices when they would wait for ever."""

from collections.abc import Callable, Sequence

from aiekit.diagnostics import AiekitError, Note, Where, warn
from aiekit.hardware.kinds import Direction
from aiekit.sim.channels import Channel
from aiekit.sim.cores import Core
from aiekit.sim.hangs import Blocked, Stall, WaitGraph
from aiekit.sim.machine import Machine
from aiekit.sim.obstacles import Obstacles
from aiekit.sim.scheduler import STEPS_PER_COMMAND, TURNS_PER_COMMAND, Actor

# The work that the array may do without moving a word to or from the host: a few seconds' worth.
STEP_LIMIT = 2_000_000_000
# What it may still do after the last command, as a share of that.
_AFTERMATH = 16
_LARGEST_ALLOWANCE = 1 << 24
_FIRST_INSPECTION = 1 << 26


class Watchdog:
    """`on_progress` is called now and then while the array runs."""

    def __init__(self, machine: Machine, step_limit: int, on_progress: Callable[[], None]) -> None:
        self._machine = machine
        self._step_limit = step_limit
        self.on_progress = on_progress

    def wait(self, blocked: Sequence[Blocked], headline: str = "deadlock") -> None:
        """Run the array until any one of these is ready."""

        def graph() -> WaitGraph:
            return WaitGraph(self._machine, [one.stall() for one in blocked])

        if self._run(lambda: any(one.ready() for one in blocked), self._step_limit, lambda: graph().is_stuck):
            return
        if self._machine.scheduler.quiet or graph().is_stuck:
            raise graph().error(headline)
        raise self._past_the_limit(blocked[0].stall())

    def _run(self, done: Callable[[], bool], limit: int, stuck: Callable[[], bool] = lambda: False) -> bool:
        scheduler, channels = self._machine.scheduler, self._machine.host_channels()
        allowance, moved, since, inspection = STEPS_PER_COMMAND, -1, 0, 0
        while not done():
            # A chain that loops would count as progress for ever.
            if moved != (now := sum(channel.moved_bytes for channel in channels if not channel.is_endless)):
                moved, since, inspection = now, scheduler.work, _FIRST_INSPECTION
            idle = scheduler.work - since
            if scheduler.quiet or idle > limit or (idle > inspection and stuck()):
                return False
            if idle > inspection:
                inspection *= 4
            scheduler.run(TURNS_PER_COMMAND, allowance)
            allowance = min(4 * allowance, _LARGEST_ALLOWANCE, limit)
            self.on_progress()
        return True

    def _spinning_core(self, work: int) -> Core | None:
        """A core that has not had to wait during its share of so much work."""
        cores = [core for core in self._machine.cores.values() if self._machine.scheduler.can_move(core)]
        core = max(cores, key=lambda core: core.streak, default=None)
        return core if core and core.streak > work // (4 * len(cores)) else None

    def _past_the_limit(self, stall: Stall) -> AiekitError:
        limit = f"the step limit of {self._step_limit}"
        notes = [Note(f"meanwhile {stall.who} {stall.reason}", stall.location), Note("--step-limit raises the limit")]
        if core := self._spinning_core(self._step_limit):
            return AiekitError(f"{core} loops without ever waiting, and has reached {limit}", core.location, notes)
        message = f"the array keeps moving, but has reached {limit} with nothing moved to or from the host"
        return AiekitError(message, stall.location, notes)

    def finish(self) -> None:
        """Let the array come to rest after the last command."""
        self.finish_transfers("the sequence ends", lambda: None)
        work = self._step_limit // _AFTERMATH
        if not self._run(lambda: self._machine.scheduler.quiet, work) and (core := self._spinning_core(work)):
            warn(f"{core} is still looping, without ever waiting, {work} steps after the sequence ends", core.location)
        self.on_progress()

    def finish_transfers(self, event: str, location: Callable[[], Where]) -> None:
        """Nothing waits for these any more. One that cannot finish is an error, and one that still can is a race."""
        machine = self._machine
        for channel in [channel for channel in machine.host_channels() if channel.tasks]:
            if channel.is_endless or Obstacles(machine).receives_trace(channel):
                continue
            receives, line = channel.direction is Direction.S2MM, channel.location
            self.wait([self._end_of(channel, location)], f"{event} with a transfer unfinished")
            if receives:
                warn(f"{event} before {channel} has finished writing to the host: await this task", line)

    @staticmethod
    def _end_of(channel: Channel, location: Callable[[], Where]) -> Blocked:
        def stall() -> Stall:
            helpers: list[Actor] = [channel]
            return Stall("the task", f"on {channel} can never finish", helpers, location() or channel.location)

        return Blocked(lambda: not channel.tasks, stall)
