"""Turns the main device's runtime sequences into jobs, and each device that they load into a section of it."""

from collections import Counter
from itertools import count
from typing import NamedTuple

from xdsl.dialects import memref
from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Operation

from aiekit.cert import isa
from aiekit.cert.lowering import Loaded, Lowering
from aiekit.cert.names import Names
from aiekit.cert.paging import HALF, LINE_BYTES
from aiekit.cert.program import Block, Job, Page, payload, symbolic_instructions
from aiekit.cert.targets import Actors
from aiekit.commands import BlockWrite, Command, LoadPdi
from aiekit.control.sequence.interpreter import Program
from aiekit.diagnostics import AiekitError, Where, raise_all, warn
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex import cert
from aiekit.dialects.base import error_at, location_of, note_at, ops_of, walk
from aiekit.dialects.scope import Scope
from aiekit.hardware.registers import PROGRAM_MEMORY, PROGRAM_MEMORY_SIZE
from aiekit.passes.cert import writing
from aiekit.passes.cert.evaluation import GlobalData, commands_as_written, holder_of
from aiekit.passes.cert.globals import Globals, name_of
from aiekit.passes.cert.reading import Reading, words_of

_CONFIGURATION_JOB = 1
_PROGRAM_MEMORY = range(PROGRAM_MEMORY, PROGRAM_MEMORY + PROGRAM_MEMORY_SIZE, 4)
_NOT_CONFIGURED = ("aie.runtime_sequence", "aie.tile", "aie.buffer", "aie.end", "memref.global", "arith.constant")


class _Absorbed(NamedTuple):
    device: DeviceOp
    commands: list[Command] | None  # its configuration, if it has a sequence for that
    location: Where


def _configuration_of(device: DeviceOp) -> RuntimeSequenceOp | None:
    """The generated sequence; or where none is marked so, the one that is called @configure."""
    sequences = ops_of(device.block, RuntimeSequenceOp)
    generated = (op for op in sequences if "aie.generated_configure" in op.attributes)
    return next(generated, None) or next((op for op in sequences if op.sym_name.data == "configure"), None)


def _configure(device: DeviceOp) -> list[Command]:
    from aiekit.control.configuration import configure, elf_programs

    return configure(device, elf_programs(device))


class Absorption(Lowering):
    def __init__(self, module: ModuleOp, main: DeviceOp, actors: Actors) -> None:
        super().__init__(main.hardware, actors, Names(), self._loaded)
        self.main, self.defined = main, Scope(main).symbols
        self.evaluated = Program(module, _configure)
        self.devices = {device.sym_name: device for device in ops_of(module.body.block, DeviceOp)}
        self.globals = Globals(main, (device for device in self.devices.values() if device is not main))
        self.symbols: dict[Block, str] = {}
        self.uses: Counter[Operation | None] = Counter()  # of each global
        self.pdi_ids: dict[str, int] = {}
        self.last_job = 0

    def run(self) -> None:
        self._survey()
        sequences = {op: commands_as_written(self.evaluated, op) for op in ops_of(self.main.block, RuntimeSequenceOp)}
        sections = self._absorbed(list(sequences.values()))
        # From last to first, which gives the halves the names that MLIR-AIE gives them.
        for commands in reversed([*sequences.values(), *(each.commands or [] for each in sections)]):
            backwards = [self._halved(command) for command in reversed(commands)]
            commands[:] = [part for parts in reversed(backwards) for part in parts]
            self.uses.update(holder_of(command) for command in commands if isinstance(command, BlockWrite))

        numbers = count(max(self.last_job + len(sections), _CONFIGURATION_JOB) + 1)
        configuration = _configuration_of(self.main)
        for op, commands in sequences.items():
            job = Job(
                _CONFIGURATION_JOB if op is configuration else next(numbers), self.lower(commands), location_of(op)
            )
            job.configures = op is configuration
            self.main.block.insert_op_before(self._job_op(job), op)
        self.main.append(*(self._section_op(each, number) for number, each in enumerate(sections, self.last_job + 1)))
        self.globals.insert()
        for op in sequences:
            self.main.block.erase_op(op)

    def _survey(self) -> None:
        """Find the job ids and PDI ids of hand-written ops, and the globals that anything but a sequence uses."""
        for op in walk(self.main, prune=(RuntimeSequenceOp,)):
            if isinstance(op, cert.CertJobOp):
                self.last_job = max(self.last_job, op.integer("job_id"))
            elif isinstance(op, cert.CertLoadPdiOp):
                self.pdi_ids[op.symbol.root_reference.data] = op.integer("pdi_id")
            named = (value.root_reference.data for value in op.properties.values() if isinstance(value, SymbolRefAttr))
            self.uses.update(map(self.defined.get, named))

    def _absorbed(self, streams: list[list[Command]]) -> list[_Absorbed]:
        """The devices that are loaded, also by other loaded devices, and that have no section yet."""
        found: dict[str, _Absorbed] = {}
        for load in (command for commands in streams for command in commands if isinstance(command, LoadPdi)):
            name = self.loaded(load).label
            if name in found or isinstance(self.defined.get(name), cert.CertSectionOp):
                continue
            if isinstance(self.defined.get(name), memref.GlobalOp):
                self.globals.rename(self.defined[name])
            elif name in self.defined:
                note = note_at(self.defined[name], "this has the name")
                raise AiekitError(f"the section for device @{name} needs a name that is taken", load.location, [note])
            self.globals.taken.add(name)
            sequence = _configuration_of(self.devices[name])
            commands = None if sequence is None else commands_as_written(self.evaluated, sequence)
            found[name] = _Absorbed(self.devices[name], commands, load.location)
            streams.append(commands or [])
        return list(found.values())

    def _loaded(self, load: LoadPdi) -> Loaded:
        assert load.device is not None
        if load.device not in self.pdi_ids:
            self.pdi_ids[load.device] = max(self.pdi_ids.values(), default=0) + 1 & isa.NUMBER.largest
        return Loaded(self.pdi_ids[load.device], load.device)

    def _halved(self, write: Command) -> list[Command]:
        """Halve a block write until each part is smaller than a page."""
        if not isinstance(write, BlockWrite) or len(write.data) <= HALF.limit:
            return [write]
        whole, middle = self.globals.holding(write.data, holder_of(write)), len(write.data) // 8 * 4
        if self.hardware.split_address(write.address)[1] in _PROGRAM_MEMORY:
            middle -= (write.address + middle) % LINE_BYTES
        halves = []
        for number, (start, data) in enumerate(((0, write.data[:middle]), (middle, write.data[middle:]))):
            holder = self.globals.add(self.globals.like(f"{name_of(whole)}_split_{number}"), data, whole)
            halves.append(BlockWrite(write.address + start, GlobalData.of(holder, data), write.location))
        return [part for half in halves for part in self._halved(half)]

    def payload(self, write: BlockWrite) -> Block:
        return self._block(self.globals.holding(write.data, holder_of(write)), write.data)

    def image(self, write: BlockWrite, data: bytes) -> Block:
        """A global that only this write uses is changed in place."""
        source = holder_of(write)
        if source is not None and self.uses[source] > 1:
            return self._block(self.globals.add(self.globals.numbered(name_of(source)), data, source), data)
        holder = self.globals.holding(write.data, source)
        self.globals.overwrite(holder, data)
        return self._block(holder, data)

    def _block(self, holder: Operation, data: bytes) -> Block:
        block = payload(name_of(holder), data)
        self.symbols[block] = block.name
        return block

    def _symbol(self, block: Block) -> str:
        """A chain gets its op when it is first named."""
        if block not in self.symbols:
            self.symbols[block] = name = self.globals.numbered("chain")
            self.globals.chains.append(writing.chain_op(block, name, self._symbol))
        return self.symbols[block]

    def _job_op(self, job: Job) -> Operation:
        return writing.job_op(job, [writing.instruction_op(step, self._symbol) for step in job.body])

    def _section_op(self, absorbed: _Absorbed, number: int) -> Operation:
        device, commands, location = absorbed
        pages = self._written_pages(device) if commands is None else []
        pages = pages or [Page([Job(number, self.lower(commands or []), location)], location)]
        ops = [writing.page_op(page, map(self._job_op, page.jobs)) for page in pages]
        return writing.container(cert.CertSectionOp, ops, location, sym_name=StringAttr(device.sym_name))

    def _written_pages(self, device: DeviceOp) -> list[Page]:
        """A device with no configuration sequence may be written in CERT already."""
        reading = Reading(device)
        program = reading.read()
        raise_all(reading.missing)
        pages = [page for group in program.groups for page in group.pages]
        loads = any(step.opcode in isa.WHOLE_PAGE for step in symbolic_instructions(pages))
        if loads or any(group.controller for group in program.groups):
            raise error_at(device, "a device that becomes a section cannot name sections or other controllers in CERT")
        for record, op in reading.ops.items():
            if isinstance(record, Block) and (data := words_of(op)) is not None:
                self.symbols[record] = name_of(self.globals.holding(data, op))
        if not pages and any(op.name not in _NOT_CONFIGURED for op in device.block.ops):
            message = f"@{device.sym_name} has no configuration sequence, so its section is empty"
            warn(f"{message}; run --convert-aie-to-transaction first", location_of(device))
        return pages
