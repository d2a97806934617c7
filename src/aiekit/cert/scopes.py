"""Builds one scope of an assembly from its statements: jobs, the page ends between them, and labelled data."""

from itertools import repeat

from aiekit.cert import isa
from aiekit.cert.isa import Opcode
from aiekit.cert.program import ALIGN, Block, Descriptor, Instruction, Job, Listing, Page, Scope
from aiekit.diagnostics import AiekitError, Location, Note

_PATCH = isa.APPLY_OFFSET_57


class ScopeBuilder:
    """What is written in data mode counts as coming after all that is written in code mode."""

    def __init__(self, label: str | None, location: Location, patches: bool) -> None:
        self.label, self.location, self.patches = label, location, patches
        self.entries: tuple[list[Job | None], list[Job | None]] = [], []  # by mode; None ends a page
        self.ends: list[int | None] = [None, None]  # the line of the last EOF, by mode
        self.job: Job | None = None
        self.listing: Listing | None = None  # that of the open job, or else of the last
        self.blocks: dict[tuple[str, str], Block] = {}  # by file and label
        self.defined: dict[Block, None] = {}
        self.data: Block | None = None
        self.long_patches: list[Instruction] = []
        # aiebu charges for `.align` by the position in the scope, which is only worked out when one needs it.
        self.unmeasured: list[tuple[list[Instruction], int]] = []  # jobs' bodies, each from some index on
        self.position = 0

    def outside_jobs(self, what: str, location: Location) -> None:
        if self.job:
            note = Note("the job starts here", self.job.location)
            raise AiekitError(f"{what} cannot stand inside a job", location, [note])
        self.data = None

    def end_page(self, data_mode: bool, location: Location) -> None:
        self.outside_jobs(".eop", location)
        self.entries[data_mode].append(None)

    def end_code(self, data_mode: bool, line: int, what: str, location: Location) -> None:
        self.outside_jobs(what, location)
        self.ends[data_mode] = line
        self.position += 0 if data_mode else isa.EOF.size

    def open_job(self, opener: Opcode, number: int, data_mode: bool, file: str, location: Location) -> None:
        self.outside_jobs(opener.mnemonic, location)
        self.job = Job(number, [], location)
        self.job.opener = opener
        self.job.listing = self.listing = Listing(file, [], [], {})
        self.entries[data_mode].append(self.job)
        self.position += opener.size
        self.unmeasured.append((self.job.body, 0))

    def open(self, what: Opcode, location: Location) -> Job:
        if not self.job:
            raise AiekitError(f"{what} stands outside any job", location)
        return self.job

    def close_job(self, location: Location) -> None:
        self.open(isa.END_JOB, location)
        self.position += isa.END_JOB.size
        self.job = None

    def add(self, instruction: Instruction, location: Location) -> None:
        self.open(instruction.opcode, location).body.append(instruction)
        if instruction.opcode is _PATCH and instruction.operands[1] > 1:
            self.long_patches.append(instruction)

    def add_writes(self, text: str, first_line: int) -> int:
        """Lines of one opcode whose operands are all hexadecimal words. Returns how many there are."""
        assert self.job and self.listing
        words = text.lower().split()
        opcode = isa.BY_NAME[words[0]]
        width = len(opcode.fields) + 1
        if len(words) == width:
            self.job.body.append(Instruction(opcode, tuple([int(word.rstrip(","), 16) for word in words[1:]])))
            self.listing.texts.append(" ".join(words))
            self.listing.lines.append(first_line)
            return 1
        columns = [words[start::width] for start in range(width)]
        numbers = [map(int, map(str.rstrip, column, repeat(",")), repeat(16)) for column in columns[1:]]
        self.job.body += map(Instruction, repeat(opcode), zip(*numbers))
        self.listing.texts.extend(map(" ".join, zip(*columns)))
        self.listing.lines.extend(range(first_line, first_line + len(columns[0])))
        return len(columns[0])

    def align(self, alignment: int, data_mode: bool, location: Location) -> None:
        self.data = None
        if data_mode and not self.job:
            return
        for body, start in self.unmeasured:
            self.position += sum(step.opcode.size for step in body[start:] if self.patches or step.opcode is not _PATCH)
        fill = -self.position % alignment
        self.position += fill
        self.unmeasured = [(self.job.body, len(self.job.body))] if self.job else []
        if self.job:
            self.job.body.append(Instruction(ALIGN, (alignment, fill), location, symbolic=True))

    def block(self, file: str, label: str, location: Location) -> Block:
        block = self.blocks.get((file, label))
        if block is None:
            block = self.blocks[file, label] = Block(label, [], location)
        return block

    def define(self, file: str, label: str, location: Location) -> Block:
        self.outside_jobs("a label", location)
        block = self.data = self.block(file, label, location)
        if block in self.defined:
            raise AiekitError(f"'{label}' is defined twice", location, [Note("first defined here", block.location)])
        self.defined[block] = None
        block.location = location
        return block

    def add_item(self, item: bytes | Descriptor | Block, location: Location) -> Block:
        block = self.data
        if block is None:
            self.outside_jobs("data", location)
            raise AiekitError("data needs a label right before it, in data mode, with no .align between", location)
        block.items.append(item)
        if isinstance(item, bytes):
            block.size += len(item)
            return block
        block.is_chain |= isinstance(item, Descriptor) and not block.size
        block.size += isa.DESCRIPTOR.size if isinstance(item, Descriptor) else 4
        if not isinstance(block.targets, list):
            block.targets = []
        block.targets.append(item.payload if isinstance(item, Descriptor) else item)
        return block

    def finish(self) -> Scope:
        if self.job:
            raise AiekitError("this job has no END_JOB", self.job.location)
        pages = [Page([])]
        for job in (*self.entries[False], *self.entries[True]):
            if job:
                pages[-1].jobs.append(job)
            elif pages[-1].jobs:
                pages.append(Page([]))
        pages = [page for page in pages if page.jobs]
        ends = [line for line in self.ends if line is not None]
        if pages and not ends:
            raise AiekitError("the code that starts here has no EOF after it", self.location)
        self._link_patched_blocks()
        return Scope(self.label, pages, ends[-1] if ends else 0)

    def _link_patched_blocks(self) -> None:
        order = list(self.defined)
        positions = {block: index for index, block in enumerate(order)}
        for patch in self.long_patches:
            first, count = patch.operands[:2]
            start = positions.get(first, len(order))
            if start + count > len(order) or count > isa.PAGE_BYTES // 4:
                message = f"this patches {count} descriptors, each under its own label, but there are not that many"
                raise AiekitError(message, patch.location)
            if count > len(first.followers) + 1:
                first.followers = order[start + 1 : start + count]
