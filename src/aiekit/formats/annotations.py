"""What a command does, in the words of the register reference."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from aiekit.commands import (
    WORD_MASK,
    AddressPatch,
    BlockWrite,
    Command,
    ControlPacket,
    MaskPoll,
    MaskWrite,
    Sync,
    UpdateFromScratchpad,
    Write,
)
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Direction, Tile
from aiekit.hardware.registers import PROGRAM_MEMORY, PROGRAM_MEMORY_SIZE, Register, registers_by_offset


@lru_cache(maxsize=1 << 10)
def _tile(hardware: Device, base: int) -> tuple[str, Mapping[int, Register], dict[str, range]]:
    """A tile's name, registers and memories."""
    tile = hardware.split_address(base)[0]
    if tile not in hardware:
        return f"tile {tile}, outside {hardware.name},", {}, {}
    memories = {"data memory": range(hardware.limits(tile).memory_bytes)}
    if hardware.is_core(tile):
        memories["program memory"] = range(PROGRAM_MEMORY, PROGRAM_MEMORY + PROGRAM_MEMORY_SIZE)
    return f"tile {tile}", registers_by_offset(hardware.architecture, hardware.kind(tile)), memories


def register_at(hardware: Device, address: int) -> Register | None:
    offset = address % (1 << hardware.row_shift)
    return _tile(hardware, address - offset)[1].get(offset)


def place(hardware: Device, address: int) -> str:
    """The tile, and the register or memory in it."""
    offset = address % (1 << hardware.row_shift)
    name, registers, memories = _tile(hardware, address - offset)
    if offset in registers:
        return f"{name} {registers[offset].name}"
    for memory, extent in memories.items():
        if offset in extent:
            return f"{name} {memory} {offset - extent.start:#x}"
    return f"{name} offset {offset:#x}"


@lru_cache(maxsize=1 << 14)
def _word(hardware: Device, address: int, value: int, mask: int = WORD_MASK) -> str:
    """Of a register with many fields, a plain write shows only those that it sets."""
    register = register_at(hardware, address)
    if register is None:
        return place(hardware, address)
    covered = [field for field in register.fields.values() if field.mask & mask]
    shown = covered if mask != WORD_MASK or len(covered) <= 3 else [field for field in covered if field.mask & value]
    fields = " ".join(f"{field.name}={field.read(value & mask)}" for field in shown)
    return f"{place(hardware, address)}: {fields or ('all zero' if mask == WORD_MASK else 'no field')}"


def _block(hardware: Device, address: int, data: bytes) -> Iterator[str]:
    """Registers are listed one by one, apart from the zeros after the first. Memory is only counted."""
    if len(data) == 4 or register_at(hardware, address):
        for at in range(0, len(data), 4):
            value = int.from_bytes(data[at : at + 4], "little")
            if not at or (value and register_at(hardware, address + at)):
                yield _word(hardware, address + at, value)
    else:
        yield f"{place(hardware, address)}: {len(data) // 4} words"


def annotate(command: Command, hardware: Device) -> list[str]:
    """Lines that explain a command; none if its op says it all."""
    match command:
        case Write(address, value):
            return [_word(hardware, address, value)]
        case MaskWrite(address, value, mask) | MaskPoll(address, value, mask):
            return [_word(hardware, address, value, mask)]
        case BlockWrite(address, data) | ControlPacket(address, data) if data:
            return list(_block(hardware, address, data))
        case AddressPatch(address, argument, offset):
            return [f"{place(hardware, address)}: argument {argument} + {offset} bytes"]
        case Sync(column, row, direction, channel, columns, rows) if direction in tuple(Direction):
            others = f" and the rest of {columns} columns by {rows} rows" if (columns, rows) != (1, 1) else ""
            return [f"a token from {Direction(direction).name} {channel} of tile {Tile(column, row)}{others}"]
        case BlockWrite() | ControlPacket() | UpdateFromScratchpad():
            return [place(hardware, command.address)]
    return []
