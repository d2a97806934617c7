"""Goes through a runtime sequence op by op, as the host would, and adds each op's commands to a stream."""

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from xdsl.ir import Block, Operation
from xdsl.traits import NoMemoryEffect

from aiekit.commands import BlockWrite, Command
from aiekit.control.sequence.channels import Sites
from aiekit.control.sequence.ids import Tokens
from aiekit.control.sequence.limits import BYTES_PER_STEP, MAX_NESTING, MAX_STEPS, too_long
from aiekit.control.sequence.stream import Stream
from aiekit.control.sequence.values import RULES, VIEWS, Values
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import error_at

if TYPE_CHECKING:
    from aiekit.control.sequence.calls import Calls

Configuration = Callable[[DeviceOp], list[Command]]


class Program:
    """A module's sequences. Each is run once on its own arguments."""

    def __init__(self, module: Operation, configuration: Configuration | None) -> None:
        self.sites = Sites(module)
        self.configuration = configuration
        self._runs: dict[RuntimeSequenceOp, Run] = {}

    @cached_property
    def calls(self) -> Calls:
        from aiekit.control.sequence.calls import Calls

        return Calls(self.sites)

    def run_of(self, sequence: RuntimeSequenceOp) -> Run:
        if sequence not in self._runs:
            run = Run(self, sequence)
            run.execute(sequence.block)
            run.stream.finish()
            run.values.known.clear()
            self._runs[sequence] = run
        return self._runs[sequence]


class Run:
    # Whether a call may take the commands that its callee gives alone, instead of running it again.
    REUSES_CALLS = True

    def __init__(self, program: Program, sequence: RuntimeSequenceOp) -> None:
        self.program = program
        self.outermost = sequence
        # The sequence that the ops now running belong to, and its device.
        self.sequence = sequence
        self.site = program.sites.of(sequence.parent_op())
        self.values = Values()
        self.stream = Stream()
        self.tokens = Tokens()
        self.steps = 0
        self.nesting = 0

    def execute(self, block: Block) -> None:
        owner, op, steps = block.parent_op(), block.first_op, 1
        assert owner is not None
        if block.next_block is not None:
            raise error_at(owner, "a sequence cannot branch between blocks: use scf.for and scf.if")
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise error_at(owner, f"loops, branches and calls nest more than {MAX_NESTING} deep")
        handler_of = _HANDLERS.get
        while op is not None:
            handler_of(op.name, _find_handler)(self, op)
            op = op.next_op
            steps += 1
        self.nesting -= 1
        self.charge(steps, owner)

    def charge(self, steps: int, op: Operation) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise too_long(op)

    def add(self, command: Command, op: Operation) -> None:
        """Take a command that an op spells out."""
        if isinstance(command, BlockWrite):
            self.charge(len(command.data) // BYTES_PER_STEP, op)
        self.stream.add(command, self.site)


def _nothing(run: Run, op: Operation) -> None:
    pass


def _derive(run: Run, op: Operation) -> None:
    run.values.derive(op)


def _view(run: Run, op: Operation) -> None:
    run.values.derive(op)
    # MLIR-AIE merges two loads only where no op at all stands between them.
    run.stream.last_load = None


def _refuse_trace(run: Run, op: Operation) -> None:
    raise error_at(op, "this device has no aie.trace of the name that this starts")


def _other(run: Run, op: Operation) -> None:
    if op.regions or not op.has_trait(NoMemoryEffect, value_if_unregistered=False):
        raise error_at(op, f"'{op.name}' cannot be part of an instruction stream")
    run.values.derive(op)


_HANDLERS: dict[str, Callable[[Run, Any], None]] = {
    **dict.fromkeys(RULES, _derive),
    **dict.fromkeys(VIEWS, _view),
    # Each of these is read by the op that uses it, or that holds it.
    **dict.fromkeys(("arith.constant", "memref.get_global", "scf.yield", "affine.yield", "scf.condition"), _nothing),
    "aie.end": _nothing,
    "aie.trace.host_config": _nothing,
    "aie.trace.start_config": _refuse_trace,
}

# The other handlers join the table when first needed. Their modules, by how their ops' names start:
_MODULES = {
    "flow": ("scf.", "affine.", "cf."),
    "transfers": ("aiex.npu.dma_", "aiex.npu.writebd", "aiex.npu.push_queue"),
    "loads": ("aiex.configure", "aiex.run", "aiex.npu.load_pdi", "aiex.npu.write_"),
    "tasks": ("aiex.dma_configure", "aiex.dma_start", "aiex.dma_await", "aiex.dma_free", "aiex.dma_bd"),
    "writes": ("aiex.",),
}


def _find_handler(run: Run, op: Operation) -> None:
    module = next((module for module, prefixes in _MODULES.items() if op.name.startswith(prefixes)), None)
    if module is not None:
        _HANDLERS.update(import_module(f"{__package__}.{module}").HANDLERS)
    _HANDLERS.get(op.name, _other)(run, op)
