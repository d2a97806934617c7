"""What hand-written CERT must also get right before `compile` makes an ELF of it. Generated code does so by itself.

`--aie-cert-verify` does not ask this much, because MLIR-AIE's does not.
"""

from aiekit.cert import isa
from aiekit.cert.program import Block, Instruction, Page, descriptors_of, gather, symbolic_instructions
from aiekit.cert.rules import MOST_ERRORS, Errors, Survey, sections_exist
from aiekit.cert.targets import Target
from aiekit.diagnostics import AiekitError, raise_all, warn


def check(survey: Survey, target: Target) -> None:
    steps = list(symbolic_instructions(page for _, page in survey.pages))
    errors = [*sections_exist(survey), *_data_is_whole(steps), *_loads_agree(survey), *_can_preempt(survey, target)]
    raise_all(errors[:MOST_ERRORS])
    _warn_of_preemption(survey)


def _data_is_whole(steps: list[Instruction]) -> Errors:
    blocks: dict[Block, None] = {}
    for step in steps:
        gather(step, blocks)
        if step.opcode is isa.APPLY_OFFSET_57 and step.operands[1] != 1:
            yield AiekitError("the assembler patches one descriptor for each label: give each a global", step.location)
    for block in blocks:
        descriptors = descriptors_of(block)
        if not block.size:
            yield AiekitError(f"@{block.name} is empty", block.location)
        elif descriptors and descriptors[-1].more:
            yield AiekitError("the last descriptor of this chain says that another follows", block.location)
        for data, _, words, *_ in descriptors:
            if 4 * words > data.size:
                message = f"this chain sends {words} words of @{data.name}, which has {data.size // 4}"
                yield AiekitError(message, block.location)


def _loads_agree(survey: Survey) -> Errors:
    """All controllers meet after each load, and the firmware knows a section only by its id."""
    sections: dict[int, str] = {}
    for use in survey.uses[isa.LOAD_PDI]:
        number, label = use.step.operands
        if sections.setdefault(number, label) != label:
            message = f"the id {number} also stands for @{sections[number]}, so the firmware could skip this load"
            yield AiekitError(message, use.step.location)
    loads = {number: _main_code(survey, number, isa.LOAD_PDI) for number in survey.running}
    if len(set(map(len, loads.values()))) > 1:
        counts = ", ".join(f"controller {number} has {len(found)}" for number, found in loads.items())
        last = max(loads.values(), key=len)[-1]
        yield AiekitError(f"all controllers meet after each load, so each needs as many: {counts}", last.location)


def _main_code(survey: Survey, controller: int, *opcodes: isa.Opcode) -> list[Instruction]:
    pages = (page for group in survey.program.groups if group.controller == controller for page in group.pages)
    return [step for step in symbolic_instructions(pages) if step.opcode in opcodes]


def _can_preempt(survey: Survey, target: Target) -> Errors:
    if (uses := survey.uses[isa.PREEMPT]) and not target.preempts:
        yield AiekitError(f"{target.name} has no preemption; choose --cert-target=aie4", uses[0].step.location)


def _warn_of_preemption(survey: Survey) -> None:
    """A restore runs the last load again."""
    if not survey.uses[isa.PREEMPT]:
        return
    for controller in survey.running:
        for first in _main_code(survey, controller, *isa.WHOLE_PAGE)[:1]:
            if first.opcode is isa.PREEMPT:
                warn("no load_pdi comes before this preemption point, so a restore has none to repeat", first.location)
    for label in dict.fromkeys(use.step.operands[1] for use in survey.uses[isa.LOAD_PDI]):
        if write := _memory_tile_write(survey, survey.program.sections[label].pages):
            warn("a restore repeats this write to a memory tile, over the data that it restored", write.location)


def _memory_tile_write(survey: Survey, pages: list[Page]) -> Instruction | None:
    hardware = survey.hardware
    for step in (step for page in pages for job in page.jobs for step in job.body):
        addresses = step.operands[:1] if step.opcode in (isa.WRITE_32, isa.MASK_WRITE_32) else ()
        if step.opcode in isa.PUSHES:
            addresses = tuple(descriptor.address for descriptor in descriptors_of(step.operands[-1]))
        for tile, offset in map(hardware.split_address, addresses):
            if hardware.is_memory(tile) and offset < hardware.limits(tile).memory_bytes:
                return step
    return None
