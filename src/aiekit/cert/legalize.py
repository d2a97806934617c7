"""Puts every job on a page that the firmware can run, keeping each controller's order."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import count, pairwise

from aiekit.cert import isa
from aiekit.cert.paging import Fill, cut_page
from aiekit.cert.program import Block, Group, Instruction, Job, Page, PageKind, Program, chain, descriptors_of
from aiekit.cert.steps import TIES, Steps
from aiekit.diagnostics import AiekitError, Note


def legalize(program: Program, fill: Fill) -> None:
    """Afterwards the program's first group holds the configuration's pages, if there are any."""
    for group in program.groups:
        group.pages[:] = [formed for page in group.pages for formed in _form_pages(page)]
    for section in program.sections.values():
        section.pages[:] = [formed for page in section.pages for formed in _form_pages(page, together=False)]
    _put_configuration_first(program)

    numbers = count(max((job.number for job in _jobs(program)), default=0) + 1)
    for pages in program.page_lists():
        pages[:] = [isolated for page in pages for isolated in _isolate(page, numbers)]
    _cut_pages(program, fill)
    for page in (page for pages in program.page_lists() for page in pages):
        _give_slots(page)
    for job in _jobs(program):
        _merge_chains(job)
    program.chains = [block for block in program.chains if block.is_chain]


def _jobs(program: Program) -> Iterator[Job]:
    return (job for pages in program.page_lists() for page in pages for job in page.jobs)


def _form_pages(run: Page, together: bool = True) -> list[Page]:
    """Loose jobs share a page, unless two would wait on one channel. The configuration has its page to itself."""
    if run.kind is not PageKind.LOOSE:
        return [run]
    pages: list[Page] = []
    awaited: set[tuple[int, ...]] = set()
    for job in run.jobs:
        actors = {step.operands[:2] for step in job.body if step.opcode is isa.WAIT_TCTS}
        kind = PageKind.IMPLICIT if together and not job.configures else PageKind.WRITTEN
        joins = pages and kind is pages[-1].kind is PageKind.IMPLICIT and len(pages[-1].jobs) < isa.JOB_SLOTS
        if not joins or actors & awaited:
            pages.append(Page([], job.location, kind, job.origin))
            awaited = set()
        pages[-1].jobs.append(job)
        awaited |= actors
    return pages


def _put_configuration_first(program: Program) -> None:
    first = Group(0, [])
    for group in (group for group in program.groups if group.controller == 0):
        pages, group.pages[:] = list(group.pages), []
        for page in pages:
            (first if any(job.configures for job in page.jobs) else group).pages.append(page)
    program.groups.insert(0, first)


def _isolate(page: Page, numbers: Iterator[int]) -> list[Page]:
    """Give each LOAD_PDI and PREEMPT a page. What its job does before and after it gets a page each, too."""
    steps = Steps(page)
    loners = [position for position, step in enumerate(steps.steps) if step.opcode in isa.WHOLE_PAGE]
    if not loners or len(steps.steps) == 1:
        return [page]
    cuts = {0, len(steps.steps)}
    for position in loners:
        job, loner = steps.job_at(position), steps.steps[position]
        around = (steps.starts[job], position, position + 1, steps.starts[job + 1])
        if parted := max(steps.ties[cut] for cut in around):
            message = f"this job's {loner.opcode} needs a page to itself, but that would part {TIES[parted]}"
            raise AiekitError(message, page.jobs[job].location, [Note(f"the {loner.opcode} is here", loner.location)])
        cuts.update(around)
    pages = []
    for start, stop in pairwise(sorted(cuts)):
        parts = steps.parts(start, stop)
        first, continues = parts[0]
        if continues or (steps.steps[start].opcode in isa.WHOLE_PAGE and stop < steps.starts[steps.job_at(start) + 1]):
            first.number = next(numbers)
        leads = not start and stop <= steps.starts[steps.job_at(loners[0])]
        kind, location = (page.kind, page.location) if leads else (PageKind.WRITTEN, first.location)
        pages.append(Page([job for job, _ in parts], location, kind, page.origin))
    return pages


def _cut_pages(program: Program, fill: Fill) -> None:
    """A job that is cut takes the next ids for its later parts, and all larger ids move up to make room."""
    later: dict[Job, int] = {}  # how many parts of its job come before
    for pages in program.page_lists():
        pieces = [piece for page in pages for piece in cut_page(page, fill, program.names)]
        for before, piece in pairwise(pieces):
            if piece.continues:
                later[piece.page.jobs[0]] = later.get(before.page.jobs[-1], 0) + 1
        pages[:] = [piece.page for piece in pieces]
    cut = sorted(job.number for job in later)
    for job in _jobs(program):
        job.number += bisect_left(cut, job.number) + later.get(job, 0)


def _give_slots(page: Page) -> None:
    """The firmware keeps a job in the slot that its id gives, modulo the number of slots."""
    if len(page.jobs) > isa.JOB_SLOTS:
        raise AiekitError(f"this page has {len(page.jobs)} jobs, but the firmware holds {isa.JOB_SLOTS}", page.location)
    owners = {job.number % isa.JOB_SLOTS: job for job in reversed(page.jobs) if 0 <= job.number <= isa.JOB.largest}
    free = (slot for slot in range(isa.JOB_SLOTS) if slot not in owners)
    for job in page.jobs:
        if owners.get(job.number % isa.JOB_SLOTS) is not job:
            job.number = next(free)


def _merge_chains(job: Job) -> None:
    """Pushes with nothing but NOP between them become the last one, if no other instruction uses their chains."""
    runs: list[list[Instruction]] = []
    run: list[Instruction] = []
    for step in job.body:
        if step.opcode is isa.UC_DMA_WRITE_DES_SYNC and step.operands[0].private:
            run.append(step)
            if len(run) == 2:
                runs.append(run)
        elif run and step.opcode is not isa.NOP:
            run = []
    for run in runs:
        _join([step.operands[0] for step in run])
    if absorbed := {step for run in runs for step in run[:-1]}:
        job.body = [step for step in job.body if step not in absorbed]


def _join(chains: list[Block]) -> None:
    """Move all the descriptors into the last chain. The others are chains no more."""
    *leading, final = (descriptor for block in chains for descriptor in descriptors_of(block))
    joined, last = chain("", [*(descriptor._replace(more=True) for descriptor in leading), final]), chains[-1]
    last.items, last.size, last.targets = joined.items, joined.size, joined.targets
    for block in chains[:-1]:
        block.is_chain = False
