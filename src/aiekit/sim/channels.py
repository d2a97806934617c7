"""DMA channels: a queue of tasks, each a chain of descriptors that is run one or more times."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from aiekit.commands import Command
from aiekit.diagnostics import AiekitError, Note, Where
from aiekit.hardware import registers
from aiekit.hardware.devices import QUEUE_DEPTH
from aiekit.hardware.kinds import Bundle, Direction, Port, Tile
from aiekit.sim.descriptors import Descriptors, Transfer, named_descriptor
from aiekit.sim.locks import Lock
from aiekit.sim.patterns import Cursor
from aiekit.sim.scheduler import Actor, Turns, Waiters
from aiekit.sim.streams import Inlet, Outlet

if TYPE_CHECKING:
    from aiekit.sim.machine import Machine

_UNMODELLED = (
    "FoT_Mode",
    "Decompression_Enable",
    "Compression_Enable",
    "Pause_Stream",
    "Pause_Mem",
)


class Task(NamedTuple):
    first: int
    runs: int
    token: bool
    push: Command | None  # None if a control packet or a core started it
    line: Where = None  # where a core did


class Channel(Actor):
    def __init__(
        self, machine: Machine, tile: Tile, direction: Direction, number: int, descriptors: Descriptors
    ) -> None:
        super().__init__(tile, machine.scheduler)
        self.direction = direction
        self.number = number
        self.descriptors = descriptors
        self.inlet = Inlet(self, Port(Bundle.DMA, number))
        self.outlet = Outlet(self, Port(Bundle.DMA, number), machine.fabric)
        self.pad_value = 0
        self.tasks: deque[Task] = deque()  # the first is running, and the rest are the queue
        self.last_task: Task | None = None
        self.cut_short = False  # whether a reset has dropped the last task that it was given
        self.transfer: Transfer | None = None
        self.cursor: Cursor | None = None
        self.tokens = 0
        self.lost_tokens = 0
        self.finished_tasks = 0
        self.finished_transfers = 0
        self.finished_words = 0
        self._machine = machine
        self._kind = machine.hardware.kind(tile)
        self.at_host = machine.hardware.is_shim(tile)
        self.waiters: Waiters = {}  # the core, if it waits for room in the queue
        self._held_in_reset = False
        self._out_of_order = False
        self.body = self._run()

    @property
    def moved_bytes(self) -> int:
        return 4 * (self.finished_words + (self.cursor.done if self.cursor else 0))

    @property
    def name(self) -> str:
        """What the design calls the stream that this channel carries, if anything."""
        return self._machine.legend.channel(self.tile, self.direction, self.number).name

    def __str__(self) -> str:
        owner = f"{self.name}'s " if self.name else ""
        return f"{owner}{self.direction.name} {self.number} on tile {self.tile}"

    def location_of(self, task: Task | None) -> Where:
        """The line that started a task, or else the one that the channel comes from."""
        queue = registers.channel_queue(self._kind, self.direction, self.number)
        address = self._machine.hardware.address(self.tile, queue.offset)
        pushed = self._machine.origins.locate(task.push, address) if task and task.push else None
        pushed = pushed or (task.line if task else None)
        return pushed or self._machine.legend.channel(self.tile, self.direction, self.number).location

    @property
    def location(self) -> Where:
        return self.location_of(self.tasks[0] if self.tasks else self.last_task)

    def error(self, deed: str, notes: Sequence[Note] = ()) -> AiekitError:
        return AiekitError(f"{self} {deed}", self.location, notes)

    def pending_descriptors(self) -> Iterator[tuple[Task, int]]:
        """The descriptors that are running or still to run."""
        for task in self.tasks:
            under_way = self.transfer if task is self.tasks[0] and task.runs == 1 else None
            for number in self.descriptors.chain(under_way.number if under_way else task.first):
                yield task, number

    def used_descriptors(self) -> list[int]:
        """The descriptors of all that it is to run, or if that is nothing, of what it ran last."""
        if self._out_of_order:
            return [number for number in range(self.descriptors.count) if self.descriptors[number].valid_bd]
        tasks = self.tasks or filter(None, [self.last_task])
        return [number for task in tasks for number in self.descriptors.chain(task.first)]

    def locks(self, released: bool) -> set[tuple[Tile, int]]:
        """The locks that those descriptors release, or else acquire."""
        used = [self.descriptors[number] for number in self.used_descriptors()]
        if released:
            return {self.descriptors.lock_key(each.lock_rel_id) for each in used if each.lock_rel_value}
        return {self.descriptors.lock_key(each.lock_acq_id) for each in used if each.lock_acq_enable}

    @property
    def is_endless(self) -> bool:
        """Whether it runs a chain that loops."""
        return any(self.descriptors[self.descriptors.chain(task.first)[-1]].use_next_bd for task in self.tasks)

    @property
    def is_full(self) -> bool:
        return len(self.tasks) > QUEUE_DEPTH

    def push(self, word: int, core_line: Where = None) -> None:
        fields = registers.channel_queue(self._kind, self.direction, self.number).fields
        first, repeats = fields["Start_BD_ID"].read(word), fields["Repeat_Count"].read(word)
        command = None if core_line else self._machine.command
        task = Task(first, repeats + 1, bool(fields["Enable_Token_Issue"].read(word)), command, core_line)
        if self._held_in_reset:
            raise AiekitError(f"this task is dropped: {self} is held in reset", self.location_of(task))
        if self.is_full:
            raise AiekitError(
                f"this task is dropped: the queue of {self} overflows, as it already holds {QUEUE_DEPTH} tasks",
                self.location_of(task),
                [
                    Note("the channel is still running the task that starts here", self.location),
                    Note("await an earlier task, or poll the channel's Task_Queue_Size, before starting another"),
                ],
            )
        if first >= self.descriptors.count:
            raise AiekitError(f"{self} has no descriptor {first}", self.location_of(task))
        self.tasks.append(task)
        self.cut_short = False
        self.scheduler.wake(self)

    def control(self, word: int) -> None:
        fields = registers.channel_control(self._kind, self.direction, self.number).fields
        for name in _UNMODELLED:
            if name in fields and word & fields[name].mask:
                raise AiekitError(f"the simulator does not model {name}, which this sets for {self}")
        self._out_of_order = "Enable_Out_of_Order" in fields and bool(word & fields["Enable_Out_of_Order"].mask)
        self._held_in_reset = "Reset" in fields and bool(word & fields["Reset"].mask)
        if self._held_in_reset:
            self.finished_words = self.moved_bytes // 4
            if self.tasks:
                self.last_task, self.cut_short = self.tasks[0], True
            self.tasks.clear()
            self.scheduler.wake_all(self.waiters)
            self.inlet.abandon()
            self.outlet.end_packet()
            self.transfer = self.cursor = self.awaits = None
            self.body = self._run()

    def status(self) -> int:
        stalled = bool(self.tasks) and not self.scheduler.can_move(self)
        on_lock = isinstance(self.awaits, Lock)
        on_stream = "Stalled_Stream_Backpressure" if self.direction is Direction.MM2S else "Stalled_Stream_Starvation"
        return registers.channel_status(self._kind, self.direction, self.number).pack(
            Cur_BD=self.transfer.number if self.transfer else 0,
            Task_Queue_Size=max(len(self.tasks) - 1, 0),
            Channel_Running=bool(self.tasks),
            Status=2 * bool(self.tasks),
            Stalled_Lock_Acq=stalled and on_lock and not self.cursor,
            Stalled_Lock_Rel=stalled and on_lock and bool(self.cursor),
            **{on_stream: stalled and not on_lock},
        )

    def _run(self) -> Turns:
        while True:
            while not self.tasks:
                self.awaits = None
                yield
            task = self.tasks[0]
            for _ in range(task.runs):
                first = task.first
                if self._out_of_order:
                    yield from self.inlet.fill(header := Cursor.blank(4))
                    first = named_descriptor(header.contents())
                yield from self._run_chain(first)
            self._finish(task)

    def _run_chain(self, number: int | None) -> Turns:
        scheduler, timeline, receives = self.scheduler, self._machine.timeline, self.direction is Direction.S2MM
        while number is not None:
            self.transfer = transfer = self.descriptors.load(number, self)
            if scheduler.ready or not transfer.length:
                # A transfer takes time, so channels with one counting lock each get their share before any gets two.
                scheduler.wake(self)
                yield
            if lock := transfer.acquires:
                while not lock.acquire(transfer.acquired):
                    self.wait_for(lock, lock.waiters)
                    yield
            self.cursor = cursor = self.descriptors.start(transfer, self)
            began = scheduler.turns
            if receives:
                yield from self.inlet.fill(cursor)
            else:
                cursor.pad_value = self.pad_value
                if transfer.header:
                    yield from self.outlet.send(Cursor.over(transfer.header))
                yield from self.outlet.send(cursor)
                if not transfer.descriptor.tlast_suppress:
                    self.outlet.end_packet()
            if timeline:
                track = f"{self.direction.name} {self.number}"
                timeline.span(self.tile, track, self.name or "transfer", began, {"bytes": 4 * cursor.done})
            if lock := transfer.releases:
                while not lock.add(transfer.released):
                    self.wait_for(lock, lock.waiters)
                    yield
            self.cursor = None
            self.finished_words += cursor.done
            self.finished_transfers += 1
            number = None if self._out_of_order else transfer.following

    def _finish(self, task: Task) -> None:
        self.last_task = self.tasks.popleft()
        self.transfer = None
        self.finished_tasks += 1
        if self.waiters:
            self.scheduler.wake_all(self.waiters)
        if task.token and (self.at_host or self._machine.routes_tokens(self.tile)):
            self.tokens += 1
        elif task.token:
            self.lost_tokens += 1
