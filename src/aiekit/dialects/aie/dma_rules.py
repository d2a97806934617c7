"""What a tile's DMA can run: its channels, the blocks of their chains, and each static descriptor.

Descriptors in runtime sequences are judged where they are evaluated.
"""

from math import prod
from typing import TYPE_CHECKING

from aiekit.dialects.aie.attributes import Dimension
from aiekit.dialects.aie.device import EndOp
from aiekit.dialects.aie.dma import DMAChannel, DMAEngine, DMAOp, DMAStartOp, MemOp, MemTileDMAOp, NextBDOp
from aiekit.dialects.aie.dma_bd import CHOSEN_ID, DMABDOp, is_contiguous
from aiekit.dialects.aie.memory import BufferOp, ExternalBufferOp, UseLockOp
from aiekit.dialects.aie.memory_rules import same_tile
from aiekit.dialects.aie.tiles import KIND_NAMES, SHIM_KINDS, TileElement, tile_like
from aiekit.dialects.aiex.fields import check_packet, check_range
from aiekit.dialects.base import error_at, note_at, ops_of
from aiekit.hardware.access_patterns import MOST_ITERATIONS
from aiekit.hardware.devices import NEIGHBOUR_DMA_CHANNELS, Device, TileLimits
from aiekit.hardware.kinds import Direction, TileKind

if TYPE_CHECKING:
    from xdsl.ir import Block, Operation

_WORD = 4


def check_engine(engine: DMAEngine, hardware: Device) -> None:
    if engine.body.first_block is None:
        raise error_at(engine, f"the body of {engine.name} cannot be empty: it needs at least an aie.end")
    kind = engine.KINDS[0]
    limits = hardware.kind_limits[kind]
    channels = engine.channels
    for block in engine.body.blocks:
        if block.last_op is not None and not isinstance(block.last_op, DMAStartOp | NextBDOp | EndOp):
            raise error_at(block.last_op, "a block of a DMA must end in aie.dma_start, aie.next_bd or aie.end")
    blocks = [*engine.body.blocks, *(block for op in channels if isinstance(op, DMAOp) for block in op.blocks)]
    descriptors = [found for block in blocks if (found := _check_block(engine, block)) is not None]
    if len(descriptors) > limits.descriptors:
        message = f"this DMA has {len(descriptors)} descriptors, but a {KIND_NAMES[kind]} has {limits.descriptors}"
        raise error_at(engine, message, *(note_at(op, f"{op.label} has {len(op.descriptors)}") for op in channels))
    for direction in Direction:
        used = {op.channel_name: op for op in channels if op.direction == direction}
        if len(used) > limits.channels:
            message = f"this DMA uses {len(used)} {direction.name} channels, but the tile has {limits.channels}"
            raise error_at(engine, message, *(note_at(op, f"{op.label} starts here") for op in used.values()))
    for channel in channels:
        _check_channel(channel, engine, limits, hardware)


def _check_block(engine: DMAEngine, block: Block) -> DMABDOp | None:
    """The block's descriptor. It can hold one acquire and one release."""
    found: dict[str, list[Operation]] = {"aie.dma_bd": [], "acquire": [], "release": []}
    for op in block.ops:
        if isinstance(op, UseLockOp):
            found["release" if op.is_release else "acquire"].append(op)
        elif isinstance(op, DMABDOp):
            found["aie.dma_bd"].append(op)
        elif op.name == "memref.alloc" and "id" not in op.attributes:
            raise error_at(op, "a memref.alloc in a DMA needs an 'id' attribute")
    for what, ops in found.items():
        if len(ops) > 1:
            message = f"a block of a DMA describes one descriptor, so it can have one {what}, not {len(ops)}"
            raise error_at(engine, message, *(note_at(op, f"one {what} is here") for op in ops))
    return next((op for op in found["aie.dma_bd"] if isinstance(op, DMABDOp)), None)


def _check_channel(channel: DMAChannel, engine: DMAEngine, limits: TileLimits, hardware: Device) -> None:
    number = channel.integer("channel_index")
    if not 0 <= number < limits.channels:
        raise error_at(channel, f"this tile has DMA channels 0 to {limits.channels - 1}, not {number}")
    if channel.core_pushes is not None and (not isinstance(engine, MemOp) or hardware.is_aie1):
        raise error_at(channel, "core_pushes needs a tile with a core, of AIE2 or later")
    if channel.out_of_order is not None and hardware.is_aie1:
        raise error_at(channel, f"the channels of {hardware.name} cannot run out of order")
    if channel.integer("pad_value"):
        if not isinstance(engine, MemTileDMAOp) or channel.direction != Direction.MM2S:
            raise error_at(channel, "only a memory tile's MM2S channels can have a pad_value")
        if not hardware.has_pad_value:
            raise error_at(channel, f"{hardware.name} pads only with zeros, so pad_value must be 0")
    if isinstance(channel, DMAOp):
        for block in channel.blocks:
            if len(ops_of(block, DMABDOp)) != 1 or (len(ops_of(block, UseLockOp)) != 2 and not channel.out_of_order):
                raise error_at(channel, "each region of aie.dma needs one aie.dma_bd and two aie.use_lock")
    if number >= NEIGHBOUR_DMA_CHANNELS:
        for op in (op for block in channel.blocks for op in block.ops if isinstance(op, DMABDOp | UseLockOp)):
            used = op.operands[0].owner
            if isinstance(used, TileElement) and not same_tile(used.operands[0], engine.operands[0]):
                message = f"{channel.label} can use only its own tile's buffers and locks, not {used.label}"
                raise error_at(op, message, note_at(channel, "the channel starts here"))


def check_descriptor(op: DMABDOp, engine: Operation, hardware: Device) -> None:
    kind = tile_like(engine.operands[0], engine).kind_on(hardware)
    limits = hardware.kind_limits[kind]
    if op.attributes:
        _check_attributes(op, kind)
    _check_buffer(op, engine)
    for name in ("bd_id", "next_bd_id"):
        if not 0 <= op.integer(name) < limits.descriptors:
            message = f"{name} is {op.integer(name)}, but a {KIND_NAMES[kind]} has ids 0 to {limits.descriptors - 1}"
            raise error_at(op, message)
    _check_length(op, kind, limits)
    dimensions = op.dimensions
    if dimensions:
        _check_dimensions(op, dimensions, kind, limits)
    if "pad_dimensions" in op.properties:
        _check_padding(op, dimensions, kind)
    if op.iteration is not None:
        _check_iteration(op, hardware, limits)
    if op.packet is not None:
        check_packet(op, *op.packet.data)
    if op.integer("burst_length") and kind != TileKind.ShimNOCTile:
        raise error_at(op, "only a shim tile's descriptors can have a burst_length")


def _check_attributes(op: DMABDOp, kind: TileKind) -> None:
    if CHOSEN_ID in op.attributes:
        raise error_at(op, "only a task's descriptor can have its id chosen at run time")
    if "axcache" in op.attributes and kind != TileKind.ShimNOCTile:
        raise error_at(op, "only a shim tile's descriptors can have an axcache")
    if op.attributes.keys() >= {"out_of_order_id", "out_of_order_tag"}:
        raise error_at(op, "name the receiving descriptor by one of out_of_order_id and out_of_order_tag")
    for name, count in (("axcache", 16), ("out_of_order_id", 64)):
        check_range(op, name, op.integer(name), count)


def _check_buffer(op: DMABDOp, engine: Operation) -> None:
    buffer = op.operands[0].owner
    if isinstance(buffer, BufferOp):
        if isinstance(engine, MemOp) and not same_tile(buffer.operands[0], engine.operands[0]):
            message = "a core tile's DMA can use only its own tile's buffers"
            raise error_at(op, message, note_at(buffer, "the buffer is here"))
        offset = op.constant_pattern.offset
        start = buffer.integer("address") + (offset if isinstance(offset, int) else 0) * op.element_bytes
        if start % _WORD:
            raise error_at(op, f"a transfer must start on a multiple of {_WORD} bytes, but this one starts at {start}")
    elif op.is_ranked and not isinstance(buffer, ExternalBufferOp):
        raise error_at(op, "a static descriptor's buffer must be an aie.buffer or an aie.external_buffer")


def _check_length(op: DMABDOp, kind: TileKind, limits: TileLimits) -> None:
    if not isinstance(op.constant_pattern.length, int | None):
        return
    length = op.element_count * op.element_bytes
    if length % _WORD:
        raise error_at(op, f"a transfer must be a multiple of {_WORD} bytes, but this one has {length}")
    if length > limits.longest_transfer * _WORD:
        message = f"this transfer has {length // _WORD} words of 32 bits, but a {KIND_NAMES[kind]} moves at most"
        raise error_at(op, f"{message} {limits.longest_transfer} with one descriptor")


def _check_dimensions(op: DMABDOp, dimensions: list[Dimension], kind: TileKind, limits: TileLimits) -> None:
    if len(dimensions) > limits.dimensions:
        raise error_at(op, f"a {KIND_NAMES[kind]} has {limits.dimensions} dimensions, not {len(dimensions)}")
    elements, width = op.buffer_elements, op.element_bytes
    if elements is None:
        raise error_at(op, "a descriptor with sizes and strides needs a buffer with a static shape")
    if min(min(dimension) for dimension in dimensions) < 1:
        raise error_at(op, "sizes and strides must be positive")
    furthest = sum(stride * (size - 1) for size, stride in dimensions)
    if furthest >= elements:
        raise error_at(op, f"the sizes and strides reach element {furthest} of a buffer of {elements} elements")
    if (longest := max(stride for _, stride in dimensions)) > elements:
        raise error_at(op, f"a stride of {longest} is longer than the buffer's {elements} elements")
    if width != _WORD and dimensions[-1].stride != 1:
        raise error_at(op, f"a DMA moves whole words, so elements of {width} bytes need an innermost stride of 1")
    if not (kind in SHIM_KINDS and is_contiguous(dimensions)):
        _check_counters(op, dimensions, kind, limits)


def _check_counters(op: DMABDOp, dimensions: list[Dimension], kind: TileKind, limits: TileLimits) -> None:
    """The hardware counts words, and has no count for the outermost dimension: the length ends it."""
    width, most, furthest = op.element_bytes, (1 << limits.wrap_bits) - 1, 1 << limits.step_bits
    counts = [*(size for size, _ in dimensions[:-1]), dimensions[-1].size * width // _WORD]
    if (count := max(counts[1:], default=0)) > most:
        raise error_at(op, f"a {KIND_NAMES[kind]} counts to {most} in a dimension, not {count}")
    if (step := max(stride * width // _WORD * (size > 1) for size, stride in dimensions)) > furthest:
        raise error_at(op, f"a {KIND_NAMES[kind]} steps by at most {furthest} words, not {step}")


def _check_padding(op: DMABDOp, dimensions: list[Dimension], kind: TileKind) -> None:
    padding = op.padding
    if kind != TileKind.MemTile:
        raise error_at(op, "only a memory tile's DMA can pad")
    if not dimensions or len(padding) != len(dimensions):
        raise error_at(op, f"padding needs one entry for each of the {len(dimensions)} sizes, but has {len(padding)}")
    padded = prod(size + sum(pad) for (size, _), pad in zip(dimensions, padding))
    if op.pattern.length is not None and padded > op.element_count:
        raise error_at(op, f"the padded data has {padded} elements, more than the length of {op.element_count}")
    if any(count * op.element_bytes % _WORD for count in padding[-1]):
        raise error_at(op, "the innermost padding must be whole words of 32 bits, before and after")


def _check_iteration(op: DMABDOp, hardware: Device, limits: TileLimits) -> None:
    assert op.iteration is not None
    size, stride, current = op.iteration.data
    if hardware.is_aie1:
        raise error_at(op, f"the descriptors of {hardware.name} cannot iterate")
    if not 1 <= size <= MOST_ITERATIONS:
        raise error_at(op, f"an iteration's size must be between 1 and {MOST_ITERATIONS}, not {size}")
    step, rest = divmod(stride * op.element_bytes, _WORD)
    if size > 1 and (rest or not 1 <= step <= 1 << limits.step_bits):
        raise error_at(op, f"an iteration's stride must be 1 to {1 << limits.step_bits} whole words of 32 bits")
    if current >= size:
        raise error_at(op, f"an iteration of size {size} cannot be at step {current}")
