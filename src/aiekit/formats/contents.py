"""Tells what kind of binary a file is, and finds every stream of commands in it.

`assumed` is the device of a format that does not name one.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from aiekit.commands import Command, ControlPacket
from aiekit.diagnostics import AiekitError, ByteLocation, Source
from aiekit.formats import cdo, control_packets, hex_text, pdi, transaction
from aiekit.formats.annotations import register_at
from aiekit.formats.control_packets import Controller
from aiekit.formats.core_elf import AIE_MACHINE, ELF_MAGIC
from aiekit.formats.listing import Part
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Tile

_SAMPLED_PACKETS = 500


def _transaction(data: bytes, name: str, assumed: Device) -> list[Part]:
    hardware, commands, folded = transaction.decode(data, name)
    flags = "--aie-npu-to-binary" + ("" if folded else " --aie-npu-fold-ddr-addr-offset=false")
    if (version := f"{data[0]}.{data[1]}") != transaction.VERSION:
        flags += f" --aie-npu-txn-version={version}"
    return [Part(f"A transaction of version {version}.", flags, hardware, commands)]


def _cdo(data: bytes, name: str, assumed: Device) -> list[Part]:
    return [Part("A CDO. It does not name its device.", "--aie-npu-to-cdo", assumed, cdo.decode(data, name))]


def _pdi(data: bytes, name: str, assumed: Device) -> list[Part]:
    about = "The commands of a PDI, which build again as one CDO. A PDI does not name its device."
    return [Part(about, "--aie-npu-to-cdo", assumed, pdi.decode(data, name))]


def _place_packets(
    packets: Sequence[tuple[Controller, ControlPacket]], hardware: Device
) -> tuple[list[Command], dict[Tile, Controller]]:
    """Give each controller the leftmost free tile of its usual row, or else of a row that fits its packets."""
    received: dict[Controller, list[ControlPacket]] = {}
    for controller, packet in packets:
        received.setdefault(controller, []).append(packet)
    free, tiles = list(hardware.tiles()), {}
    for controller, own in received.items():
        if not free:
            raise AiekitError(f"the packets name more controllers than {hardware.name} has tiles", own[0].location)
        offsets = [packet.address for packet in own[:: 1 + len(own) // _SAMPLED_PACKETS]]
        fits = [
            (hardware.controller_id(Tile(0, row)) == controller.pkt_id, _fit(hardware, Tile(0, row), offsets))
            for row in range(hardware.rows)
        ]
        scores = [fits[tile.row] for tile in free]
        tiles[controller] = free.pop(scores.index(max(scores)))
    placed: list[Command] = [
        ControlPacket(
            hardware.address(tiles[controller], p.address), p.data, p.opcode, p.stream_id, p.length, p.location
        )
        for controller, p in packets
    ]
    return placed, {tile: controller for controller, tile in tiles.items()}


def _fit(hardware: Device, tile: Tile, offsets: list[int]) -> int:
    return sum(register_at(hardware, hardware.address(tile, offset)) is not None for offset in offsets)


def _packets(data: bytes, name: str, assumed: Device) -> list[Part]:
    commands, controllers = _place_packets(control_packets.decode(data, name), assumed)
    about = "Control packets. They name no device and no column, so each controller is shown as far left as it fits."
    return [Part(about, "--aie-ctrlpkt-to-bin", assumed, commands, controllers)]


def _xclbin(data: bytes, name: str, assumed: Device) -> list[Part]:
    from aiekit.formats import xclbin

    kernels, partition, _ = xclbin.decode(data, name)
    parts = []
    for number, image in enumerate(partition.images):
        (part,) = _pdi(image.pdi, f"{name} (PDI {number})", assumed)
        users = [
            f"{k.name}:{k.instance} (id {k.id:#x}, {k.buffers} buffers)" for k in kernels if k.id in image.kernel_ids
        ]
        about = f"In an xclbin of {partition.columns} columns, for the kernels: {', '.join(users) or 'none'}."
        parts.append(part._replace(name=f"pdi_{number}", about=f"{about}\n{part.about}"))
    return parts


def _sections(data: bytes, name: str) -> Iterator[tuple[str, str, bytes]]:
    """Each section of a transaction ELF, after the name of the kernel and instance that it belongs to."""
    from aiekit.formats.elf.reader import read_elf

    contents = read_elf(data, name)
    yield from (("", payload.name, payload.data) for payload in contents.payloads)
    for symbol, instances, shared in contents.kernels:
        mangled = re.match(r"_Z(\d{1,4})(.*)", symbol)
        kernel = mangled[2][: int(mangled[1])] if mangled else symbol
        for instance, payloads in (("", shared), *instances.items()):
            yield from ((f"{kernel}_{instance}".rstrip("_"), payload.name, payload.data) for payload in payloads)


_SECTION_READERS = {".ctrltext": _transaction, ".ctrldata": _packets, ".ctrlpkt": _packets, ".pdi": _pdi}


def _elf(data: bytes, name: str, assumed: Device) -> list[Part]:
    if int.from_bytes(data[18:20], "little") == AIE_MACHINE:
        raise AiekitError(
            "this is a core's program, not control code: Peano's llvm-objdump reads it", ByteLocation(name, 18)
        )
    # Every kernel of a full ELF has its own copy of the PDIs.
    found = dict.fromkeys(
        ("" if section.startswith(".pdi") else owner, section, content)
        for owner, section, content in _sections(data, name)
    )
    parts = []
    for prefix, read in _SECTION_READERS.items():
        for owner, section, content in found:
            if content and section.startswith(prefix):
                (part,) = read(content, f"{name} ({owner and owner + ' '}{section})", assumed)
                assumed = part.hardware  # transactions come first, and they do name it
                parts.append(part._replace(name=f"{owner}{section}".strip(".")))
    if not parts:
        raise AiekitError("this ELF holds no control code", ByteLocation(name, 0))
    return parts


_FORMATS: tuple[tuple[Callable[[bytes], bool], Callable[[bytes, str, Device], list[Part]]], ...] = (
    (lambda data: data.startswith(ELF_MAGIC), _elf),
    (lambda data: data.startswith(b"xclbin"), _xclbin),
    (pdi.is_pdi, _pdi),
    (cdo.is_cdo, _cdo),
    (control_packets.is_packet_stream, _packets),
)


def parts_of(data: bytes, name: str, assumed: Device) -> list[Part]:
    """A transaction has no mark of its own, so whatever is nothing else is read as one."""
    if hex_text.is_hex_text(data):
        data = hex_text.decode(Source.from_bytes(name, data))
    return next((read for recognises, read in _FORMATS if recognises(data)), _transaction)(data, name, assumed)
