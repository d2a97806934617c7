"""An `aie.dma_bd` of a static DMA program, with the lock ops around it, as the hardware's descriptor."""

from collections.abc import Iterator

from xdsl.ir import Block

from aiekit.control.configuration.memory import buffer_address
from aiekit.dialects.aie.dma_bd import DMABDOp, DMABDPACKETOp
from aiekit.dialects.aie.memory import BufferOp, ExternalBufferOp, UseLockOp
from aiekit.dialects.base import error_at, note_at, ops_of
from aiekit.hardware.descriptors import Descriptor, descriptor_limits
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import LockAction, Tile

_Parts = Iterator[tuple[str, int]]
_ONLY_IN_SEQUENCES = ("offset_parameter", "offset_state_table_idx", "length_parameter", "length_state_table_idx")


def descriptor_of(bd: DMABDOp, block: Block, hardware: Device, tile: Tile) -> Descriptor:
    for name in _ONLY_IN_SEQUENCES:
        if name in bd.properties or name in bd.attributes:
            raise error_at(bd, f"'{name}' works only on a descriptor in a runtime sequence")
    if bd.integer("pad_value"):
        raise error_at(bd, "'pad_value' belongs to a channel: give it to the aie.dma_start or aie.dma")
    parts = dict((*_pattern(bd, hardware, tile), *_locks(block, hardware, tile), *_packet(bd, block)))
    if (following := bd.optional_integer("next_bd_id")) is not None:
        parts.update(use_next_bd=1, next_bd=following)
    if hardware.is_shim(tile):
        burst = bd.integer("burst_length") or hardware.burst_lengths[-1]
        if burst not in hardware.burst_lengths:
            raise error_at(bd, f"a burst on {hardware.name} is one of {hardware.burst_lengths} bytes, not {burst}")
        parts.update(burst_length=hardware.burst_lengths.index(burst), axcache=bd.integer("axcache"))
    return Descriptor(
        base_address=_buffer_base(bd, hardware, tile) + bd.element_offset * bd.element_bytes,
        buffer_length=_words(bd, bd.element_count, "length"),
        out_of_order_bd_id=bd.integer("out_of_order_id"),
        valid_bd=1,
        **parts,
    )


def _words(bd: DMABDOp, elements: int, what: str) -> int:
    words, rest = divmod(elements * bd.element_bytes, 4)
    if rest:
        raise error_at(bd, f"a DMA moves 4-byte words, and this {what} is {elements * bd.element_bytes} bytes")
    return words


def _buffer_base(bd: DMABDOp, hardware: Device, tile: Tile) -> int:
    buffer = bd.buffer.owner
    if hardware.is_shim(tile):
        if not isinstance(buffer, ExternalBufferOp):
            raise error_at(bd, "a shim tile's static descriptor needs an aie.external_buffer")
        return buffer.integer("address")  # with none, the host patches it in
    if not isinstance(buffer, BufferOp):
        raise error_at(bd, "this descriptor needs an aie.buffer")
    own = 0 if buffer.position == tile else None
    base = hardware.memory_base(tile, buffer.position) if hardware.is_memory(tile) else own
    if base is None:
        raise error_at(bd, f"the DMA of tile {tile} cannot reach this buffer", note_at(buffer, "the buffer is here"))
    return base + buffer_address(buffer, hardware)


def _pattern(bd: DMABDOp, hardware: Device, tile: Tile) -> _Parts:
    dimensions, padding, most = bd.dimensions[::-1], bd.padding[::-1], hardware.limits(tile).dimensions
    if len(dimensions) > most or any(map(any, padding[min(3, len(dimensions)) :])):
        raise error_at(bd, f"a descriptor of tile {tile} has at most {most} dimensions, and pads only the inner three")
    largest = descriptor_limits(hardware.kind(tile))
    for n, (size, stride) in enumerate(dimensions):
        if size > 1 and (stride < 1 or (n == 0 and stride > 1 and bd.element_bytes != 4)):
            raise error_at(bd, f"a DMA cannot take dimension {n}, counted from the inside, with a stride of {stride}")
        if n == 0:
            wrap, step = _words(bd, size, "innermost size"), stride
        else:
            wrap, step = size, _words(bd, stride, "stride") if size > 1 else stride * bd.element_bytes // 4
        yield f"d{n}_stepsize", max(step, 1)
        # The outermost loop needs no count, as the length ends it.
        if n < len(dimensions) - 1 or wrap <= getattr(largest, f"d{n}_wrap", 0) or any(map(any, padding[n:])):
            yield f"d{n}_wrap", wrap
    for n, amounts in enumerate(padding[:3]):
        for side, amount in zip(("before", "after"), amounts):
            yield f"d{n}_zero_{side}", amount if n else _words(bd, amount, "padding")
    if bd.iteration is not None and bd.iteration.data.size > 1 and bd.iteration.data.stride:
        size, stride, current = bd.iteration.data
        yield from (("iteration_wrap", size), ("iteration_current", current))
        yield "iteration_stepsize", _words(bd, stride, "iteration stride")


def _lock_id(use: UseLockOp, hardware: Device, tile: Tile) -> int:
    lock = use.lock_op
    own = 0 if lock.position == tile else None
    base = hardware.lock_base(tile, lock.position) if hardware.is_memory(tile) else own
    if base is None:
        raise error_at(use, f"the DMA of tile {tile} cannot reach this lock", note_at(lock, "the lock is here"))
    if lock.lock_id is None:
        raise error_at(lock, "this lock has no id yet: run --aie-assign-lock-ids first")
    return base + lock.lock_id


def _locks(block: Block, hardware: Device, tile: Tile) -> _Parts:
    uses = ops_of(block, UseLockOp)
    if len({use.is_release for use in uses}) < len(uses):
        raise error_at(uses[-1], "a descriptor acquires at most one lock and releases at most one")
    for use in uses:
        value = use.constant_value
        if value is None or not use.is_blocking:
            raise error_at(use, "a DMA's use of a lock must be blocking, with a constant value")
        if use.is_release:
            yield from (("lock_rel_id", _lock_id(use, hardware, tile)), ("lock_rel_value", value))
            continue
        at_least = use.lock_action is LockAction.AcquireGreaterEqual
        yield from (("lock_acq_id", _lock_id(use, hardware, tile)), ("lock_acq_value", -value if at_least else value))
        # The hardware would read "at least 0" as "exactly 0".
        yield "lock_acq_enable", bool(use.integer("acq_en", 1)) and not (at_least and value == 0)


def _packet(bd: DMABDOp, block: Block) -> _Parts:
    headers = [bd.packet.data] if bd.packet is not None else [op.info for op in ops_of(block, DMABDPACKETOp)]
    if len(headers) > 1:
        raise error_at(bd, "a descriptor has one packet header, but its block has several aie.dma_bd_packet ops")
    for header in headers:
        if not bd.element_count:
            raise error_at(bd, "a descriptor of length 0 cannot have a packet header")
        yield from (("enable_packet", 1), ("packet_id", header.pkt_id), ("packet_type", header.pkt_type))
