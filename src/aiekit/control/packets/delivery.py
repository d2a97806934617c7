"""Sending packets: they lie in one more host buffer, and the shim DMA of each column reads its share."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from aiekit.array.overlay import control_allocation, control_channel
from aiekit.commands import AddressPatch, BlockWrite, Command, ControlPacket, MaskWrite, Sync, Write
from aiekit.diagnostics import AiekitError, Note, Where
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import ShimDMAAllocationOp
from aiekit.dialects.aie.tiles import stated_controllers
from aiekit.dialects.aiex.fields import DEFAULT_AXCACHE
from aiekit.dialects.base import ops_of
from aiekit.formats import control_packets
from aiekit.formats.control_packets import Controller, PacketStream
from aiekit.hardware import registers
from aiekit.hardware.descriptors import Descriptor, encode_descriptor
from aiekit.hardware.devices import LARGEST_PACKET_ID, Device
from aiekit.hardware.kinds import Architecture, Direction, Tile, TileKind
from aiekit.hardware.register_tables import DESCRIPTOR_STRIDE

_SHIM = TileKind.ShimNOCTile


class Transfer(NamedTuple):
    """One task of a shim DMA's sending channel."""

    column: int
    channel: int
    descriptor: int
    start: int  # in bytes of the packet buffer
    size: int
    location: Where

    @property
    def allocation(self) -> str:
        return control_allocation(self.column, self.channel)

    @property
    def wait(self) -> Sync:
        return Sync(self.column, 0, Direction.MM2S, self.channel, location=self.location)


def _controllers(device: DeviceOp) -> dict[Tile, Controller]:
    return {tile: Controller(*header) for tile, header in stated_controllers(device).items()}


def encode_packets(commands: Iterable[Command], device: DeviceOp) -> PacketStream:
    packets = (command for command in commands if isinstance(command, ControlPacket))
    return control_packets.encode(packets, device.hardware, _controllers(device))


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
                yield Transfer(tile.col, control_channel(hardware, tile.row), descriptor, self.sent, size, location)
                self.sent += size


def _send(transfer: Transfer, argument: int, hardware: Device, controller: Controller | None) -> Iterator[Command]:
    column, channel, number, start, size, location = transfer
    base = hardware.address(Tile(column, 0))
    burst = len(hardware.burst_lengths) - 1
    words = encode_descriptor(
        _SHIM, Descriptor(0, size // 4, valid_bd=1, burst_length=burst, axcache=DEFAULT_AXCACHE), location
    )
    address = base + registers.descriptor_offset(_SHIM, number)
    yield BlockWrite(address, words, location)
    yield AddressPatch(address + 4, argument, start, location)
    if controller is not None:
        control = registers.channel_control(_SHIM, Direction.MM2S, channel)
        field = control.fields["Controller_ID"]
        yield MaskWrite(base + control.offset, field.place(controller.pkt_id), field.place(LARGEST_PACKET_ID), location)
    queue = registers.channel_queue(_SHIM, Direction.MM2S, channel)
    yield Write(base + queue.offset, queue.pack(Start_BD_ID=number, Enable_Token_Issue=1), location)
    yield transfer.wait


def deliver(commands: Sequence[Command], device: DeviceOp, argument: int, *, apart: bool = False) -> list[Command]:
    """The commands with transfers in place of their packets, which host argument `argument` is to hold.

    With `apart`, no transfer joins the data of two commands.
    """
    planner = Planner((command for command in commands if isinstance(command, ControlPacket)), device.hardware)
    channels, ids = overlay_channels(device), _controllers(device)
    delivered: list[Command] = []
    for is_packet, group in groupby(commands, lambda command: isinstance(command, ControlPacket)):
        if not is_packet:
            delivered += group
            continue
        packets = [packet for packet in group if isinstance(packet, ControlPacket)]
        batches = [[packet] for packet in packets] if apart else [packets]
        for transfer in chain.from_iterable(map(planner.transfers, batches)):
            if transfer.allocation not in channels:
                message = f"@{device.sym_name} has no route for control packets in column {transfer.column}"
                raise AiekitError(message, transfer.location, [Note("--generate-ctrl-pkt-overlay adds such routes")])
            delivered += _send(transfer, argument, planner.hardware, ids.get(Tile(transfer.column, 0)))
    return delivered
