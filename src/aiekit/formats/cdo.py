"""Configuration data objects: the register writes inside a PDI, as the platform's loader runs them.

A five-word header is followed by commands. Each opens with a word that holds its code and, in bits 23:16, how many
words follow; 255 there means that the next word holds the count.
"""

import struct
from collections.abc import Iterable, Iterator

from aiekit.commands import WORD_MASK, BlockWrite, Command, MaskPoll, MaskWrite, Write, pack_words, unpack_words
from aiekit.diagnostics import AiekitError, ByteLocation

_IDENTITY = (4, 0x004F4443, 0x200)  # header words after the first, "CDO", version
_HEADER_BYTES = 20
_LONG = 255
_BLOCK_WRITE, _NO_OP = 0x105, 0x111
# A register command's codes with an address of one word and of two (high first), and how many words follow that.
_CODES: dict[type[Command], tuple[int, int, int]] = {
    Write: (0x103, 0x108, 1),
    MaskWrite: (0x102, 0x107, 2),
    MaskPoll: (0x101, 0x106, 3),
}
_FORMS = {
    code: (kind, address_words, words)
    for kind, (*codes, words) in _CODES.items()
    for address_words, code in enumerate(codes, 1)
}
_POLL_MILLISECONDS = 1000

# A command, or the number of words that a no-op skips.
Entry = Command | int


def _checksum(length: int) -> int:
    return ~(sum(_IDENTITY) + length) & WORD_MASK


def _with_header(body: bytes | bytearray) -> bytes:
    return pack_words(*_IDENTITY, len(body) // 4, _checksum(len(body) // 4)) + body


def swap_words(data: bytes) -> bytes:
    """The same words in the other byte order."""
    swapped = bytearray(len(data))
    for n in range(4):
        swapped[n::4] = data[3 - n :: 4]
    return bytes(swapped)


def _opening(code: int, length: int) -> bytes:
    return pack_words(length << 16 | code) if length < _LONG else pack_words(_LONG << 16 | code, length)


def _no_op(skipped: int) -> bytes:
    return _opening(_NO_OP, skipped) + bytes(4 * skipped)


def _register_command(command: Command, short: bool) -> bytes:
    words: tuple[int, ...]
    match command:
        case Write(address, value):
            words = (value,)
        case MaskWrite(address, value, mask):
            words = (mask, value)
        case MaskPoll(address, value, mask):
            words = (mask, value, _POLL_MILLISECONDS)
        case _:
            raise AiekitError("a CDO holds only register writes and polls", command.location)
    place = (address,) if short and not address >> 32 else divmod(address, 1 << 32)
    return _opening(_CODES[type(command)][len(place) - 1], len(place) + len(words)) + pack_words(*place, *words)


def _block_write(command: BlockWrite, position: int, phase: int) -> bytes:
    """The loader moves a payload by DMA, so a no-op comes first to put it `phase` bytes past a multiple of 16."""
    opening = _opening(_BLOCK_WRITE, 2 + len(command.data) // 4) + pack_words(*divmod(command.address, 1 << 32))
    spare = (phase - position - len(opening)) % 16 // 4
    return (_no_op(spare - 1) if spare else b"") + opening + command.data


def encode(commands: Iterable[Command]) -> bytes:
    body = bytearray(_no_op(0))  # bootgen refuses an object with no command
    for command in commands:
        if isinstance(command, BlockWrite):
            # AMD's writer forgets the count word when the length is exactly 255, and lands one word late.
            phase = 4 * (2 + len(command.data) // 4 == _LONG)
            body += _block_write(command, _HEADER_BYTES + len(body), phase)
        else:
            body += _register_command(command, short=False)
    return _with_header(body)


def join(objects: Iterable[bytes]) -> bytes:
    """One object of several, as bootgen makes it for a PDI.

    It takes the shortest form of each command, and aligns each payload like its address, as if its file came first.
    """
    bodies = []
    for data in objects:
        body = bytearray()
        for entry in entries(data):
            if isinstance(entry, int):
                body += _no_op(entry)
            elif not isinstance(entry, BlockWrite):
                body += _register_command(entry, short=True)
            elif len(entry.data) == 4:
                body += _register_command(Write(entry.address, int.from_bytes(entry.data, "little")), short=True)
            else:
                body += _block_write(entry, _HEADER_BYTES + len(body), entry.address)
        bodies.append(body)
    return _with_header(b"".join(bodies))


def is_cdo(data: bytes) -> bool:
    return data[4:8] in (b"CDO\0", b"\0ODC")


def decode(data: bytes, name: str = "<cdo>") -> list[Command]:
    return [entry for entry in entries(data, name) if not isinstance(entry, int)]


def entries(data: bytes, name: str = "<cdo>") -> Iterator[Entry]:
    """All that an object of either byte order holds."""
    data, at = _checked(data, name), _HEADER_BYTES
    while at < len(data):
        location = ByteLocation(name, at)
        code, length = struct.unpack_from("<HB", data, at)
        at += 4
        if length == _LONG:
            length, at = int.from_bytes(data[at : at + 4], "little"), at + 4
        if at + 4 * length > len(data):
            raise AiekitError("this command runs past the end of the CDO", location)
        yield length if code == _NO_OP else _command(code, data[at : at + 4 * length], location)
        at += 4 * length


def _checked(data: bytes, name: str) -> bytes:
    """The object in little-endian order and without padding, once its header holds."""
    if len(data) < _HEADER_BYTES or len(data) % 4:
        message = "a CDO is a 20-byte header and whole words; this one ends early"
        raise AiekitError(message, ByteLocation(name, len(data)))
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
    return data[:end]


def _command(code: int, body: bytes, location: ByteLocation) -> Command:
    if code != _BLOCK_WRITE and code not in _FORMS:
        raise AiekitError(f"unknown CDO command {code:#x}", location)
    kind, address_words, count = _FORMS.get(code, (BlockWrite, 2, 0))
    size = 4 * (address_words + count)
    if len(body) < size or (kind is not BlockWrite and len(body) > size):
        raise AiekitError(f"CDO command {code:#x} cannot be {len(body) // 4} words long", location)
    words = unpack_words(body[:size])
    address = words[0] << 32 | words[1] if address_words == 2 else words[0]
    values = words[address_words:]
    if kind is BlockWrite:
        return BlockWrite(address, body[size:], location)
    if kind is Write:
        return Write(address, values[0], location)
    return (MaskWrite if kind is MaskWrite else MaskPoll)(address, values[1], values[0], location)
