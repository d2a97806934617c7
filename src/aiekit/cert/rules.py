"""The rules that a CERT program must keep, or else hang the firmware. Each rule yields its errors; all are applied."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from aiekit.cert import isa
from aiekit.cert.isa import Opcode
from aiekit.cert.program import NO_BUILT_IN_SECTIONS, Instruction, Job, Page, PageKind, Program, registers_used
from aiekit.diagnostics import AiekitError, Note, raise_all
from aiekit.hardware.devices import Device

MASK_BITS = 32
MOST_ERRORS = 20

Errors = Iterator[AiekitError]


class Use(NamedTuple):
    """An instruction, its controller and job, and what it runs beside: its page, or its job if it has no page."""

    step: Instruction
    controller: int
    job: Job
    scope: int

    @property
    def barrier(self) -> int:
        return int(self.step.operands[0]) - isa.BARRIERS[self.step.opcode].first


class Survey:
    """The uses of the instructions that rules are about. Sections count as controller 0's."""

    def __init__(self, program: Program, hardware: Device) -> None:
        self.program, self.hardware = program, hardware
        self.pages = [(group.controller, page) for group in program.groups for page in group.pages]
        self.pages += [(0, page) for section in program.sections.values() for page in section.pages]
        self.present = {group.controller for group in program.groups if group.attached or group.pages}
        self.present |= {0} if program.sections else set()
        self.running = sorted({group.controller for group in program.groups if group.pages})
        watched = (*isa.BARRIERS, isa.WAIT_TCTS, *isa.WHOLE_PAGE, isa.WAIT_UC_DMA)
        self.uses: dict[Opcode, list[Use]] = {opcode: [] for opcode in watched}
        for controller, page in self.pages:
            for job in page.jobs:
                scope = id(job if page.kind is PageKind.LOOSE else page)
                for step in [step for step in job.body if step.opcode in self.uses]:
                    if step.opcode is not isa.WAIT_TCTS or len(page.jobs) > 1:
                        self.uses[step.opcode].append(Use(step, controller, job, scope))


def check(program: Program, hardware: Device) -> Survey:
    survey = Survey(program, hardware)
    raise_all([error for rule in RULES for error in islice(rule(survey), MOST_ERRORS)])
    return survey


def _controllers_exist(survey: Survey) -> Errors:
    count = min(survey.hardware.microcontrollers, MASK_BITS)
    for group in survey.program.groups:
        if group.attached and not 0 <= group.controller < count:
            has = f"only microcontrollers 0 to {count - 1}" if count else "no microcontroller"
            yield AiekitError(f"CERT cannot run on {group.controller}: {survey.hardware} offers {has}", group.location)


def _local_barriers_share_a_page(survey: Survey) -> Errors:
    firsts: dict[tuple[int, int], Use] = {}
    for use in survey.uses[isa.LOCAL_BARRIER]:
        first = firsts.setdefault((use.controller, use.barrier), use)
        if first.scope != use.scope:
            message = f"all users of local barrier {use.barrier} on controller {use.controller} must share one page"
            yield AiekitError(message, use.step.location, [Note("its first use is on another", first.step.location)])


def _one_job_waits_on_a_channel(survey: Survey) -> Errors:
    firsts: dict[tuple[int, ...], Use] = {}
    for use in survey.uses[isa.WAIT_TCTS]:
        tile, actor, _ = use.step.operands
        first = firsts.setdefault((use.scope, tile, actor), use)
        if first.job is not use.job:
            message = f"two jobs of one page wait on tile {tile}, actor {actor}; the firmware keeps one count for it"
            yield AiekitError(message, use.step.location, [Note("the other waits here", first.step.location)])


def _preemption_points_agree(survey: Survey) -> Errors:
    points: dict[int, list[int]] = {controller: [] for controller in sorted(survey.present)}
    for use in survey.uses[isa.PREEMPT]:
        points[use.controller].append(use.step.operands[0])
    lowest = min(points, default=0)
    for controller, found in points.items():
        if sorted(found) != sorted(points[lowest]):
            group = next(group for group in survey.program.groups if group.controller == controller)
            message = f"controller {controller} has the preemption points {sorted(found)[:16]}"
            yield AiekitError(f"{message}, but controller {lowest} has {sorted(points[lowest])[:16]}", group.location)


def _remote_barriers_meet(survey: Survey) -> Errors:
    meetings: dict[int, list[Use]] = {}
    for use in survey.uses[isa.REMOTE_BARRIER]:
        meetings.setdefault(use.barrier, []).append(use)
    for barrier, uses in meetings.items():
        name, first = f"remote barrier {barrier}", uses[0].step
        mask = first.operands[1]
        if any(use.step.operands[1] != mask for use in uses):
            yield from (AiekitError(f"the uses of {name} disagree on its party mask", u.step.location) for u in uses)
            continue
        parties = [controller for controller in range(MASK_BITS) if mask >> controller & 1]
        for use in (use for use in uses if use.controller not in parties):
            yield AiekitError(
                f"the party mask leaves out controller {use.controller}, which runs this", use.step.location
            )
        arrivals = Counter(use.controller for use in uses)
        for controller, times in arrivals.items():
            if times > 1:
                yield AiekitError(
                    f"controller {controller} uses {name} {times} times, but may only once", first.location
                )
        for controller in (controller for controller in parties if controller not in arrivals):
            why = f"never reaches {name}" if controller in survey.present else "has no code"
            yield AiekitError(f"this would wait for ever for controller {controller}, which {why}", first.location)


def _barriers_exist(survey: Survey) -> Errors:
    for opcode, (kind, _, _, count, _) in isa.BARRIERS.items():
        for use in survey.uses[opcode]:
            if not 0 <= use.barrier < count:
                yield AiekitError(f"{kind} barriers go from 0 to {count - 1}, not to {use.barrier}", use.step.location)


def _barriers_fit_the_tables(survey: Survey) -> Errors:
    for opcode, (kind, _, _, count, _) in isa.BARRIERS.items():
        used = Counter(controller for controller, _ in {(use.controller, use.barrier) for use in survey.uses[opcode]})
        for controller, different in sorted(used.items()):
            if different > count:
                message = f"controller {controller} uses {different} {kind} barriers, but the firmware has {count}"
                yield AiekitError(message, survey.program.location)


def _jobs_have_slots(survey: Survey) -> Errors:
    for page in (page for _, page in survey.pages if page.kind is not PageKind.LOOSE):
        yield from _slot_clashes(page)


def _slot_clashes(page: Page) -> Errors:
    owners: dict[int, Job] = {}
    for job in page.jobs:
        owner = owners.setdefault(job.number % isa.JOB_SLOTS, job)
        if owner is not job:
            message = f"jobs {owner.number} and {job.number} of one page have equal ids modulo {isa.JOB_SLOTS}"
            yield AiekitError(message, job.location, [Note("so this job would lose its slot", owner.location)])


def _dma_waits_have_handles(survey: Survey) -> Errors:
    for job in dict.fromkeys(use.job for use in survey.uses[isa.WAIT_UC_DMA]):
        writers: dict[int, Opcode] = {}
        for step in (step for step in job.body if step.opcode in isa.REGISTER_OPERANDS):
            read, written = registers_used(step)
            if step.opcode is isa.WAIT_UC_DMA and read[0] >= isa.JOB_REGISTERS:
                yield AiekitError(f"a transfer's handle must be in r0 to r{isa.JOB_REGISTERS - 1}", step.location)
            elif step.opcode is isa.WAIT_UC_DMA and writers.get(read[0]) is not isa.UC_DMA_WRITE_DES:
                message = f"r{read[0]} holds no handle: this job must last write it with uc_dma_write_des"
                yield AiekitError(message, step.location)
            writers |= dict.fromkeys(written, step.opcode)


def numbers_fit(survey: Survey) -> Errors:
    """All that it takes for a program to have a text."""
    yield from _barriers_exist(survey)
    for group in (group for group in survey.program.groups if not 0 <= group.controller <= isa.LARGEST_CONTROLLER):
        yield AiekitError(
            f"controllers go from 0 to {isa.LARGEST_CONTROLLER}, not to {group.controller}", group.location
        )
    for job in (job for _, page in survey.pages for job in page.jobs if not 0 <= job.number <= isa.JOB.largest):
        yield AiekitError(f"job ids go from 0 to {isa.JOB.largest}, not to {job.number}", job.location)


def sections_exist(survey: Survey) -> Errors:
    for step in (use.step for opcode in isa.WHOLE_PAGE for use in survey.uses[opcode]):
        for label in (label for label in step.operands[1:] if label not in survey.program.sections):
            hint = NO_BUILT_IN_SECTIONS if step.opcode is isa.PREEMPT else ""
            yield AiekitError(f"there is no aiex.cert.section @{label}{hint}", step.location)


RULES = (
    _controllers_exist,
    _local_barriers_share_a_page,
    _one_job_waits_on_a_channel,
    _preemption_points_agree,
    _remote_barriers_meet,
    _barriers_exist,
    _barriers_fit_the_tables,
    _jobs_have_slots,
    _dma_waits_have_handles,
)
