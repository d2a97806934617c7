"""Feeds the array as npu1 and npu2 firmware does: a configuration, then an instruction stream."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from aiekit.commands import Command, LoadPdi
from aiekit.diagnostics import AiekitError, ByteLocation, warn
from aiekit.formats import control_packets, transaction
from aiekit.hardware.devices import Device
from aiekit.sim.controller import Controller


class Binary(NamedTuple):
    name: str
    data: bytes


def read_transaction(binary: Binary, hardware: Device, folded: bool | None = None) -> list[Command]:
    decoded = transaction.decode(binary.data, binary.name, folded)
    if decoded.hardware.architecture is not hardware.architecture:
        message = f"this was built for {decoded.hardware.name}, but the design is for {hardware.name}"
        raise AiekitError(message, ByteLocation(binary.name, 2))
    return decoded.commands


def read_packets(stream: control_packets.PacketStream, name: str, hardware: Device) -> list[Command]:
    """Packets as the writes that they make in their tiles."""
    commands: list[Command] = []
    for tile, start, size in stream.runs:
        for _, packet in control_packets.decode(stream.data, name, start, start + size):
            packet.address = hardware.address(tile, packet.address)
            commands.append(packet)
    return commands


def run_transactions(
    controller: Controller,
    device: str,
    configuration: Callable[[str], list[Command]],
    sequence: Sequence[Command],
    device_of: Callable[[LoadPdi], str | None],
) -> None:
    """Configure `device` and run a sequence. The firmware skips a load of the configuration that it loaded last."""
    configuration = cache(configuration)
    loaded = None

    def load(command: LoadPdi) -> None:
        nonlocal loaded
        if command.id == loaded:
            return controller.record(command)
        loaded, name = command.id, device_of(command)
        controller.reset(command, name)
        if name is None:
            warn("this load names no device, so it only resets the array", controller.machine.origins.locate(command))
        else:
            controller.run(configuration(name))

    controller.machine.reset(device)
    controller.run(configuration(device))
    controller.run(sequence, load)
