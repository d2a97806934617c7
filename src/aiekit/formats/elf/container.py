"""The ELF container that XRT loads control code from, laid out byte for byte as aiebu lays it out.

A plain ELF holds one program's payload sections. A full ELF holds kernels, each with instances, and each instance is a
section group. Relocations tell XRT where the addresses of the host's buffers go.
"""

from collections.abc import Iterable, Sequence
from hashlib import md5
from struct import Struct
from typing import NamedTuple

from aiekit.commands import pack_words
from aiekit.diagnostics import AiekitError

MAGIC = b"\x7fELF\x01\x01\x01"
FILE_HEADER = Struct("<7sBB7xHHIIIIIHHHHHH")
SECTION_HEADER = Struct("<10I")
SYMBOL = Struct("<IIIBxH")
RELOCATION = Struct("<III")
NOTE = Struct("<III4s")
_SEGMENT = Struct("<8I")

PROGBITS, SYMTAB, STRTAB, RELA, DYNAMIC, NOTES, DYNSYM, GROUP, CUSTOM = 1, 2, 3, 4, 6, 7, 11, 17, 0x80000001
COLUMNS_NOTE = ".note.xrt.configuration"
MOST_SECTIONS = 65279

_GLOBAL_OBJECT, _WEAK_OBJECT, _WEAK_FUNCTION = 0x11, 0x21, 0x22
_WRITABLE, _ALLOCATED, EXECUTABLE = 1, 2, 4  # a section's flags
_RUN, _WRITE, _READ = 1, 2, 4  # a segment's
_LOAD, _HEADERS = 1, 6
_PAYLOAD_ALIGNMENT = 16


class Abi(NamedTuple):
    """The two identification bytes by which XRT tells the kinds of ELF apart."""

    system: int
    version: int


class Relocation(NamedTuple):
    offset: int
    symbol: str
    kind: int
    addend: int = 0
    size: int = 0


class Payload(NamedTuple):
    name: str
    data: bytes
    executable: bool = False
    relocations: Sequence[Relocation] = ()


class Kernel(NamedTuple):
    """`symbol` is the mangled name. `shared` payloads belong to no instance."""

    symbol: str
    instances: dict[str, list[Payload]]
    shared: Sequence[Payload] = ()


def plain_elf(payloads: Iterable[Payload], abi: Abi) -> bytes:
    writer = _Writer()
    writer.add_payloads(payloads)
    return writer.finish(abi)


def full_elf(kernels: Iterable[Kernel], columns: int, abi: Abi, custom: Iterable[Payload] = ()) -> bytes:
    writer = _Writer()
    names = writer.add_strings(".strtab")
    symbols = writer.add(_Section(".symtab", SYMTAB, bytearray(SYMBOL.size), 4, SYMBOL.size, names.index, 1))
    writer.add_payloads(sorted(custom, key=lambda payload: payload.name), kind=CUSTOM)
    groups = 0
    for kernel in sorted(kernels, key=lambda kernel: kernel.symbol):
        kernel_symbol = _add_symbol(symbols, names, kernel.symbol, 0, _WEAK_FUNCTION, 0)
        writer.add_payloads(kernel.shared)
        for name, payloads in sorted(kernel.instances.items()):
            symbol = _add_symbol(symbols, names, name, 0, _WEAK_OBJECT, kernel_symbol)
            members = pack_words(1, *writer.add_payloads(payloads, suffix=f".{groups}"))
            writer.add(_Section(f".group.{groups}", GROUP, members, 16, 4, symbols.index, symbol))
            groups += 1
    writer.add_note(COLUMNS_NOTE, 6, pack_words(columns))
    return writer.finish(abi)


class _Section:
    def __init__(
        self, name: str, kind: int, data: bytes | bytearray, align: int, entry: int = 0, link: int = 0, info: int = 0
    ) -> None:
        self.name, self.kind, self.data = name, kind, data
        self.align, self.entry, self.link, self.info = align, entry, link, info
        self.index = self.flags = self.address = self.offset = 0


def _aligned(value: int, alignment: int) -> int:
    return value + -value % max(alignment, 1)


def _add_string(table: _Section, text: str) -> int:
    offset = len(table.data)
    table.data += text.encode() + b"\0"
    return offset


def _add_symbol(table: _Section, names: _Section, name: str, size: int, info: int, section: int) -> int:
    table.data += SYMBOL.pack(_add_string(names, name), 0, size, info, section)
    return len(table.data) // SYMBOL.size - 1


class _Writer:
    def __init__(self) -> None:
        self.sections = [_Section("", 0, b"", 0)]
        self.loaded: list[_Section] = []
        self.dynamic: list[_Section] = []
        self.section_names = self.add_strings(".shstrtab", align=1)

    def add(self, section: _Section) -> _Section:
        section.index = len(self.sections)
        if section.index >= MOST_SECTIONS:
            raise AiekitError(f"an ELF holds at most {MOST_SECTIONS} sections; each page of control code takes two")
        self.sections.append(section)
        return section

    def add_strings(self, name: str, align: int = 0) -> _Section:
        return self.add(_Section(name, STRTAB, bytearray(1), align))

    def add_note(self, name: str, kind: int, content: bytes) -> None:
        self.add(_Section(name, NOTES, NOTE.pack(4, len(content), kind, b"XRT") + content, 1))

    def add_payloads(self, payloads: Iterable[Payload], suffix: str = "", kind: int = PROGBITS) -> list[int]:
        """Returns the sections' indices. Empty payloads get none."""
        present = [payload for payload in payloads if payload.data]
        indices = [self._load(payload, suffix, kind) for payload in present]
        # Where a name repeats, its symbols name the last section.
        by_name = {payload.name: index for payload, index in zip(present, indices)}
        known: dict[tuple[int, str, int], int] = {}
        for payload in present:
            if payload.relocations:
                self._relocate(by_name[payload.name], payload.relocations, known)
        return indices

    def _load(self, payload: Payload, suffix: str, kind: int) -> int:
        section = self.add(_Section(payload.name + suffix, kind, payload.data, _PAYLOAD_ALIGNMENT))
        section.flags = _ALLOCATED | (EXECUTABLE if payload.executable else _WRITABLE)
        if self.loaded:
            section.address = _aligned(self.loaded[-1].address + len(self.loaded[-1].data), _PAYLOAD_ALIGNMENT)
        self.loaded.append(section)
        return section.index

    def _relocate(self, index: int, relocations: Iterable[Relocation], known: dict[tuple[int, str, int], int]) -> None:
        if not self.dynamic:
            names = self.add_strings(".dynstr")
            symbols = self.add(_Section(".dynsym", DYNSYM, bytearray(SYMBOL.size), 8, SYMBOL.size, names.index, 1))
            table = self.add(_Section(".rela.dyn", RELA, bytearray(), 8, RELOCATION.size, symbols.index))
            self.dynamic = [names, symbols, table, self.add(_Section(".dynamic", DYNAMIC, b"", 8, 8, names.index))]
        names, symbols, table, dynamic = self.dynamic
        for offset, name, kind, addend, size in relocations:
            symbol = known.get((index, name, size))
            if symbol is None:
                symbol = known[index, name, size] = _add_symbol(symbols, names, name, size, _GLOBAL_OBJECT, index)
            table.data += RELOCATION.pack(offset, symbol << 8 | kind, addend)
        dynamic.data = pack_words(7, table.index, 8, len(table.data))

    def finish(self, abi: Abi) -> bytes:
        digest = md5(usedforsecurity=False)
        for section in self.loaded:
            digest.update(section.data)
        self.add_note(".note.xrt.UID", 4, digest.digest())
        names = [0, *(_add_string(self.section_names, section.name) for section in self.sections[1:])]

        segments = len(self.loaded) + 1
        end = FILE_HEADER.size + segments * _SEGMENT.size
        body: list[bytes | bytearray] = []
        for section in self.loaded + [section for section in self.sections[1:] if not section.flags]:
            section.offset = _aligned(end, section.align)
            body += (bytes(section.offset - end), section.data)
            end = section.offset + len(section.data)
        table = _aligned(end + 1, 16)
        if table >> 32:
            raise AiekitError("the ELF would be larger than the 4 GiB that its offsets reach")

        sizes = (FILE_HEADER.size, _SEGMENT.size, segments, SECTION_HEADER.size, len(self.sections))
        header = FILE_HEADER.pack(MAGIC, *abi, 2, 1, 1, 0, FILE_HEADER.size, table, 0, *sizes, 1)
        section_headers = (
            SECTION_HEADER.pack(
                name, s.kind, s.flags, s.address, s.offset, len(s.data), s.link, s.info, s.align, s.entry
            )
            for name, s in zip(names, self.sections)
        )
        return b"".join([header, *self._segments(), *body, bytes(table - end), *section_headers])

    def _segments(self) -> Iterable[bytes]:
        size = (len(self.loaded) + 1) * _SEGMENT.size
        yield _SEGMENT.pack(_HEADERS, FILE_HEADER.size, 0, 0, size, size, _READ, 0)
        for section in self.loaded:
            size, access = len(section.data), _READ | (_RUN if section.flags & EXECUTABLE else _WRITE)
            yield _SEGMENT.pack(_LOAD, section.offset, section.address, 0, size, size, access, _PAYLOAD_ALIGNMENT)
