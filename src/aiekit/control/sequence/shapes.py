"""From a transfer's shape to the descriptors that make it.

A shape is all of a descriptor but its address, its id and its successor. A long sequence has few shapes, so each is
checked, split and encoded once for a channel.
"""

from math import prod
from typing import TYPE_CHECKING, NamedTuple

from aiekit.control.descriptor_locks import NO_LOCKS, Locks
from aiekit.control.sequence.channels import Channel, descriptor_bits
from aiekit.diagnostics import warn
from aiekit.dialects.aie.attributes import Dimension, PacketInfo, Padding
from aiekit.dialects.aie.dma_bd import is_contiguous
from aiekit.dialects.aiex.fields import DEFAULT_AXCACHE, burst_code, check_packet
from aiekit.dialects.base import error_at, location_of
from aiekit.hardware.access_patterns import Loops, fault_of, fit
from aiekit.hardware.descriptors import Descriptor
from aiekit.hardware.devices import ADDRESS_GRANULE_BITS
from aiekit.hardware.kinds import Direction, TileKind

if TYPE_CHECKING:
    from xdsl.ir import Operation


class Options(NamedTuple):
    packet: PacketInfo | None = None
    burst_length: int = 0
    axcache: int | None = None
    locks: Locks = NO_LOCKS
    receiver: int = 0  # the descriptor that a channel which runs out of order is to use


class Shape(NamedTuple):
    """An `aie.dma_bd` as written: counted in elements, outermost dimension first."""

    length: int | None
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    element_bits: int
    padding: tuple[Padding, ...]
    options: Options


class Piece(NamedTuple):
    """One descriptor of a transfer, `start` bytes into it. It takes `runs` runs to get through its loops."""

    loops: Loops
    descriptor: Descriptor
    bits: int
    start: int
    runs: int
    run_bytes: int


def _piece(loops: Loops, descriptor: Descriptor, channel: Channel, op: Operation) -> Piece:
    bits = descriptor_bits(channel.kind, descriptor, location_of(op))
    start = loops.first_element * loops.element_bits // 8
    return Piece(loops, descriptor, bits, start, loops.sizes[-1], 4 * descriptor.buffer_length)


def plain_descriptor(options: Options, channel: Channel, op: Operation) -> Descriptor:
    """A descriptor with everything but its length and its loops."""
    descriptor = Descriptor(valid_bd=1, out_of_order_bd_id=options.receiver, **options.locks._asdict())
    if options.packet is not None:
        check_packet(op, *options.packet)
        descriptor = descriptor._replace(enable_packet=1, packet_type=options.packet[0], packet_id=options.packet[1])
    if not channel.is_shim:
        if options.burst_length or options.axcache is not None:
            raise error_at(op, "only a shim NOC tile has a burst length and axcache")
        return descriptor
    burst = burst_code(op, channel.site.hardware, options.burst_length)
    return descriptor._replace(
        burst_length=burst, axcache=DEFAULT_AXCACHE if options.axcache is None else options.axcache
    )


def _is_linear(loops: Loops, channel: Channel) -> bool:
    """Whether the descriptor needs no dimensions, which frees it from their limits."""
    return loops.is_contiguous and (channel.is_shim or loops.sizes[1:3] + loops.strides[1:3] == (1, 1, 0, 0))


def _with_loops(descriptor: Descriptor, loops: Loops, *, linear: bool) -> Descriptor:
    sizes = loops.sizes
    steps = [max(1, loops.words(stride)) if size > 1 else 1 for size, stride in zip(sizes, loops.strides)]
    descriptor = descriptor._replace(buffer_length=loops.words(loops.run_elements))
    if loops.strides[-1] > 0:
        descriptor = descriptor._replace(iteration_wrap=sizes[-1], iteration_stepsize=steps[-1])
    if linear:
        return descriptor
    # The words of a wide element follow one another.
    inner = 1 if loops.element_bits > ADDRESS_GRANULE_BITS else max(1, loops.words(loops.strides[0]))
    return descriptor._replace(
        d0_wrap=loops.words(sizes[0]), d0_stepsize=inner, d1_wrap=sizes[1], d1_stepsize=steps[1], d2_stepsize=steps[2]
    )


def _warn_of_word_steps(loops: Loops, op: Operation) -> None:
    if loops.element_bits < ADDRESS_GRANULE_BITS and loops.strides[0] > 1 and loops.words(loops.sizes[0]) > 0:
        count = ADDRESS_GRANULE_BITS // loops.element_bits
        message = f"a DMA moves whole words, so each step of the innermost stride moves {count} neighbouring elements"
        warn(message, location_of(op))


def pieces_of(
    loops: Loops, options: Options, channel: Channel, op: Operation, *, may_add_runs: bool = False
) -> tuple[Piece, ...]:
    """The descriptors that run the loops. The first takes the lock, and the last gives it back."""
    linear = _is_linear(loops, channel)
    parts = fit(loops, channel.limits, linear=linear, may_add_runs=may_add_runs)
    # Each run takes the locks anew, so a split must not add runs.
    if parts is None or (options.locks != NO_LOCKS and any(1 < part.sizes[3] != loops.sizes[3] for part in parts)):
        raise error_at(op, fault_of(loops.without_idle_strides(), channel.limits, linear=linear) or "")
    _warn_of_word_steps(loops, op)
    plain, pieces = plain_descriptor(options, channel, op), []
    for part in parts:
        descriptor = _with_loops(plain, part, linear=_is_linear(part, channel))
        if part is not parts[0]:
            descriptor = descriptor._replace(lock_acq_enable=0, lock_acq_id=0, lock_acq_value=0)
        if part is not parts[-1]:
            descriptor = descriptor._replace(lock_rel_id=0, lock_rel_value=0)
        pieces.append(_piece(part, descriptor, channel, op))
    return tuple(pieces)


def _task_loops(shape: Shape, channel: Channel, op: Operation) -> Loops:
    length, sizes, strides, bits = shape[:4]
    whole = prod(sizes)
    is_whole = channel.is_shim and length in (None, whole) and min(sizes, default=0) > 0
    # A contiguous pattern whose length takes in the fourth dimension too is one linear run.
    if is_whole and is_contiguous([*map(Dimension, sizes, strides)]):
        length, sizes = whole, ()
    if sizes:
        loops = Loops.written(sizes, strides, bits)
        # The repeat count alone does what a fourth dimension with no stride asks for.
        return loops._replace(sizes=(*loops.sizes[:3], 1)) if loops.sizes[3] > 1 and not loops.strides[3] else loops
    if length is None:
        raise error_at(op, "a descriptor needs a 'len' when its buffer's shape is not static")
    if length * bits % ADDRESS_GRANULE_BITS or length < 1:
        raise error_at(op, f"the length, {length} elements of {bits} bits, must be one or more whole 4-byte words")
    return Loops.written([length], [1], bits)


def _padded(loops: Loops, shape: Shape, channel: Channel, op: Operation) -> Piece:
    """The length of a padded descriptor counts the padding."""
    if channel.kind != TileKind.MemTile or channel.direction != Direction.MM2S:
        raise error_at(op, "only the MM2S channels of a memory tile can pad")
    if len(shape.padding) > len(shape.sizes):
        raise error_at(op, f"there is padding for {len(shape.padding)} dimensions, but sizes for {len(shape.sizes)}")
    if fault := fault_of(loops.without_idle_strides(), channel.limits, linear=False):
        raise error_at(op, fault)
    pads = [*reversed(shape.padding), *[Padding(0, 0)] * 4]
    if any(pads[3]):
        raise error_at(op, "only the three inner dimensions can be padded")
    padded = prod(size + sum(pad) for size, pad in zip(loops.sizes[:3], pads))
    descriptor = _with_loops(plain_descriptor(shape.options, channel, op), loops, linear=False)
    if shape.length == loops.run_elements != padded:
        message = f"the length counts padding, so {shape.length} stops short of the {padded} elements with it"
        warn(message, location_of(op))
    else:
        _check_length(shape, padded, op)
        if not all(map(loops.is_whole_words, pads[0])):
            raise error_at(op, "the innermost padding must be a whole number of 4-byte words")
        pads[0] = Padding(*map(loops.words, pads[0]))
        descriptor = descriptor._replace(buffer_length=loops.words(padded), d2_wrap=loops.sizes[2])
    parts = {f"d{n}_zero_{side}": count for n in range(3) for side, count in zip(("before", "after"), pads[n])}
    return _piece(loops, descriptor._replace(**parts), channel, op)


def _check_length(shape: Shape, elements: int, op: Operation) -> None:
    if shape.length not in (None, elements):
        message = f"the length is {shape.length} elements, but the three inner dimensions move {elements}"
        raise error_at(op, message + (": leave out the fourth, which repeats them" if len(shape.sizes) > 3 else ""))


class Plan(NamedTuple):
    """A task's descriptor as pieces. As written, it would take `period` runs to get through its loops."""

    pieces: tuple[Piece, ...]
    period: int
    was_split: bool

    @property
    def is_chain(self) -> bool:
        """Whether running the pieces one after another does what one run of the descriptor would."""
        return self.period == self.pieces[0].runs if len(self.pieces) == 1 else all(p.runs == 1 for p in self.pieces)


def plan_shape(shape: Shape, channel: Channel, op: Operation) -> Plan:
    plan: Plan | None = channel.shapes.get(shape)
    if plan is None:
        loops = _task_loops(shape, channel, op)
        if shape.padding:
            pieces: tuple[Piece, ...] = (_padded(loops, shape, channel, op),)
        else:
            pieces = pieces_of(loops, shape.options, channel, op)
            _check_length(shape, loops.run_elements, op)
        plan = channel.shapes[shape] = Plan(pieces, loops.sizes[3], pieces[0].loops.sizes != loops.sizes)
    return plan
