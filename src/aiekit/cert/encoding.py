"""Turns laid-out pages into bytes and relocations: the payloads of a CERT ELF."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from aiekit.cert import isa
from aiekit.cert.dump import Dump
from aiekit.cert.layout import Load, lay_out
from aiekit.cert.program import (
    ALIGN,
    NO_BUILT_IN_SECTIONS,
    Assembly,
    Block,
    Controller,
    Descriptor,
    Instruction,
    Job,
    Symbol,
)
from aiekit.cert.targets import ANY_SYSTEM, Target
from aiekit.diagnostics import AiekitError
from aiekit.formats.elf.container import MOST_SECTIONS, Abi, Payload, Relocation
from aiekit.formats.elf.patches import SCALAR

PLAIN_ABI = Abi(ANY_SYSTEM, 0x02)

_HEADER = isa.PAGE_HEADER.size


class Options(NamedTuple):
    target: Target
    dump: bool = True  # add `.dump`, which maps each instruction to its line
    dump_data: bool = False
    patches: bool = True  # keep APPLY_OFFSET_57 in the code; its relocations are there in any case
    merged: bool = False  # one section for all of a controller's pages


def encode(assembly: Assembly, options: Options, packets: Mapping[int, Payload] = {}) -> list[Payload]:
    """`packets` are the control packet sections, by the argument that stands for each."""
    dump = Dump(options.dump_data) if options.dump else None
    payloads: list[Payload] = []
    for number, controller in sorted(assembly.controllers.items()):
        payloads += _Encoder(number, controller, options, packets, dump).payloads()
        payloads += packets.values()
    return [*payloads, Payload(".dump", dump.finish())] if dump else payloads


class _Encoder:
    """Encodes one controller. Offsets in a page count from the end of its header."""

    def __init__(
        self, number: int, controller: Controller, options: Options, packets: Mapping[int, Payload], dump: Dump | None
    ) -> None:
        self.number, self.options, self.dump = number, options, dump
        self.symbols = {argument: packet.name for argument, packet in packets.items()}
        self.symbols[isa.CONTROL_CODE] = f"control-code-{number}"
        self.pages: list[tuple[Load, int, int]] = []  # with the length of the next in its scope, and the line of EOF
        self.first_pages: dict[str | None, int] = {}
        for scope in controller.scopes:
            loads = lay_out(scope.pages, options.patches)
            if loads:
                self.first_pages[scope.label] = len(self.pages)
            self.pages += zip(loads, [*(load.length for load in loads[1:]), 0], [scope.end] * len(loads))
        if len(self.pages) > MOST_SECTIONS:
            raise AiekitError(
                f"controller {number} has {len(self.pages)} pages; at most {MOST_SECTIONS} can be numbered"
            )
        self.pads = dict(sorted(controller.pads.items()))
        self.pad_offsets: dict[str, int] = {}
        end = isa.PAGE_BYTES * len(self.pages)
        for name, content in self.pads.items():
            self.pad_offsets[name] = end
            end += len(content) + -len(content) % 4

    def payloads(self) -> Iterator[Payload]:
        merged, relocations = bytearray(), []
        for index, (load, following, end_line) in enumerate(self.pages):
            page = _PageEncoder(self, load)
            header = isa.PAGE_HEADER.pack(isa.PAGE_MARKER, index, load.length, following)
            image = (header + page.image).ljust(isa.PAGE_BYTES, b"\0")
            if self.dump:
                self.dump.add_page(self.number, index, load.jobs, page.sizes, page.filled, page.blocks, end_line)
            if self.options.merged:
                relocations += [entry._replace(offset=entry.offset + len(merged)) for entry in page.relocations]
                merged += image
            else:
                split = _HEADER + page.data_start
                yield Payload(f".ctrltext.{self.number}.{index}", image[:split], True, page.relocations)
                yield Payload(f".ctrldata.{self.number}.{index}", image[split:])
        yield Payload(f".ctrltext.{self.number}", bytes(merged), True, relocations)
        yield Payload(f".pad.{self.number}", b"".join(self.pads.values()))


class _PageEncoder:
    def __init__(self, controller: _Encoder, load: Load) -> None:
        self.controller, self.load = controller, load
        self.relocations: list[Relocation] = []
        self.pad_patches: list[tuple[Instruction, int]] = []
        self.sizes = self._measure(load.jobs)
        code = sum(map(sum, self.sizes)) + isa.EOF.size
        self.filled = bool(load.data and (load.code + isa.EOF.size) % isa.DATA_ALIGNMENT)
        self.data_start = code + self.filled * (-code % isa.DATA_ALIGNMENT)
        self.blocks = [block for block in load.blocks if block.is_chain and block.items]
        self.blocks += [block for block in load.blocks if block.items and not block.is_chain]
        self.offsets = self._place()

        self.image = bytearray()
        for job, sizes in zip(load.jobs, self.sizes):
            self._job(job, sum(sizes))
        self.image += isa.EOF.packer.pack(isa.EOF.code).ljust(self.data_start - len(self.image), isa.FILLER)
        for block in self.blocks:
            self._block(block)
        self._add_pad_offsets()

    def _measure(self, jobs: Sequence[Job]) -> list[list[int]]:
        """The size of each statement of each job, from its opener to END_JOB."""
        measured, start, patches = [], 0, self.controller.options.patches
        for job in jobs:
            sizes = [job.opener.size, *[instruction.opcode.size for instruction in job.body], isa.END_JOB.size]
            at = start + job.opener.size
            has_alignment = 0 in sizes
            if has_alignment or not patches:
                for index, instruction in enumerate(job.body, 1):
                    if instruction.opcode is ALIGN:
                        sizes[index] = -at % instruction.operands[0]
                    elif instruction.opcode is isa.APPLY_OFFSET_57 and not patches:
                        sizes[index] = 0
                    at += sizes[index]
            measured.append(sizes)
            start += sum(sizes)
        return measured

    def _place(self) -> dict[Block, int]:
        offsets, end = {}, self.data_start
        for block in self.blocks:
            offsets[block] = end
            end += block.size
        if _HEADER + end > isa.PAGE_BYTES:
            raise AiekitError("the .align in this page's jobs takes it past its end", self.load.jobs[0].location)
        for block in self.load.blocks:
            if not block.items:
                at = self.controller.pad_offsets.get(block.name, block.at)
                if at is None:
                    message = f"there is no data labelled '{block.name}' in this file, section and controller"
                    raise AiekitError(message, block.location)
                offsets[block] = at
        return offsets

    def _job(self, job: Job, size: int) -> None:
        image = self.image
        image += job.opener.packer.pack(job.opener.code, job.number, size)
        for instruction in job.body:
            opcode = instruction.opcode
            if not instruction.symbolic:
                image += opcode.packer.pack(opcode.code, *instruction.operands)
            elif opcode is isa.APPLY_OFFSET_57:
                self._patch(instruction)
            elif opcode is ALIGN:
                image += isa.FILLER * (-len(image) % instruction.operands[0])
            else:
                values = [self._value(instruction, index) for index in range(len(opcode.fields))]
                image += opcode.packer.pack(opcode.code, *values)
        image += isa.END_JOB.packer.pack(isa.END_JOB.code)

    def _value(self, instruction: Instruction, index: int) -> int:
        operand: Block | str | int = instruction.operands[index]
        if isinstance(operand, Block):
            if self.offsets[operand] >= isa.PAGE_BYTES and instruction.opcode.fields[index] is isa.DATA:
                raise AiekitError(f"{instruction.opcode} needs data of its own page", instruction.location)
            return self.offsets[operand]
        if isinstance(operand, str):
            if operand.lower() not in self.controller.first_pages:
                raise _no_section(instruction, operand, self.controller.number)
            return self.controller.first_pages[operand.lower()]
        if isinstance(operand, Symbol):
            offset = len(self.image) + instruction.opcode.offsets[index]
            self.relocations.append(Relocation(offset, operand.text, SCALAR))
        return operand

    def _patch(self, instruction: Instruction) -> None:
        first, count, argument, *pad = instruction.operands
        options, start = self.controller.options, self._value(instruction, 0)
        symbol = self.controller.symbols.get(argument) or str(argument)
        offset = start
        for block in (first, *first.followers)[:count]:
            if self.offsets[block] != offset or not block.items:
                message = f"the data to patch must lie together on the page, but @{block.name} does not"
                raise AiekitError(message, instruction.location)
            self.relocations.append(Relocation(offset, symbol, options.target.descriptor_patch.kind))
            if pad:
                self.pad_patches.append((instruction, offset))
            offset += block.size
        if options.patches:
            word = argument if argument == isa.CONTROL_CODE else 2 * argument
            self.image += instruction.opcode.packer.pack(instruction.opcode.code, start, count, word)

    def _block(self, block: Block) -> None:
        image = self.image
        for item in block.items:
            if isinstance(item, Descriptor):
                flags = isa.RELATIVE | isa.MORE * item.more | isa.EXTERNAL * item.external
                distance = self.offsets[item.payload] - len(image)
                image += isa.DESCRIPTOR.pack(item.words, flags, distance, item.address & 0xFFFFFFFF, item.address >> 32)
            elif isinstance(item, Block):
                image += self.offsets[item].to_bytes(4, "little")
            else:
                image += item

    def _add_pad_offsets(self) -> None:
        field = self.controller.options.target.descriptor_patch
        for instruction, offset in self.pad_patches:
            pad = instruction.operands[3]
            if pad.name not in self.controller.pads:
                raise AiekitError(f"@{pad.name} is not a buffer that .setpad declares", instruction.location)
            if offset + field.reach > len(self.image):
                raise AiekitError(f"a patched descriptor must have {field.reach // 4} words", instruction.location)
            field.add(self.image, offset, self.offsets[pad])


def _no_section(instruction: Instruction, label: str, controller: int) -> AiekitError:
    message = f"controller {controller} has no section '{label}' that holds a job"
    if instruction.opcode is isa.PREEMPT:
        message += NO_BUILT_IN_SECTIONS
    return AiekitError(message, instruction.location)
