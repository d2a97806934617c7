"""What a runtime sequence does to collect traces: line timers up, start the shim's DMA, signal start and stop."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects.builtin import MemRefType, UnrankedMemRefType, i8
from xdsl.ir import Operation

from aiekit.array.trace.unit import Unit
from aiekit.dialects.aie.memory import type_bytes
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aie.trace import TraceHostConfigOp, TraceOp, TraceStartConfigOp, TraceTrigger
from aiekit.dialects.aiex.fields import DEFAULT_AXCACHE, unsigned_attr
from aiekit.dialects.aiex.npu import NpuAddressPatchOp, NpuMaskWrite32Op
from aiekit.dialects.aiex.words import word_op
from aiekit.dialects.aiex.writebd import NpuWriteBdOp
from aiekit.dialects.base import error_at, int_attr, located, location_of, ops_of
from aiekit.hardware.descriptors import Descriptor
from aiekit.hardware.kinds import Direction
from aiekit.hardware.registers import channel_control, channel_queue, descriptor_offset

START_EVENT = "USER_EVENT_1"
STOP_EVENT = "USER_EVENT_0"


class Source(NamedTuple):
    trace: TraceOp
    unit: Unit
    packet_id: int
    start: TraceTrigger
    stop: TraceTrigger


class Channel(NamedTuple):
    number: int
    descriptor: int


class Collector(NamedTuple):
    """The shim tile that takes the traces, and the triggers whose broadcasts it makes."""

    unit: Unit
    controller_id: int
    channels: list[Channel]
    burst_length: int
    start: TraceTrigger | None
    stop: TraceTrigger | None


def _host_buffer(sequence: RuntimeSequenceOp, config: TraceHostConfigOp) -> tuple[int, int]:
    """The number of the host buffer that takes the trace, and the offset in it."""
    block, named = sequence.block, config.optional_integer("arg_idx")
    if named is not None and named >= 0:
        # The host passes that buffer whether or not the sequence declares it.
        while len(block.args) <= named:
            block.insert_arg(MemRefType(i8, [config.integer("buffer_size")]), len(block.args))
        return named, 0
    if named is None and not config.integer("reuse_output_buffer"):
        block.insert_arg(MemRefType(i8, [config.integer("buffer_size")]), len(block.args))
        return sum(isinstance(argument.type, MemRefType | UnrankedMemRefType) for argument in block.args) - 1, 0
    buffers = [kind for kind in block.arg_types if isinstance(kind, MemRefType)]
    if not buffers or len(buffers) < len(block.args) or not buffers[-1].has_static_shape():
        raise error_at(sequence, "reuse_output_buffer needs a sequence whose arguments are all buffers of fixed size")
    return len(buffers) - 1, buffers[-1].element_count() * type_bytes(buffers[-1].element_type, sequence)


def _reset_timer(unit: Unit, event: int, origin: Operation) -> list[Operation]:
    timer = unit.register("Timer_Control", origin)
    return unit.write(timer, timer.pack(Reset_Event=event), origin=origin)


def _signal(unit: Unit, event: str, trigger: TraceTrigger) -> Iterator[Operation]:
    for name in (f"Event_Broadcast{trigger.integer('broadcast')}_A", "Event_Generate"):
        yield from unit.write(unit.register(name, trigger), unit.event(event, trigger), origin=trigger)


def _receive(
    collector: Collector, channel: Channel, config: TraceHostConfigOp, argument: int, offset: int
) -> Iterator[Operation]:
    unit, where = collector.unit, location_of(config)
    descriptor = Descriptor(
        buffer_length=config.integer("buffer_size") // 4, enable_packet=True, valid_bd=True, axcache=DEFAULT_AXCACHE
    )
    write = NpuWriteBdOp.make(unit.tile, unit.kind, channel.descriptor, descriptor, burst_length=collector.burst_length)
    address = unit.hardware.address(unit.tile, descriptor_offset(unit.kind, channel.descriptor) + 4)
    plus = word_op(offset, 64 if offset >> 31 else 32)
    properties = {"addr": unsigned_attr(address), "arg_idx": int_attr(argument)}
    patch = NpuAddressPatchOp.create(operands=plus.results, properties=properties)
    yield from (located(op, config) for op in (write, plus, patch))
    control, queue = (find(unit.kind, Direction.S2MM, channel.number) for find in (channel_control, channel_queue))
    field = control.fields["Controller_ID"]
    words = field.place(collector.controller_id, where), field.mask
    yield from unit.write(control, *words, origin=config, op=NpuMaskWrite32Op)
    yield from unit.write(queue, queue.pack(where, Enable_Token_Issue=1, Start_BD_ID=channel.descriptor), origin=config)


def collect(
    sequence: RuntimeSequenceOp, config: TraceHostConfigOp, collector: Collector, sources: list[Source]
) -> None:
    """Replace the host configuration with writes after the sequence's last start of a trace, and at its end."""
    block, shim = sequence.block, collector.unit
    argument, offset = _host_buffer(sequence, config)
    ops: list[Operation] = []
    for source in sources:
        if source.start.broadcast is not None and source.unit != shim:
            event = source.unit.broadcast(source.start.integer("broadcast"), source.start)
            ops += _reset_timer(source.unit, event, source.start)
    for position, channel in enumerate(collector.channels):
        ops += _receive(collector, channel, config, argument, offset + position * config.integer("buffer_size"))
    if collector.start is not None:
        ops += _reset_timer(shim, shim.event(START_EVENT, collector.start), collector.start)
        ops += _signal(shim, START_EVENT, collector.start)
    if starts := ops_of(block, TraceStartConfigOp):
        block.insert_ops_after(ops, starts[-1])
    else:
        block.insert_ops_before(ops, block.first_op or config)
    block.erase_op(config)
    if collector.stop is not None:
        block.add_ops(_signal(shim, STOP_EVENT, collector.stop))
