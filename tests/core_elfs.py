"""Small core programs, built here as ELF files."""

import struct


def core_elf(*segments, machine=0x108, flags=3):
    """Each segment is (address, contents) or (address, contents, size in memory)."""
    start = 52 + 32 * len(segments)
    headers = contents = b""
    for address, data, *size in segments:
        place = (start + len(contents), address, address, len(data), *(size or [len(data)]))
        headers += struct.pack("<8I", 1, *place, 5, 4)
        contents += data
    identity = b"\x7fELF\1\1\1".ljust(16, b"\0")
    header = struct.pack("<HHIIIIIHHHHHH", 2, machine, 1, 0, 52, 0, flags, 52, 32, len(segments), 40, 0, 0)
    return identity + header + headers + contents
