"""Cooperative threads, as CERT has them: one runs until it ends, yields or blocks, and then the next has its turn."""

from collections import Counter
from collections.abc import Hashable, Iterator

from aiekit.sim.hangs import Blocked, Stall

# A thread gives the things of which it needs one. With none, it only lets the others go first.
Steps = Iterator[list[Blocked]]


class Thread:
    def __init__(self) -> None:
        self.steps: Steps = iter(())
        self.waits: list[Blocked] | None = []
        self.alone = False  # whether the others must stand still even while it is blocked


def interleave(threads: list[Thread]) -> Steps:
    """Run threads in rounds until all have ended. One that is added to the list starts in the next round."""
    while threads:
        moved = False
        for thread in list(threads):
            if not thread.waits or any(blocked.ready() for blocked in thread.waits):
                moved = True
                while (waits := next(thread.steps, None)) is not None and thread.alone:
                    yield waits
                thread.waits = waits
                if waits is None:
                    threads.remove(thread)
        if not moved:
            yield [blocked for thread in threads for blocked in thread.waits or ()]


class Barriers:
    def __init__(self) -> None:
        self._arrived: Counter[Hashable] = Counter()
        self._openings: Counter[Hashable] = Counter()

    def meet(self, key: Hashable, parties: int, at: Stall) -> Steps:
        """`at` says who waits where, with the barrier's name as its reason."""
        opening = self._openings[key]
        self._arrived[key] += 1
        if self._arrived[key] >= parties:
            self._arrived[key], self._openings[key] = 0, opening + 1
            return

        def stall() -> Stall:
            return at._replace(
                reason=f"waits at {at.reason}, which only {self._arrived[key]} of {parties} have reached"
            )

        yield [Blocked(lambda: self._openings[key] != opening, stall)]
