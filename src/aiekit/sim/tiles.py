"""A tile's address space: its memories, and the registers that make something happen.

Every other register only keeps what is written to it.
"""

import struct
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING

from aiekit.diagnostics import AiekitError, Note, Where
from aiekit.hardware import registers
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Architecture, Bundle, Direction, Port, Tile, TileKind
from aiekit.hardware.register_tables import DESCRIPTOR_STRIDE
from aiekit.hardware.registers import PROGRAM_MEMORY, PROGRAM_MEMORY_SIZE
from aiekit.sim.channels import Channel, Task
from aiekit.sim.control_port import ControlPort
from aiekit.sim.cores import Core
from aiekit.sim.descriptors import Descriptors
from aiekit.sim.locks import Lock
from aiekit.sim.streams import Inlet, Outlet

if TYPE_CHECKING:
    from aiekit.sim.machine import Machine

# Reading in this window asks for a lock: the id picks 0x400 bytes, of which the upper half acquires.
_LOCK_REQUESTS = {TileKind.CoreTile: 0x40000, TileKind.MemTile: 0xD0000, TileKind.ShimNOCTile: 0x40000}
_BYTES_PER_LOCK = 0x400

_Writer = Callable[["TileState", int], None]
# The part whose status a register shows.
_Reader = Callable[["TileState"], Lock | Channel | Core]


@cache
def wiring_offsets(kind: TileKind) -> frozenset[int]:
    """The registers that decide where streams and cascades go."""
    inputs = registers.switch_inputs(kind).values()
    wiring = [*registers.switch_outputs(kind).values(), *(r for port in inputs for r in (port.config, *port.rules))]
    if kind is TileKind.ShimNOCTile:
        wiring += map(registers.shim_mux, Direction)
    if kind is TileKind.CoreTile:
        wiring.append(registers.core_register("Accumulator_Control"))
    return frozenset(register.offset for register in wiring)


@cache
def _actions(hardware: Device, kind: TileKind) -> tuple[Mapping[int, _Writer], Mapping[int, _Reader]]:
    writers: dict[int, _Writer] = dict.fromkeys(wiring_offsets(kind), lambda state, _: state.machine.rewired())
    readers: dict[int, _Reader] = {}

    def add_lock(number: int) -> None:
        register = registers.lock_value(kind, number)
        field = register.fields["Lock_value"]
        writers[register.offset] = lambda state, word: state.machine.locks[state.tile, number].set(field.read(word))
        readers[register.offset] = lambda state: state.machine.locks[state.tile, number]

    def add_channel(*key: int) -> None:
        writers[registers.channel_queue(kind, *key).offset] = lambda state, word: state.channel(*key).push(word)
        writers[registers.channel_control(kind, *key).offset] = lambda state, word: state.channel(*key).control(word)
        readers[registers.channel_status(kind, *key).offset] = lambda state: state.channel(*key)
        pad = registers.register_named(hardware.architecture, kind, f"DMA_MM2S_{key[1]}_Constant_Pad_Value")
        if pad and key[0] == Direction.MM2S:
            writers[pad.offset] = lambda state, word: setattr(state.channel(*key), "pad_value", word)

    for number in range(hardware.kind_limits[kind].locks):
        add_lock(number)
    for direction in Direction:
        for number in range(hardware.kind_limits[kind].channels):
            add_channel(direction, number)
    if kind is TileKind.CoreTile:
        writers[registers.core_control().offset] = lambda state, word: state.core.control(word)
        readers[registers.core_register("Core_Status").offset] = lambda state: state.core
    return writers, readers


def _reset_value(architecture: Architecture, kind: TileKind, offset: int) -> int:
    register = registers.registers_by_offset(architecture, kind).get(offset)
    return register.reset if register else 0


class TileState:
    def __init__(self, machine: Machine, tile: Tile) -> None:
        self.machine = machine
        self.tile = tile
        self.kind = machine.hardware.kind(tile)
        self.registers: dict[int, int] = {}
        self.descriptors = Descriptors(machine, tile)
        self.channels: dict[tuple[int, int], Channel] = {}
        self.program = bytearray(PROGRAM_MEMORY_SIZE if self.kind is TileKind.CoreTile else 0)
        self._memory = machine.memories[tile].data
        self._writers, self._readers = _actions(machine.hardware, self.kind)
        self._banks = [
            (self.descriptors.first, memoryview(self.descriptors.data)),
            (0, self._memory),
            (PROGRAM_MEMORY, memoryview(self.program)),
        ]

    @cached_property
    def core(self) -> Core:
        core = self.machine.cores[self.tile] = Core(self.machine, self.tile)
        return core

    @cached_property
    def control_port(self) -> ControlPort:
        return ControlPort(self.machine, self.tile)

    def channel(self, direction: int, number: int) -> Channel:
        if (direction, number) not in self.channels:
            channel = Channel(self.machine, self.tile, Direction(direction), number, self.descriptors)
            self.channels[direction, number] = channel
        return self.channels[direction, number]

    def inlet(self, port: Port) -> Inlet:
        if port.bundle is Bundle.DMA:
            return self.channel(Direction.S2MM, port.channel).inlet
        return self.core.inlet if port.bundle is Bundle.Core else self.control_port.inlet

    def outlets(self) -> list[Outlet]:
        numbers = range(self.machine.hardware.limits(self.tile).channels)
        outlets = [self.channel(Direction.MM2S, number).outlet for number in numbers] + [self.control_port.outlet]
        return [*outlets, self.core.outlet] if self.kind is TileKind.CoreTile else outlets

    def part_behind(self, offset: int) -> Lock | Channel | Core | None:
        """What decides the value that is read at an offset, unless that is only what was written there."""
        if reader := self._readers.get(offset):
            return reader(self)
        number = (offset - _LOCK_REQUESTS[self.kind]) // _BYTES_PER_LOCK
        is_request = 0 <= number < self.machine.hardware.limits(self.tile).locks
        return self.machine.locks[self.tile, number] if is_request else None

    def read(self, offset: int) -> int:
        if reader := self._readers.get(offset):
            return reader(self).status()
        if offset in self.registers:
            return self.registers[offset]
        for start, bank in self._banks:
            if 0 <= offset - start < len(bank):
                return int.from_bytes(bank[offset - start :][:4], "little")
        if isinstance(lock := self.part_behind(offset), Lock):
            request = offset % _BYTES_PER_LOCK
            value = (request // 4 + 64) % 128 - 64
            return lock.acquire(value) if request >= _BYTES_PER_LOCK // 2 else lock.add(value)
        return _reset_value(self.machine.hardware.architecture, self.kind, offset)

    def write_word(self, offset: int, word: int) -> None:
        if writer := self._writers.get(offset):
            self.registers[offset] = word
            writer(self, word)
        else:
            self.write(offset, word.to_bytes(4, "little"))

    def write(self, offset: int, data: bytes) -> None:
        for start, bank in self._banks:
            if 0 <= (at := offset - start) < len(bank):
                if at + len(data) > len(bank):
                    place = f"{len(data)} bytes at offset {offset:#x} of tile {self.tile}"
                    raise AiekitError(f"writing {place} passes the end of that memory, at {start + len(bank):#x}")
                if start != self.descriptors.first:
                    bank[at : at + len(data)] = data
                else:
                    for number in self.descriptors.write(at, data):
                        self._check_unused(number)
                return
        for n, (word,) in enumerate(struct.iter_unpack("<I", data)):
            self.registers[offset + 4 * n] = word
            if writer := self._writers.get(offset + 4 * n):
                writer(self, word)

    def _check_unused(self, number: int) -> None:
        for channel in self.channels.values():
            for task, pending in channel.pending_descriptors():
                if pending == number:
                    return self._warn_of_rewrite(number, channel, task)

    def _warn_of_rewrite(self, number: int, channel: Channel, task: Task) -> None:
        def warning() -> tuple[str, Where, list[Note]]:
            offset = self.descriptors.first + number * DESCRIPTOR_STRIDE
            address, command = self.machine.hardware.address(self.tile, offset), self.machine.command
            state = "is running" if task is channel.tasks[0] else "has queued"
            return (
                f"descriptor {number} is rewritten while {channel} {state} a task that uses it",
                self.machine.origins.locate(command, address) if command else None,
                [Note("that task starts here", channel.location_of(task))],
            )

        self.machine.warn_once((self.tile, number), warning)
