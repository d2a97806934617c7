"""How the assembler puts jobs on pages, and what it charges for them. Its count is the one that decides what fits.

Jobs that meet at local barriers or launch each other form a set, which is never split. A page is charged once per set
for the data that the set reaches, although data that sets share is stored once.
"""

from collections.abc import Iterable, Iterator, Sequence

from aiekit.cert import isa
from aiekit.cert.program import ALIGN, Block, Job, Page, gather
from aiekit.diagnostics import AiekitError, Note

PAGE_OVERHEAD = isa.PAGE_HEADER.size + isa.EOF.size
_LINKING = (isa.LOCAL_BARRIER, isa.LAUNCH_JOB)


def charged_bytes(code: int, data: int) -> int:
    """A page's length, given the bytes of its jobs and of their data."""
    text = PAGE_OVERHEAD + code
    return text + -text % isa.DATA_ALIGNMENT + data if data else text


class Load:
    """Jobs, with the data that they reach and the bytes that they are charged."""

    def __init__(self, jobs: Iterable[Job] = (), patches: bool = True) -> None:
        """Without `patches`, APPLY_OFFSET_57 takes no room in the code."""
        self.jobs = list(jobs)
        self.blocks: dict[Block, None] = {}
        self.code = self.data = 0
        for job in self.jobs:
            self.code += isa.JOB_BYTES + sum([instruction.opcode.size for instruction in job.body])
            for instruction in [instruction for instruction in job.body if instruction.symbolic]:
                self.data += gather(instruction, self.blocks)
                if instruction.opcode is ALIGN:
                    self.code += instruction.operands[1]
                elif instruction.opcode is isa.APPLY_OFFSET_57 and not patches:
                    self.code -= instruction.opcode.size

    @property
    def length(self) -> int:
        return charged_bytes(self.code, self.data)

    def add(self, other: Load) -> None:
        self.jobs += other.jobs
        self.blocks |= other.blocks
        self.code += other.code
        self.data += other.data


def page_bytes(jobs: Sequence[Job]) -> int:
    """What the assembler would charge for these jobs on one page."""
    loads = [Load(members) for members in job_sets(jobs)]
    return charged_bytes(sum(load.code for load in loads), sum(load.data for load in loads))


def lay_out(runs: Iterable[Page], patches: bool = True) -> list[Load]:
    """The pages of one scope. Each run of jobs starts a page, and goes on to further ones if it must."""
    pages: list[Load] = []
    barriers: dict[int, tuple[Page, Job]] = {}
    for run in runs:
        page = None
        links = _Links(run.jobs)
        for barrier, (job, *_) in links.parties.items():
            first_run, first = barriers.setdefault(barrier, (run, job))
            if first_run is not run:
                message = f"local barrier {barrier} ties this job to one before an .eop, but they must share a page"
                raise AiekitError(message, job.location, [Note("that job is here", first.location)])
        for members in links.sets():
            load = Load(members, patches)
            if load.length > isa.PAGE_BYTES:
                raise _too_large(load)
            if page is None or charged_bytes(page.code + load.code, page.data + load.data) > isa.PAGE_BYTES:
                pages.append(page := Load())
            page.add(load)
    for page in pages:
        _check_job_ids(page.jobs)
    return pages


def job_sets(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    return _Links(jobs).sets()


class _Links:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs
        self.barriers: dict[Job, dict[int, None]] = {job: {} for job in jobs}
        self.launched: dict[Job, list[Job]] = {job: [] for job in jobs}
        self.parties: dict[int, dict[Job, None]] = {}
        by_id = {_id(job, job.number): job for job in jobs}
        for job in jobs:
            for link in [step for step in job.body if step.opcode in _LINKING]:
                operand = link.operands[0]
                if link.opcode is isa.LOCAL_BARRIER:
                    self.barriers[job][int(operand)] = None
                    self.parties.setdefault(int(operand), {})[job] = None
                elif _id(job, operand) in by_id:
                    self.launched[job].append(by_id[_id(job, operand)])
                else:
                    message = f"no job of this file and page has the id {operand}; ids are compared as they are spelled"
                    raise AiekitError(message, link.location)

    def sets(self) -> Iterator[list[Job]]:
        placed: set[Job] = set()
        for job in self.jobs:
            if job not in placed:
                members = self._set_of(job)
                if early := next((member for member in members if member in placed), None):
                    note = Note("it belongs with this job", job.location)
                    raise AiekitError("a launched job must come after its launcher", early.location, [note])
                placed.update(members)
                yield members

    def _set_of(self, first: Job) -> list[Job]:
        """The job, those that it meets directly or through others, then those that it launches, with their sets."""
        members = {first: None}
        met: set[int] = set()
        visited, pending = {first}, [first]
        while pending:
            job = pending.pop()
            barriers = list(self.barriers[job])
            for barrier in barriers:
                if barrier not in met:
                    met.add(barrier)
                    members |= self.parties[barrier]
                    barriers += [other for party in self.parties[barrier] for other in self.barriers[party]]
            members |= dict.fromkeys(self.launched[job])
            pending += [launched for launched in reversed(self.launched[job]) if launched not in visited]
            visited.update(self.launched[job])
        return list(members)


def _id(job: Job, number: int) -> tuple[object, str]:
    """A job id is known by its spelling, within the file that the job stands in."""
    return job.listing and job.listing.file, str(number)


def _too_large(load: Load) -> AiekitError:
    first, *others = load.jobs
    notes = [Note("this job must share its page", job.location) for job in others[:8]]
    largest = sorted(load.blocks, key=lambda block: -block.size)[:3]
    notes += [Note(f"@{block.name} takes {block.size} bytes", block.location) for block in largest]
    sizes = f"{load.length} bytes ({load.code} of code, {load.data} of data)"
    return AiekitError(f"this job needs {sizes}, but a page holds {isa.PAGE_BYTES}", first.location, notes)


def _check_job_ids(jobs: Sequence[Job]) -> None:
    by_id: dict[str, Job] = {}
    for job in jobs:
        if (first := by_id.setdefault(str(job.number), job)) is not job:
            note = Note("the other is here", first.location)
            raise AiekitError(f"two jobs of one page have the id {job.number}", job.location, [note])
    for job in jobs:
        for launch in [instruction for instruction in job.body if instruction.opcode is isa.LAUNCH_JOB]:
            if str(launch.operands[0]) not in by_id:
                raise AiekitError(
                    f"job {launch.operands[0]} does not fit on the page that launches it", launch.location
                )
