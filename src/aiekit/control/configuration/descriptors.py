"""An `aie.dma_bd` of a static DMA program, with the lock ops around it, as the hardware's descriptor."""

from collections.abc import Iterator
from typing import Any

from xdsl.ir import Block, SSAValue

from aiekit.control.configuration.memory import buffer_address
from aiekit.control.descriptor_locks import locks_of
from aiekit.dialects.aie.dma_bd import DMABDOp, DMABDPACKETOp
from aiekit.dialects.aie.memory import BufferOp, ExternalBufferOp, UseLockOp
from aiekit.dialects.aiex.fields import burst_code
from aiekit.dialects.base import constant_of, error_at, note_at, operands_of
from aiekit.hardware.descriptors import Descriptor, descriptor_limits
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Tile

_ONLY_IN_SEQUENCES = {"offset_parameter", "offset_state_table_idx", "length_parameter", "length_state_table_idx"}


def _words(bd: DMABDOp, size: int, what: str) -> int:
    if size % 4:
        raise error_at(bd, f"a DMA moves 4-byte words, and this {what} is {size} bytes")
    return size // 4


class TileDescriptors:
    """Reads the descriptors of one tile. They share locks and buffers, so each of those is found once."""

    def __init__(self, hardware: Device, tile: Tile) -> None:
        self.hardware = hardware
        self.tile = tile
        self.limits = hardware.limits(tile)
        self.largest = descriptor_limits(hardware.kind(tile))
        self.windows = hardware.memory_windows(tile) if hardware.is_memory(tile) else [tile]
        self.places: dict[SSAValue, int] = {}

    def read(self, bd: DMABDOp, block: Block) -> Descriptor:
        found: dict[str, Any] = bd.properties | bd.attributes
        if misplaced := _ONLY_IN_SEQUENCES & found.keys():
            raise error_at(bd, f"'{min(misplaced)}' works only on a descriptor in a runtime sequence")
        if "out_of_order_tag" in found:
            raise error_at(bd, "the descriptor that this sends to has no id yet: run --aie-assign-bd-ids first")
        if found.get("pad_value"):
            raise error_at(bd, "'pad_value' belongs to a channel: give it to the aie.dma_start or aie.dma")
        width, ops = bd.element_bytes, list(block.ops)
        uses = [op for op in ops if type(op) is UseLockOp]
        parts = locks_of(uses, self._lock_id, lambda use: constant_of(operands_of(use)[1]))._asdict()
        parts["buffer_length"] = _words(bd, bd.element_count * width, "length")
        parts["base_address"] = self._buffer_base(bd) + bd.element_offset * width
        if "static_sizes" in found or "pad_dimensions" in found:
            parts.update(self._loops(bd, width))
        if "iteration" in found and found["iteration"].data.size > 1 and found["iteration"].data.stride:
            parts["iteration_wrap"], stride, parts["iteration_current"] = found["iteration"].data
            parts["iteration_stepsize"] = _words(bd, stride * width, "iteration stride")
        headers = [found["packet"].data] if "packet" in found else [op.info for op in ops if type(op) is DMABDPACKETOp]
        if headers:
            if len(headers) > 1 or not parts["buffer_length"]:
                raise error_at(bd, "a descriptor has at most one packet header, and none if its length is 0")
            parts.update(enable_packet=1, packet_id=headers[0].pkt_id, packet_type=headers[0].pkt_type)
        if "next_bd_id" in found:
            parts.update(use_next_bd=1, next_bd=bd.integer("next_bd_id"))
        if self.hardware.is_shim(self.tile):
            burst = burst_code(bd, self.hardware, bd.integer("burst_length"))
            parts.update(burst_length=burst, axcache=bd.integer("axcache"))
        return Descriptor(valid_bd=1, out_of_order_bd_id=bd.integer("out_of_order_id"), **parts)

    def _buffer_base(self, bd: DMABDOp) -> int:
        value = operands_of(bd)[0]
        if value in self.places:
            return self.places[value]
        buffer = value.owner
        if self.hardware.is_shim(self.tile):
            if not isinstance(buffer, ExternalBufferOp):
                raise error_at(bd, "a shim tile's static descriptor needs an aie.external_buffer")
            return buffer.integer("address")  # with none, the host patches it in
        if not isinstance(buffer, BufferOp):
            raise error_at(bd, "this descriptor needs an aie.buffer")
        if (owner := buffer.position) not in self.windows:
            raise error_at(bd, f"the DMA of tile {self.tile} cannot reach this buffer", note_at(buffer, "it is here"))
        window = self.windows.index(owner) * self.limits.memory_bytes
        self.places[value] = window + buffer_address(buffer, self.hardware)
        return self.places[value]

    def _loops(self, bd: DMABDOp, width: int) -> Iterator[tuple[str, int]]:
        dimensions, padding, most = bd.dimensions[::-1], bd.padding[::-1], self.limits.dimensions
        if len(dimensions) > most or any(map(any, padding[min(3, len(dimensions)) :])):
            raise error_at(
                bd, f"a descriptor of this tile has at most {most} dimensions, and pads only the inner three"
            )
        for n, (size, stride) in enumerate(dimensions):
            if size > 1 and (stride < 1 or (n == 0 and stride > 1 and width != 4)):
                raise error_at(
                    bd, f"a DMA cannot take dimension {n}, counted from the inside, with a stride of {stride}"
                )
            if n == 0:
                wrap, step = _words(bd, size * width, "innermost size"), stride
            else:
                wrap, step = size, _words(bd, stride * width, "stride") if size > 1 else stride * width // 4
            yield f"d{n}_stepsize", max(step, 1)
            # The outermost loop needs no count, as the length ends it.
            if n < len(dimensions) - 1 or wrap <= getattr(self.largest, f"d{n}_wrap", 0) or any(map(any, padding[n:])):
                yield f"d{n}_wrap", wrap
        for n, amounts in enumerate(padding[:3]):
            for side, amount in zip(("before", "after"), amounts):
                yield f"d{n}_zero_{side}", amount if n else _words(bd, amount * width, "padding")

    def _lock_id(self, use: UseLockOp) -> int:
        value = operands_of(use)[0]
        if value not in self.places:
            lock = use.lock_op
            if (owner := lock.position) not in self.windows:
                message = f"the DMA of tile {self.tile} cannot reach this lock"
                raise error_at(use, message, note_at(lock, "it is here"))
            self.places[value] = self.windows.index(owner) * self.limits.locks + lock.assigned_id()
        return self.places[value]
