"""Transactions: the instruction stream that the firmware of npu1 and npu2 runs.

A 16-byte header is followed by operations, each opening with its opcode byte. Version 0.1 is the usual one. Version
1.0, which tools of 2024 wrote, packs the register operations more tightly.
"""

import struct
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from struct import Struct
from typing import Any, NamedTuple

from aiekit.commands import (
    AddressPatch,
    BlockWrite,
    Command,
    CreateScratchpad,
    LoadPdi,
    MaskPoll,
    MaskWrite,
    Preempt,
    Sync,
    UpdateFromScratchpad,
    Write,
)
from aiekit.diagnostics import AiekitError, ByteLocation, Where
from aiekit.hardware.devices import DEVICES, Device
from aiekit.hardware.kinds import Architecture

VERSION = "0.1"
# Under an xclbin, firmware moves only the first host arguments into the array's address space. Patches move the rest.
TRANSLATED_ARGUMENTS = 5
HOST_MEMORY_BASE = 0x80000000

_HEADER = Struct("<6B2xII")
HEADER_BYTES = _HEADER.size
_GENERATIONS = {Architecture.AIE2: 3, Architecture.AIE2p: 4}


class _Operation(NamedTuple):
    """An operation's layout after its opcode byte, and the command's field that each packed value is."""

    kind: type[Command]
    layout: str
    fields: str  # "*" is the operation's size in bytes


_MASKED = ("7xQIII", "address value mask *")
_PATCH = 0x81
_LONG_PATCH = _Operation(AddressPatch, "3xI16xQQQ", "* address argument offset")
_SHORT_PATCH = _Operation(AddressPatch, "3xIIB3xQ", "* address argument offset")
_COMMON = {
    0x06: _Operation(Preempt, "B2x", "level"),
    0x08: _Operation(LoadPdi, "xHIQ", "id size address"),
    0x0A: _Operation(CreateScratchpad, "B2xI8x", "usage size"),
    0x0C: _Operation(UpdateFromScratchpad, "BBxII", "index function argument address"),
    0x80: _Operation(Sync, "3xIBBB2xBBB", "* direction row column rows columns channel"),
}
_VERSIONS = {
    "0.1": {
        0x00: _Operation(Write, "7xQII", "address value *"),
        0x01: _Operation(BlockWrite, "3xH2xII", "header_tile address *"),
        0x03: _Operation(MaskWrite, *_MASKED),
        0x04: _Operation(MaskPoll, *_MASKED),
        _PATCH: _LONG_PATCH,
        **_COMMON,
    },
    "1.0": {
        0x00: _Operation(Write, "3xII", "address value"),
        0x01: _Operation(BlockWrite, "3xII", "address *"),
        0x03: _Operation(MaskWrite, "3xIII", "address value mask"),
        0x04: _Operation(MaskPoll, "3xIII", "address value mask"),
        _PATCH: _SHORT_PATCH,
        **_COMMON,
    },
}
_WITHOUT_COMMANDS = {
    0x02: "a block set",
    0x05: "a no-op",
    0x07: "a busy poll",
    0x09: "a program memory load",
    0x82: "a register read",
    0x83: "a timer record",
    0x84: "a merged sync",
}


class Transaction(NamedTuple):
    hardware: Device
    commands: list[Command]
    folded: bool  # whether `encode` needs `fold_host_base` to give these patches back


def _table_packer(opcode: int, operation: _Operation) -> Callable[[Any], bytes]:
    layout, fields = Struct("<B" + operation.layout), operation.fields.split()

    def pack(command: Command) -> bytes:
        data = command.data if isinstance(command, BlockWrite) else b""
        size = layout.size + len(data)
        return layout.pack(opcode, *(size if name == "*" else getattr(command, name) for name in fields)) + data

    return pack


@cache
def _packers(version: str) -> Mapping[type[Command], Callable[[Any], bytes]]:
    operations = _VERSIONS[version]
    packers = {operation.kind: _table_packer(opcode, operation) for opcode, operation in operations.items()}
    if version != VERSION:
        return packers
    # The commands that long streams are made of are spelled out, which is several times as fast as the table.
    write, block, masked, sync, patch = (Struct("<B" + operations[n].layout).pack for n in (0, 1, 3, 0x80, _PATCH))
    return packers | {
        Write: lambda c: write(0, c.address, c.value, 24),
        BlockWrite: lambda c: block(1, c.header_tile, c.address, 16 + len(c.data)) + c.data,
        MaskWrite: lambda c: masked(3, c.address, c.value, c.mask, 28),
        Sync: lambda c: sync(0x80, 16, c.direction, c.row, c.column, c.rows, c.columns, c.channel),
        AddressPatch: lambda c: patch(_PATCH, 48, c.address, c.argument, c.offset),
    }


def encode_operations(commands: Iterable[Command], fold_host_base: bool = True, version: str = VERSION) -> list[bytes]:
    """Each command's bytes."""
    if version not in _VERSIONS:
        raise AiekitError(f"transaction version {version} is not 0.1 or 1.0")
    packers, operations = _packers(version), []
    try:
        for command in commands:
            if type(command) is AddressPatch and fold_host_base and command.argument >= TRANSLATED_ARGUMENTS:
                command = AddressPatch(
                    command.address, command.argument, command.offset + HOST_MEMORY_BASE, command.location
                )
            operations.append(packers[type(command)](command))
    except struct.error:
        raise _too_wide(command, version) from None
    except KeyError:
        message = "a transaction cannot hold a control packet: --aie-ctrl-packet-to-dma has a DMA send it instead"
        raise AiekitError(message, command.location) from None
    return operations


def encode(commands: Iterable[Command], hardware: Device, fold_host_base: bool = True, version: str = VERSION) -> bytes:
    """`fold_host_base` is for streams that run under an xclbin; those in a full ELF go without."""
    operations = encode_operations(commands, fold_host_base, version)
    body = b"".join(operations)
    generation = _GENERATIONS.get(hardware.architecture, _GENERATIONS[Architecture.AIE2])
    device = (generation, hardware.rows, hardware.columns, hardware.memory_rows)
    return _HEADER.pack(*map(int, version.split(".")), *device, len(operations), HEADER_BYTES + len(body)) + body


def _too_wide(command: Command, version: str) -> AiekitError:
    operation = next(operation for operation in _VERSIONS[version].values() if operation.kind is type(command))
    codes = (code for code in operation.layout if code.isupper())
    for name, code in zip(operation.fields.split(), codes):
        bits = 8 * struct.calcsize("<" + code)
        if name != "*" and getattr(command, name) >> bits:
            message = f"a transaction holds this operation's {name} in {bits} unsigned bits"
            return AiekitError(f"{message}; {getattr(command, name)} does not fit", command.location)
    return AiekitError("this operation is too large for a transaction", command.location)


def decode(data: bytes, name: str = "<transaction>", folded: bool | None = None) -> Transaction:
    """Read a stream. Patch offsets lose the host base if `folded`; by default, if every patch that could has it."""
    if len(data) < HEADER_BYTES:
        raise AiekitError(f"a transaction's header is {HEADER_BYTES} bytes long", ByteLocation(name, len(data)))
    major, minor, generation, _, columns, _, count, size = _HEADER.unpack_from(data)
    if (version := f"{major}.{minor}") not in _VERSIONS:
        raise AiekitError(f"transaction version {version} is not 0.1 or 1.0", ByteLocation(name, 0))
    hardware = _device(generation, columns, name)
    if not HEADER_BYTES <= size <= len(data) or any(data[size:]):
        raise AiekitError(f"the header gives a size of {size} bytes, but there are {len(data)}", ByteLocation(name, 12))
    commands = _decode_operations(data[:size], _VERSIONS[version], name)
    if count != len(commands):
        raise AiekitError(f"the header counts {count} operations, but there are {len(commands)}", ByteLocation(name, 8))
    late = [c for c in commands if isinstance(c, AddressPatch) and c.argument >= TRANSLATED_ARGUMENTS]
    bare = next((patch for patch in late if patch.offset < HOST_MEMORY_BASE), None)
    if folded and bare:
        raise AiekitError(f"the offset of argument {bare.argument} lacks the base {HOST_MEMORY_BASE:#x}", bare.location)
    folded = bare is None and folded is not False
    if folded:
        for patch in late:
            patch.offset -= HOST_MEMORY_BASE
    return Transaction(hardware, commands, folded)


def _device(generation: int, columns: int, name: str) -> Device:
    devices = {d.columns: d for d in DEVICES if d.is_npu and _GENERATIONS[d.architecture] == generation}
    if not devices:
        raise AiekitError(f"device generation {generation} is neither npu1 (3) nor npu2 (4)", ByteLocation(name, 2))
    widest = devices[max(devices)]
    if widest.architecture is Architecture.AIE2:
        devices[5] = widest  # older tools count npu1's column that has no shim tile
    if columns not in devices:
        raise AiekitError(f"{widest.name} has 1 to {widest.columns} columns, not {columns}", ByteLocation(name, 4))
    return devices[columns]


def _reader(operation: _Operation) -> tuple[Callable[..., Command], Struct, list[str]]:
    return operation.kind, Struct("<x" + operation.layout), operation.fields.split()


def _decode_operations(data: bytes, operations: Mapping[int, _Operation], name: str) -> list[Command]:
    readers = {opcode: _reader(operation) for opcode, operation in operations.items()}
    short_patch, long_patch = _reader(_SHORT_PATCH), _reader(_LONG_PATCH)
    commands, at, end = [], HEADER_BYTES, len(data)
    while at < end:
        opcode, location = data[at], ByteLocation(name, at)
        if opcode not in readers:
            raise _unknown(opcode, location)
        reader = readers[opcode]
        if opcode == _PATCH:  # either form is found in either version
            reader = short_patch if data[at + 4 : at + 8] == b"\x18\0\0\0" else long_patch
        kind, layout, fields = reader
        if at + layout.size > end:
            raise AiekitError("the transaction ends inside this operation", location)
        values = dict(zip(fields, layout.unpack_from(data, at)))
        size = values.pop("*", layout.size)
        if size < layout.size or size % 4 or at + size > end:
            limits = f"a multiple of 4 from {layout.size} to the {end - at} that remain"
            raise AiekitError(f"this operation gives its size as {size} bytes; it must be {limits}", location)
        if kind is BlockWrite:
            values["data"] = data[at + layout.size : at + size]
        elif reader is long_patch and any(data[at + 20 : at + 24]):
            raise AiekitError("this patch asks for an action other than adding a host address", location)
        commands.append(kind(**values, location=location))
        at += size
    return commands


def _unknown(opcode: int, location: Where) -> AiekitError:
    if opcode in _WITHOUT_COMMANDS:
        return AiekitError(f"opcode {opcode:#x}, {_WITHOUT_COMMANDS[opcode]}, is not supported", location)
    return AiekitError(f"unknown opcode {opcode:#x}", location)
