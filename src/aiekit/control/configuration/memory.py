"""What locks and buffers hold at the start."""

from collections.abc import Iterable, Iterator
from math import prod

from aiekit.commands import BlockWrite, Command, MaskWrite
from aiekit.control.resets import lock_write
from aiekit.diagnostics import Where, warn
from aiekit.dialects.aie.memory import BufferOp, LockOp, type_bits
from aiekit.dialects.base import error_at, location_of
from aiekit.hardware.devices import Device


def lock_values(locks: Iterable[LockOp], hardware: Device) -> Iterator[Command]:
    for lock in locks:
        value = lock.optional_integer("init")
        if value is not None and "lockID" in lock.properties:
            yield lock_write(lock, lock, value, hardware)
        elif value:
            warn("this lock has no id, so its value is not set: run --aie-assign-lock-ids first", location_of(lock))


def byte_writes(address: int, data: bytes, location: Where) -> Iterator[Command]:
    """Write exactly these bytes: a word at either end that they only partly fill is written under a mask."""

    def part_word(at: int, part: bytes) -> MaskWrite:
        shift = 8 * (at % 4)
        return MaskWrite(at - at % 4, int.from_bytes(part, "little") << shift, 256 ** len(part) - 1 << shift, location)

    head = min(-address % 4, len(data))
    tail = len(data) - (len(data) - head) % 4
    if head:
        yield part_word(address, data[:head])
    if tail > head:
        yield BlockWrite(address + head, data[head:tail], location)
    if tail < len(data):
        yield part_word(address + tail, data[tail:])


def buffer_address(buffer: BufferOp, hardware: Device) -> int:
    """Where a buffer starts in its tile. Past the end of a memory tile, its DMA finds the neighbour's memory."""
    address, room = buffer.assigned_address(), hardware.limits(buffer.position).memory_bytes
    if not 0 <= address <= room - buffer.size_bytes:
        extent = f"{buffer.size_bytes} bytes at {address:#x}"
        message = f"this buffer, {extent}, does not lie within the {room} bytes of tile {buffer.position}"
        if buffer.initial_value is not None or not hardware.is_memory(buffer.position):
            raise error_at(buffer, message)
        warn(message, location_of(buffer))
    return address


def _initial_bytes(buffer: BufferOp) -> bytes:
    """Each element takes the fewest whole bytes that hold it, which is not always how the attribute stores it."""
    assert buffer.initial_value is not None
    stored, memref = buffer.initial_value.data.data, buffer.result.type
    count, bits = prod(memref.get_shape()), type_bits(memref.element_type, buffer)
    if buffer.initial_value.get_element_type() != memref.element_type or len(buffer.initial_value) != count:
        raise error_at(buffer, "the initial value must have the buffer's shape and element type")
    if 8 * len(stored) == count * bits:
        return stored
    size, spacing = (bits + 7) // 8, len(stored) // count
    data = bytearray(count * size)
    for n in range(size):
        kept = (1 << min(8, bits - 8 * n)) - 1
        data[n::size] = stored[n::spacing].translate(bytes(byte & kept for byte in range(256)))
    return bytes(data)


def buffer_contents(buffers: Iterable[BufferOp], hardware: Device) -> Iterator[Command]:
    for buffer in buffers:
        if "initial_value" in buffer.properties:
            address = hardware.address(buffer.position, buffer_address(buffer, hardware))
            yield from byte_writes(address, _initial_bytes(buffer), location_of(buffer))
