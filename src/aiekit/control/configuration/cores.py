"""Loading, resetting and starting the cores."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from aiekit.commands import BlockWrite, Command, MaskWrite, Write
from aiekit.control.configuration.memory import byte_writes
from aiekit.diagnostics import Note, warn
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.tiles import TileOp
from aiekit.dialects.base import error_at, location_of, note_at, ops_of
from aiekit.files import read_bytes
from aiekit.formats.core_elf import Program, Segment, read_program
from aiekit.hardware import registers
from aiekit.hardware.kinds import Direction, Tile, TileKind

if TYPE_CHECKING:
    from aiekit.hardware.devices import Device

Programs = Mapping[Tile, Program]


def elf_programs(device: DeviceOp, folder: str | Path = "") -> dict[Tile, Program]:
    """The programs of the cores that name an `elf_file`. Relative names start at `folder`."""
    programs = {}
    for core in ops_of(device.block, CoreOp):
        if (name := core.text("elf_file")) is not None:
            path = Path(folder, name)
            programs[core.position] = read_program(read_bytes(path, location_of(core)), str(path))
    return programs


def cores_in_tile_order(device: DeviceOp) -> dict[Tile, CoreOp]:
    cores: dict[Tile, CoreOp] = {}
    for core in ops_of(device.block, CoreOp):
        if (first := cores.setdefault(core.position, core)) is not core:
            raise error_at(core, f"tile {core.position} has two cores", note_at(first, "the other is here"))
    return {op.tile: cores[op.tile] for op in ops_of(device.block, TileOp) if op.tile in cores}


def _set_bit(core: CoreOp, hardware: Device, register: registers.Register, name: str, value: int) -> MaskWrite:
    field = register.fields[name]
    return MaskWrite(
        hardware.address(core.position, register.offset), field.place(value), field.mask, location_of(core)
    )


def _hold_channels(core: CoreOp, hardware: Device, held: int) -> Iterator[Command]:
    for direction in (Direction.MM2S, Direction.S2MM):
        for channel in range(hardware.kind_limits[TileKind.CoreTile].channels):
            yield _set_bit(
                core, hardware, registers.channel_control(TileKind.CoreTile, direction, channel), "Reset", held
            )


def _segment_writes(core: CoreOp, segment: Segment, hardware: Device) -> Iterator[Command]:
    address, data, _ = segment
    tile, location, size = core.position, location_of(core), hardware.limits(core.position).memory_bytes
    note = Note(f"the segment has {len(data)} bytes at {address:#x}", segment.location)
    if address < registers.PROGRAM_MEMORY_SIZE:
        if address + len(data) > registers.PROGRAM_MEMORY_SIZE:
            room = f"program memory holds {registers.PROGRAM_MEMORY_SIZE}"
            raise error_at(core, f"the program of core {tile} needs {address + len(data)} bytes, and {room}", note)
        if address % 4:
            raise error_at(core, f"the program of core {tile} has code that does not start on a word", note)
        words = data + bytes(-len(data) % 4)
        yield BlockWrite(hardware.address(tile, registers.PROGRAM_MEMORY + address), words, location)
        return
    windows = {hardware.window_address(tile, n): owner for n, owner in enumerate(hardware.memory_windows(tile))}
    while data:
        offset = address % size
        owner = windows.get(address - offset)
        if owner is None:
            raise error_at(core, f"the program of core {tile} has data at {address:#x}, where it sees no memory", note)
        yield from byte_writes(hardware.address(owner, offset), data[: size - offset], location)
        address, data = address + size - offset, data[size - offset :]


def load(cores: Mapping[Tile, CoreOp], programs: Programs, hardware: Device) -> Iterator[Command]:
    """A tile's core and DMA stand still while its program goes in."""
    for tile, core in cores.items():
        if tile not in programs:
            continue
        segments, architecture = programs[tile]
        if architecture not in (None, hardware.architecture):
            built = f"is marked as built for {architecture.name}, but {hardware.name} is {hardware.architecture.name}"
            warn(f"the program of core {tile} {built}", location_of(core))
        yield _set_bit(core, hardware, registers.core_control(), "Enable", 0)
        yield from _hold_channels(core, hardware, 1)
        for segment in segments:
            yield from _segment_writes(core, segment, hardware)
        yield from _hold_channels(core, hardware, 0)


def restart(cores: Mapping[Tile, CoreOp], hardware: Device) -> Iterator[Command]:
    """Pulse each core's reset, and clear its tile's locks."""
    locks = range(hardware.kind_limits[TileKind.CoreTile].locks)
    offsets = [registers.lock_value(TileKind.CoreTile, lock).offset for lock in locks]
    for tile, core in cores.items():
        base, location = hardware.address(tile), location_of(core)
        yield from (_set_bit(core, hardware, registers.core_control(), "Reset", value) for value in (1, 0))
        yield from (Write(base + offset, 0, location) for offset in offsets)


def enable(cores: Mapping[Tile, CoreOp], hardware: Device) -> Iterator[Command]:
    for core in cores.values():
        if core.uses_processor_bus:
            yield _set_bit(core, hardware, registers.core_register("Core_Processor_Bus"), "Enable", 1)
        yield _set_bit(core, hardware, registers.core_control(), "Enable", 1)


def disable(cores: Mapping[Tile, CoreOp], hardware: Device) -> Iterator[Command]:
    return (_set_bit(core, hardware, registers.core_control(), "Enable", 0) for core in cores.values())
