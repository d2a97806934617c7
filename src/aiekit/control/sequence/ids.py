"""Hands out a tile's descriptor ids to the tasks of a sequence, lowest first, and takes them back."""

from collections.abc import Sequence

from xdsl.ir import Operation

from aiekit.control.sequence.channels import Channel
from aiekit.control.sequence.ledger import Ledger, Push
from aiekit.diagnostics import AiekitError, warn
from aiekit.dialects.aiex.fields import check_range
from aiekit.dialects.base import error_at, location_of, note_at


class Claim:
    """A task's ids. `epoch` counts the configurations that were loaded before it was made."""

    __slots__ = ("awaited", "channel", "epoch", "freed_at", "held", "ids", "op", "pool")

    def __init__(self, op: Operation, channel: Channel, pool: Pool, epoch: int = 0) -> None:
        self.op = op
        self.channel = channel
        self.pool = pool
        self.epoch = epoch
        self.ids: list[int] = []
        self.held = 0
        self.awaited = False
        self.freed_at: Operation | None = None

    def release(self) -> None:
        self.pool.held &= ~self.held
        self.held = 0

    def free(self, op: Operation) -> None:
        """Freeing a task after waiting for it is usual, and does nothing."""
        if self.freed_at is not None and not self.awaited:
            raise error_at(op, "this task is freed twice", note_at(self.freed_at, "it is first freed here"))
        self.freed_at = op
        self.release()


class Pool:
    """One tile's descriptors. Sets of ids are masks."""

    def __init__(self, count: int, ledger: Ledger) -> None:
        self.ledger = ledger
        self.held = 0
        # Started with no claim on them: by a transfer that names its id, or by a task that was released before.
        self.unclaimed = 0
        self.writers: list[Claim | None] = [None] * count
        self.pushes: list[Push | None] = [None] * count

    def lend(self, number: int, push: Push) -> None:
        self.pushes[number] = push
        self.unclaimed |= 1 << number

    def forget_released_writer(self, number: int) -> None:
        """A transfer replaces the descriptor, so a task that gave it back cannot run again."""
        if not self.held >> number & 1:
            self.writers[number] = None

    def claim(self, claim: Claim, wanted: Sequence[int | None]) -> list[int]:
        """An id for each descriptor of a task: the one that it names, or else a free one."""
        for number in wanted:
            if number is not None:
                self._take_named(claim, number)
        claim.ids = [self.take(claim) if number is None else number for number in wanted]
        return claim.ids

    def take(self, claim: Claim) -> int:
        free = self.available(claim.channel)
        if not free:
            self._release_older(claim)
            free = self.available(claim.channel)
            if not free:
                raise self.exhausted(claim.channel, claim.op)
        bit = free & -free
        self.held |= bit
        claim.held |= bit
        number = bit.bit_length() - 1
        self.writers[number] = claim
        return number

    def available(self, channel: Channel) -> int:
        """The ids that no task holds: if there is a choice, those that are not still running either."""
        free = channel.free_ids & ~self.held
        if free & self.unclaimed:
            pushes = (
                (number, push) for number, push in enumerate(self.pushes) if push and self.unclaimed >> number & 1
            )
            self.unclaimed = sum(1 << number for number, push in pushes if self.ledger.may_be_running(push))
            return free & ~self.unclaimed or free
        return free

    def _release_older(self, claim: Claim) -> None:
        """Loading a configuration ended every task before it, freed or not."""
        for writer in self.writers:
            if writer is not None and writer.epoch < claim.epoch:
                writer.release()

    def _take_named(self, claim: Claim, number: int) -> None:
        check_named_id(claim.op, claim.channel, number)
        if self.held >> number & 1:
            self._release_older(claim)
        holder = self.writers[number]
        if self.held >> number & 1 and holder is not None:
            message = f"descriptor {number} of tile {claim.channel.tile} is in use: free or await its task first"
            raise error_at(claim.op, message, note_at(holder.op, "this task holds it"))
        self.held |= 1 << number
        claim.held |= 1 << number
        self.writers[number] = claim

    def exhausted(self, channel: Channel, op: Operation) -> AiekitError:
        static, notes = channel.site.static_descriptors(channel.tile), []
        for number in channel.ids:
            writer = self.writers[number]
            if number in static:
                notes.append(note_at(static[number], f"descriptor {number} belongs to the configuration"))
            elif writer is not None:
                notes.append(note_at(writer.op, f"descriptor {number} is held by this task on {writer.channel.label}"))
        message = (
            f"tile {channel.tile} has run out of descriptors: {channel.label} can use ids {channel.ids[0]} to"
            f" {channel.ids[-1]}, and all are taken. Free or await a task to reuse its ids"
        )
        return error_at(op, message, *notes)


def check_named_id(op: Operation, channel: Channel, number: int) -> None:
    """An id that the user chose may be meant to replace a descriptor of the configuration, so that only warns."""
    if 0 <= number < channel.limits.descriptors and channel.free_ids >> number & 1:
        return
    check_range(op, f"the descriptor id on tile {channel.tile}", number, channel.limits.descriptors)
    static = channel.site.static_descriptors(channel.tile).get(number)
    if static is not None:
        message = f"this replaces descriptor {number} of tile {channel.tile}, which the configuration uses"
        warn(message, location_of(op), [note_at(static, "that descriptor is here")])
    else:
        message = f"{channel.label} can only run descriptors {channel.ids[0]} to {channel.ids[-1]}, not {number}"
        warn(message, location_of(op))


class Pools(dict[int, Pool]):
    """By the tile's address."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    def of(self, channel: Channel) -> Pool:
        pool = self.get(channel.tile_address)
        if pool is None:
            pool = self[channel.tile_address] = Pool(channel.limits.descriptors, self.ledger)
        return pool


class Tokens(dict[int, int]):
    """How many tokens the tasks on each channel have issued that no await has taken."""

    def issue(self, channel: Channel) -> None:
        self[channel.queue_address] = self.get(channel.queue_address, 0) + 1

    def take(self, channel: Channel, op: Operation) -> None:
        if not self.get(channel.queue_address):
            message = f"this would wait for ever: no started task on {channel.label} has a token left to issue"
            raise error_at(op, message)
        self[channel.queue_address] -= 1
