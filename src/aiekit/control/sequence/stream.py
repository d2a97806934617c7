"""The commands of one run of a sequence, and the state of the DMAs that they leave behind."""

from aiekit.commands import BlockWrite, Command, CreateScratchpad, LoadPdi, MaskPoll, MaskWrite, Sync, Write
from aiekit.control.sequence.backlog import Backlog
from aiekit.control.sequence.channels import Channel, Site
from aiekit.control.sequence.ids import Pool, Pools
from aiekit.control.sequence.ledger import Ledger, Push
from aiekit.diagnostics import AiekitError, Note, Where
from aiekit.hardware.access_patterns import MOST_RUNS
from aiekit.hardware.devices import QUEUE_DEPTH


def _waits_on(command: Sync | MaskPoll, channel: Channel) -> bool:
    return (
        isinstance(command, Sync)
        and (channel.direction, channel.index) == (command.direction, command.channel)
        and 0 <= channel.tile.col - command.column < command.columns
        and 0 <= channel.tile.row - command.row < command.rows
    )


class Stream:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.ledger = Ledger()
        self.pools = Pools(self.ledger)
        self.epoch = 0
        self._backlog = Backlog()
        # A load that the next one replaces, if they are equal and nothing comes between.
        self.last_load: LoadPdi | None = None
        self._scratchpad: CreateScratchpad | None = None
        self._scratchpad_comes_first = False

    @property
    def is_fresh(self) -> bool:
        """Whether a load came last, and no task from before it holds an id."""
        return isinstance(self.commands[-1], LoadPdi) and not any(pool.held for pool in self.pools.values())

    @property
    def leaves_nothing(self) -> bool:
        """Whether a load after these commands would find things as if they had not run."""
        return not (self.epoch or self._scratchpad or any(pool.held for pool in self.pools.values()))

    def write_descriptor(self, channel: Channel, pool: Pool, number: int, bits: int, location: Where) -> None:
        if (push := pool.pushes[number]) is not None:
            if self._backlog and self._backlog.holds(push):
                self.catch_up()
            self.ledger.rewrite(push, number, location)
            pool.pushes[number] = None
        address = channel.descriptor_address(number)
        self.commands.append(BlockWrite(address, bits.to_bytes(channel.descriptor_bytes, "little"), location))

    def push(self, channel: Channel, head: int, runs: int, token: bool, location: Where, earlier: int = 0) -> Push:
        """Start a task, once its channel has room for it. More runs than one push can ask for take several.

        `earlier` counts the pushes that the same op has already made.
        """
        while runs > MOST_RUNS:
            self.push(channel, head, MOST_RUNS, False, location, earlier)
            runs, earlier = runs - MOST_RUNS, earlier + 1
        queue, commands = self.ledger.queue(channel), self.commands
        # A channel holds a full queue and the task that it is running.
        if earlier > QUEUE_DEPTH:
            self._backlog.setdefault(queue, []).append(commands := [])
        elif queue in self._backlog:
            self.catch_up()
        oldest = queue.pushed - QUEUE_DEPTH
        if oldest >= queue.assumed and oldest >= queue.proven:
            commands.append(channel.wait_for_room(location))
            # The channel may hold a task that has left its queue.
            queue.proven = oldest
        if token:
            commands += channel.token_route(location)
        commands.append(channel.push(head, runs - 1, token, location))
        return self.ledger.push(queue, token, location)

    def catch_up(self) -> None:
        """Make the pushes that have been held."""
        if self._backlog:
            self.ledger.note_stop([(queue, pushes[-1][-1].location) for queue, pushes in self._backlog.items()])
            self.commands += self._backlog.drain()

    def wait(self, channel: Channel, location: Where) -> bool:
        """Whether a token is known to come."""
        self.catch_up()
        self.commands.append(channel.wait(location))
        return self.ledger.wait(self.ledger.queue(channel))

    def load(self, command: LoadPdi) -> None:
        self.catch_up()
        if self.commands and self.commands[-1] is self.last_load and self.last_load == command:
            self.commands.pop()
        self.commands.append(command)
        self.last_load = command
        self.ledger.close("the array is reset")
        self.epoch += 1
        for pool in self.pools.values():
            pool.pushes = [None] * len(pool.pushes)

    def create_scratchpad(self, command: CreateScratchpad, *, first: bool) -> None:
        """A run has one scratchpad, which the sequences that it calls share."""
        existing = self._scratchpad
        if existing is None:
            self._scratchpad = command
            self.commands.append(command)
        elif existing != command:
            message = f"this scratchpad has {command.size} bytes, but the run already has one of {existing.size}"
            raise AiekitError(message, command.location, [Note("that one is created here", existing.location)])
        self._scratchpad_comes_first |= first

    def add(self, command: Command, site: Site) -> None:
        """A command that the sequence spells out. It goes as it is, but the ledger follows what it does."""
        self.catch_up()
        self.commands.append(command)
        if isinstance(command, Write | MaskWrite):
            if (channel := site.channel_with_register(command.address)) is not None:
                self._follow_write(command, channel)
        elif isinstance(command, Sync | MaskPoll):
            queues = [queue for queue in self.ledger.queues.values() if _waits_on(command, queue.channel)]
            for queue in queues:
                self.ledger.wait(queue)
            if not queues:
                self.ledger.waits += 1

    def _follow_write(self, write: Write | MaskWrite, channel: Channel) -> None:
        queue = self.ledger.queue(channel)
        if write.address == channel.queue_address:
            push = self.ledger.push(queue, bool(write.value & channel.token_bit), write.location)
            queue.is_counted = False
            if (head := channel.queue.fields["Start_BD_ID"].read(write.value)) in channel.ids:
                self.pools.of(channel).lend(head, push)
        elif write.value & channel.reset_bit:
            queue.proven = queue.pushed
            queue.tokens.clear()

    def finish(self) -> None:
        self.catch_up()
        self.ledger.close("the sequence ends")
        if self._scratchpad_comes_first and self._scratchpad is not None:
            self.commands.remove(self._scratchpad)
            self.commands.insert(0, self._scratchpad)
