"""A core's program: the loadable segments of the ELF that Peano or Chess links.

Only the program headers matter, and they are read directly so that every fault can be given its byte offset.
"""

from struct import Struct
from typing import NamedTuple

from aiekit.diagnostics import AiekitError, ByteLocation, Where
from aiekit.hardware.kinds import Architecture

ELF_MAGIC = b"\x7fELF"
AIE_MACHINE = 0x108

_HEADER = Struct("<4sBB12xH8xI4xI2xHH")
_SEGMENT = Struct("<II4xIII8x")
_LOAD = 1
# A core addresses no more than this.
_ADDRESS_SPACE = 1 << 20


class Segment(NamedTuple):
    address: int  # as the core sees it
    data: bytes
    location: Where = None


class Program(NamedTuple):
    """What to load into a core. `Program([Segment(0, data)])` puts any bytes at the start of program memory."""

    segments: list[Segment]
    architecture: Architecture | None = None


def read_program(data: bytes, name: str) -> Program:
    def fault(message: str, offset: int) -> AiekitError:
        return AiekitError(message, ByteLocation(name, offset))

    if not data.startswith(ELF_MAGIC):
        raise fault("a core's program must be an ELF file", 0)
    if len(data) < _HEADER.size:
        raise fault("the file ends inside its ELF header", len(data))
    _, word_size, byte_order, machine, table, flags, entry_size, count = _HEADER.unpack_from(data)
    if (word_size, byte_order) != (1, 1):
        raise fault("a core's program is a 32-bit little-endian ELF, and this one is not", 4)
    if machine != AIE_MACHINE:
        raise fault(f"this ELF is for machine {machine:#x}, not for an AI Engine ({AIE_MACHINE:#x})", 18)
    if count and entry_size < _SEGMENT.size:
        raise fault(f"a program header takes {_SEGMENT.size} bytes, not {entry_size}", 42)
    if table + count * entry_size > len(data):
        raise fault("the program headers run past the end of the file", 28)
    segments, total = [], 0
    for at in (table + n * entry_size for n in range(count)):
        kind, start, address, stored, size = _SEGMENT.unpack_from(data, at)
        if kind != _LOAD or not size:
            continue
        total += size
        if stored > size or (stored and start + stored > len(data)):
            raise fault("this segment's contents run past the end of the segment or of the file", at)
        if max(total, address + size) > _ADDRESS_SPACE:
            raise fault(f"this segment, {size} bytes at {address:#x}, is beyond what a core can address", at)
        segments.append(Segment(address, data[start : start + stored].ljust(size, b"\0"), ByteLocation(name, at)))
    if not segments:
        raise fault("this ELF has nothing to load: give the linked program, not an object file", 44)
    return Program(segments, next((known for known in Architecture if known == flags & 7), None))
