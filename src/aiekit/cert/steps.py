"""A page's instructions as one list, with the places where it may be cut in two.

A cut is a position: the steps before it stay, and the rest go to the next page. Some steps are tied to an earlier one,
and no cut may come between them, because the next page starts afresh: new jobs, new registers and new copies of data.
"""

from bisect import bisect_right
from functools import cached_property

from aiekit.cert import isa
from aiekit.cert.isa import Opcode
from aiekit.cert.program import Block, Instruction, Job, Page, registers_used

# What a cut would part, by the number that `Steps.ties` holds.
TIES = (
    "",
    "the jobs that meet at a local barrier",
    "a patch from the push that sends what it patches",
    "the write of a job's register from a read of it",
)
_BARRIER, _PATCH, _REGISTER = 1, 2, 3

# Stands for a job that has no instruction, so that every job has a step.
_NOTHING = Instruction(Opcode(0, "nothing"), ())
_NOTHING.opcode.size = 0


class Steps:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.steps: list[Instruction] = []
        self.starts: list[int] = []  # of each job, and last the end of all
        for job in page.jobs:
            self.starts.append(len(self.steps))
            self.steps += job.body or [_NOTHING]
        self.starts.append(len(self.steps))

    def job_at(self, position: int) -> int:
        return bisect_right(self.starts, position) - 1

    @cached_property
    def ties(self) -> bytearray:
        """For each cut, from 0 to the end, what it would part, or 0 if it is safe."""
        ties = bytearray(len(self.steps) + 1)
        # For each barrier, register and patched block: the step up to which its uses are tied already.
        reached: dict[object, int] = {}

        def tie(key: object, position: int, reason: int) -> None:
            first = reached[key] + 1
            ties[first : position + 1] = bytes([reason]) * (position + 1 - first)
            reached[key] = position

        for position, step in enumerate(self.steps):
            opcode = step.opcode
            if opcode is isa.APPLY_OFFSET_57:
                reached.setdefault(step.operands[0], position)
            elif opcode is isa.UC_DMA_WRITE_DES_SYNC or opcode is isa.UC_DMA_WRITE_DES:
                chain: Block = step.operands[-1]
                for block in chain.targets:
                    if block in reached:
                        tie(block, position, _PATCH)
            elif opcode is isa.LOCAL_BARRIER:
                reached.setdefault(int(step.operands[0]), position)
                tie(int(step.operands[0]), position, _BARRIER)
            if opcode in isa.REGISTER_OPERANDS:
                job, (read, written) = self.job_at(position), registers_used(step)
                for register in read:
                    if (job, register) in reached:
                        tie((job, register), position, _REGISTER)
                reached |= {(job, register): position for register in written if register < isa.JOB_REGISTERS}
        return ties

    def parts(self, start: int, stop: int, changed: bool = False) -> list[tuple[Job, bool]]:
        """The jobs of a stretch, each with whether it is the rest of one that began before.

        Whole jobs are the page's own, unless their steps have `changed`.
        """
        parts = []
        for index in range(self.job_at(start), self.job_at(stop - 1) + 1):
            job, first, end = self.page.jobs[index], self.starts[index], self.starts[index + 1]
            if first < start or stop < end or (changed and job.body):
                job = Job(job.number, self.steps[max(first, start) : min(end, stop)], job.location)
            parts.append((job, first < start))
        return parts
