"""What a sequence knows of the tasks that it has pushed, and the races that follow from what it does not.

A channel runs its tasks in order, and a wait takes the oldest token, so it proves that task and those before it done.
A wait on another channel may prove more, through the cores: an output cannot end before its input. The warnings here
are given only where no such wait came between.
"""

from collections import deque
from typing import TYPE_CHECKING

from aiekit.diagnostics import Note, Where, warn
from aiekit.hardware.kinds import Direction

if TYPE_CHECKING:
    from aiekit.control.sequence.channels import Channel

# No transfer moves nothing, so this can stand for the size of one whose end is not known.
UNKNOWN_SIZE = 0


class Queue:
    """One channel's tasks, numbered from 1 in the order pushed."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.pushed = 0
        self.proven = 0  # the last task that a token or a poll shows to be done
        self.assumed = 0  # the last that the sequence treats as done, by freeing it or reusing its descriptor
        self.tokens: deque[int] = deque()
        self.waits = 0
        # Of the transfers that `record` was told of:
        self.last: Push | None = None
        self.moved = 0
        self.element_bits = 8
        self.is_counted = True  # whether `moved` is all that the channel moves


# A task's queue, its number there, how many waits on other channels came before it, and where it was pushed.
Push = tuple[Queue, int, int, Where]


def record(push: Push, channel: Channel, moved: int, element_bits: int) -> None:
    """Note the bytes that a transfer moves, for the checks at the end."""
    queue = push[0]
    queue.channel, queue.last, queue.element_bits = channel, push, element_bits
    queue.moved += moved
    if moved == UNKNOWN_SIZE:
        queue.is_counted = False


def treat_as_done(push: Push) -> None:
    queue, number, _, _ = push
    if number > queue.assumed:
        queue.assumed = number


class Ledger:
    def __init__(self) -> None:
        self.queues: dict[int, Queue] = {}
        self.waits = 0
        # The split transfers that the sequence last stopped for, and the waits before that.
        self._stop: tuple[dict[Queue, Where], int] | None = None

    def queue(self, channel: Channel) -> Queue:
        queue = self.queues.get(channel.queue_address)
        if queue is None:
            queue = self.queues[channel.queue_address] = Queue(channel)
        return queue

    def push(self, queue: Queue, token: bool, location: Where) -> Push:
        if self._stop:
            self._check_not_held_up(queue, location, *self._stop)
        queue.pushed += 1
        if token:
            queue.tokens.append(queue.pushed)
        return queue, queue.pushed, self.waits - queue.waits, location

    def note_stop(self, transfers: list[tuple[Queue, Where]]) -> None:
        """The sequence blocks until these split transfers are nearly done."""
        self._stop = dict(transfers), self.waits

    def _check_not_held_up(self, queue: Queue, location: Where, transfers: dict[Queue, Where], waits: int) -> None:
        if queue in transfers:
            return
        self._stop = None
        for overfull, pushed_at in transfers.items() if waits == self.waits else ():
            message = (
                f"this transfer takes more pushes than {overfull.channel.label} holds, and the sequence has to"
                " stop until most are done: start what they depend on sooner"
            )
            warn(message, pushed_at, [Note("this transfer is started only then", location)])

    def wait(self, queue: Queue) -> bool:
        """Take a token. Whether there was one."""
        self.waits += 1
        queue.waits += 1
        if not queue.tokens:
            return False
        queue.proven = max(queue.proven, queue.tokens.popleft())
        return True

    def may_be_running(self, push: Push) -> bool:
        queue, number, other_waits, _ = push
        return number > queue.proven and other_waits == self.waits - queue.waits

    def rewrite(self, push: Push, descriptor: int, location: Where) -> None:
        """The descriptor that a task ran is written again."""
        treat_as_done(push)
        if self.may_be_running(push):
            queue, _, _, pushed_at = push
            message = (
                f"descriptor {descriptor} of tile {queue.channel.tile} is rewritten while it may be in use:"
                f" no wait so far covers its transfer on {queue.channel.label}"
            )
            warn(message, location, [Note("the transfer is started here", pushed_at)])

    def close(self, how: str) -> None:
        """The sequence ends, or resets the array."""
        for queue in self.queues.values():
            self._check_outstanding(queue, how)
            _check_whole_objects(queue)
        self.queues.clear()
        self._stop = None

    def _check_outstanding(self, queue: Queue, how: str) -> None:
        channel, last = queue.channel, queue.last
        if last is None or not channel.is_shim or channel.direction == Direction.MM2S:
            return
        _, number, _, pushed_at = last
        if self.may_be_running(last) or (queue.tokens and number > max(queue.proven, queue.assumed)):
            unread = f" (tokens not waited for: {len(queue.tokens)})" if queue.tokens else ""
            warn(f"{how} with this transfer from {channel.label} to the host outstanding{unread}", pushed_at)


def _check_whole_objects(queue: Queue) -> None:
    size, bits = queue.channel.object_bytes, queue.element_bits
    if queue.last is None or not size or not queue.is_counted or not queue.moved % size:
        return
    unit, scale = ("elements", bits // 8) if bits % 8 == 0 and size % (bits // 8) == 0 else ("bytes", 1)
    outcome = "never handed on" if queue.channel.direction == Direction.MM2S else "left partly read"
    message = (
        f"the sequence moves {queue.moved // scale} {unit} through {queue.channel.label}, whose objects hold"
        f" {size // scale}: it ends inside an object, which is {outcome}"
    )
    *_, pushed_at = queue.last
    warn(message, pushed_at)
