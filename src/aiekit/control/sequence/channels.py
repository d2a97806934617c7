"""A device as its runtime sequences see it: its DMA channels by name and by place, each with its addresses."""

from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from xdsl.ir import Operation

from aiekit.commands import Command, MaskPoll, MaskWrite, Sync, Write
from aiekit.diagnostics import Where
from aiekit.dialects.aie.attributes import PacketInfo
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import DMAEngine, ShimDMAAllocationOp
from aiekit.dialects.aie.tiles import KIND_NAMES, stated_controllers
from aiekit.dialects.aiex.fields import check_range, offset_unit
from aiekit.dialects.base import error_at, note_at
from aiekit.dialects.scope import Scope
from aiekit.hardware import registers
from aiekit.hardware.descriptors import DESCRIPTOR_BYTES, Descriptor, descriptor_limits, encode_descriptor
from aiekit.hardware.devices import LARGEST_PACKET_ID, QUEUE_DEPTH
from aiekit.hardware.kinds import Direction, Tile, TileKind

if TYPE_CHECKING:
    from aiekit.dialects.aie.dma_bd import DMABDOp


def descriptor_bits(kind: TileKind, descriptor: Descriptor, location: Where = None) -> int:
    """A descriptor's words as one number. Its parts do not overlap, so the numbers of its parts add up to it."""
    return int.from_bytes(encode_descriptor(kind, descriptor, location), "little")


@cache
def _channel_registers(kind: TileKind, channels: int) -> dict[int, tuple[int, int]]:
    return {
        register(kind, direction, index).offset: (direction, index)
        for register in (registers.channel_control, registers.channel_queue)
        for direction in Direction
        for index in range(channels)
    }


class Channel:
    """One direction of one DMA channel. A shim allocation gives it a name, and perhaps a packet header."""

    def __init__(self, site: Site, tile: Tile, direction: Direction, index: int) -> None:
        hardware = site.hardware
        self.site = site
        self.tile = tile
        self.direction = direction
        self.index = index
        self.kind = kind = hardware.kind(tile)
        self.limits = hardware.limits(tile)
        self.is_shim = kind == TileKind.ShimNOCTile
        self.label = f"{direction.name} channel {index} of tile {tile}"
        self.packet: PacketInfo | None = None
        self.object_bytes: int | None = None

        self.tile_address = base = hardware.address(tile)
        self.queue = registers.channel_queue(kind, direction, index)
        self.queue_address = base + self.queue.offset
        self.repeat_unit = self.queue.pack(Repeat_Count=1)
        self.token_bit = self.queue.pack(Enable_Token_Issue=1)
        control = registers.channel_control(kind, direction, index)
        self.reset_bit = control.pack(Reset=1) if "Reset" in control.fields else 0
        field, controller = control.fields["Controller_ID"], site.controller_ids.get(tile)
        self._controller = (
            None
            if controller is None
            else (base + control.offset, field.place(controller), field.place(LARGEST_PACKET_ID))
        )

        self.first_descriptor = base + registers.descriptor_offset(kind, 0)
        self.descriptor_step = registers.descriptor_offset(kind, 1) - registers.descriptor_offset(kind, 0)
        self.descriptor_bytes = DESCRIPTOR_BYTES[kind]
        self.highest_address = descriptor_limits(kind).base_address
        # What one word of address, and one more in the next descriptor's id, add to a descriptor's bits.
        self.word_bits = descriptor_bits(kind, Descriptor(base_address=4))
        self.next_bits = descriptor_bits(kind, Descriptor(next_bd=1))
        self.chained_bits = descriptor_bits(kind, Descriptor(use_next_bd=1))
        self.offset_unit = offset_unit(kind)
        self.address_word = (self.word_bits.bit_length() - 1) // 32 * 4
        self.ids = hardware.channel_descriptors(tile, index)
        # Descriptors by what decides their words, which is the same for all such channels.
        self.shapes = site.shapes.setdefault((kind, direction), {})

    @cached_property
    def free_ids(self) -> int:
        """The ids that the channel can run and that the configuration leaves alone, as a mask."""
        static = self.site.static_descriptors(self.tile)
        return sum(1 << number for number in self.ids if number not in static)

    def descriptor_address(self, number: int) -> int:
        return self.first_descriptor + number * self.descriptor_step

    def token_route(self, location: Where) -> list[Command]:
        """A token goes to the controller as a packet, whose id the channel has to be told."""
        return [] if self._controller is None else [MaskWrite(*self._controller, location)]

    def push(self, head: int, repeats: int, token: bool, location: Where) -> Write:
        return Write(self.queue_address, head + repeats * self.repeat_unit + token * self.token_bit, location)

    def wait(self, location: Where) -> Sync:
        return Sync(self.tile[0], self.tile[1], self.direction, self.index, 1, 1, location)

    def wait_for_room(self, location: Where) -> MaskPoll:
        status = registers.channel_status(self.kind, self.direction, self.index)
        return MaskPoll(self.tile_address + status.offset, 0, status.pack(Task_Queue_Size=QUEUE_DEPTH), location)


class Site:
    """One device, with what its sequences look up in it."""

    def __init__(self, device: DeviceOp, outer: Scope | None = None) -> None:
        self.device = device
        self.scope = Scope(device, outer)
        self.hardware = device.hardware
        self.shapes: dict[tuple[TileKind, Direction], dict[object, Any]] = {}
        self._named: dict[str, Channel] = {}
        self._placed: dict[tuple[Tile, int, int], Channel] = {}

    @cached_property
    def controller_ids(self) -> dict[Tile, int]:
        return {tile: header.pkt_id for tile, header in stated_controllers(self.device).items()}

    @cached_property
    def _tiles_with_engines(self) -> set[Tile]:
        return {op.position for op in self.device.block.ops if isinstance(op, DMAEngine)}

    @cached_property
    def _static(self) -> dict[Tile, dict[int, DMABDOp]]:
        from aiekit.array.descriptors import static_descriptors

        return static_descriptors(self.device)

    def static_descriptors(self, tile: Tile) -> dict[int, DMABDOp]:
        """The descriptors that the configuration puts in a tile, by id."""
        return self._static.get(tile, {}) if tile in self._tiles_with_engines else {}

    def _new_channel(self, tile: Tile, direction: int, index: int, user: Operation) -> Channel:
        hardware = self.hardware
        if hardware.is_aie1:
            raise error_at(user, f"a runtime sequence cannot program the DMAs of {hardware.name}")
        if tile not in hardware:
            raise error_at(user, f"{hardware.name} has no tile {tile}")
        if not hardware.limits(tile).channels:
            raise error_at(user, f"tile {tile} is a {KIND_NAMES[hardware.kind(tile)]}, which has no DMA")
        check_range(user, f"the channel of tile {tile}", index, hardware.limits(tile).channels)
        return Channel(self, tile, Direction(direction), index)

    def channel_at(self, tile: Tile, direction: int, index: int, user: Operation) -> Channel:
        key = tile, direction, index
        if key not in self._placed:
            self._placed[key] = self._new_channel(tile, direction, index, user)
        return self._placed[key]

    def channel_with_register(self, address: int) -> Channel | None:
        """The channel whose control register or queue lies at an address, if one's does."""
        tile, offset = self.hardware.split_address(address)
        if self.hardware.is_aie1 or tile not in self.hardware:
            return None
        place = _channel_registers(self.hardware.kind(tile), self.hardware.limits(tile).channels).get(offset)
        return None if place is None else self.channel_at(tile, *place, self.device)

    def allocation(self, name: str, user: Operation) -> ShimDMAAllocationOp:
        allocation = self.scope.symbols.get(name)
        if not isinstance(allocation, ShimDMAAllocationOp):
            notes = [] if allocation is None else [note_at(allocation, f"@{name} is this {allocation.name}")]
            raise error_at(user, f"this device has no shim DMA allocation @{name}", *notes)
        return allocation

    def channel_named(self, name: str, user: Operation) -> Channel:
        if name not in self._named:
            allocation = self.allocation(name, user)
            channel = self._new_channel(allocation.position, allocation.direction, allocation.channel, user)
            channel.label = f"@{allocation.text('fifo_name') or name}"
            channel.packet = None if allocation.packet is None else allocation.packet.data
            channel.object_bytes = allocation.optional_integer("object_bytes")
            self._named[name] = channel
        return self._named[name]


class Sites:
    """The devices of a module."""

    def __init__(self, module: Operation) -> None:
        self.scope = Scope(module)
        self._sites: dict[Operation | None, Site] = {}

    def of(self, device: Operation | None) -> Site:
        if device not in self._sites:
            assert isinstance(device, DeviceOp)
            self._sites[device] = Site(device, self.scope if device.parent_op() is self.scope.op else None)
        return self._sites[device]
