"""Sending packets: they lie in one more host buffer, and the shim DMA of each column reads its share."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from aiekit.array.overlay import control_allocation, control_channel
from aiekit.commands import AddressPatch, BlockWrite, Command, ControlPacket, Sync
from aiekit.control.sequence.channels import Site
from aiekit.control.sequence.shapes import Options, plain_descriptor
from aiekit.diagnostics import AiekitError, Note, Where
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import ShimDMAAllocationOp
from aiekit.dialects.aie.tiles import stated_controllers
from aiekit.dialects.base import ops_of
from aiekit.formats import control_packets
from aiekit.formats.control_packets import Controller, PacketStream
from aiekit.hardware import registers
from aiekit.hardware.descriptors import encode_descriptor
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Architecture, Direction, Tile, TileKind
from aiekit.hardware.register_tables import DESCRIPTOR_STRIDE

_SHIM = TileKind.ShimNOCTile


class Transfer(NamedTuple):
    """One task of a shim DMA's sending channel."""

    tile: Tile  # to which the packets go
    channel: int
    descriptor: int
    start: int  # in bytes of the packet buffer
    size: int
    location: Where

    @property
    def allocation(self) -> str:
        return control_allocation(self.tile.col, self.channel)

    @property
    def wait(self) -> Sync:
        return Sync(self.tile.col, 0, Direction.MM2S, self.channel, location=self.location)


def encode_packets(commands: Iterable[Command], device: DeviceOp) -> PacketStream:
    packets = (command for command in commands if isinstance(command, ControlPacket))
    controllers = {tile: Controller(*header) for tile, header in stated_controllers(device).items()}
    return control_packets.encode(packets, device.hardware, controllers)


def overlay_channels(device: DeviceOp) -> set[str]:
    """The names of the shim channels that the overlay has set aside for packets."""
    hardware = device.hardware
    names = {control_allocation(col, control_channel(hardware, row)) for col, row in hardware.tiles()}
    return names & {op.sym_name.data for op in ops_of(device.block, ShimDMAAllocationOp)}


class Planner:
    """Cuts the packets of one sequence into transfers."""

    def __init__(self, packets: Iterable[ControlPacket], hardware: Device) -> None:
        self.hardware = hardware
        self.sent = 0
        # A descriptor that the packets themselves write cannot also be the one that sends them.
        self.written: set[tuple[int, int]] = set()
        for packet in packets:
            (column, row), offset = control_packets.destination(packet, hardware)
            if row == 0:
                start = offset - registers.descriptor_offset(_SHIM, 0)
                self.written.update(
                    (column, at // DESCRIPTOR_STRIDE) for at in range(start, start + len(packet.data), 4)
                )

    def transfers(self, packets: Iterable[ControlPacket]) -> Iterator[Transfer]:
        """npu2's controllers take packets back to back. Those of npu1 need each to end its own transfer."""
        hardware = self.hardware
        for tile, group in groupby(packets, lambda packet: hardware.split_address(packet.address)[0]):
            run = list(group)
            if hardware.architecture is Architecture.AIE2p:
                sizes = [(sum(map(control_packets.encoded_size, run)), run[0].location)]
            else:
                parts = (part for packet in run for part in control_packets.split(packet))
                sizes = [(control_packets.encoded_size(part), part.location) for part in parts]
            free = (n for n in range(hardware.kind_limits[_SHIM].descriptors) if (tile.col, n) not in self.written)
            if (descriptor := next(free, None)) is None:
                message = f"packets write every descriptor of column {tile.col}'s shim tile, and one must send them"
                raise AiekitError(message, run[0].location)
            for size, location in sizes:
                yield Transfer(tile, control_channel(hardware, tile.row), descriptor, self.sent, size, location)
                self.sent += size


def _send(transfer: Transfer, argument: int, site: Site) -> Iterator[Command]:
    tile, index, number, start, size, location = transfer
    channel = site.channel_at(Tile(tile.col, 0), Direction.MM2S, index, site.device)
    descriptor = plain_descriptor(Options(), channel, site.device)._replace(buffer_length=size // 4)
    address = channel.descriptor_address(number)
    yield BlockWrite(address, encode_descriptor(_SHIM, descriptor, location), location)
    yield AddressPatch(address + channel.address_word, argument, start, location)
    yield from channel.token_route(location)
    yield channel.push(number, 0, True, location)
    yield transfer.wait


def deliver(commands: Sequence[Command], device: DeviceOp, argument: int, *, apart: bool = False) -> list[Command]:
    """The commands with transfers in place of their packets, which host argument `argument` is to hold.

    With `apart`, no transfer joins the data of two commands.
    """
    planner = Planner((command for command in commands if isinstance(command, ControlPacket)), device.hardware)
    channels, controllers, site = overlay_channels(device), stated_controllers(device), Site(device)
    delivered: list[Command] = []
    for is_packet, group in groupby(commands, lambda command: isinstance(command, ControlPacket)):
        if not is_packet:
            delivered += group
            continue
        packets = [packet for packet in group if isinstance(packet, ControlPacket)]
        batches = [[packet] for packet in packets] if apart else [packets]
        for transfer in chain.from_iterable(map(planner.transfers, batches)):
            if transfer.allocation not in channels or transfer.tile not in controllers:
                message = f"@{device.sym_name} has no route for control packets to tile {transfer.tile}"
                hint = Note("--generate-ctrl-pkt-overlay adds one to each tile that the device uses")
                raise AiekitError(message, transfer.location, [hint])
            delivered += _send(transfer, argument, site)
    return delivered
