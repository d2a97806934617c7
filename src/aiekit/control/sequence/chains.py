"""Reads the body of a task: a descriptor in each block, perhaps between locks, and the block that follows it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from xdsl.ir import Block, Operation, Region, SSAValue

from aiekit.commands import AddressPatch, Command, MaskWrite, UpdateFromScratchpad
from aiekit.control.sequence.channels import Channel
from aiekit.control.sequence.shapes import NO_LOCKS, Locks, Options, Plan, Shape, plan_shape
from aiekit.control.sequence.values import RULES, Values, View, wrong_value
from aiekit.diagnostics import Where, warn
from aiekit.dialects.aie.attributes import PacketInfo
from aiekit.dialects.aie.device import EndOp
from aiekit.dialects.aie.dma import NextBDOp
from aiekit.dialects.aie.dma_bd import DMABDOp, DMABDPACKETOp
from aiekit.dialects.aie.memory import BufferOp, LockOp, UseLockOp, type_bits
from aiekit.dialects.aiex.tasks import check_task_descriptor
from aiekit.dialects.base import AieOp, error_at, location_of, note_at
from aiekit.hardware.devices import NEIGHBOUR_DMA_CHANNELS
from aiekit.hardware.kinds import Architecture, LockAction, Tile, TileKind

_MULTIPLY = 0  # the scratchpad function of that name


class Parts(NamedTuple):
    """The ops of one block."""

    descriptor: DMABDOp
    locks: list[UseLockOp]
    packet: PacketInfo | None
    following: Block | None


class Link(NamedTuple):
    """One `aie.dma_bd`, which starts `offset` bytes into its view. `following` counts links."""

    op: DMABDOp
    view: View
    offset: int
    plan: Plan
    following: int | None


def _parts_of(block: Block, task: Operation, values: Values) -> Parts:
    descriptors, locks, packet = [], [], None
    *ops, end = list(block.ops) or [task]
    if not isinstance(end, EndOp | NextBDOp):
        raise error_at(end, "each block of a task ends in aie.end or aie.next_bd")
    for op in ops:
        if isinstance(op, DMABDOp):
            descriptors.append(op)
        elif isinstance(op, UseLockOp):
            locks.append(op)
        elif isinstance(op, DMABDPACKETOp):
            packet = op.info
        elif op.name in RULES:
            values.derive(op)
        else:
            raise error_at(task, f"a task cannot hold '{op.name}'", note_at(op, "it is here"))
    if len(descriptors) != 1:
        notes = (note_at(descriptor, "one is here") for descriptor in descriptors)
        raise error_at(end, f"the block that ends here needs exactly one aie.dma_bd, not {len(descriptors)}", *notes)
    if isinstance(end, NextBDOp) and "next_bd_id" in descriptors[0].properties:
        raise error_at(descriptors[0], "a descriptor cannot have both a next_bd_id and an aie.next_bd")
    return Parts(descriptors[0], locks, packet, end.successors[0] if isinstance(end, NextBDOp) else None)


def blocks_of(body: Region, task: Operation, values: Values) -> Iterator[tuple[Parts, int | None]]:
    """Each descriptor's block, with the number of the one that follows. The first to run comes first."""
    blocks = list(body.blocks)
    if not blocks:
        raise error_at(task, "a task needs an aie.dma_bd")
    # Nothing may branch to an entry block, so a chain that loops to its start has one that only leads there.
    if isinstance(entry := blocks[0].first_op, NextBDOp) and len(blocks) > 1:
        head = entry.successors[0]
        blocks = [head, *(block for block in blocks[1:] if block is not head)]
    numbers = {block: number for number, block in enumerate(blocks)}
    for block in blocks:
        parts = _parts_of(block, task, values)
        yield parts, None if parts.following is None else numbers.get(parts.following)


def _window(channel: Channel, owner: Tile, what: Operation, user: Operation) -> int:
    """Which of the tiles that the channel reaches, in address order, holds a buffer or a lock."""
    reached: list[Tile | None] = [channel.tile]
    if channel.kind == TileKind.MemTile:
        reached = channel.site.hardware.memory_windows(channel.tile)
    if owner not in reached or (owner != channel.tile and channel.index >= NEIGHBOUR_DMA_CHANNELS):
        raise error_at(user, f"{channel.label} cannot reach tile {owner}", note_at(what, "this lies there"))
    return reached.index(owner)


def _lock_id(use: UseLockOp, channel: Channel, values: Values) -> int:
    lock = values.of(use.lock)
    if not isinstance(lock, LockOp):
        raise wrong_value(use, "an aie.lock", lock)
    if lock.lock_id is None:
        raise error_at(use, "this lock has no id yet: run --aie-assign-lock-ids first")
    return _window(channel, lock.position, lock, use) * channel.limits.locks + lock.lock_id


def _locks(uses: list[UseLockOp], channel: Channel, values: Values) -> Locks:
    if not uses:
        return NO_LOCKS
    acquires, releases = ([use for use in uses if use.is_release == side] for side in (False, True))
    if len(acquires) > 1 or len(releases) != 1:
        raise error_at(uses[0], "a task's descriptor uses no lock, or acquires one and releases one")
    locks = Locks(0, 0, 0, _lock_id(releases[0], channel, values), values.number(releases[0].value, releases[0]))
    for use in acquires:
        value, at_least = values.number(use.value, use), use.lock_action == LockAction.AcquireGreaterEqual
        if value < 0:
            raise error_at(use, f"a lock cannot be acquired with {value}")
        if use.integer("acq_en", 1) and (value or not at_least):
            locks = Locks(1, _lock_id(use, channel, values), -value if at_least else value, *locks[3:])
    return locks


def options_of(parts: Parts, channel: Channel, packet: PacketInfo | None, values: Values) -> Options:
    op = parts.descriptor
    check_task_descriptor(op, channel.kind)
    packet = (parts.packet or packet) if op.packet is None else op.packet.data
    locks = _locks(parts.locks, channel, values)
    return Options(packet, op.integer("burst_length"), op.optional_integer("axcache"), locks)


def element_bits(op: Operation) -> int:
    memref: Any = op.operands[0].type
    return type_bits(memref.element_type, op)


def byte_offset(elements: int, bits: int, op: Operation) -> int:
    if elements * bits % 32:
        raise error_at(op, f"the offset, {elements} elements of {bits} bits, is not a whole number of 4-byte words")
    return elements * bits // 8


def link_of(parts: Parts, following: int | None, channel: Channel, packet: PacketInfo | None, values: Values) -> Link:
    op = parts.descriptor

    def number(given: int | SSAValue) -> int:
        return given if isinstance(given, int) else values.number(given, op)

    options, bits = options_of(parts, channel, packet, values), element_bits(op)
    offset, length, sizes, strides = op.pattern
    length = (None if sizes else op.buffer_elements) if length is None else number(length)
    shape = Shape(length, tuple(map(number, sizes)), tuple(map(number, strides)), bits, op.padding, options)
    start = byte_offset(number(offset or 0), bits, op)
    return Link(op, values.view(op.operands[0], op), start, plan_shape(shape, channel, op), following)


def links_of(body: Region, task: Operation, channel: Channel, packet: PacketInfo | None, values: Values) -> list[Link]:
    return [link_of(parts, following, channel, packet, values) for parts, following in blocks_of(body, task, values)]


def _is_private(buffer: BufferOp) -> bool:
    """Whether only the tasks of runtime sequences use the buffer."""

    def in_task(op: Operation) -> bool:
        parent = op.parent_op()
        return parent is not None and (parent.name.startswith("aiex.dma_") or parent.name == "aie.bd_chain")

    users = (use.operation for use in buffer.result.uses)
    return buffer.initial_value is None and all(op.name.startswith("aiex.dma_") or in_task(op) for op in users)


def _buffer_address(buffer: BufferOp, channel: Channel, op: Operation) -> int:
    """Where the channel sees a buffer."""
    window, address = _window(channel, buffer.position, buffer, op), buffer.optional_integer("address")
    if address is None:
        raise error_at(op, "the buffer has no address yet: give it one, or run --aie-assign-buffer-addresses first")
    # MLIR-AIE gives an AIE2 memory tile's own buffers to tasks at address 0, the west window. At the array's edge, and
    # for a buffer that nothing else uses, that is as good a place as any, and keeps the bytes the same.
    is_spare = channel.site.hardware.architecture == Architecture.AIE2 and channel.tile.col == 0
    if is_spare and buffer.position == channel.tile and _is_private(buffer):
        return address
    return window * channel.limits.memory_bytes + address


def address_commands(
    op: AieOp, view: View, offset: int, channel: Channel, number: int, location: Where
) -> list[Command]:
    """What points descriptor `number`, once written, at `offset` bytes into a view."""
    register = channel.first_descriptor + number * channel.descriptor_step + channel.address_word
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
        commands.append(UpdateFromScratchpad(register, index, _MULTIPLY, element_bits(op) // 8, location_of(op)))
    elif "offset_parameter" in op.properties:
        raise error_at(
            op, f"@{op.text('offset_parameter')} has no place in the scratchpad: is it declared in the module?"
        )
    return commands
