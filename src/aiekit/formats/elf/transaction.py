"""Wraps transactions in an ELF, turning what the host must fill in into relocations.

The stream is copied unchanged but for the shim addresses, which are cleared because XRT adds to them. It is walked by
size alone, so that operations that have no command of ours pass through.
"""

import struct
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from aiekit.diagnostics import AiekitError, ByteLocation, warn
from aiekit.files import Finder
from aiekit.formats.elf import patches
from aiekit.formats.elf.container import Abi, Kernel, Payload, Relocation, full_elf, plain_elf
from aiekit.formats.elf.kernels import custom_sections, instance_patches, kernels_of
from aiekit.formats.elf.patches import SHIM_DESCRIPTORS, PacketPatches
from aiekit.formats.json_input import Json

TRANSACTION_SYSTEM = 0x45
# Under an xclbin a kernel's buffers follow its opcode, instruction buffer and instruction count.
FIRST_XCLBIN_ARGUMENT = 3

_HEADER_BYTES = 16
_BLOCK_WRITE, _PREEMPT, _LOAD_PDI, _LOAD_PROGRAM, _SCRATCHPAD, _PATCH = 1, 6, 8, 9, 10, 0x81
_DESCRIPTOR_BYTES = SHIM_DESCRIPTORS.step
_MEMORY_DESCRIPTORS = range(0xA0000, 0xA0600, _DESCRIPTOR_BYTES)
# Descriptor words that take a scalar argument: the descriptors, the word's offset and the field's mask.
_SCALAR_FIELDS = (
    (SHIM_DESCRIPTORS, 0, 0xFFFFFFFF),
    (_MEMORY_DESCRIPTORS, 0, 0x1FFFF),
    (_MEMORY_DESCRIPTORS, 4, 0x7FFFF),
)

# Each opcode's least size, and the offset of its size field if it has one.
_COMMON: dict[int, tuple[int, int | None]] = {
    **{opcode: (size, None) for opcode, size in {5: 4, 6: 4, 8: 16, 9: 8, 10: 16, 11: 8, 12: 12, 13: 4}.items()},
    **dict.fromkeys((0x80, 0x82, 0x83, 0x84), (8, 4)),
}
_SIZES = {
    False: {**_COMMON, 0: (24, 20), 1: (16, 12), **dict.fromkeys((3, 4, 7), (28, 24)), _PATCH: (48, 4)},
    True: {**_COMMON, 0: (12, None), 1: (12, 8), **dict.fromkeys((3, 4, 7), (16, None)), _PATCH: (24, 4)},
}


class Stream(NamedTuple):
    """A transaction binary, with the control packets that it sends."""

    data: bytes
    packets: bytes = b""
    patches: PacketPatches = PacketPatches()
    name: str = "<transaction>"


class TransactionKernel(NamedTuple):
    """`symbol` comes from `kernels.kernel_symbol`. PDIs and program memory packets are keyed by id."""

    symbol: str
    instances: Mapping[str, Stream]
    pdis: Mapping[int, bytes]
    programs: Mapping[int, bytes] = {}


def transaction_elf(stream: Stream, programs: Mapping[int, bytes] = {}, first: int = FIRST_XCLBIN_ARGUMENT) -> bytes:
    """The ELF that goes with an xclbin. Host argument 0 is the kernel's argument number `first`."""
    payloads = [*_payloads(stream, first, (), programs), *_program_payloads(programs, executable=False)]
    return plain_elf(sorted(payloads, key=lambda payload: payload.name), Abi(TRANSACTION_SYSTEM, 0x02))


def transaction_full_elf(kernels: Sequence[TransactionKernel], custom: Iterable[Payload] = ()) -> bytes:
    built = []
    for symbol, streams, pdis, programs in kernels:
        shared = [Payload(f".pdi.{number}", data, executable=True) for number, data in pdis.items()]
        shared += _program_payloads(programs, executable=True)
        instances = {name: _payloads(stream, 0, pdis, programs) for name, stream in streams.items()}
        built.append(Kernel(symbol, instances, sorted(shared, key=lambda payload: payload.name)))
    first, *others = (stream for kernel in kernels for stream in kernel.instances.values())
    for other in others:
        if other.data[4] != first.data[4]:
            widths = f"this transaction is for {other.data[4]} columns, but {first.name} for {first.data[4]}"
            raise AiekitError(f"{widths}; a full ELF has one partition", ByteLocation(other.name, 4))
    return full_elf(built, first.data[4], Abi(TRANSACTION_SYSTEM, 0x21), custom)


def described_full_elf(root: Json, find: Finder) -> bytes:
    """The full ELF that a JSON file of `xrt-kernels` describes."""
    kernels = []
    for symbol, kernel, instances in kernels_of(root):
        pdis: dict[int, bytes] = {}
        programs: dict[int, bytes] = {}
        for entry in kernel.children("PDIs"):
            files = programs if entry.text("type", "") == "pmctrlpkt" else pdis
            if entry.number("id") in files:
                raise entry.error(f"this kernel already has a PDI with id {entry.number('id')}")
            files[entry.number("id")] = entry.file("PDI_file", find)
        streams = {name: _described_stream(instance, find) for name, instance in instances.items()}
        kernels.append(TransactionKernel(symbol, streams, pdis, programs))
    return transaction_full_elf(kernels, custom_sections(root, find))


def _described_stream(instance: Json, find: Finder) -> Stream:
    packets = instance.file("ctrl_packet_file", find) if instance.text("ctrl_packet_file", "") else b""
    key = "TXN_ctrl_code_file"
    return Stream(instance.file(key, find), packets, instance_patches(instance, find), instance.text(key))


def _program_payloads(programs: Mapping[int, bytes], executable: bool) -> list[Payload]:
    return [Payload(f".ctrlpkt.pm.{number}", data, executable) for number, data in programs.items()]


def _payloads(stream: Stream, first: int, pdis: Collection[int], programs: Mapping[int, bytes]) -> list[Payload]:
    kind, size = patches.TRANSACTION_PACKET, len(stream.packets)
    sites = [site.relocation(kind, 8, size, first) for site in stream.patches.sites]
    walker = _Walker(stream, first, pdis, programs)
    relocations = list(walker.relocations())
    return [
        Payload(".ctrldata", stream.packets, False, sites),
        Payload(".ctrltext", bytes(walker.code), True, relocations),
    ]


class _Walker:
    def __init__(self, stream: Stream, first: int, pdis: Collection[int], programs: Mapping[int, bytes]) -> None:
        self.name, self.code = stream.name, bytearray(stream.data)
        self.first, self.pdis, self.programs = first, pdis, programs
        self.compact = stream.data[:2] == b"\1\0"
        # The flat form of the patch file numbers the first five arguments as under an xclbin, whatever the ELF.
        self.symbols = {n: str(n + FIRST_XCLBIN_ARGUMENT) for n in range(5) if stream.patches.flat}
        self.symbols |= {argument: "control-packet" for argument, _ in stream.patches.packets}
        self.images: dict[int, tuple[int, int]] = {}  # by register address: where its latest write lies, and ends

    def error(self, message: str, offset: int) -> AiekitError:
        return AiekitError(message, ByteLocation(self.name, offset))

    def word(self, offset: int) -> int:
        return int.from_bytes(self.code[offset : offset + 4], "little")

    def operations(self) -> Iterator[tuple[int, int, int]]:
        """Each operation's opcode, start and end."""
        sizes, at, total = _SIZES[self.compact], _HEADER_BYTES, len(self.code)
        if total < _HEADER_BYTES:
            raise self.error(f"a transaction's header is {_HEADER_BYTES} bytes long", total)
        for _ in range(self.word(8)):
            if at == total:
                raise self.error(
                    f"the transaction ends before the {self.word(8)} operations that its header counts", at
                )
            opcode = self.code[at]
            if opcode not in sizes:
                raise self.error(f"unknown opcode {opcode:#x}", at)
            least, field = sizes[opcode]
            size = least if field is None else self.word(at + field)
            if not least <= size <= total - at:
                raise self.error(
                    f"this operation's size is {size} bytes; it needs {least}, and {total - at} remain", at
                )
            yield opcode, at, at + size
            at += size

    def relocations(self) -> Iterator[Relocation]:
        program, loading = 0, 0  # the packet being loaded into program memory, and for how many more operations
        for opcode, at, end in self.operations():
            in_load, loading = loading > 0, loading - 1
            if opcode == _BLOCK_WRITE:
                yield from self._block_write(at, end, program if in_load else None)
            elif opcode == _PATCH and in_load:
                raise self.error("an address patch cannot stand inside a program memory load", at)
            elif opcode == _PATCH:
                yield from self._patch(at)
            elif opcode == _LOAD_PDI:
                if (number := self.word(at) >> 16) not in self.pdis:
                    raise self.error(f"this loads PDI {number}, which only a full ELF that lists that id can hold", at)
                yield Relocation(at + 8, f".pdi.{number}", patches.POINTER, 0, self.word(at + 4))
            elif opcode == _SCRATCHPAD:
                yield Relocation(at + 8, "scratch-pad-ctrl", patches.POINTER, 0, self.word(at + 4))
            elif opcode == _LOAD_PROGRAM:
                program, loading = self._program_load(at)
            elif opcode == _PREEMPT:
                raise self.error("an ELF with a preemption point needs AMD's save and restore code; use aiebu-asm", at)

    def _program_load(self, at: int) -> tuple[int, int]:
        program, count = self.word(at + 4), self.word(at) >> 8
        if not count:
            raise self.error("this program memory load covers no operation", at)
        if program not in self.programs:
            warn(f"no packet was given for program memory load {program}", ByteLocation(self.name, at))
            return program, 0
        return program, count

    def _block_write(self, at: int, end: int, program: int | None) -> Iterator[Relocation]:
        start = at + _SIZES[self.compact][_BLOCK_WRITE][0]
        address = self.word(start - 8)
        if program is None:
            for offset in range(start, end, _DESCRIPTOR_BYTES):
                self.images[address + offset - start] = offset, end
        elif address & 0xFFFFF in SHIM_DESCRIPTORS:
            if 4 * self.word(start) > len(self.programs[program]):
                raise self.error(f"this descriptor sends more than program memory packet {program} holds", at)
            yield self._shim_address(start, end, f"ctrlpkt-pm-{program}", 0)

    def _patch(self, at: int) -> Iterator[Relocation]:
        address, argument, addend = struct.unpack_from("<8xIB3xQ" if self.compact else "<24xQQQ", self.code, at)
        if address & 0xFFFFFFF0 not in self.images:
            raise self.error(f"no block write before this patch holds the descriptor at {address:#x}", at)
        if addend >> 32 or argument > patches.LARGEST_ARGUMENT:
            limits = f"offsets of 32 bits and arguments up to {patches.LARGEST_ARGUMENT}"
            raise self.error(f"an ELF holds {limits}, not offset {addend:#x} of argument {argument}", at)
        start, end = self.images[address & 0xFFFFFFF0]
        register, symbol = address & 0xFFFFF, str(argument + self.first)
        if register - 4 in SHIM_DESCRIPTORS:
            yield self._shim_address(start, end, self.symbols.get(argument, symbol), addend)
            return
        for descriptors, word, mask in _SCALAR_FIELDS:
            if register - word in descriptors:
                yield Relocation(start + word, symbol, patches.SCALAR, addend, mask)
                return
        warn(f"an ELF cannot patch register {register:#x}, so this patch has no effect", ByteLocation(self.name, at))

    def _shim_address(self, start: int, end: int, symbol: str, addend: int) -> Relocation:
        if end - start < 12:
            raise self.error("this block write ends before the descriptor's address does", start)
        words, low, high = struct.unpack_from("<III", self.code, start)
        struct.pack_into("<II", self.code, start + 4, low & 3, high & 0xFFFF0000)
        if words >> 30:
            raise self.error(f"an ELF cannot describe a transfer of {4 * words} bytes", start)
        return Relocation(start, symbol, patches.TRANSACTION_DESCRIPTOR, addend, 4 * words)
