"""What `compile --get-ctrlpkt` gives for one device."""

from collections.abc import Callable
from typing import NamedTuple

from aiekit.commands import Command, LoadPdi
from aiekit.control.configuration import Programs, configure
from aiekit.control.packets.delivery import deliver, encode_packets, overlay_channels
from aiekit.control.packets.whole_writes import as_packets, blocks_as_packets
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex.loading import ConfigureOp
from aiekit.dialects.base import ancestor, ops_of
from aiekit.formats.control_packets import PacketStream


class PacketOutputs(NamedTuple):
    packets: PacketStream
    # The instruction stream that sends the packets, which it expects in host argument `argument`.
    sequence: list[Command] | None = None
    argument: int = 0


def own_configure(device: DeviceOp) -> ConfigureOp | None:
    """The first `aiex.configure` by which one of the device's sequences asks for that same device."""
    found = (op for sequence in ops_of(device.block, RuntimeSequenceOp) for op in ops_of(sequence.block, ConfigureOp))
    return next((op for op in found if op.text("symbol") == device.sym_name), None)


def sent_by_dma(commands: list[Command], device: DeviceOp, argument: int) -> PacketOutputs:
    """A sequence that holds control packets, parted into the packets and the stream that sends them."""
    return PacketOutputs(encode_packets(commands, device), deliver(commands, device, argument), argument)


def packet_outputs(
    device: DeviceOp, programs: Programs | None, evaluate: Callable[[RuntimeSequenceOp], list[Command]]
) -> PacketOutputs:
    """Without the overlay, the packets are the whole configuration.

    With it, they are the block writes, and a stream sends them and writes the single registers. If a sequence
    configures its own device, that stream is the sequence with the configuration in place of the load.
    """
    writes = configure(device, programs)
    if not overlay_channels(device):
        return PacketOutputs(encode_packets(as_packets(writes, device), device))
    site = own_configure(device)
    sequence = None if site is None else ancestor(site, RuntimeSequenceOp)
    commands, argument = blocks_as_packets(writes), 0
    if sequence is not None:
        run, argument = evaluate(sequence), len(sequence.block.args)
        at = next(n for n, c in enumerate(run) if isinstance(c, LoadPdi) and c.device == device.sym_name)
        commands = [*run[:at], *commands, *run[at + 1 :]]
    return PacketOutputs(encode_packets(commands, device), deliver(commands, device, argument, apart=True), argument)
