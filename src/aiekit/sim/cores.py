"""Cores: compiled code that runs until it needs the array, and the cascades between neighbours."""

from collections import deque
from typing import TYPE_CHECKING

from aiekit.cores.host.core import HostCore
from aiekit.cores.host.program import HostProgram
from aiekit.cores.host.state import Stop
from aiekit.diagnostics import AiekitError, Where, remark
from aiekit.hardware import registers
from aiekit.hardware.kinds import Bundle, Port, Tile
from aiekit.hardware.switches import neighbour
from aiekit.sim.patterns import Cursor
from aiekit.sim.scheduler import STEPS_PER_TURN, Actor, Turns, Waiters
from aiekit.sim.streams import Inlet, Outlet

if TYPE_CHECKING:
    from aiekit.sim.machine import Machine

# Two values wait at the sending core, and two at the receiving one.
CASCADE_DEPTH = 4

_PORT = Port(Bundle.Core, 0)
_CASCADE_SIDES = {"Input": (Bundle.North, Bundle.West), "Output": (Bundle.South, Bundle.East)}


class Cascade:
    def __init__(self, source: Tile, dest: Tile) -> None:
        self.source = source
        self.dest = dest
        self.values: deque[bytes] = deque()
        self.waiters: Waiters = {}


class Core(Actor):
    def __init__(self, machine: Machine, tile: Tile) -> None:
        super().__init__(tile, machine.scheduler)
        self.inlet = Inlet(self, _PORT)
        self.outlet = Outlet(self, _PORT, machine.fabric)
        self.program: HostProgram | None = None
        self.code: HostCore | None = None
        self.enabled = False
        self.done = False
        self.streak = 0  # the work that it has done since it last had to wait
        self._machine = machine
        self._control = 0
        self.body = self._run()

    def __str__(self) -> str:
        return f"core {self.tile}"

    @property
    def location(self) -> Where:
        return (self.code and self.code.location) or (self.program.location if self.program else None)

    def locks(self, released: bool) -> set[tuple[Tile, int]]:
        """The locks that it may release, or else acquire."""
        return self.program.locks(released) if self.program else set()

    def control(self, word: int) -> None:
        bits = registers.core_control().unpack(word)
        self._control = word
        self.enabled = bool(bits["Enable"] and not bits["Reset"])
        if bits["Reset"]:
            self.inlet.abandon()
            self.code, self.done, self.awaits, self.streak = None, False, None, 0
            self.body = self._run()
        elif self.enabled:
            self._machine.cores_started = True
            self.scheduler.wake(self)

    def status(self) -> int:
        control = registers.core_control().unpack(self._control)
        return registers.core_register("Core_Status").pack(Core_Done=self.done, **control)

    def _load(self) -> HostCore | None:
        machine = self._machine
        found = machine.programs.find(self.tile, machine.tile(self.tile).program, machine.legend.device)
        if len({one.tag for one in found}) > 1:
            devices = ", ".join(f"@{one.device}" for one in found)
            raise AiekitError(f"{self} is enabled with no program that says which to run of those in {devices}")
        if not found:
            machine.warn_once(self.tile, lambda: (f"{self} is enabled, but the design has no program for it", None, ()))
            return None
        if len(found) == 1:  # a configuration that is written out in the sequence is known only by its cores
            machine.name_as(found[0].device)
        self.program = found[0].program
        return HostCore(self.program, machine.memories.__getitem__, machine.locks.array)

    def _run(self) -> Turns:
        while not self.enabled:
            yield
        self.code = self._load()
        if self.code:
            yield from self._execute(self.code)
        self.done, self.enabled, self.awaits = True, False, None
        self._machine.tile(self.tile).registers[registers.core_control().offset] = self._control = 0
        while True:
            yield

    def _execute(self, code: HostCore) -> Turns:
        scheduler, locks, timeline = self.scheduler, self._machine.locks, self._machine.timeline
        credit = paid_in = 0
        while True:
            if paid_in != scheduler.round:
                credit, paid_in = min(credit, 0) + scheduler.allowance, scheduler.round
            if credit <= 0 or not self.enabled:
                if self.enabled:
                    scheduler.resting[self] = None
                yield
                continue
            stop = code.step(credit)
            steps = code.steps_taken
            credit -= steps
            scheduler.steps += steps
            for key in code.changed_locks():
                if waiters := locks[key].waiters:
                    scheduler.wake_all(waiters)
            if timeline and (steps or stop is Stop.KERNEL):
                name = code.kernel.name if stop is Stop.KERNEL else "run"
                timeline.span(self.tile, "core", name, scheduler.turns, {"loop iterations": steps})
            if stop is Stop.LOCK or stop is Stop.OVERFLOW:
                lock = locks[code.awaited_lock]
                self.wait_for(lock, lock.waiters)
                self.streak = 0
                yield
            elif stop is Stop.OUT_OF_STEPS:
                self.streak += steps
                credit = min(credit, 0)
            elif stop is Stop.DONE:
                return
            else:
                yield from self._serve(code, stop)

    def _serve(self, code: HostCore, stop: Stop) -> Turns:
        """Do what the core stopped for, and then let the others have their turn."""
        if stop is Stop.FAULT:
            raise code.fault()
        if stop is Stop.KERNEL:
            self.streak += code.steps_taken + STEPS_PER_TURN
            self._machine.programs.call_kernel(code, self.tile)
        elif stop is Stop.DEBUG:
            remark(f"{self}: aie.debug gives {code.debug_value()}", code.location)
        elif stop is Stop.QUEUE:
            yield from self._use_queue(code)
        else:
            self.streak = 0
            yield from self._exchange(code, stop)
        self.awaits = None
        self.scheduler.wake(self)
        yield

    def _use_queue(self, code: HostCore) -> Turns:
        state, bus = self._machine.tile(self.tile), registers.core_register("Core_Processor_Bus")
        if not bus.fields["Enable"].read(state.registers.get(bus.offset, 0)):
            raise AiekitError(f"{self} stalls on its processor bus, which is not enabled", code.location)
        direction, number, word = code.queue_request
        channel = state.channel(direction, number)
        self.streak += code.steps_taken + STEPS_PER_TURN
        if word is not None:
            channel.push(word, code.location)
        while word is None and channel.is_full:
            self.streak = 0
            self.wait_for(channel, channel.waiters)
            yield

    def _exchange(self, code: HostCore, stop: Stop) -> Turns:
        if stop is Stop.GET_STREAM:
            yield from self.inlet.fill(cursor := Cursor.blank(code.transfer_size))
            code.receive(cursor.contents())
        elif stop is Stop.PUT_STREAM:
            yield from self.outlet.send(Cursor.over(code.sent()))
        else:
            puts = stop is Stop.PUT_CASCADE
            cascade = self.cascade("Output" if puts else "Input")
            while len(cascade.values) == (CASCADE_DEPTH if puts else 0):
                self.wait_for(cascade, cascade.waiters)
                yield
            if puts:
                cascade.values.append(code.sent())
            else:
                code.receive(cascade.values.popleft())
            self.scheduler.wake_all(cascade.waiters)

    def cascade(self, end: str) -> Cascade:
        """The cascade that the core's register selects for its "Input" or "Output"."""
        register = registers.core_register("Accumulator_Control")
        choice = register.fields[end].read(self._machine.tile(self.tile).registers.get(register.offset, 0))
        other = neighbour(self.tile, _CASCADE_SIDES[end][choice])
        ends = (other, self.tile) if end == "Input" else (self.tile, other)
        if ends not in self._machine.cascades:
            self._machine.cascades[ends] = Cascade(*ends)
        return self._machine.cascades[ends]
