"""What XRT loads: xclbins and ELFs, put together as aiecc does."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from aiekit.commands import Command, ControlPacket, LoadPdi
from aiekit.control.packets.delivery import overlay_channels
from aiekit.control.packets.outputs import sent_by_dma
from aiekit.diagnostics import AiekitError
from aiekit.dialects.base import error_at
from aiekit.files import read_bytes
from aiekit.formats import transaction, xclbin
from aiekit.formats.elf.kernels import kernel_symbol
from aiekit.formats.elf.patches import PacketPatches
from aiekit.formats.elf.transaction import Stream, TransactionKernel, transaction_full_elf
from aiekit.formats.xclbin_partition import Image, Partition
from aiekit.hardware.devices import device_named

if TYPE_CHECKING:
    from aiekit.dialects.aie.device import DeviceOp
    from aiekit.driver.build import Build

# Firmware sizes a chained command for five buffers, and more than sixteen are not known to work.
FEWEST_BUFFERS, MOST_BUFFERS = 5, 16
_FEWEST_ELF_ARGUMENTS = 3


def stream_of(commands: list[Command], device: DeviceOp, argument: int, fold: bool) -> Stream:
    """A sequence for an ELF. Its control packets, if it has any, travel in host argument `argument`."""
    if ControlPacket not in map(type, commands):
        return Stream(transaction.encode(commands, device.hardware, fold))
    sent = sent_by_dma(commands, device, argument)
    return packet_stream(sent.sequence or [], sent.packets.data, device, argument, fold)


def packet_stream(commands: list[Command], packets: bytes, device: DeviceOp, argument: int, fold: bool) -> Stream:
    return Stream(transaction.encode(commands, device.hardware, fold), packets, PacketPatches.of_argument(argument))


def _argument_counts(build: Build, device: DeviceOp, sequence: str | None) -> list[int]:
    return [len(op.block.args) for name, op in build.design.sequences_of(device).items() if sequence in (None, name)]


def _buffer_count(build: Build, device: DeviceOp, sequence: str | None) -> int:
    """A device with no sequence is a base that the others' sequences reconfigure, perhaps by a buffer of packets."""
    counts = _argument_counts(build, device, sequence)
    if not counts:
        counts = [
            count for other in build.design.devices.values() for count in _argument_counts(build, other, sequence)
        ]
    count = max(FEWEST_BUFFERS, max(counts, default=0) + bool(overlay_channels(device)))
    if count > MOST_BUFFERS:
        raise error_at(device, f"an xclbin's kernel takes at most {MOST_BUFFERS} host buffers, and this needs {count}")
    return count


def make_xclbin(build: Build, device: DeviceOp, sequence: str | None) -> bytes:
    options, hardware = build.design.options, device.hardware
    kernel = xclbin.Kernel(
        options.xclbin_kernel_name,
        options.xclbin_instance_name,
        options.xclbin_kernel_id,
        _buffer_count(build, device, sequence),
    )
    build.control.programs.require(device, "an xclbin")
    image = Image(build.pdi(device.sym_name), (kernel.id,))
    if options.xclbin_input:
        return xclbin.encode(_extended(os.fspath(options.xclbin_input), kernel, image, hardware.columns))
    spare_columns = device_named(hardware.name.partition("_")[0]).columns - hardware.columns
    return xclbin.encode(
        xclbin.Xclbin((kernel,), Partition(hardware.columns, tuple(range(spare_columns + 1)), (image,)))
    )


def _extended(path: str, kernel: xclbin.Kernel, image: Image, columns: int) -> xclbin.Xclbin:
    kernels, partition, other_sections = xclbin.decode(read_bytes(path), path)
    if other_sections:
        raise AiekitError(
            f"{path} has sections that aiecc does not write (kinds {other_sections}), which would be lost"
        )
    if columns > partition.columns:
        raise AiekitError(f"the design takes {columns} columns, but the partition of {path} has {partition.columns}")
    for other in kernels:
        if other.name == kernel.name:
            raise AiekitError(f"{path} already has a kernel {kernel.name}: choose another --xclbin-kernel-name")
        if other.id == kernel.id:
            raise AiekitError(
                f"in {path}, {other.name} already has id {kernel.id:#x}: choose another --xclbin-kernel-id"
            )
    return xclbin.Xclbin((*kernels, kernel), partition._replace(images=(*partition.images, image)))


def make_full_elf(build: Build, chosen: Sequence[str], sequence: str | None) -> bytes:
    """A kernel for each chosen device that has a sequence, with the PDIs of those devices and all that they load."""
    devices = build.design.devices
    needed = set(chosen)
    streams: dict[str, dict[str, Stream]] = {}
    for name in chosen:
        for instance, op in build.design.sequences_of(devices[name]).items():
            if sequence in (None, instance):
                commands = build.control.sequence(op)
                needed.update(load.device for load in commands if isinstance(load, LoadPdi) and load.device)
                streams.setdefault(name, {})[instance] = stream_of(commands, devices[name], len(op.block.args), False)
    if not streams:
        raise error_at(
            build.design.module,
            "a full ELF needs a runtime sequence" + (f", and there is no @{sequence}" if sequence else ""),
        )
    for name in sorted(needed):
        build.control.programs.require(devices[name], "a full ELF")
    pdis = {number: build.pdi(name) for number, name in enumerate(devices, 1) if name in needed}
    kernels = []
    for name, instances in streams.items():
        count = max(_FEWEST_ELF_ARGUMENTS, *_argument_counts(build, devices[name], None))
        kernels.append(TransactionKernel(kernel_symbol(name, ["char *"] * count), instances, pdis))
    return transaction_full_elf(kernels)
