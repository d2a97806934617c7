"""Static DMA programs: each tile's descriptors, then the pushes that start its channels."""

from collections.abc import Iterator

from xdsl.ir import Block

from aiekit.commands import BlockWrite, Command, MaskWrite, Write
from aiekit.control.configuration.descriptors import TileDescriptors
from aiekit.control.resets import channel_pulse
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import (
    DMAChannel,
    DMAEngine,
    DMAOp,
    MemOp,
    MemTileDMAOp,
    NextBDOp,
    ShimDMAOp,
    descriptor_in,
)
from aiekit.dialects.aie.dma_bd import DMABDOp
from aiekit.dialects.base import error_at, location_of, note_at, ops_of
from aiekit.hardware import registers
from aiekit.hardware.descriptors import encode_descriptor
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Direction, Tile


def _engines(device: DeviceOp) -> Iterator[DMAEngine]:
    engines = ops_of(device.block, DMAEngine)
    return (engine for kind in (MemOp, MemTileDMAOp, ShimDMAOp) for engine in engines if isinstance(engine, kind))


def _blocks_and_channels(engine: DMAEngine) -> tuple[list[Block], list[DMAChannel]]:
    """The blocks that can be reached, in the order in which AMD's driver writes them, and the channels among them."""
    found = dict.fromkeys(list(engine.body.blocks)[:1])
    pending = list(found)
    while pending:
        last = pending.pop().last_op
        for block in () if last is None else last.successors:
            if block not in found:
                found[block] = None
                pending.append(block)
    starts = (block for block in found if not isinstance(block.last_op, NextBDOp))
    channels = [op for block in starts for op in ops_of(block, DMAChannel)]
    return [*found, *(block for op in channels if isinstance(op, DMAOp) for block in op.blocks)], channels


def _descriptor_id(bd: DMABDOp, hardware: Device, tile: Tile) -> int:
    number, count = bd.optional_integer("bd_id"), hardware.limits(tile).descriptors
    if number is None:
        raise error_at(bd, "this descriptor has no id yet: run --aie-assign-bd-ids first")
    if not 0 <= number < count:
        raise error_at(bd, f"tile {tile} has descriptors 0 to {count - 1}, not {number}")
    return number


def _start(op: DMAChannel, hardware: Device, tile: Tile) -> Iterator[Command]:
    kind, direction, channel, location = hardware.kind(tile), op.direction, op.channel, location_of(op)
    head = next(map(descriptor_in, op.blocks), None)
    if head is None:
        raise error_at(op, "this channel starts at a block that has no aie.dma_bd")
    if not 0 <= channel < hardware.limits(tile).channels:
        raise error_at(op, f"tile {tile} has no DMA channel {direction.name} {channel}")
    first, usable = _descriptor_id(head, hardware, tile), hardware.channel_descriptors(tile, channel)
    if first not in usable:
        raise error_at(head, f"channel {channel} runs descriptors {usable[0]} to {usable[-1]}, not {first}")
    if pad_value := op.integer("pad_value"):
        pad = registers.register_named(
            hardware.architecture, kind, f"DMA_{direction.name}_{channel}_Constant_Pad_Value"
        )
        if pad is None:
            raise error_at(op, "only a sending channel of an npu2 memory tile can pad with a value other than 0")
        yield Write(hardware.address(tile, pad.offset), pad_value & 0xFFFFFFFF, location)
    control, queue = (find(kind, direction, channel) for find in (registers.channel_control, registers.channel_queue))
    token = hardware.is_shim(tile) and direction is Direction.S2MM
    if out_of_order := op.out_of_order is not None:
        first, token = 0, False  # each packet names its own descriptor
        yield Write(hardware.address(tile, control.offset), control.pack(Enable_Out_of_Order=1), location)
    if op.core_pushes is None:
        task = queue.pack(
            location, Start_BD_ID=first, Repeat_Count=op.integer("repeat_count"), Enable_Token_Issue=token
        )
        yield Write(hardware.address(tile, queue.offset), task, location)
    # These channels have no enable bit. AMD's driver sets it all the same, under an empty mask.
    if not out_of_order:
        yield MaskWrite(hardware.address(tile, control.offset), 1, 0, location)


def programs(device: DeviceOp) -> Iterator[Command]:
    hardware = device.hardware
    owners: dict[tuple[Tile, int], tuple[DMABDOp, bytes]] = {}
    for engine in _engines(device):
        tile = engine.position
        kind, descriptors = hardware.kind(tile), TileDescriptors(hardware, tile)
        blocks, channels = _blocks_and_channels(engine)
        # A chain that runs out of order only lists its descriptors.
        unchained = {block for op in channels if op.out_of_order is not None for block in op.blocks}
        for block in blocks:
            if (bd := descriptor_in(block)) is None:
                continue
            number, location = _descriptor_id(bd, hardware, tile), location_of(bd)
            descriptor = descriptors.read(bd, block)
            if block in unchained:
                descriptor = descriptor._replace(use_next_bd=0, next_bd=0)
            words = encode_descriptor(kind, descriptor, location)
            other, others_words = owners.setdefault((tile, number), (bd, words))
            if others_words != words:
                raise error_at(
                    bd, f"two descriptors of tile {tile} have id {number}", note_at(other, "the other is here")
                )
            yield BlockWrite(hardware.address(tile, registers.descriptor_offset(kind, number)), words, location)
        for channel in channels:
            yield from _start(channel, hardware, tile)


def channel_resets(device: DeviceOp) -> Iterator[Command]:
    for engine in _engines(device):
        for op in engine.channels:
            if isinstance(engine, ShimDMAOp):
                raise error_at(
                    op, "a shim tile's channel has no reset, so a device that starts one cannot be torn down"
                )
            yield from channel_pulse(op, device.hardware, (engine.position, op.direction, op.channel))
