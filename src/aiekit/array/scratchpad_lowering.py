"""Gives each scratchpad parameter its entry, and each core that reads one a buffer and a lock to receive it by.

The firmware adds an entry to a pair of registers and clears the two lowest bits, as it would for an address. So a
core's parameter travels shifted left by two, into an 8-byte buffer that the sequence zeroes first.
"""

from collections.abc import Sequence
from itertools import count

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType, SymbolRefAttr, bf16, i16, i32
from xdsl.ir import Operation

from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.memory import BufferOp, LockOp, UseLockOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aie.tiles import tile_like
from aiekit.dialects.aiex.fields import FALSE, unsigned_attr
from aiekit.dialects.aiex.npu import NpuWrite32Op
from aiekit.dialects.aiex.resets import SetLockOp
from aiekit.dialects.aiex.scratchpad import (
    MOST_PARAMETERS,
    NpuCreateScratchpadOp,
    NpuUpdateFromScratchpadOp,
    ParameterKind,
    ReadScratchpadParameterOp,
    ScratchpadParameterOp,
    StateTableFunc,
    SyncScratchpadParametersFromHostOp,
    WaitScratchpadParametersOp,
    declared_parameter,
)
from aiekit.dialects.aiex.words import with_words, word_op
from aiekit.dialects.base import AieOp, error_at, int_attr, located, note_at, ops_of, replace, walk
from aiekit.dialects.construct import insert
from aiekit.dialects.scope import Scope
from aiekit.hardware.kinds import LockAction

_PREAMBLE = "emit_parameter_sync_preamble"


def lower_parameters(parameters: Sequence[ScratchpadParameterOp], devices: Sequence[DeviceOp]) -> None:
    if len(parameters) > MOST_PARAMETERS:
        message = f"the scratchpad holds {MOST_PARAMETERS} parameters, but the module declares {len(parameters)}"
        raise error_at(parameters[MOST_PARAMETERS], message)
    for number, parameter in enumerate(parameters):
        parameter.properties["state_table_idx"] = unsigned_attr(number, 8)
        parameter.properties.setdefault("kind", int_attr(ParameterKind.core))
    lowerings = [_Lowering(device, 4 * len(parameters)) for device in devices]
    for lowering in lowerings:
        lowering.lower_offsets()
    for lowering in lowerings:
        for core in ops_of(lowering.device.block, CoreOp):
            lowering.lower_core(core)
        for sequence in ops_of(lowering.device.block, RuntimeSequenceOp):
            lowering.lower_sequence(sequence)


def _reading(buffer: BufferOp, read: ReadScratchpadParameterOp) -> list[Operation]:
    first, shift = arith.ConstantOp(IntegerAttr(0, IndexType())), word_op(2)
    load = memref.LoadOp.get(buffer, [first])
    ops: list[Operation] = [first, load, shift, arith.ShRUIOp(load, shift)]
    wanted = read.result.type
    if wanted != i32:
        ops.append(arith.TruncIOp.create(operands=ops[-1].results, result_types=[i16 if wanted == bf16 else wanted]))
    if wanted == bf16:
        ops.append(arith.BitcastOp(ops[-1], bf16))
    return ops


def _acquiring(lock: LockOp) -> list[Operation]:
    one = word_op(1)
    return [one, UseLockOp.make(lock.result, LockAction.Acquire, one.results[0])]


class _Lowering:
    def __init__(self, device: DeviceOp, scratchpad_bytes: int) -> None:
        self.device = device
        self.scope = Scope(device)
        self.scratchpad_bytes = scratchpad_bytes
        self.is_used = False
        self.buffers: list[tuple[int, BufferOp]] = []  # each with its entry
        self.locks: list[LockOp] = []
        self.numbers = count()

    def lower_offsets(self) -> None:
        for op in walk(self.device, prune=(CoreOp,)):
            if isinstance(op, AieOp) and "offset_parameter" in op.properties:
                parameter = declared_parameter(op, "offset_parameter", self.scope)
                if parameter.type != i32:
                    message = f"an offset must be an i32, but this parameter is a {parameter.type}"
                    raise error_at(op, message, note_at(parameter, "it is declared here"))
                parameter.properties["kind"] = int_attr(ParameterKind.addr)
                op.properties["offset_state_table_idx"] = parameter.properties["state_table_idx"]
                del op.properties["offset_parameter"]
            self.is_used |= "offset_state_table_idx" in op.properties

    def _add_to_tile(self, op: Operation, core: CoreOp) -> None:
        tile = tile_like(core.tile, core)
        assert tile.parent is not None
        tile.parent.insert_op_after(located(op, core), tile)

    def _new_buffer(self, read: ReadScratchpadParameterOp, core: CoreOp) -> BufferOp:
        parameter, (column, row) = declared_parameter(read, "parameter", self.scope), core.position
        if parameter.integer("kind") != ParameterKind.core:
            message = "a parameter is either a transfer's offset or read by cores, but this one is both"
            raise error_at(parameter, message, note_at(read, "a core reads it here"))
        names = (f"__param_{read.text('parameter')}_{column}_{row}_{number}" for number in self.numbers)
        buffer = BufferOp.make(core.tile, MemRefType(i32, [2]), next(n for n in names if n not in self.scope.symbols))
        self._add_to_tile(buffer, core)
        self.buffers.append((parameter.integer("state_table_idx"), buffer))
        return buffer

    def lower_core(self, core: CoreOp) -> None:
        buffers: dict[str | None, BufferOp] = {}
        waits = []
        for op in walk(core):
            if isinstance(op, WaitScratchpadParametersOp):
                waits.append(op)
            elif isinstance(op, ReadScratchpadParameterOp):
                name = op.text("parameter")
                if name not in buffers:
                    buffers[name] = self._new_buffer(op, core)
                reading = _reading(buffers[name], op)
                replace(op, reading, reading[-1].results)
        self.is_used |= bool(buffers or waits)
        if not core.integer(_PREAMBLE, bool(buffers or waits)):
            if waits:
                raise error_at(waits[0], f"a core that waits for its parameters cannot turn off {_PREAMBLE}")
            return
        lock = LockOp.make(core.tile, None, 0)
        self._add_to_tile(lock, core)
        self.locks.append(lock)
        core.properties[_PREAMBLE] = FALSE
        for wait in waits:
            replace(wait, _acquiring(lock))
        if not waits and (first := core.body.blocks[0].first_op) is not None:
            insert(_acquiring(lock), core.body.blocks[0], first, first.location)

    def _creating(self) -> Operation:
        return NpuCreateScratchpadOp.create(properties={"size": unsigned_attr(self.scratchpad_bytes)})

    def _sending(self) -> list[Operation]:
        ops: list[Operation] = []
        for entry, buffer in self.buffers:
            name = SymbolRefAttr(buffer.text("sym_name") or "")
            ops += with_words(NpuWrite32Op, 0, 0, buffer=name)
            ops.append(NpuUpdateFromScratchpadOp.make(0, entry, StateTableFunc.incr, 0, buffer=name))
        for lock in self.locks:
            ops += with_words(SetLockOp, lock.result, 1)
        return ops

    def lower_sequence(self, sequence: RuntimeSequenceOp) -> None:
        block = sequence.block
        markers = ops_of(block, SyncScratchpadParametersFromHostOp)
        has_preamble = sequence.integer(_PREAMBLE, self.is_used and not markers)
        for marker in markers:
            is_first = marker is markers[0] and not has_preamble
            replace(marker, [*([self._creating()] if is_first else []), *self._sending()])
        if not has_preamble:
            return
        sequence.properties[_PREAMBLE] = FALSE
        # Loading the device wipes its buffers and locks, so they are sent after each load.
        loads = [op for op in ops_of(block, AieOp) if op.name == "aiex.npu.load_pdi"]
        loads = [op for op in loads if op.text("device_ref") in (None, self.device.sym_name)]
        for load in loads:
            block.insert_ops_after([located(op, load) for op in self._sending()], load)
        insert([self._creating(), *([] if loads else self._sending())], block, block.first_op, sequence.location)
