"""Evaluates a runtime sequence for `--aie-npu-to-cert`, which keeps the names of the globals that it sends."""

from typing import Any

from xdsl.ir import Operation

from aiekit.commands import BlockWrite, Command, LoadPdi
from aiekit.control.sequence.interpreter import Program, Run
from aiekit.control.sequence.limits import BYTES_PER_STEP
from aiekit.control.sequence.stream import Stream
from aiekit.diagnostics import warn
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex import npu
from aiekit.dialects.base import error_at, location_of


class GlobalData(bytes):
    """A block write's data, with the `memref.global` that holds it."""

    holder: Operation

    @classmethod
    def of(cls, holder: Operation, data: bytes) -> GlobalData:
        held = cls(data)
        held.holder = holder
        return held


def holder_of(write: BlockWrite) -> Operation | None:
    return write.data.holder if isinstance(write.data, GlobalData) else None


def commands_as_written(program: Program, sequence: RuntimeSequenceOp) -> list[Command]:
    run = _Run(program, sequence)
    run.stream = _EveryLoad()
    run.execute(sequence.block)
    run.stream.catch_up()
    return run.stream.commands


class _EveryLoad(Stream):
    def load(self, command: LoadPdi) -> None:
        self.last_load = None
        super().load(command)


class _Run(Run):
    REUSES_CALLS = False

    def add(self, command: Any, op: Operation) -> None:
        if op.name == "aiex.npu.blockwrite_values":
            raise error_at(op, "CERT sends only data that a memref.global holds")
        if isinstance(op, npu.NpuBlockWriteOp):
            getter: Any = op.data.owner
            holder = self.site.scope.symbols[getter.name_.root_reference.data]
            command = BlockWrite(command.address, GlobalData.of(holder, command.data), command.location)
            self.charge(len(command.data) // BYTES_PER_STEP, op)
        elif isinstance(op, npu.NpuWrite32Op | npu.NpuMaskWrite32Op) and None not in (op.column, op.row):
            written, shift = self.values.number(op.address, op) % (1 << 32), self.site.hardware.row_shift
            if op.buffer is None and written >> shift not in (0, command.address >> shift):
                tile = f"({op.integer('column')}, {op.integer('row')})"
                warn(f"the upper bits of {written:#x} name another tile than {tile}, and are ignored", location_of(op))
        self.stream.catch_up()
        self.stream.commands.append(command)
