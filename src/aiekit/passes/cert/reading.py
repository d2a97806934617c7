"""Reads a device's `aiex.cert` ops into a program."""

from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, IntegerType
from xdsl.ir import Operation

from aiekit.cert import isa
from aiekit.cert.isa import Field
from aiekit.cert.program import (
    Block,
    Descriptor,
    Group,
    Instruction,
    Job,
    Page,
    PageKind,
    Program,
    Section,
    Spelled,
    chain,
    payload,
)
from aiekit.diagnostics import AiekitError
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex import cert
from aiekit.dialects.base import error_at, location_of, note_at
from aiekit.dialects.scope import symbol_name

OPCODES: dict[type[cert.CertInstruction], isa.Opcode] = {
    cert.CertNopOp: isa.NOP,
    cert.CertWrite32Op: isa.WRITE_32,
    cert.CertPoll32Op: isa.POLL_32,
    cert.CertMaskWrite32Op: isa.MASK_WRITE_32,
    cert.CertMaskPoll32Op: isa.MASK_POLL_32,
    cert.CertWrite32DOp: isa.WRITE_32_D,
    cert.CertRead32Op: isa.READ_32,
    cert.CertRead32DOp: isa.READ_32_D,
    cert.CertUcDmaWriteDesSyncOp: isa.UC_DMA_WRITE_DES_SYNC,
    cert.CertUcDmaWriteDesOp: isa.UC_DMA_WRITE_DES,
    cert.CertWaitUcDmaOp: isa.WAIT_UC_DMA,
    cert.CertApplyOffset57Op: isa.APPLY_OFFSET_57,
    cert.CertWaitTCTSOp: isa.WAIT_TCTS,
    cert.CertLocalBarrierOp: isa.LOCAL_BARRIER,
    cert.CertRemoteBarrierOp: isa.REMOTE_BARRIER,
    cert.CertRelAcqSyncOp: isa.REL_ACQ_SYNC,
    cert.CertLoadPdiOp: isa.LOAD_PDI,
    cert.CertPreemptOp: isa.PREEMPT,
    cert.CertSaveTimestampsOp: isa.SAVE_TIMESTAMPS,
    cert.CertSaveRegisterOp: isa.SAVE_REGISTER,
}
REGISTER_FLAGS = {"address_is_reg": isa.ADDRESS_IN_REGISTER, "value_is_reg": isa.VALUE_IN_REGISTER}
_LONGEST_DESCRIPTOR = (1 << isa.LENGTH_BITS) - 1


class Reading:
    """`missing` holds the errors about data that is named but is not there, which only some passes mind."""

    def __init__(self, device: DeviceOp) -> None:
        self.device = device
        self.program = Program(device.hardware.columns, location_of(device))
        self.ops: dict[Instruction | Block, Operation] = {}  # what each record was read from
        self.symbols: dict[Block, str] = {}
        self.missing: list[AiekitError] = []
        self._definitions: dict[str, Operation] = {}
        self._chains: dict[str, Block] = {}
        self._payloads: dict[str, Block] = {}
        self._labels: dict[str, str] = {}
        self._pushed: set[Block] = set()
        self._placed: dict[int, Group] = {}  # for each controller, the group that its next placed page joins
        self._run: Page | None = None  # the loose jobs that the next one of controller 0 joins

    def read(self, job_of: Callable[[Operation], Job | None] = lambda op: None) -> Program:
        """`job_of` may turn other ops of the device into jobs."""
        definitions = [op for top in self.device.block.ops for op in (top, *self._inside_group(top))]
        self._define(definitions)
        for op in self.device.block.ops:
            if isinstance(op, cert.CertAttachToGroupOp):
                self._group(op)
            elif isinstance(op, cert.CertPageOp | cert.CertJobOp):
                self._code(op, self._own_group())
            elif job := job_of(op):
                self._loose(job, self._own_group().pages)
        for op in definitions:
            if isinstance(op, cert.CertSectionOp):
                self._section(op)
        return self.program

    def _inside_group(self, op: Operation) -> list[Operation]:
        return list(op.block.ops) if isinstance(op, cert.CertAttachToGroupOp) else []

    def _define(self, ops: list[Operation]) -> None:
        for op in ops:
            name = symbol_name(op)
            if name is not None and (first := self._definitions.setdefault(name, op)) is not op:
                raise error_at(op, f"@{name} is defined twice", note_at(first, "the first definition is here"))
            if isinstance(op, cert.CertSectionOp):
                self.label(op.sym_name.data)
        self.program.chains = [self._chain(op) for op in ops if isinstance(op, cert.CertUcDmaChainOp)]

    def label(self, section: str) -> str:
        if section not in self._labels:
            self._labels[section] = self.program.names.like(section)
        return self._labels[section]

    def end_run(self) -> None:
        """The next loose job does not share a page with those before."""
        self._run = None

    def _own_group(self) -> Group:
        groups = self.program.groups
        if not groups or groups[-1].attached:
            groups.append(Group(0, [], self.program.location))
        return groups[-1]

    def _group(self, op: cert.CertAttachToGroupOp) -> None:
        group, run = Group(op.integer("group_id"), [], location_of(op), True, op), self._run
        self.program.groups.append(group)
        self._placed.pop(group.controller, None)
        self._run = None if group.controller else run
        for inner in op.block.ops:
            if isinstance(inner, cert.CertPageOp | cert.CertJobOp):
                self._code(inner, group)
        self._run = run if group.controller else self._run

    def _section(self, op: cert.CertSectionOp) -> None:
        label, self._run = self.label(op.sym_name.data), None
        self.program.sections[label] = section = Section(label, [], location_of(op), op)
        for inner in op.block.ops:
            if isinstance(inner, cert.CertPageOp) and inner.integer("placement"):
                raise error_at(inner, "a section runs on the controller that loads it, so its pages have no placement")
            if isinstance(inner, cert.CertPageOp | cert.CertJobOp):
                self._code(inner, Group(0, section.pages))

    def _code(self, op: cert.CertPageOp | cert.CertJobOp, group: Group) -> None:
        if isinstance(op, cert.CertJobOp):
            self._loose(self._job(op), group.pages)
            return
        self._run = None
        placement = op.optional_integer("placement")
        if group.controller and placement not in (None, group.controller):
            raise error_at(op, f"this page is placed on controller {placement}, but its group is {group.controller}")
        if placement and not group.controller:
            if placement not in self._placed:
                self._placed[placement] = Group(placement, [], location_of(op), True, op)
                self.program.groups.append(self._placed[placement])
            group = self._placed[placement]
        jobs = [self._job(job) for job in op.block.ops if isinstance(job, cert.CertJobOp)]
        kind = PageKind.IMPLICIT if cert.IMPLICIT in op.attributes else PageKind.WRITTEN
        group.pages.append(Page(jobs, location_of(op), kind, op))

    def _loose(self, job: Job, pages: list[Page]) -> None:
        if self._run is None:
            self._run = Page([], job.location, PageKind.LOOSE, job.origin)
            pages.append(self._run)
        self._run.jobs.append(job)

    def _job(self, op: cert.CertJobOp) -> Job:
        body = [self._instruction(inner) for inner in op.block.ops if isinstance(inner, cert.CertInstruction)]
        job = Job(op.integer("job_id"), body, location_of(op), op)
        job.configures = cert.CONFIGURE in op.attributes
        return job

    def _instruction(self, op: cert.CertInstruction) -> Instruction:
        opcode = OPCODES[type(op)]
        flags = []
        if opcode is isa.WRITE_32_D:
            flags.append(sum(bit for name, bit in REGISTER_FLAGS.items() if name in op.properties))
        operands = [self._operand(op, *pair) for pair in zip(op.FIELDS, opcode.fields[len(flags) :])]
        symbolic = isa.DATA in opcode.fields or isa.SCOPE in opcode.fields
        instruction = Instruction(opcode, (*flags, *operands), location_of(op), symbolic)
        self.ops[instruction] = op
        return instruction

    def _operand(self, op: cert.CertInstruction, name: str, field: Field) -> int | str | Block:
        attribute: Any = op.properties[name]
        if field is isa.SCOPE:
            return self.label(attribute.root_reference.data)
        if field is isa.DATA:
            symbol = attribute.root_reference.data
            return self._payload(symbol, op) if isinstance(op, cert.CertApplyOffset57Op) else self._push(symbol, op)
        value = op.integer(name)
        if field is isa.BARRIER:
            barriers = isa.BARRIERS[OPCODES[type(op)]]
            return Spelled(value + barriers.first, f"${barriers.prefix}{value}")
        value %= 1 << int(attribute.type.bitwidth)
        if largest := field.exceeded_limit(value):
            raise error_at(op, f"'{name}' is {value}, but the instruction holds at most {largest}")
        return value

    def _push(self, symbol: str, user: Operation) -> Block:
        block = self._chains.get(symbol)
        if block is None:
            self.missing.append(error_at(user, f"there is no aiex.cert.uc_dma_chain @{symbol}"))
            block = self._chains[symbol] = chain(symbol, [], private=False)
        block.private &= block not in self._pushed
        self._pushed.add(block)
        return block

    def _chain(self, op: cert.CertUcDmaChainOp) -> Block:
        descriptors = [self._descriptor(inner) for inner in op.block.ops if isinstance(inner, cert.CertUcDmaBdOp)]
        whole = [descriptor.more for descriptor in descriptors] == [True] * (len(descriptors) - 1) + [False]
        symbol = symbol_name(op)
        block = chain(self.program.names.like(symbol or "unnamed"), descriptors, location_of(op), whole)
        self.ops[block] = op
        if symbol is not None:
            self._chains[symbol], self.symbols[block] = block, symbol
        return block

    def _descriptor(self, op: cert.CertUcDmaBdOp) -> Descriptor:
        words = op.integer("length")
        if not 0 <= words <= _LONGEST_DESCRIPTOR:
            raise error_at(op, f"a descriptor sends 0 to {_LONGEST_DESCRIPTOR} words, not {words}")
        data = self._payload(op.remote_address.root_reference.data, op)
        return Descriptor(data, op.integer("local_address") % (1 << 32), words, op.integer("next_bd") != 0)

    def _payload(self, symbol: str, user: Operation) -> Block:
        if symbol not in self._payloads:
            holder = self._definitions.get(symbol)
            data = words_of(holder)
            if data is None:
                problem = "is not a memref.global with 32-bit integers as its value" if holder else "is not defined"
                self.missing.append(error_at(user, f"the data @{symbol} {problem}"))
            block = payload(self.program.names.like(symbol), data or b"", location_of(holder or user))
            self._payloads[symbol], self.symbols[block] = block, symbol
            self.ops[block] = holder or user
        return self._payloads[symbol]


def words_of(holder: Operation | None) -> bytes | None:
    value = holder.properties.get("initial_value") if holder and holder.name == "memref.global" else None
    if not isinstance(value, DenseIntOrFPElementsAttr):
        return None
    element = value.get_element_type()
    return value.data.data if isinstance(element, IntegerType) and element.bitwidth == 32 else None
