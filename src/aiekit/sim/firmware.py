"""Runs a CERT ELF as the firmware's specification describes it.

Each controller takes its pages one after another, and a page ends when all its jobs have. Instructions that touch the
array become the commands that a transaction would hold, so both kinds of program meet the same machine.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from aiekit.cert import isa
from aiekit.cert.decoder import DecodedJob, DecodedPage, decode
from aiekit.cert.targets import Target
from aiekit.commands import BlockWrite, Command, LoadPdi, MaskPoll, MaskWrite, Sync, Write
from aiekit.diagnostics import AiekitError, ByteLocation, Where
from aiekit.formats.elf.patches import AIE2PS_DESCRIPTOR, AIE4_DESCRIPTOR
from aiekit.sim.controller import Controller
from aiekit.sim.hangs import Stall
from aiekit.sim.jobs import Barriers, Steps, Thread, interleave
from aiekit.sim.transactions import Binary

DEEPEST_SECTION = 4

_WORD = 0xFFFF_FFFF


class Firmware:
    """`loads` names the device of each LOAD_PDI in the order that they run, as far as that is known."""

    def __init__(self, elf: Binary, target: Target | None, device: str, loads: Iterable[str | None]) -> None:
        image, *others = decode(elf.data, elf.name)
        if others:
            raise AiekitError(f"this ELF holds {len(others) + 1} programs; give one", ByteLocation(elf.name, 0))
        self.pages = image.pages
        self.target = target or image.target
        self.loads = iter(loads)
        self.barriers = Barriers()
        self._device = device

    def run(self, controller: Controller) -> None:
        controller.machine.reset(self._device)
        threads = [Thread() for _ in self.pages]
        for thread, number in zip(threads, self.pages):
            thread.steps = _Microcontroller(self, controller, number).run_scope(0, 0)
        for blocked in interleave(threads):
            if blocked:
                controller.watchdog.wait(blocked)


class _RunningPage(NamedTuple):
    page: DecodedPage
    body: bytearray
    depth: int  # how many loads it lies within
    threads: list[Thread]
    deferred: dict[int, DecodedJob]


class _Microcontroller:
    def __init__(self, firmware: Firmware, controller: Controller, number: int) -> None:
        self.firmware = firmware
        self.controller = controller
        self.number = number
        self.shared_registers = [0] * (isa.REGISTERS - isa.JOB_REGISTERS)
        self.last_pdi: tuple[int, int] | None = None  # its id and first page
        self.last_cores: int | None = None

    def run_scope(self, index: int, depth: int) -> Steps:
        for page in self.firmware.pages[self.number][index:]:
            running = _RunningPage(page, self._patched(page), depth, [], {})
            for job in page.jobs:
                if job.opener is isa.START_JOB:
                    running.threads.append(_Job(self, running, job))
                elif job.opener is isa.START_JOB_DEFERRED:  # the third kind runs only after a preemption
                    running.deferred[job.number] = job
            yield from interleave(running.threads)
            if not page.continues:
                return

    def _patched(self, page: DecodedPage) -> bytearray:
        """The page with its relocations applied, as the runtime does it. APPLY_OFFSET_57 then has nothing left to do.

        On the npu descriptors that are modelled, an address lies in words 1 and 2 whichever the target.
        """
        body = bytearray(page.body + bytes(AIE2PS_DESCRIPTOR.reach))
        for offset, symbol, kind, addend, _ in page.relocations:
            if kind not in (AIE2PS_DESCRIPTOR.kind, AIE4_DESCRIPTOR.kind) or not symbol.isdecimal():
                message = f"the simulator supplies only the arguments' addresses, not '{symbol}' (relocation {kind})"
                raise AiekitError(message, page.location(offset))
            AIE2PS_DESCRIPTOR.add(body, offset, self.controller.host_address(int(symbol)) + addend)
        return body


class _Job(Thread):
    def __init__(self, owner: _Microcontroller, running: _RunningPage, decoded: DecodedJob) -> None:
        super().__init__()
        self._owner = owner
        self._controller = owner.controller
        self._running = running
        self._page = running.page
        self._decoded = decoded
        self._registers = [0] * isa.JOB_REGISTERS
        self._where: Where = None
        self.steps = self._run()

    def _run(self) -> Steps:
        for opcode, operands, offset in self._decoded.steps:
            self._where = self._page.location(offset)
            if opcode is isa.LOAD_CORES_CP:
                if operands[0] == self._owner.last_cores:
                    return  # the rest of the job is the loading
                self._owner.last_cores = operands[0]
            elif opcode not in _EFFECTS:
                raise AiekitError(f"the simulator does not model {opcode}", self._where)
            elif steps := _EFFECTS[opcode](self, *operands):
                yield from steps

    def _issue(self, command: Command) -> Steps:
        command.location = self._where
        return ([blocked] for blocked in self._controller.issue(command))

    def _bank(self, register: int) -> tuple[list[int], int]:
        if register >= isa.REGISTERS:
            raise AiekitError(f"there is no register r{register}", self._where)
        own = register < isa.JOB_REGISTERS
        return (self._registers, register) if own else (self._owner.shared_registers, register - isa.JOB_REGISTERS)

    def _get(self, register: int) -> int:
        bank, index = self._bank(register)
        return bank[index]

    def _set(self, register: int, value: int) -> None:
        bank, index = self._bank(register)
        bank[index] = value & _WORD

    def _read(self, address: int) -> int:
        return self._controller.read(address, self._where)

    def _write_indirect(self, flags: int, address: int, value: int) -> Steps:
        address = self._get(address) if flags & isa.ADDRESS_IN_REGISTER else address
        return self._issue(Write(address, self._get(value) if flags & isa.VALUE_IN_REGISTER else value))

    def _push(self, offset: int) -> Steps:
        """The controller's DMA is done at once, so its handles need no waiting for."""
        for address, source, words, _, external in self._page.chain(offset):
            if external or not 0 <= source <= len(self._page.body) - 4 * words:
                raise AiekitError("a descriptor of this chain copies from outside its page", self._where)
            yield from self._issue(BlockWrite(address, bytes(self._running.body[source : source + 4 * words])))

    def _wait_for_tokens(self, packed: int, actor: int, count: int) -> Steps:
        tile, target = isa.numbered_tile(packed), self._owner.firmware.target
        channel = target.channel(self._controller.machine.hardware.kind(tile), actor)
        if channel is None:
            raise AiekitError(f"tile {tile} has no actor {actor} on {target.name}", self._where)
        for _ in range(count):
            yield from self._issue(Sync(*tile, *channel))

    def _stall(self, reason: str) -> Stall:
        return Stall(f"job {self._decoded.number} of controller {self._owner.number}", reason, [], self._where)

    def _local_barrier(self, barrier: int, parties: int) -> Steps:
        key = "local", self._owner.number, barrier
        return self._owner.firmware.barriers.meet(key, parties, self._stall(f"local barrier {barrier}"))

    def _remote_barrier(self, barrier: int, mask: int) -> Steps:
        name = f"remote barrier {barrier - 1}"
        if not mask >> self._owner.number & 1:
            raise AiekitError(
                f"the mask of {name} leaves out controller {self._owner.number}, which uses it", self._where
            )
        return self._owner.firmware.barriers.meet((name, mask), mask.bit_count(), self._stall(name))

    def _meet_all(self, name: str) -> Steps:
        firmware = self._owner.firmware
        return firmware.barriers.meet(name, len(firmware.pages), self._stall(name))

    def _exclusively(self, steps: Steps) -> Steps:
        self.alone = True
        yield from steps
        self.alone = False

    def _section(self, page: int) -> Steps:
        if self._running.depth == DEEPEST_SECTION:
            raise AiekitError(f"sections load each other more than {DEEPEST_SECTION} deep", self._where)
        return self._owner.run_scope(page, self._running.depth + 1)

    def _load_pdi(self, number: int, page: int) -> Steps:
        """All controllers meet, the first resets the array, each writes its part, and they meet again."""
        owner = self._owner
        skipped = owner.last_pdi is not None and owner.last_pdi[0] == number
        owner.last_pdi = number, page
        yield from self._meet_all("the start of a load")
        if owner.number == min(owner.firmware.pages):
            command, device = LoadPdi(number, location=self._where), next(owner.firmware.loads, None)
            if skipped:
                self._controller.record(command)
            else:
                self._controller.reset(command, device)
        yield from self._meet_all("the reset of a load")
        if not skipped:
            yield from self._section(page)
        yield from self._meet_all("the end of a load")

    def _load_last_pdi(self) -> Steps:
        if self._owner.last_pdi is None:
            raise AiekitError("no LOAD_PDI has run before this", self._where)
        return self._section(self._owner.last_pdi[1])

    def _load_cores(self, number: int, page: int) -> Steps:
        if number != self._owner.last_cores:
            self._owner.last_cores = number
            yield from self._section(page)
        yield from self._meet_all("the end of a load")

    def _launch_job(self, number: int) -> None:
        running = self._running
        if number not in running.deferred:
            raise AiekitError(f"this page has no deferred job {number} left to launch", self._where)
        running.threads.append(_Job(self._owner, running, running.deferred.pop(number)))

    def _release_and_acquire(self, release: int, acquire: int) -> Steps:
        """Reading a lock's request address makes the request, and gives whether it was granted."""
        self._read(release)
        yield from self._issue(MaskPoll(acquire, 1, 1))


def _nothing(*_: object) -> None:
    return None


_EFFECTS: Mapping[isa.Opcode, Callable[..., Any]] = {
    isa.WRITE_32: lambda job, address, value: job._issue(Write(address, value)),
    isa.MASK_WRITE_32: lambda job, address, mask, value: job._issue(MaskWrite(address, value, mask)),
    isa.POLL_32: lambda job, address, value: job._issue(MaskPoll(address, value, _WORD)),
    isa.MASK_POLL_32: lambda job, address, mask, value: job._issue(MaskPoll(address, value, mask)),
    isa.WRITE_32_D: _Job._write_indirect,
    isa.READ_32: lambda job, register, address: job._set(register, job._read(address)),
    isa.READ_32_D: lambda job, address, register: job._set(register, job._read(job._get(address))),
    isa.MOV: _Job._set,
    isa.ADD: lambda job, register, value: job._set(register, job._get(register) + value),
    isa.UC_DMA_WRITE_DES: lambda job, _, offset: job._push(offset),
    isa.UC_DMA_WRITE_DES_SYNC: _Job._push,
    isa.WAIT_TCTS: _Job._wait_for_tokens,
    isa.YIELD: lambda _: [[]],
    isa.LAUNCH_JOB: _Job._launch_job,
    isa.LOCAL_BARRIER: _Job._local_barrier,
    isa.REMOTE_BARRIER: _Job._remote_barrier,
    isa.REL_ACQ_SYNC: lambda job, *addresses: job._exclusively(job._release_and_acquire(*addresses)),
    isa.LOAD_PDI: lambda job, *section: job._exclusively(job._load_pdi(*section)),
    isa.LOAD_LAST_PDI: lambda job: job._exclusively(job._load_last_pdi()),
    isa.LOAD_CORES: lambda job, *section: job._exclusively(job._load_cores(*section)),
    isa.PREEMPT: lambda job, point, *_: job._exclusively(job._meet_all(f"preemption point {point}")),
    **dict.fromkeys(
        (isa.WAIT_UC_DMA, isa.APPLY_OFFSET_57, isa.NOP, isa.SLEEP, isa.SAVE_TIMESTAMPS, isa.SAVE_REGISTER), _nothing
    ),
}
