"""A CERT program as plain records: what the lowering makes, the assembler reads, and the ELF is encoded from.

A microcontroller runs its pages one after another. The jobs of a page start in order, and hand over to each other when
one blocks. Data belongs to no page: each page gets a copy of the blocks that its jobs reach.
"""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple, Self

from aiekit.cert import isa
from aiekit.cert.isa import Opcode
from aiekit.cert.names import Names
from aiekit.diagnostics import Where

NO_BUILT_IN_SECTIONS = "; AMD's built-in save and restore code is not part of aiekit, so the program must bring its own"


class Spelled(int):
    """A number that prints as it was written."""

    text: str

    def __new__(cls, value: int, text: str) -> Self:
        number = super().__new__(cls, value)
        number.text = text
        return number

    def __str__(self) -> str:
        return self.text

    def __format__(self, _: str) -> str:
        return self.text


class Symbol(Spelled):
    """A word that the host fills in. Its value is what stands there until then."""


class Listing(NamedTuple):
    """Where a job's or a block's statements stand in the assembly, and their text, for the ELF's `.dump`."""

    file: str
    lines: list[int]
    texts: list[str]
    annotations: dict[int, dict[str, str]]


class Descriptor(NamedTuple):
    """Copies words from the start of a block to consecutive addresses. With `more`, the next descriptor runs too."""

    payload: Block
    address: int
    words: int
    more: bool = False
    external: bool = False


class Block:
    """Labelled data: runs of words, descriptors, and words that hold another block's offset.

    A chain starts with a descriptor. A block with no items is only mentioned, or stands for the fixed offset `at`.
    """

    size = 0
    targets: Sequence[Block] = ()  # the blocks that its items name
    followers: Sequence[Block] = ()  # those that a patch of several descriptors needs right behind it
    is_chain = False
    private = False  # a whole chain that only one instruction pushes, and that may therefore be merged
    at: int | None = None
    listing: Listing | None = None

    def __init__(self, name: str, items: list[Item], location: Where = None) -> None:
        self.name, self.items, self.location = name, items, location

    def __repr__(self) -> str:
        return f"@{self.name}"


Item = bytes | memoryview | Descriptor | Block


def payload(name: str, data: bytes | memoryview, location: Where = None) -> Block:
    block = Block(name, [data], location)
    block.size = len(data)
    return block


def chain(name: str, descriptors: Sequence[Descriptor], location: Where = None, private: bool = True) -> Block:
    block = Block(name, [*descriptors], location)
    block.size = isa.DESCRIPTOR.size * len(descriptors)
    block.targets = [descriptor.payload for descriptor in descriptors]
    block.is_chain, block.private = True, private
    return block


def descriptors_of(block: Block) -> list[Descriptor]:
    return [item for item in block.items if isinstance(item, Descriptor)]


class Instruction:
    """Operands are numbers, unless `symbolic`: then some may be blocks, sections' labels or symbols."""

    __slots__ = ("location", "opcode", "operands", "symbolic")

    def __init__(
        self, opcode: Opcode, operands: tuple[Any, ...], location: Where = None, symbolic: bool = False
    ) -> None:
        self.opcode = opcode
        self.operands = operands
        self.location = location
        self.symbolic = symbolic

    def __repr__(self) -> str:
        return f"{self.opcode}{self.operands}"


def registers_used(instruction: Instruction) -> tuple[Sequence[int], Sequence[int]]:
    """The registers that an instruction reads, and those that it writes."""
    opcode, operands = instruction.opcode, instruction.operands
    if opcode is isa.WRITE_32_D:
        flags = (isa.ADDRESS_IN_REGISTER, isa.VALUE_IN_REGISTER)
        return [register for flag, register in zip(flags, operands[1:]) if operands[0] & flag], ()
    read, written = isa.REGISTER_OPERANDS[opcode]
    return [operands[index] for index in read], [operands[index] for index in written]


# `.align` inside a job. Its operands are the alignment, and the bytes that the page is charged for it.
ALIGN = Opcode(isa.FILLER[0], ".align")
ALIGN.size, ALIGN.template = 0, "  .align {}"


class Job:
    """`body` is what lies between the opener and END_JOB. `configures` marks the job that sets the array up."""

    def __init__(self, number: int, body: list[Instruction], location: Where = None, origin: object = None) -> None:
        self.number, self.body, self.location, self.origin = number, body, location, origin
        self.opener = isa.START_JOB
        self.configures = False
        self.listing: Listing | None = None


class PageKind(Enum):
    WRITTEN = "a page that the author or the compiler drew"
    LOOSE = "a run of jobs that stand in no page"
    IMPLICIT = "a page formed from such a run"


class Page(NamedTuple):
    """`origin`, here and in other records, is for whoever made the record to find its way back."""

    jobs: list[Job]
    location: Where = None
    kind: PageKind = PageKind.WRITTEN
    origin: object = None


class Group(NamedTuple):
    """A stretch of one controller's main code. Code that names no controller is not `attached`."""

    controller: int
    pages: list[Page]
    location: Where = None
    attached: bool = False
    origin: object = None


class Section(NamedTuple):
    """Pages that run only when LOAD_PDI or PREEMPT names them."""

    label: str
    pages: list[Page]
    location: Where = None
    origin: object = None


class Program:
    def __init__(self, columns: int, location: Where = None) -> None:
        self.columns, self.location = columns, location
        self.groups: list[Group] = []
        self.sections: dict[str, Section] = {}
        self.chains: list[Block] = []  # those written by hand, in order of definition
        self.names = Names()
        # Whether controller 0 also holds the sections that it never reaches, as in MLIR-AIE's assembly.
        self.holds_every_section = False

    def controllers(self) -> dict[int, list[Group]]:
        """Each controller's groups, by rising number. Controller 0 is always there."""
        found: dict[int, list[Group]] = {0: []}
        for group in self.groups:
            found.setdefault(group.controller, []).append(group)
        return dict(sorted(found.items()))

    def page_lists(self) -> list[list[Page]]:
        return [group.pages for group in self.groups] + [section.pages for section in self.sections.values()]

    def sections_of(self, controller: int, pages: Iterable[Page]) -> list[Section]:
        """The sections that a controller with these pages holds a copy of, in order of definition."""
        if self.holds_every_section and not controller:
            return list(self.sections.values())
        reached: set[str] = set()
        pending = [pages] if self.sections else []
        while pending:
            for instruction in symbolic_instructions(pending.pop()):
                for label in instruction.operands:
                    if isinstance(label, str) and label in self.sections and label not in reached:
                        reached.add(label)
                        pending.append(self.sections[label].pages)
        return [section for label, section in self.sections.items() if label in reached]


def give_sections_a_job(program: Program) -> None:
    """A section with no job would get no page, and its label would stand for the next section's."""
    for section in program.sections.values():
        if not any(page.jobs for page in section.pages):
            section.pages[:] = [Page([Job(0, [], section.location)], section.location)]


def symbolic_instructions(pages: Iterable[Page]) -> Iterator[Instruction]:
    return (instruction for page in pages for job in page.jobs for instruction in job.body if instruction.symbolic)


def gather(instruction: Instruction, blocks: dict[Block, None]) -> int:
    """Add the data that an instruction reaches, depth first in order of mention. Returns how many bytes are new."""
    size = 0
    for block in instruction.operands:
        pending: list[Block] = []
        while type(block) is Block:
            if block not in blocks:
                blocks[block] = None
                size += block.size
                if block.targets or block.followers:
                    pending += [*block.followers, *block.targets][::-1]
            block = pending.pop() if pending else None
    return size


class Scope(NamedTuple):
    """A run of pages as the assembler sees it. `end` is the line of its EOF."""

    label: str | None
    pages: list[Page]
    end: int = 0


class Controller(NamedTuple):
    """Its scopes, in the order in which they get their pages, and its scratch buffers by name."""

    scopes: list[Scope]
    pads: dict[str, bytes]


class Assembly(NamedTuple):
    """What an ELF is encoded from. The last three say what the source's directives declare."""

    controllers: dict[int, Controller]
    partition: tuple[int, int]
    system: str | None = None
    topology: str | None = None
