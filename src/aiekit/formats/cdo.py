"""Configuration data objects: the register writes inside a PDI, as the platform's loader runs them.

A five-word header is followed by commands. Each opens with a word that holds its code and, in bits 23:16, how many
words follow; 255 there means that the next word holds the count.
"""

import struct
from collections.abc import Iterable, Iterator

from aiekit.commands import BlockWrite, Command, MaskPoll, MaskWrite, Write
from aiekit.diagnostics import AiekitError, ByteLocation

_IDENTITY = (4, 0x004F4443, 0x200)  # header words after the first, "CDO", version
_HEADER_BYTES = 20
_LONG = 255
_BLOCK_WRITE, _POLL, _MASK_WRITE, _WRITE, _NO_OP = 0x105, 0x106, 0x107, 0x108, 0x111
# Each command's length in words. The address takes two, the high one first.
_LENGTHS = {_WRITE: 3, _MASK_WRITE: 4, _POLL: 5}
_POLL_MILLISECONDS = 1000
_PAYLOAD_ALIGNMENT = 16


def _words(*words: int) -> bytes:
    return struct.pack(f"<{len(words)}I", *words)


def _checksum(length: int) -> int:
    return ~(sum(_IDENTITY) + length) & 0xFFFFFFFF


def swap_words(data: bytes) -> bytes:
    """The same words in the other byte order."""
    swapped = bytearray(len(data))
    for n in range(4):
        swapped[n::4] = data[3 - n :: 4]
    return bytes(swapped)


def _fixed(code: int, address: int, *words: int) -> bytes:
    return _words(_LENGTHS[code] << 16 | code, *divmod(address, 1 << 32), *words)


def _block_write(command: BlockWrite, position: int) -> bytes:
    """The loader moves a payload by DMA, so a no-op comes first to align it."""
    length = 2 + len(command.data) // 4
    opening = (length << 16 | _BLOCK_WRITE,) if length < _LONG else (_LONG << 16 | _BLOCK_WRITE, length)
    # AMD's writer leaves the count word out of the sum when the length is exactly 255.
    spare = -(position + 12 + 4 * (length > _LONG)) % _PAYLOAD_ALIGNMENT // 4
    padding = (spare - 1 << 16 | _NO_OP, *[0] * (spare - 1)) if spare else ()
    return _words(*padding, *opening, *divmod(command.address, 1 << 32)) + command.data


def encode(commands: Iterable[Command]) -> bytes:
    body = bytearray(_words(_NO_OP))  # bootgen refuses an object with no command
    for command in commands:
        match command:
            case Write(address, value):
                body += _fixed(_WRITE, address, value)
            case MaskWrite(address, value, mask):
                body += _fixed(_MASK_WRITE, address, mask, value)
            case MaskPoll(address, value, mask):
                body += _fixed(_POLL, address, mask, value, _POLL_MILLISECONDS)
            case BlockWrite():
                body += _block_write(command, _HEADER_BYTES + len(body))
            case _:
                raise AiekitError("a CDO holds only register writes and polls", command.location)
    return _words(*_IDENTITY, len(body) // 4, _checksum(len(body) // 4)) + body


def is_cdo(data: bytes) -> bool:
    return data[4:8] in (b"CDO\0", b"\0ODC")


def decode(data: bytes, name: str = "<cdo>") -> list[Command]:
    """Read an object of either byte order."""
    if len(data) < _HEADER_BYTES or len(data) % 4:
        raise AiekitError(
            "a CDO is a 20-byte header and whole words; this one ends early", ByteLocation(name, len(data))
        )
    if data[4:8] == b"\0ODC":
        data = swap_words(data)
    *identity, length, checksum = struct.unpack_from("<5I", data)
    for n, (found, wanted) in enumerate(zip(identity, _IDENTITY)):
        if found != wanted:
            raise AiekitError(f"a version 2.0 CDO has {wanted:#x} here, not {found:#x}", ByteLocation(name, 4 * n))
    if checksum != _checksum(length):
        raise AiekitError("the header's checksum is wrong", ByteLocation(name, 16))
    end = _HEADER_BYTES + 4 * length
    if end > len(data) or any(data[end:]):
        raise AiekitError(f"the header gives a size of {end} bytes, but there are {len(data)}", ByteLocation(name, 12))
    return [_command(code, body, at) for code, body, at in _split(data[:end], name) if code != _NO_OP]


def _split(data: bytes, name: str) -> Iterator[tuple[int, bytes, ByteLocation]]:
    at = _HEADER_BYTES
    while at < len(data):
        location = ByteLocation(name, at)
        code, length = struct.unpack_from("<HB", data, at)
        at += 4
        if length == _LONG:
            length, at = int.from_bytes(data[at : at + 4], "little"), at + 4
        if at + 4 * length > len(data):
            raise AiekitError("this command runs past the end of the CDO", location)
        yield code, data[at : at + 4 * length], location
        at += 4 * length


def _command(code: int, body: bytes, location: ByteLocation) -> Command:
    if code != _BLOCK_WRITE and code not in _LENGTHS:
        raise AiekitError(f"unknown CDO command {code:#x}", location)
    length = _LENGTHS.get(code, 2)
    if len(body) < 4 * length or (code != _BLOCK_WRITE and len(body) > 4 * length):
        raise AiekitError(f"CDO command {code:#x} cannot be {len(body) // 4} words long", location)
    high, low, *words = struct.unpack_from(f"<{length}I", body)
    address = high << 32 | low
    if code == _BLOCK_WRITE:
        return BlockWrite(address, body[8:], location)
    if code == _WRITE:
        return Write(address, words[0], location)
    return (MaskWrite if code == _MASK_WRITE else MaskPoll)(address, words[1], words[0], location)
