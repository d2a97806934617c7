"""Reads an ELF of control code back into the records that `container` writes one from."""

from struct import Struct
from typing import Any, NamedTuple

from aiekit.diagnostics import AiekitError, ByteLocation
from aiekit.formats.elf import container
from aiekit.formats.elf.container import Abi, Kernel, Payload, Relocation

_WORD = Struct("<I")
_LONGEST_NAME = 4096


class Contents(NamedTuple):
    """`payloads` are those in no group: all of a plain ELF's. An instance's payloads lose the group's suffix."""

    abi: Abi
    payloads: list[Payload]
    kernels: list[Kernel]
    columns: int | None


class _Header(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    align: int
    entry: int


class _Symbol(NamedTuple):
    name: str
    size: int
    section: int


def read_elf(data: bytes, name: str = "<elf>") -> Contents:
    reader = _Reader(data, name)
    relocations = reader.relocations()
    payloads = {
        index: Payload(
            reader.name(header),
            reader.content(header),
            bool(header.flags & container.EXECUTABLE),
            relocations.get(index, ()),
        )
        for index, header in enumerate(reader.headers)
        if header.kind in (container.PROGBITS, container.CUSTOM)
    }
    kernels = reader.take_groups(payloads)
    return Contents(reader.abi, list(payloads.values()), kernels, reader.columns())


class _Reader:
    def __init__(self, data: bytes, file: str) -> None:
        self.data, self.file = data, file
        if len(data) < container.FILE_HEADER.size or not data.startswith(container.MAGIC):
            raise self.error("this is not a 32-bit little-endian ELF", 0)
        _, system, version, _, _, _, _, _, self.table, *_, count, names = container.FILE_HEADER.unpack_from(data)
        self.abi = Abi(system, version)
        table = data[self.table : self.table + count * container.SECTION_HEADER.size]
        if len(table) != count * container.SECTION_HEADER.size:
            raise self.error("the section table runs past the end of the file", 32)
        self.headers = [_Header(*fields) for fields in container.SECTION_HEADER.iter_unpack(table)]
        self._check_extents()
        self.names = self.header(names)
        self._symbols: dict[int, list[_Symbol]] = {}

    def error(self, message: str, offset: int) -> AiekitError:
        return AiekitError(message, ByteLocation(self.file, offset))

    def _check_extents(self) -> None:
        """Sections share no bytes, so that reading them takes no more memory than the file."""
        end = 0
        for header in sorted((h for h in self.headers if h.size), key=lambda header: header.offset):
            if header.offset < end:
                raise self.error("two sections overlap here", header.offset)
            end = header.offset + header.size
            if end > len(self.data):
                raise self.error(f"a section of {header.size} bytes runs past the end of the file", header.offset)

    def header(self, index: int) -> _Header:
        if index >= len(self.headers):
            raise self.error(f"there is no section {index}", self.table)
        return self.headers[index]

    def content(self, header: _Header) -> bytes:
        return self.data[header.offset : header.offset + header.size]

    def entries(self, header: _Header, layout: Struct) -> list[tuple[Any, ...]]:
        if header.size % layout.size:
            raise self.error(f"this table does not hold whole entries of {layout.size} bytes", header.offset)
        return list(layout.iter_unpack(self.content(header)))

    def string(self, table: _Header, offset: int) -> str:
        start = table.offset + offset
        end = self.data.find(b"\0", start, min(table.offset + table.size, start + _LONGEST_NAME))
        if end < 0:
            raise self.error(f"this string table has no string at {offset}", table.offset)
        return self.data[start:end].decode(errors="replace")

    def name(self, header: _Header) -> str:
        return self.string(self.names, header.name)

    def symbol(self, user: _Header, index: int) -> _Symbol:
        """A symbol of the table that a section links to."""
        if user.link not in self._symbols:
            table = self.header(user.link)
            self._symbols[user.link] = [
                _Symbol(self.string(self.header(table.link), name), size, section)
                for name, _, size, _, section in self.entries(table, container.SYMBOL)
            ]
        if index >= len(self._symbols[user.link]):
            raise self.error(f"this section names symbol {index}, which does not exist", user.offset)
        return self._symbols[user.link][index]

    def relocations(self) -> dict[int, list[Relocation]]:
        found: dict[int, list[Relocation]] = {}
        for header in self.headers:
            if header.kind != container.RELA:
                continue
            for offset, info, addend in self.entries(header, container.RELOCATION):
                name, size, section = self.symbol(header, info >> 8)
                found.setdefault(section, []).append(Relocation(offset, name, info & 0xFF, addend, size))
        return found

    def take_groups(self, payloads: dict[int, Payload]) -> list[Kernel]:
        kernels: dict[str, Kernel] = {}
        for header in (header for header in self.headers if header.kind == container.GROUP):
            instance = self.symbol(header, header.info)
            symbol = self.symbol(header, instance.section).name
            members = kernels.setdefault(symbol, Kernel(symbol, {})).instances.setdefault(instance.name, [])
            for (index,) in self.entries(header, _WORD)[1:]:
                if index not in payloads:
                    raise self.error(f"this group lists section {index}, which is no payload of its own", header.offset)
                payload = payloads.pop(index)
                members.append(payload._replace(name=payload.name.rpartition(".")[0]))
        return list(kernels.values())

    def columns(self) -> int | None:
        for header in self.headers:
            if header.kind == container.NOTES and self.name(header) == container.COLUMNS_NOTE:
                return int.from_bytes(self.content(header)[container.NOTE.size :][:4], "little")
        return None
