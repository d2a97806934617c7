"""Turns a CERT ELF back into assembly that assembles to the same pages.

The bytes do not say where a page's data blocks begin, so blocks are cut wherever something points. The text is then
assembled again, and a warning names any page that did not come out the same.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from aiekit.cert import isa
from aiekit.cert.assembler import assemble
from aiekit.cert.decoder import DecodedJob, DecodedPage, Image, Step, decode
from aiekit.cert.encoding import Options
from aiekit.cert.layout import Load, charged_bytes, job_sets
from aiekit.cert.printer import block_text, job_text
from aiekit.cert.program import ALIGN, Block, Descriptor, Instruction, Job, Spelled, chain, payload
from aiekit.diagnostics import AiekitError, Source, collect_warnings, warn
from aiekit.files import search
from aiekit.formats.elf.patches import SCALAR

_SYMBOL = re.compile(r"[a-z_][a-z0-9_.-]*")


def disassemble(data: bytes, name: str = "<elf>") -> str:
    """One program after another, if the ELF has several instances."""
    return "\n".join(_checked(image, name) for image in decode(data, name))


def _checked(image: Image, name: str) -> str:
    pages = [page for found in image.pages.values() for page in found]
    steps = (step for page in pages for job in page.jobs for step in job.steps)
    relocated = any(relocation.kind != SCALAR for page in pages for relocation in page.relocations)
    patches = not relocated or any(step.opcode is isa.APPLY_OFFSET_57 for step in steps)
    text = "".join(_program(image, patches))
    try:
        with collect_warnings():
            (again,) = decode(assemble(Source(name, text), search([]), Options(image.target, False, patches=patches)))
    except AiekitError as error:
        warn(f"this assembly does not assemble as it stands: {error.diagnostics[0].message}")
        return text
    for page, copy in zip(pages, (page for found in again.pages.values() for page in found)):
        if (page.body, page.length, page.continues) != (copy.body, copy.length, copy.continues):
            warn("the assembly does not give this page back exactly", page.location(0))
            break
    return text


def _program(image: Image, patches: bool) -> Iterator[str]:
    yield f"; {image.name!a}\n" if image.name else ""
    yield f"; Assemble with -t {image.target.name}{'' if patches else ' -f opt_level_1'}.\n"
    yield "".join(
        f"; Not shown: {len(packet.data)} bytes of control packets in {packet.name!a}.\n" for packet in image.packets
    )
    yield f".target {image.system}\n" if image.system else ""
    yield f".partition {image.columns}column\n" if image.columns else ""
    for controller, pages in image.pages.items():
        yield f"\n.attach_to_group {controller}\n"
        if pad := image.pads.get(controller):
            yield "; This pad's contents are not shown.\n" if any(pad) else ""
            yield f".setpad pad, {-(-len(pad) // 4)}\n"
        starts = [0, *(page.index + 1 for page in pages if not page.continues)]
        for start, end in pairwise(starts):
            readers = [_PageReader(page, patches) for page in pages[start:end]]
            yield f"\n.section .ctrltext\n{_scope_label(start)}:\n" if start else ""
            for reader in readers:
                yield f"\n; Page {reader.page.index}: {reader.page.length} of {isa.PAGE_BYTES} bytes\n"
                yield "".join(map(job_text, reader.jobs)) + ".eop\n"
            yield "EOF\n\n" + "".join(block_text(block) for reader in readers for block in reader.blocks.values())
            yield f".endl {_scope_label(start)}\n" if start else ""


def _scope_label(page: int) -> str:
    return f"section_{page}" if page else "default"


class _PageReader:
    def __init__(self, page: DecodedPage, patches: bool) -> None:
        self.page = page
        self.symbols = {entry.offset: entry.symbol for entry in page.relocations if entry.kind == SCALAR}
        sites = [entry for entry in page.relocations if entry.kind != SCALAR]
        self.unplaced = {} if patches else {site.offset: _argument(site.symbol) for site in sites}
        self.blocks = self._blocks({site.offset for site in sites})
        self.jobs = [self._job(job) for job in page.jobs]
        self._trim_last_block()

    def _blocks(self, starts: set[int]) -> dict[int, Block]:
        page, chains = self.page, set()
        for step in (step for job in page.jobs for step in job.steps if isa.DATA in step.opcode.fields):
            offset = step.operands[step.opcode.fields.index(isa.DATA)]
            if step.opcode in isa.PUSHES and offset not in chains:
                chains.add(offset)
                starts.update(transfer.source for transfer in page.chain(offset))
            starts.add(offset)
        edges = sorted(start for start in starts if page.code_end <= start < len(page.body) and not start % 4)
        blocks = {
            start: Block(f"page_{page.index}_{'chain' if start in chains else 'data'}_{start}", []) for start in edges
        }
        for start, end in pairwise([*edges, len(page.body)]):
            self._fill(blocks, start, end, start in chains)
        return blocks

    def _fill(self, blocks: dict[int, Block], start: int, end: int, is_chain: bool) -> None:
        """Descriptors for as long as they point at blocks, and words for the rest."""
        descriptors = []
        for at in range(start, end - isa.DESCRIPTOR.size + 1, isa.DESCRIPTOR.size) if is_chain else ():
            address, source, words, more, external = self.page.transfer(at)
            if source not in blocks or not self.page.body[at + 2] & isa.RELATIVE:
                break
            descriptors.append(Descriptor(blocks[source], address, words, more, external))
        block, made = blocks[start], chain("", descriptors)
        rest = payload("", self.page.body[start + made.size : end])
        block.items, block.size = made.items + rest.items, end - start
        block.targets, block.is_chain = made.targets, bool(descriptors)

    def _trim_last_block(self) -> None:
        """It ends where the page's length says, given how many sets of jobs are charged for it."""
        if not self.blocks:
            return
        *_, last = self.blocks.values()
        rest = last.items.pop()
        assert isinstance(rest, bytes)
        last.size -= len(rest)
        try:
            loads = [Load(jobs) for jobs in job_sets(self.jobs)]
        except AiekitError as error:
            raise AiekitError(error.diagnostics[0].message, self.page.location(0)) from None
        known = charged_bytes(self.page.code_end - isa.EOF.size, 1) - 1 + sum(load.data for load in loads)
        size = (self.page.length - known) // max(1, sum(last in load.blocks for load in loads))
        size = max(size, len(rest.rstrip(b"\0")))
        last.items.append(rest[: size + -size % 4])

    def _job(self, decoded: DecodedJob) -> Job:
        job, at = Job(decoded.number, []), decoded.offset + decoded.opener.size
        job.opener = decoded.opener
        for step in (*decoded.steps, Step(isa.END_JOB, (), decoded.end)):
            if step.offset > at:
                job.body.append(Instruction(ALIGN, (1 << (step.offset - at).bit_length(), 0)))
            if step.opcode is not isa.END_JOB:
                instruction = self._instruction(step)
                job.body += [*self._dropped_patches(instruction), instruction]
            at = step.offset + step.opcode.size
        return job

    def _dropped_patches(self, step: Instruction) -> Iterator[Instruction]:
        """Where only relocations are left of the patches, each goes before the first push of its data."""
        if step.opcode not in isa.PUSHES:
            return
        sent = step.operands[-1].targets
        for offset in [offset for offset in self.unplaced if self.blocks.get(offset) in sent]:
            yield Instruction(isa.APPLY_OFFSET_57, (self.blocks[offset], 1, self.unplaced.pop(offset)), symbolic=True)

    def _instruction(self, step: Step) -> Instruction:
        opcode = step.opcode
        operands = [self._operand(field, value, step) for field, value in zip(opcode.fields, step.operands)]
        for index, offset in enumerate(opcode.offsets) if self.symbols else ():
            symbol = self.symbols.get(step.offset + offset, "")
            if opcode.fields[index].code == "I" and _SYMBOL.fullmatch(symbol):
                operands[index] = Spelled(step.operands[index], symbol)
        if opcode is isa.APPLY_OFFSET_57 and step.operands[1] > 1:
            later = [block for offset, block in self.blocks.items() if offset > step.operands[0]]
            self.blocks[step.operands[0]].followers = later[: step.operands[1] - 1]
        return Instruction(opcode, tuple(operands), symbolic=isa.DATA in opcode.fields)

    def _operand(self, field: isa.Field, value: int, step: Step) -> int | str | Block:
        if field is isa.DATA:
            if value not in self.blocks:
                raise AiekitError(f"{step.opcode} points outside the page's data", self.page.location(step.offset))
            return self.blocks[value]
        if field is isa.SCOPE:
            return _scope_label(value)
        if field is isa.TILE and value < isa.TILE_COLUMNS * isa.TILE_ROWS:
            return Spelled(value, "TILE_{}_{}".format(*isa.numbered_tile(value)))
        if field is isa.BARRIER:
            barriers = isa.BARRIERS[step.opcode]
            if 0 <= value - barriers.first < barriers.spellable:
                return Spelled(value, f"${barriers.prefix}{value - barriers.first}")
        return value


def _argument(symbol: str) -> int:
    """The argument that a relocation's symbol stands for."""
    match = re.fullmatch(r"(?:\.ctrlpkt-)?([0-9]{1,5})|0x([0-9a-f]{1,4})", symbol)
    if not match:
        return isa.CONTROL_CODE
    return int(match[1]) if match[1] else int(match[2], 16)
