"""The pushes of split transfers that their channels have no room for yet.

The sequence as written starts such a transfer and goes on, often to start the transfers that feed it. Waiting for room
at once would hang, so the surplus is held until the sequence has to block anyway.
"""

from aiekit.commands import Command
from aiekit.control.sequence.ledger import Push, Queue


class Backlog(dict[Queue, list[list[Command]]]):
    """The commands of each push that is held, by its queue."""

    def holds(self, push: Push) -> bool:
        queue, number, _, _ = push
        return number > queue.pushed - len(self.get(queue, ()))

    def drain(self) -> list[Command]:
        """The transfers advance together, each by the same share of its pushes, as one may feed another."""
        shares = [(n / len(pushes), push) for pushes in self.values() for n, push in enumerate(pushes)]
        self.clear()
        return [command for _, push in sorted(shares, key=lambda share: share[0]) for command in push]
