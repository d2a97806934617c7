"""Where a transfer's data lies, and the commands that point its descriptor there."""

from typing import Any

from xdsl.ir import Operation

from aiekit.commands import AddressPatch, Command, MaskWrite, UpdateFromScratchpad
from aiekit.control.sequence.channels import Channel
from aiekit.control.sequence.values import View
from aiekit.diagnostics import Where, warn
from aiekit.dialects.aie.memory import BufferOp, type_bits
from aiekit.dialects.base import AieOp, error_at, location_of, note_at, ops_of, walk
from aiekit.dialects.scope import Scope
from aiekit.hardware.devices import NEIGHBOUR_DMA_CHANNELS
from aiekit.hardware.kinds import Architecture, Tile, TileKind

_MULTIPLY = 0  # the scratchpad function of that name


def window_of(channel: Channel, owner: Tile, what: Operation, user: Operation) -> int:
    """Which of the tiles that the channel reaches, in address order, holds a buffer or a lock."""
    reached: list[Tile | None] = [channel.tile]
    if channel.kind == TileKind.MemTile:
        reached = channel.site.hardware.memory_windows(channel.tile)
    if owner not in reached or (owner != channel.tile and channel.index >= NEIGHBOUR_DMA_CHANNELS):
        raise error_at(user, f"{channel.label} cannot reach tile {owner}", note_at(what, "this lies there"))
    return reached.index(owner)


def element_bits(op: Operation) -> int:
    memref: Any = op.operands[0].type
    return type_bits(memref.element_type, op)


def byte_offset(elements: int, bits: int, op: Operation) -> int:
    if elements * bits % 32:
        raise error_at(op, f"the offset, {elements} elements of {bits} bits, is not a whole number of 4-byte words")
    return elements * bits // 8


def _task_buffers(scope: Scope) -> set[BufferOp]:
    """The buffers that only the tasks of runtime sequences use."""

    def is_of_task(op: Operation | None) -> bool:
        return op is not None and (op.name.startswith("aiex.dma_") or op.name == "aie.bd_chain")

    written = {op.text("buffer") for op in walk(scope.op) if isinstance(op, AieOp) and "buffer" in op.properties}
    return {
        buffer
        for buffer in ops_of(scope.op.regions[0].block, BufferOp)
        if buffer.initial_value is None
        and buffer.text("sym_name") not in written
        and all(is_of_task(use.operation) or is_of_task(use.operation.parent_op()) for use in buffer.result.uses)
    }


def _buffer_address(buffer: BufferOp, channel: Channel, op: Operation) -> int:
    """Where the channel sees a buffer."""
    window, address = window_of(channel, buffer.position, buffer, op), buffer.assigned_address(op)
    # MLIR-AIE gives an AIE2 memory tile's own buffers to tasks at address 0, the west window. At the array's edge, and
    # for a buffer that nothing else uses, that is as good a place as any, and keeps the bytes the same.
    is_spare = channel.site.hardware.architecture == Architecture.AIE2 and channel.tile.col == 0
    if is_spare and buffer.position == channel.tile and buffer in channel.site.scope.memo(_task_buffers):
        return address
    return window * channel.limits.memory_bytes + address


def address_commands(
    op: AieOp, view: View, offset: int, channel: Channel, number: int, location: Where
) -> list[Command]:
    """What points descriptor `number`, once written, at `offset` bytes into a view."""
    register = channel.descriptor_address(number) + channel.address_word
    root, start = view.root, view.offset + offset
    if start < 0 or start & 3 or start > channel.highest_address:
        raise error_at(op, f"the transfer starts at byte {start} of its buffer, where no word of this DMA's starts")
    commands: list[Command]
    if isinstance(root, int):
        if not channel.is_shim:
            raise error_at(op, f"only a shim tile reaches the host's memory, and {channel.label} is not on one")
        commands = [AddressPatch(register, root, start, location)]
    else:
        address, shift = _buffer_address(root, channel, op) + start, 8 * channel.address_word
        if address > channel.highest_address:
            raise error_at(op, f"the transfer starts at address {address:#x}, beyond the memory that the DMA reaches")
        if address & 3:
            warn(f"a DMA starts on a 4-byte boundary, so the address {address:#x} is rounded down", location)
        value, mask = (each // 4 * channel.word_bits >> shift for each in (address, channel.highest_address))
        commands = [MaskWrite(register, value, mask, location)]
    if "offset_state_table_idx" in op.properties:
        index = op.integer("offset_state_table_idx")
        if element_bits(op) % 8:
            raise error_at(op, "an offset from the scratchpad counts elements, which must be whole bytes")
        commands.append(UpdateFromScratchpad(register, index, _MULTIPLY, element_bits(op) // 8, location_of(op)))
    elif "offset_parameter" in op.properties:
        raise error_at(
            op, f"@{op.text('offset_parameter')} has no place in the scratchpad: is it declared in the module?"
        )
    return commands
