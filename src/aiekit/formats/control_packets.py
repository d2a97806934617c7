"""Control packets as a shim DMA sends them: a routing header, a control header, and up to four words.

The routing header names the tile's controller, which is unique only in its column, and the control header holds only
the offset in the tile. So the bytes do not say which column a packet is for: `PacketStream.runs` does.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from aiekit.commands import ControlPacket, pack_words
from aiekit.diagnostics import AiekitError, ByteLocation, Where
from aiekit.hardware.devices import LARGEST_PACKET_ID, Device
from aiekit.hardware.kinds import Tile

PAYLOAD_BYTES = 16
READ = 1
_OFFSET_BITS = 20
_ROUTING_BITS = 0x701F  # packet type and id
_UNUSED_CONTROL_BITS = 0x60000000
_PACKET_WORDS = 2 + PAYLOAD_BYTES // 4


class Controller(NamedTuple):
    """The routing header by which packets find a tile."""

    pkt_type: int = 0
    pkt_id: int = 0


class Run(NamedTuple):
    """Bytes of a stream that go to one tile."""

    tile: Tile
    start: int
    size: int


class PacketStream(NamedTuple):
    data: bytes
    runs: list[Run]


def with_parity(word: int) -> int:
    return word | (~word.bit_count() & 1) << 31


def control_fields(control: int) -> tuple[int, int, int, int]:
    """A control header's offset, word count, opcode and stream id."""
    words = (control >> _OFFSET_BITS & 3) + 1
    return control & (1 << _OFFSET_BITS) - 1, words, control >> 22 & 3, control >> 24 & LARGEST_PACKET_ID


def split(packet: ControlPacket) -> Iterator[ControlPacket]:
    """Packets of at most four words that do the same."""
    for at in range(0, len(packet.data) or 1, PAYLOAD_BYTES):
        part = packet.data[at : at + PAYLOAD_BYTES]
        yield ControlPacket(packet.address + at, part, packet.opcode, packet.stream_id, packet.length, packet.location)


def encoded_size(packet: ControlPacket) -> int:
    return len(packet.data) + 8 * max(1, -(-len(packet.data) // PAYLOAD_BYTES))


def destination(packet: ControlPacket, hardware: Device) -> tuple[Tile, int]:
    """The tile and offset of a packet that the hardware can carry."""
    tile, offset = hardware.split_address(packet.address)
    if tile not in hardware:
        problem = f"address {packet.address:#x} is in tile {tile}, which {hardware.name} does not have"
    elif offset + len(packet.data) > 1 << hardware.row_shift:
        problem = "this packet's data runs past the end of its tile"
    elif not 0 <= packet.opcode <= 2:
        problem = f"a control packet's opcode is 0 or 2 to write and 1 to read, not {packet.opcode}"
    elif not 0 <= packet.stream_id <= LARGEST_PACKET_ID:
        problem = f"a stream id is 0 to {LARGEST_PACKET_ID}, not {packet.stream_id}"
    elif packet.opcode != READ and not packet.data:
        problem = "a control packet that writes needs data"
    elif packet.opcode == READ and (packet.data or not 1 <= packet.length <= 4):
        problem = "a read needs a length of 1 to 4, and no data"
    else:
        return tile, offset
    raise AiekitError(problem, packet.location)


def _routing_header(controller: Controller, location: Where) -> int:
    if not (0 <= controller.pkt_type <= 7 and 0 <= controller.pkt_id <= LARGEST_PACKET_ID):
        raise AiekitError(f"a controller has a packet type of 0 to 7 and an id of 0 to {LARGEST_PACKET_ID}", location)
    return with_parity(controller.pkt_type << 12 | controller.pkt_id)


def _encode_packet(packet: ControlPacket, routing: int, offset: int) -> bytes:
    control = packet.stream_id << 24 | packet.opcode << 22 | offset
    full = max(len(packet.data) - 1, 0) // PAYLOAD_BYTES
    last = packet.data[full * PAYLOAD_BYTES :]
    beats = (len(last) // 4 or packet.length) - 1
    tail = pack_words(routing, with_parity(control + full * PAYLOAD_BYTES | beats << _OFFSET_BITS)) + last
    if not full:
        return tail
    # Megabytes of data pass here, so each word of a packet is filled in for all packets at once.
    packets = bytearray(pack_words(routing) * (full * _PACKET_WORDS))
    words, payload = memoryview(packets).cast("I"), memoryview(packet.data)[: full * PAYLOAD_BYTES].cast("I")
    first = control | 3 << _OFFSET_BITS
    headers = map(with_parity, range(first, first + full * PAYLOAD_BYTES, PAYLOAD_BYTES))
    words[1::_PACKET_WORDS] = memoryview(pack_words(*headers)).cast("I")
    for n in range(4):
        words[2 + n :: _PACKET_WORDS] = payload[n::4]
    return bytes(packets) + tail


def encode(packets: Iterable[ControlPacket], hardware: Device, controllers: Mapping[Tile, Controller]) -> PacketStream:
    """A tile that `controllers` leaves out gets the routing header 0."""
    parts, size = [], 0
    runs: list[Run] = []
    for packet in packets:
        tile, offset = destination(packet, hardware)
        part = _encode_packet(packet, _routing_header(controllers.get(tile, Controller()), packet.location), offset)
        start = runs.pop().start if runs and runs[-1].tile == tile else size
        size += len(part)
        runs.append(Run(tile, start, size - start))
        parts.append(part)
    return PacketStream(b"".join(parts), runs)


def is_packet_stream(data: bytes) -> bool:
    routing = int.from_bytes(data[:4], "little")
    return routing == with_parity(routing & _ROUTING_BITS)


def decode(
    data: bytes, name: str = "<packets>", start: int = 0, end: int | None = None
) -> list[tuple[Controller, ControlPacket]]:
    """The packets between two byte offsets. Their addresses are offsets in the tile of their controller."""
    end = len(data) if end is None else min(end, len(data))
    packets, at = [], start
    while at < end:
        location = ByteLocation(name, at)
        if at + 8 > end:
            raise AiekitError("the stream ends inside this packet's headers", location)
        routing, control = struct.unpack_from("<II", data, at)
        if routing != with_parity(routing & _ROUTING_BITS):
            raise AiekitError(f"{routing:#010x} is not a routing header with odd parity", location)
        offset, words, opcode, stream_id = control_fields(control)
        if not control.bit_count() & 1 or control & _UNUSED_CONTROL_BITS or opcode == 3:
            raise AiekitError(f"{control:#010x} is not a control header with odd parity", ByteLocation(name, at + 4))
        length, size = (words, 0) if opcode == READ else (0, 4 * words)
        at += 8 + size
        if at > end:
            raise AiekitError("the stream ends inside this packet's data", location)
        packet = ControlPacket(offset, data[at - size : at], opcode, stream_id, length, location)
        packets.append((Controller(routing >> 12 & 7, routing & LARGEST_PACKET_ID), packet))
    return packets
