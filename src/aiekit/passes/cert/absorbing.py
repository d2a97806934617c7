"""Turns the main device's runtime sequences into jobs, and each device that they load into a section of it."""

from collections import Counter
from collections.abc import Iterator
from itertools import count

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Operation

from aiekit.cert import isa
from aiekit.cert.lowering import Loaded, Lowering
from aiekit.cert.paging import HALF
from aiekit.cert.program import Block, Job, Names, Page, payload, symbolic_instructions
from aiekit.cert.targets import Actors
from aiekit.commands import BlockWrite, Command, LoadPdi
from aiekit.control.sequence.calls import Sites
from aiekit.control.sequence.interpreter import Run
from aiekit.control.sequence.stream import Stream
from aiekit.diagnostics import AiekitError, Note, Where, raise_all, warn
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex import cert, npu
from aiekit.dialects.base import error_at, location_of, ops_of, walk
from aiekit.passes.cert import writing
from aiekit.passes.cert.globals import Globals, name_of
from aiekit.passes.cert.reading import Reading

_GENERATED = "aie.generated_configure"
_NEEDS_NO_CONFIGURATION = (
    "aie.runtime_sequence",
    "aie.tile",
    "aie.buffer",
    "aie.end",
    "memref.global",
    "arith.constant",
)


def configuration_of(device: DeviceOp) -> RuntimeSequenceOp | None:
    """The generated sequence; or where none is marked so, the one that is called @configure."""
    sequences = ops_of(device.block, RuntimeSequenceOp)
    candidates = [op for op in sequences if _GENERATED in op.attributes] or (
        [op for op in sequences if op.sym_name.data == "configure"]
    )
    return candidates[0] if candidates else None


def _configure(device: DeviceOp) -> list[Command]:
    from aiekit.control.configuration import configure, elf_programs

    return configure(device, elf_programs(device, ""))


class _EveryLoad(Stream):
    def load(self, command: LoadPdi) -> None:
        self.last_load = None
        super().load(command)


class _Evaluation(Run):
    """Takes a sequence's commands as they are written, and notes the global that each block write sends."""

    def __init__(self, sites: Sites, sequence: RuntimeSequenceOp, sources: dict[int, Operation]) -> None:
        super().__init__(sites, sequence, _configure)
        self.sources = sources
        self.stream = _EveryLoad()

    def add(self, command: Command, op: Operation) -> None:
        if op.name == "aiex.npu.blockwrite_values":
            raise error_at(op, "CERT sends only data that a memref.global holds")
        if isinstance(op, npu.NpuBlockWriteOp):
            symbol: SymbolRefAttr = op.data.owner.properties["name"]  # type: ignore[union-attr, assignment]
            self.sources[id(command)] = self.site.scope.symbols[symbol.root_reference.data]
        elif isinstance(op, npu.NpuWrite32Op | npu.NpuMaskWrite32Op) and None not in (op.column, op.row):
            written, shift = self.values.number(op.address, op) % (1 << 32), self.site.hardware.row_shift
            if op.buffer is None and written >> shift not in (0, getattr(command, "address") >> shift):  # noqa: B009
                tile = f"({op.integer('column')}, {op.integer('row')})"
                warn(f"the upper bits of {written:#x} name another tile than {tile}, and are ignored", location_of(op))
        if isinstance(command, BlockWrite):
            self.charge(len(command.data) >> 8, op)
        self.stream.commands.append(command)


class Absorption(Lowering):
    def __init__(self, module: ModuleOp, main: DeviceOp, actors: Actors) -> None:
        super().__init__(main.hardware, actors, Names(), self._loaded)
        self.main, self.sites = main, Sites(module)
        self.devices = {device.sym_name: device for device in ops_of(module.body.block, DeviceOp)}
        self.globals = Globals(main, (device for device in self.devices.values() if device is not main))
        self.sources: dict[int, Operation] = {}  # the global of a block write, by the command's identity
        self.halved: list[Command] = []  # kept alive, so that no other command takes the identity of one
        self.symbols: dict[Block, str] = {}
        self.uses: Counter[Operation] = Counter()
        self.numbers: Iterator[int] = count(1)
        self.ids: dict[str, int] = {}
        self.last_id = 0

    def run(self) -> None:
        self._survey()
        sequences = {op: self._evaluate(op) for op in ops_of(self.main.block, RuntimeSequenceOp)}
        sections = self._sections(list(sequences.values()))
        streams = [*sequences.values(), *(commands for _, commands in sections.values() if commands is not None)]
        for commands in reversed(streams):
            commands[:] = reversed([part for command in reversed(commands) for part in reversed(self._split(command))])
        self.uses.update(self.sources[id(c)] for commands in streams for c in commands if id(c) in self.sources)

        numbers = {name: next(self.numbers) for name in sections}
        configuration = configuration_of(self.main)
        later = (number for number in self.numbers if number > 1)
        for op, commands in sequences.items():
            job = Job(1 if op is configuration else next(later), self.lower(commands), location_of(op))
            job.configures = op is configuration
            self.main.block.insert_op_before(self._job_op(job), op)
        for name, (location, loaded) in sections.items():
            self.main.append(self._section_op(name, numbers[name], loaded, location))
        self.globals.insert()
        for op in sequences:
            self.main.block.erase_op(op)

    def _survey(self) -> None:
        """The job ids and PDI ids that hand-written ops use, and the globals that anything but a sequence uses."""
        symbols, largest = self.sites.of(self.main).scope.symbols, 0
        for op in walk(self.main, prune=(RuntimeSequenceOp,)):
            if isinstance(op, cert.CertJobOp):
                largest = max(largest, op.integer("job_id"))
            elif isinstance(op, cert.CertLoadPdiOp):
                self.ids[op.symbol.root_reference.data] = op.integer("pdi_id")
                self.last_id = max(self.last_id, op.integer("pdi_id"))
            named = (value.root_reference.data for value in op.properties.values() if isinstance(value, SymbolRefAttr))
            self.uses.update(symbols[name] for name in named if name in symbols)
        self.numbers = count(largest + 1)

    def _evaluate(self, sequence: RuntimeSequenceOp) -> list[Command]:
        evaluation = _Evaluation(self.sites, sequence, self.sources)
        evaluation.execute(sequence.block)
        return evaluation.stream.commands

    def _sections(self, streams: list[list[Command]]) -> dict[str, tuple[Where, list[Command] | None]]:
        """The devices that are loaded, also by other loaded devices, with their configurations if they have any."""
        sections: dict[str, tuple[Where, list[Command] | None]] = {}
        symbols = self.sites.of(self.main).scope.symbols
        for load in (command for commands in streams for command in commands if isinstance(command, LoadPdi)):
            name = self.loaded(load).label
            if name in sections or isinstance(symbols.get(name), cert.CertSectionOp):
                continue
            if name in symbols:
                note = Note("it is taken here", location_of(symbols[name]))
                raise AiekitError(
                    f"the section for device @{name} needs that name, which is taken", load.location, [note]
                )
            self.globals.taken.add(name)
            sequence = configuration_of(self.devices[name])
            commands = None if sequence is None else self._evaluate(sequence)
            sections[name] = load.location, commands
            streams.append(commands or [])
        return sections

    def _loaded(self, load: LoadPdi) -> Loaded:
        assert load.device is not None
        if load.device not in self.ids:
            self.last_id = self.ids[load.device] = (self.last_id + 1) & isa.NUMBER.largest
        return Loaded(self.ids[load.device], load.device)

    def _split(self, write: Command) -> list[Command]:
        """Halve a block write until each part is smaller than a page."""
        if not isinstance(write, BlockWrite) or len(write.data) <= HALF.limit:
            return [write]
        whole, middle = self.globals.holding(write.data, self.sources.get(id(write))), len(write.data) // 8 * 4
        halves = [
            BlockWrite(write.address + start, data, write.location)
            for start, data in ((0, write.data[:middle]), (middle, write.data[middle:]))
        ]
        for number, half in enumerate(halves):
            name = self.globals.like(f"{name_of(whole)}_split_{number}")
            self.sources[id(half)] = self.globals.add(name, half.data, whole)
        self.halved += (write, *halves)
        return [part for half in halves for part in self._split(half)]

    def payload(self, write: BlockWrite) -> Block:
        return self._named(self.globals.holding(write.data, self.sources.get(id(write))), write.data)

    def image(self, write: BlockWrite, data: bytes) -> Block:
        """A global that only this write uses is changed in place."""
        source = self.sources.get(id(write))
        if source is not None and self.uses[source] > 1:
            return self._named(self.globals.add(self.globals.numbered(name_of(source)), data, source), data)
        holder = self.globals.holding(write.data, source)
        self.globals.overwrite(holder, data)
        return self._named(holder, data)

    def _named(self, holder: Operation, data: bytes) -> Block:
        block = payload(name_of(holder), data)
        self.symbols[block] = block.name
        return block

    def _symbol(self, block: Block) -> str:
        if block not in self.symbols:
            self.symbols[block] = name = self.globals.numbered("chain")
            self.globals.chains.append(writing.chain_op(block, name, self._symbol))
        return self.symbols[block]

    def _job_op(self, job: Job) -> Operation:
        return writing.job_op(job, [writing.instruction_op(step, self._symbol) for step in job.body])

    def _section_op(self, name: str, number: int, commands: list[Command] | None, location: Where) -> Operation:
        pages = self._written_pages(self.devices[name]) if commands is None else []
        pages = pages or [Page([Job(number, self.lower(commands or []), location)], location)]
        ops = [writing.page_op(page, map(self._job_op, page.jobs)) for page in pages]
        return writing.container(cert.CertSectionOp, ops, location, sym_name=StringAttr(name))

    def _written_pages(self, device: DeviceOp) -> list[Page]:
        """A device with no configuration sequence may be written in CERT already."""
        reading = Reading(device)
        program = reading.read()
        raise_all(reading.missing)
        pages = [page for group in program.groups for page in group.pages]
        loads = [step for step in symbolic_instructions(pages) if isa.SCOPE in step.opcode.fields]
        if loads or any(group.controller for group in program.groups):
            raise error_at(device, "a device that becomes a section cannot name sections or other controllers in CERT")
        for block, op in reading.ops.items():
            if isinstance(block, Block) and not block.is_chain:
                self.symbols[block] = name_of(self.globals.holding(b"".join(map(bytes, block.items)), op))  # type: ignore[arg-type]
        if not pages and any(op.name not in _NEEDS_NO_CONFIGURATION for op in device.block.ops):
            message = f"@{device.sym_name} has no configuration sequence, so its section is empty"
            warn(f"{message}; run --convert-aie-to-transaction first", location_of(device))
        return pages
