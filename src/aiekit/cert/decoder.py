"""Decodes a CERT ELF into pages, jobs, instructions and relocations, for the disassembler and the simulator.

Operands come out as the source writes them, in field order: data as an offset into `DecodedPage.body`, a section as the
index of its first page, and APPLY_OFFSET_57's argument as its index.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from aiekit.cert import isa
from aiekit.cert.isa import Opcode
from aiekit.cert.targets import AIE2PS, AIE4, ANY_SYSTEM, TARGETS, Target
from aiekit.diagnostics import AiekitError, ByteLocation
from aiekit.formats.elf import container
from aiekit.formats.elf.container import Payload, Relocation
from aiekit.formats.elf.reader import read_elf

_SYSTEMS = {number: (target, name) for target in TARGETS.values() for name, number in target.systems.items()}
_SECTION = re.compile(r"\.(ctrltext|ctrldata|pad)\.([0-9]{1,3})(?:\.([0-9]{1,5}))?")
_HEADER = isa.PAGE_HEADER.size


class Step(NamedTuple):
    opcode: Opcode
    operands: tuple[int, ...]
    offset: int


class DecodedJob(NamedTuple):
    opener: Opcode
    number: int
    steps: list[Step]  # between the opener and END_JOB
    offset: int
    end: int  # where END_JOB lies


class Transfer(NamedTuple):
    """A descriptor: it copies `words` words from offset `source` in the page's body to `address`."""

    address: int
    source: int
    words: int
    more: bool
    external: bool


class DecodedPage(NamedTuple):
    """All offsets, those of the relocations too, count from the start of `body`, which follows the header."""

    controller: int
    index: int  # type: ignore[assignment]
    body: bytes
    length: int  # what the assembler charged for it
    continues: bool  # whether the next page belongs to the same scope
    jobs: list[DecodedJob]
    code_end: int
    relocations: list[Relocation]
    file: str

    def location(self, offset: int) -> ByteLocation:
        return ByteLocation(f"{self.file}, controller {self.controller}, page {self.index}", _HEADER + offset)

    def transfer(self, offset: int) -> Transfer:
        if not self.code_end <= offset <= len(self.body) - isa.DESCRIPTOR.size:
            raise AiekitError("a descriptor is expected here, outside the page's data", self.location(offset))
        words, flags, distance, low, high = isa.DESCRIPTOR.unpack_from(self.body, offset)
        source = offset + distance if flags & isa.RELATIVE else distance
        return Transfer(high << 32 | low, source, words, bool(flags & isa.MORE), bool(flags & isa.EXTERNAL))

    def chain(self, offset: int) -> Iterator[Transfer]:
        """The descriptors that a push of this offset runs."""
        while (transfer := self.transfer(offset)).more:
            yield transfer
            offset += isa.DESCRIPTOR.size
        yield transfer


class Image(NamedTuple):
    """One program: a plain ELF's, or an instance's. Each controller starts at its page 0."""

    name: str
    target: Target  # a plain ELF does not say, so it is aie2ps unless the code shows it to be aie4
    pages: dict[int, list[DecodedPage]]
    pads: dict[int, bytes]
    packets: list[Payload]
    columns: int | None
    system: str | None  # what `.target` said


def is_cert_elf(data: bytes) -> bool:
    return data.startswith(container.MAGIC) and len(data) > 7 and data[7] in (ANY_SYSTEM, *_SYSTEMS)


def decode(data: bytes, name: str = "<elf>") -> list[Image]:
    contents = read_elf(data, name)
    if not is_cert_elf(data):
        raise AiekitError(f"the OS/ABI byte {contents.abi.system:#x} is not that of CERT code", ByteLocation(name, 7))
    programs = {
        f"{kernel.symbol}:{instance}": payloads
        for kernel in contents.kernels
        for instance, payloads in kernel.instances.items()
    } or {"": contents.payloads}
    target, system = _SYSTEMS.get(contents.abi.system, (None, None))
    images = []
    for title, payloads in programs.items():
        pages, pads = _pages_and_pads(payloads, name)
        packets = list({payload.name: payload for payload in payloads if payload.name.startswith(".ctrlpkt")}.values())
        images.append(
            Image(title, target or _target_of(payloads, pages), pages, pads, packets, contents.columns, system)
        )
    return images


def _target_of(payloads: list[Payload], pages: dict[int, list[DecodedPage]]) -> Target:
    kinds = {relocation.kind for payload in payloads for relocation in payload.relocations}
    firsts = (job.steps for found in pages.values() for page in found for job in page.jobs)
    preempts = any(step.opcode is isa.PREEMPT for steps in firsts for step in steps)
    return AIE4 if preempts or kinds & {AIE4.descriptor_patch.kind, AIE4.packet_patch.kind} else AIE2PS


def _pages_and_pads(payloads: list[Payload], file: str) -> tuple[dict[int, list[DecodedPage]], dict[int, bytes]]:
    code: dict[int, bytearray] = {}
    relocations: dict[tuple[int, int], list[Relocation]] = {}
    pads = {}
    for payload in payloads:
        if match := _SECTION.fullmatch(payload.name):
            controller = int(match[2])
            if match[1] == "pad":
                pads[controller] = payload.data
                continue
            joined = code.setdefault(controller, bytearray())
            for relocation in payload.relocations:
                page, offset = divmod(relocation.offset, isa.PAGE_BYTES)
                entries = relocations.setdefault((controller, len(joined) // isa.PAGE_BYTES + page), [])
                entries.append(relocation._replace(offset=offset))
            joined += payload.data
    if not code or any(len(joined) % isa.PAGE_BYTES for joined in code.values()):
        raise AiekitError(f"the code sections do not hold whole pages of {isa.PAGE_BYTES} bytes", ByteLocation(file, 0))
    pages = {
        controller: [
            _page(
                file,
                controller,
                index,
                bytes(joined[at : at + isa.PAGE_BYTES]),
                relocations.get((controller, index), []),
            )
            for index, at in enumerate(range(0, len(joined), isa.PAGE_BYTES))
        ]
        for controller, joined in sorted(code.items())
    }
    for found in pages.values():
        _check_page_references(found)
    return pages, pads


def _page(file: str, controller: int, index: int, data: bytes, relocations: list[Relocation]) -> DecodedPage:
    marker, number, length, following = isa.PAGE_HEADER.unpack_from(data)
    page = DecodedPage(controller, index, data[_HEADER:], length, following > 0, [], 0, relocations, file)
    if marker != isa.PAGE_MARKER or number != index or length > isa.PAGE_BYTES:
        raise AiekitError(f"this is not the header of page {index}", page.location(-_HEADER))
    for relocation in relocations:
        if relocation.offset + 4 > len(page.body):
            raise AiekitError("a relocation points here, past the end of the page", page.location(relocation.offset))
    steps = _steps(page)
    while (opener := next(steps)).opcode is not isa.EOF:
        if opener.opcode not in isa.JOB_OPENERS:
            raise AiekitError(f"{opener.opcode} stands outside any job", page.location(opener.offset))
        body = []
        while (step := next(steps)).opcode is not isa.END_JOB:
            if step.opcode is isa.EOF or step.opcode in isa.JOB_OPENERS:
                raise AiekitError(f"{step.opcode} stands inside a job", page.location(step.offset))
            body.append(step)
        if opener.operands[1] != step.offset + isa.END_JOB.size - opener.offset:
            raise AiekitError(
                f"this job is not the {opener.operands[1]} bytes that it says", page.location(opener.offset)
            )
        page.jobs.append(DecodedJob(opener.opcode, opener.operands[0], body, opener.offset, step.offset))
    return page._replace(code_end=opener.offset + isa.EOF.size)


def _steps(page: DecodedPage) -> Iterator[Step]:
    body, at = page.body, 0
    while True:
        opcode = isa.BY_CODE.get(body[at]) if at < len(body) else isa.EOF
        if opcode is None and body[at] == isa.FILLER[0]:
            at += 1
            continue
        if opcode is None or at + opcode.size > len(body):
            problem = "the page ends before its EOF" if opcode else f"unknown opcode {body[at]:#x}"
            raise AiekitError(problem, page.location(at))
        operands = opcode.packer.unpack_from(body, at)[1:]
        if opcode is isa.APPLY_OFFSET_57 and operands[2] != isa.CONTROL_CODE:
            operands = (*operands[:2], operands[2] // 2)
        elif opcode in isa.REGISTER_OPERANDS and _largest_register(opcode, operands) >= isa.REGISTERS:
            raise AiekitError(f"{opcode} names a register past r{isa.REGISTERS - 1}", page.location(at))
        yield Step(opcode, operands, at)
        at += opcode.size


def _largest_register(opcode: Opcode, operands: tuple[int, ...]) -> int:
    return max((value for field, value in zip(opcode.fields, operands) if field is isa.REGISTER), default=0)


def _check_page_references(pages: list[DecodedPage]) -> None:
    if pages[-1].continues:
        raise AiekitError("this page's header announces a next page, but it is the last", pages[-1].location(-_HEADER))
    for page in pages:
        for step in (step for job in page.jobs for step in job.steps if isa.SCOPE in step.opcode.fields):
            for field, index in zip(step.opcode.fields, step.operands):
                if field is isa.SCOPE and (index >= len(pages) or (index and pages[index - 1].continues)):
                    raise AiekitError(f"no section starts at page {index}", page.location(step.offset))
