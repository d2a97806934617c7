"""Resets as commands. A reset is a pulse on one bit, written under a mask so that the register's other fields stay."""

from typing import TYPE_CHECKING, NamedTuple

from aiekit.commands import Command, MaskWrite, Write
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import DMAChannel, DMAEngine
from aiekit.dialects.aie.memory import LockOp, UseLockOp
from aiekit.dialects.aie.objectfifo_rearm import BoundChannel, ObjectFifoRearmBindingOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aie.tiles import tile_of
from aiekit.dialects.aiex.resets import (
    CoreResetOp,
    DmaChannelResetForOp,
    DmaChannelResetOp,
    SetLockOp,
    check_lock_value,
)
from aiekit.dialects.base import AieOp, error_at, location_of, note_at, ops_of, walk
from aiekit.dialects.scope import Scope
from aiekit.hardware import registers
from aiekit.hardware.kinds import Direction, Tile

if TYPE_CHECKING:
    from aiekit.hardware.devices import Device


class Rearm(NamedTuple):
    """What restarts a FIFO. Channels start last, so that none runs against a stale lock."""

    resets: list[MaskWrite]
    locks: list[tuple[LockOp, int]]
    pushes: list[tuple[BoundChannel, int, int]]  # each with its first descriptor and its repeat count


def _pulse(op: AieOp, hardware: Device, tile: Tile, register: registers.Register) -> list[MaskWrite]:
    address, bit, location = hardware.address(tile, register.offset), register.fields["Reset"].mask, location_of(op)
    return [MaskWrite(address, bit, bit, location), MaskWrite(address, 0, bit, location)]


def channel_pulse(op: AieOp, hardware: Device, channel: tuple[Tile, Direction, int]) -> list[MaskWrite]:
    tile, direction, index = channel
    if not 0 <= index < hardware.limits(tile).channels:
        raise error_at(op, f"tile {tile} has no DMA channel {direction.name} {index}")
    return _pulse(op, hardware, tile, registers.channel_control(hardware.kind(tile), direction, index))


def reset_channel(op: DmaChannelResetOp) -> BoundChannel:
    return BoundChannel(tile_of(op.tile), Direction(op.integer("direction")), op.integer("channel"))


def pulse(op: DmaChannelResetOp | CoreResetOp, scope: Scope) -> list[MaskWrite]:
    op.check(scope)
    if isinstance(op, CoreResetOp):
        return _pulse(op, scope.hardware, tile_of(op.tile), registers.core_control())
    return channel_pulse(op, scope.hardware, reset_channel(op))


def lock_write(op: AieOp, lock: LockOp, value: int, hardware: Device) -> Write:
    """The write by which `op` gives a lock a value."""
    check_lock_value(op, value, hardware)
    tile = lock.position
    register = registers.lock_value(hardware.kind(tile), lock.assigned_id(op))
    return Write(hardware.address(tile, register.offset), value, location_of(op))


def _static_channels(scope: Scope) -> dict[BoundChannel, DMAChannel]:
    engines = ops_of(scope.op.regions[0].block, DMAEngine)
    return {BoundChannel(dma.position, op.direction, op.channel): op for dma in engines for op in dma.channels}


def plan_rearm(op: DmaChannelResetForOp, scope: Scope) -> Rearm:
    op.check(scope)
    binding = scope.symbols.get(op.target)
    if binding is None:
        raise error_at(op, f"there is no objectFIFO or re-arm binding named @{op.target}")
    if not isinstance(binding, ObjectFifoRearmBindingOp):
        raise error_at(op, f"@{op.target} has no re-arm binding yet: run --aie-objectFifo-stateful-transform first")
    starts, channels = binding.starts, binding.channels
    if starts is None:
        raise error_at(op, f"@{op.target} has no head_bd_ids and repeat_counts: run --aie-assign-bd-ids first")
    for channel in channels:
        start = scope.memo(_static_channels).get(channel)
        if start is not None and start.get_attr_or_prop("core_pushes"):
            message = (
                f"@{op.target} cannot be reset from the sequence, because a core pushes tasks on one of its channels"
            )
            raise error_at(op, message, note_at(start, "that channel is here"))
    return Rearm(
        [write for channel in channels for write in channel_pulse(op, scope.hardware, channel)],
        binding.lock_values,
        [(channel, head, repeat) for channel, (head, repeat) in zip(channels, starts)],
    )


def reset_commands(op: DmaChannelResetOp | DmaChannelResetForOp | CoreResetOp, scope: Scope) -> list[Command]:
    """`scope` is that of the device that holds the op."""
    if not isinstance(op, DmaChannelResetForOp):
        return [*pulse(op, scope)]
    hardware, location, plan = scope.hardware, location_of(op), plan_rearm(op, scope)
    commands: list[Command] = [*plan.resets, *(lock_write(op, lock, value, hardware) for lock, value in plan.locks)]
    for (tile, direction, index), head, repeat in plan.pushes:
        queue = registers.channel_queue(hardware.kind(tile), direction, index)
        task = queue.pack(location, Start_BD_ID=head, Repeat_Count=repeat)
        commands.append(Write(hardware.address(tile, queue.offset), task, location))
    return commands


def check_rearms(device: DeviceOp) -> None:
    """A reset leaves a channel's locks as they happen to be, so its peer waits for ever unless they are set."""
    scope = Scope(device)
    ops = [op for sequence in ops_of(device.block, RuntimeSequenceOp) for op in walk(sequence)]
    rearmed = {op.lock_op for op in ops if isinstance(op, SetLockOp)}
    for op in ops:
        binding = scope.symbols.get(op.target) if isinstance(op, DmaChannelResetForOp) else None
        if isinstance(binding, ObjectFifoRearmBindingOp):
            rearmed.update(lock for lock, _ in binding.lock_values)
    for op in ops:
        if isinstance(op, DmaChannelResetOp) and (start := scope.memo(_static_channels).get(reset_channel(op))):
            locks = dict.fromkeys(use.lock_op for block in start.blocks for use in ops_of(block, UseLockOp))
            if notes := [note_at(lock, "this lock is never set again") for lock in locks if lock not in rearmed]:
                message = "after this reset the channel's peer waits for ever: set each of its locks with aiex.set_lock"
                raise error_at(op, message, *notes)
