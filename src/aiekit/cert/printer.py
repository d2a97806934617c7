"""Writes a program as assembly: one main file with a block for each controller, and a file for each section.

The assembler resolves a label only within one file and controller, so each of those gets its own copy of its data.
"""

from array import array
from collections.abc import Iterable, Sequence

from aiekit.cert.names import TOP_FILE
from aiekit.cert.program import (
    Block,
    Descriptor,
    Group,
    Job,
    Listing,
    Page,
    PageKind,
    Program,
    Section,
    gather,
    symbolic_instructions,
)

_WORD = "\n  .long           0x"


def section_file(section: Section) -> str:
    return f"{section.label}.asm"


def job_text(job: Job) -> str:
    lines = [step.opcode.template.format(*step.operands) for step in job.body]
    return "\n".join([f"{job.opener} {job.number}", *lines, "END_JOB\n\n"])


def block_text(block: Block) -> str:
    text = f"  .align 16\n{block.name}:"
    for item in block.items:
        if isinstance(item, Descriptor):
            payload, address, words, more, external = item
            place = f"{address >> 32}, 0x{address & 0xFFFFFFFF:08x}, @{payload.name}"
            text += f"\n  UC_DMA_BD       {place}, {words}, {1 if external else 0}, {1 if more else 0}"
        elif isinstance(item, Block):
            text += f"\n  .long           @{item.name}"
        elif item:
            swapped = array("I")
            swapped.frombytes(item)
            swapped.byteswap()
            text += _WORD + swapped.tobytes().hex("\n", 4).replace("\n", _WORD)
    return text + "\n"


def _data_of(pages: Iterable[Page]) -> dict[Block, None]:
    blocks: dict[Block, None] = {}
    for instruction in symbolic_instructions(pages):
        gather(instruction, blocks)
    return blocks


def _payloads(chains: Iterable[Block], reached: Iterable[Block]) -> Iterable[Block]:
    """What the chains send, then what is only patched."""
    sent = [block for chain in chains for block in chain.targets]
    return dict.fromkeys(sent + [block for block in reached if not block.is_chain])


class Printer:
    """Makes `main` and `sections`, the texts by file name.

    If `listed`, each job gets its listing, and `ends` holds the line of EOF for each section's label and controller.
    """

    def __init__(self, program: Program, listed: bool = False) -> None:
        self.program, self.listed = program, listed
        self.ends: dict[str | int, int] = {}
        self.chunks: list[str] = []
        self.file, self.line, self.counted = "", 1, 0
        self.unpushed = set(program.chains)
        self.sections = {section_file(section): self._section(section) for section in program.sections.values()}
        self.main = self._main()

    def _start(self, file: str) -> None:
        self.chunks, self.file, self.line, self.counted = [], file, 1, 0

    def _next_line(self) -> int:
        if self.listed:
            self.line += sum(chunk.count("\n") for chunk in self.chunks[self.counted :])
            self.counted = len(self.chunks)
        return self.line

    def _job(self, job: Job) -> None:
        text = job_text(job)
        if self.listed:
            texts, first = [" ".join(line.split()) for line in text.rstrip().lower().split("\n")], self._next_line()
            job.listing = Listing(self.file, list(range(first, first + len(texts))), texts, {})
        self.chunks.append(text)

    def _pages(self, pages: Sequence[Page], loose_together: bool = False, last: Page | None = None) -> None:
        """Loose jobs get a page each, except in a device's own code, where the `last` run needs no page end."""
        for page in pages:
            loose = page.kind is PageKind.LOOSE
            if not loose:
                self.chunks.append(".align 16\n")
            for job in page.jobs:
                self._job(job)
                if loose and not loose_together:
                    self.chunks.append(".eop\n\n")
            if not loose or (loose_together and page is not last):
                self.chunks.append(".eop\n\n")

    def _section(self, section: Section) -> str:
        self._start(section_file(section))
        self.chunks.append(";\n;text\n;\n")
        self._pages(section.pages)
        self.ends[section.label] = self._next_line()
        self.chunks.append("EOF\n\n")
        reached = _data_of(section.pages)
        self.unpushed -= reached.keys()
        chains = [block for block in reached if block.is_chain]
        for heading, blocks in ((";\n;data (chains)\n;\n", chains), (";\n;data\n;\n", _payloads(chains, reached))):
            if blocks:
                self.chunks += [heading, *map(block_text, blocks)]
        return "".join(self.chunks)

    def _main(self) -> str:
        self._start(TOP_FILE)
        controllers = self.program.controllers()
        reached = {number: _data_of(_pages_of(groups)) for number, groups in controllers.items()}
        for blocks in reached.values():
            self.unpushed -= blocks.keys()
        written = set(self.program.chains)
        for number, groups in controllers.items():
            self._code(number, groups)
            own = reached[number]
            chains = [chain for chain in self.program.chains if chain in own or (not number and chain in self.unpushed)]
            chains += [block for block in own if block.is_chain and block not in written]
            self.chunks += ["\n;\n; Data (chains)\n;\n\n", *map(block_text, chains)]
            self.chunks += ["\n\n;\n; Data\n;\n\n", *map(block_text, _payloads(chains, own))]
        return "".join(self.chunks)

    def _code(self, number: int, groups: Sequence[Group]) -> None:
        self.chunks.append("\n;\n; Code\n;\n\n")
        sections = self.program.sections_of(number, _pages_of(groups))
        stubs = [f"{s.label.lower()}:\n.include {section_file(s)}\n.endl {s.label.lower()}\n\n" for s in sections]
        if not number:
            self.chunks += [f".partition {self.program.columns}column\n.attach_to_group 0\n\n", *stubs]
        elif stubs:
            # The scope with the first statement gets page 0, and leaving a controller is a statement of its main code.
            self.chunks.append(f"; Entered twice, so that page 0 is not a section's.\n.attach_to_group 0{number}\n")
        last = next(reversed(_pages_of(groups)), None)
        for group in groups:
            if number:
                self.chunks += [f".attach_to_group {number}\n\n", *(stubs if group is groups[0] else ())]
            self._pages(group.pages, not group.attached, last)
        self.ends[number] = self._next_line()
        self.chunks.append("EOF\n")


def _pages_of(groups: Iterable[Group]) -> list[Page]:
    return [page for group in groups for page in group.pages]
