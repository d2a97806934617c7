"""Gives each buffer an address in its tile's memory, above the stack of the tile's core.

Both schemes keep the addresses that the user chose and take the other buffers largest first. `bank-aware` deals them
out to the banks in turn, so that a core and a DMA seldom contend for one, but cannot place a buffer larger than a bank.
`basic-sequential` packs them. The default is the first, and failing that the second.
"""

from typing import NamedTuple

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from aiekit.array.sorting import sorted_as_gcc
from aiekit.array.tiles import by_tile, elements_of
from aiekit.diagnostics import Note, warn
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.memory import BufferOp
from aiekit.dialects.aie.tiles import TileLike, tile_like, tile_of
from aiekit.dialects.base import error_at, int_attr, location_of, note_at, ops_of
from aiekit.dialects.scope import symbol_name
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Architecture

BANK_AWARE, SEQUENTIAL = SCHEMES = ("bank-aware", "basic-sequential")
# From AIE2P on a core loads and stores vectors of 512 bits, which must be aligned to their size.
_WIDE_VECTOR_BYTES = 64
_MOST_NOTES = 40


class _Span(NamedTuple):
    start: int
    end: int
    buffer: BufferOp


def assign_buffer_addresses(device: DeviceOp, scheme: str = "") -> None:
    if scheme and scheme not in SCHEMES:
        raise error_at(device, f"unknown allocation scheme '{scheme}': expected {' or '.join(SCHEMES)}")
    buffers = elements_of(device, BufferOp)
    for buffer in buffers:
        parent = buffer.parent_op()
        if parent and parent.name not in ("aie.device", "aie.memtile_dma") and buffer.initial_value is None:
            raise error_at(
                buffer, f"{buffer.label} has no initial value, so it must be declared directly in the device"
            )
    _name_anonymous(device, buffers)
    cores = {core.position: core for core in ops_of(device.block, CoreOp)}
    groups = by_tile(buffers)
    for tile, core in cores.items():
        if not core.properties.keys().isdisjoint(("stack_address", "stack_bank", "data_size")):
            _allocate_with_reservations(device.hardware, core, groups.pop(tile, []), scheme)
    for tile, group in groups.items():
        _Memory(device.hardware, tile_like(group[0].operands[0]), group, cores.get(tile)).allocate(scheme)


def _allocate_with_reservations(hardware: Device, core: CoreOp, buffers: list[BufferOp], scheme: str) -> None:
    from aiekit.array.reservations import Stack, reserve_data

    declaration = tile_like(core.tile)
    if core.integer("data_size"):
        reserve_data(core, buffers)
    if core.stack_address is None and core.stack_bank is None:
        _Memory(hardware, declaration, buffers, core).allocate(scheme)
        return
    if core.stack_address is None and (declaration.text("allocation_scheme") or scheme) == SEQUENTIAL:
        raise error_at(core, f"'{SEQUENTIAL}' knows no banks, so this stack needs a stack_address")
    stack = Stack.of(core)
    _Memory(hardware, declaration, [stack, *buffers], None).allocate(scheme)
    core.properties["stack_address"] = stack.properties["address"]


def _name_anonymous(device: DeviceOp, buffers: list[BufferOp]) -> None:
    anonymous = [buffer for buffer in buffers if "sym_name" not in buffer.properties]
    taken = {symbol_name(op) for op in (*device.block.ops, *buffers)} if anonymous else set()
    names = (name for n in range(len(anonymous) + len(taken)) if (name := f"_anonymous{n}") not in taken)
    for buffer, name in zip(anonymous, names):
        buffer.properties["sym_name"] = StringAttr(name)


class _Memory:
    """One tile's memory and the buffers that go in it."""

    def __init__(self, hardware: Device, declaration: TileLike, buffers: list[BufferOp], core: CoreOp | None) -> None:
        """`core` is the one whose stack lies at address 0, if any does."""
        tile = tile_of(declaration.result)
        limits = hardware.limits(tile)
        self.tile, self.core = tile, core
        self.declaration = declaration
        self.sizes = {buffer: buffer.size_bytes for buffer in buffers}
        self.capacity, self.banks = limits.memory_bytes, limits.banks
        self.bank_bytes = self.capacity // self.banks
        self.stack = 0 if core is None else core.stack_bytes
        self.bus_bytes = limits.bus_bits // 8
        wide = hardware.is_core(tile) and hardware.architecture >= Architecture.AIE2p
        self.alignment = _WIDE_VECTOR_BYTES if wide else self.bus_bytes

    def allocate(self, default_scheme: str) -> None:
        scheme = self.declaration.text("allocation_scheme") or default_scheme
        if scheme and scheme not in SCHEMES:
            _warn_at(
                self.declaration, f"unknown allocation_scheme '{scheme}' is ignored: expected {' or '.join(SCHEMES)}"
            )
        self.check_pinned()
        if scheme != SEQUENTIAL:
            left_over = self.deal_to_banks()
            if left_over is None:
                return
            problem = f"no bank of tile {self.tile} has room for {left_over.label} ({self.sizes[left_over]} bytes)"
            if scheme == BANK_AWARE:
                hint = Note(f"it has {self.banks} banks of {self.bank_bytes} bytes; '{SEQUENTIAL}' can span them")
                raise error_at(self.declaration, problem, hint, *self.occupancy())
        self.pack()
        if scheme != SEQUENTIAL:
            _warn_at(self.declaration, f"{problem}, so its buffers are packed without regard to banks")

    def spans(self) -> list[_Span]:
        """The buffers that have addresses, lowest first."""
        placed = ((buffer.integer("address"), buffer) for buffer in self.sizes if "address" in buffer.properties)
        spans = (_Span(start, start + self.sizes[buffer], buffer) for start, buffer in placed)
        return sorted(spans, key=lambda span: span[:2])

    def check_pinned(self) -> None:
        previous = None
        for span in self.spans():
            start, end, buffer = span
            where = f"{buffer.label} at {start:#x}"
            if start < 0 or end > self.capacity or start == self.capacity:
                message = f"{where} has {end - start} bytes, and lies outside the {self.capacity} of tile {self.tile}"
                raise error_at(buffer, message)
            if self.core is not None and start < self.stack:
                raise error_at(buffer, f"{where} overlaps the stack", note_at(self.core, f"it has {self.stack} bytes"))
            if previous is not None and start < previous.end:
                note = note_at(previous.buffer, f"that holds {previous.start:#x} to {previous.end - 1:#x}")
                raise error_at(buffer, f"{where} overlaps {previous.buffer.label}", note)
            if buffer.integer("aligned") and start % self.bus_bytes:
                raise error_at(buffer, f"{where} must be aligned to {self.bus_bytes} bytes, or have aligned = false")
            if buffer.integer("aligned") and start % self.alignment and end - start >= self.alignment:
                _warn_at(buffer, f"{where} is not aligned to {self.alignment} bytes, as the widest vectors need")
            previous = span

    def aligned(self, buffer: BufferOp, address: int) -> int:
        return address + -address % self.alignment if buffer.integer("aligned") else address

    def unplaced(self) -> list[BufferOp]:
        """The buffers without addresses, largest first."""
        waiting = (buffer for buffer in self.sizes if "address" not in buffer.properties)
        return sorted_as_gcc(waiting, lambda buffer: -self.sizes[buffer])

    def bank_cursors(self) -> list[int]:
        """Where the free part of each bank starts. Buffers with addresses learn their banks."""
        cursors = [max(bank * self.bank_bytes, self.stack) for bank in range(self.banks)]
        for start, end, buffer in self.spans():
            bank = start // self.bank_bytes
            if buffer.integer("mem_bank", bank) != bank:
                message = (
                    f"{buffer.label} at {start:#x} is in bank {bank}, not in its mem_bank {buffer.integer('mem_bank')}"
                )
                raise error_at(buffer, message)
            buffer.properties["mem_bank"] = int_attr(bank)
            cursors[bank:] = [max(cursor, end) for cursor in cursors[bank:]]
        return cursors

    def deal_to_banks(self) -> BufferOp | None:
        """Place every buffer; or only those that name a bank, and return the first that does not fit."""
        cursors = self.bank_cursors()

        def take(buffer: BufferOp, bank: int) -> int | None:
            start = self.aligned(buffer, cursors[bank])
            if start + self.sizes[buffer] > (bank + 1) * self.bank_bytes:
                return None
            cursors[bank] = start + self.sizes[buffer]
            return start

        banked = (buffer for buffer in self.sizes if "mem_bank" in buffer.properties)
        for buffer in sorted_as_gcc(banked, lambda buffer: buffer.integer("address", self.capacity)):
            if "address" not in buffer.properties:
                bank = buffer.integer("mem_bank")
                if (start := take(buffer, bank)) is None:
                    message = f"bank {bank} of tile {self.tile} has no room for {buffer.label}"
                    raise error_at(buffer, message, *self.occupancy())
                buffer.properties["address"] = int_attr(start)
        dealt = []
        first = 0
        for buffer in self.unplaced():
            for bank in (*range(first, self.banks), *range(first)):
                if (start := take(buffer, bank)) is not None:
                    dealt.append((buffer, start, bank))
                    first = bank + 1
                    break
            else:
                return buffer
        for buffer, start, bank in dealt:
            buffer.properties.update(address=int_attr(start), mem_bank=int_attr(bank))
        return None

    def pack(self) -> None:
        obstacles = self.spans()[::-1]
        packed = []
        cursor = self.stack
        for buffer in self.unplaced():
            cursor = self.aligned(buffer, cursor)
            while obstacles and cursor + self.sizes[buffer] > obstacles[-1].start:
                cursor = self.aligned(buffer, max(cursor, obstacles.pop().end))
            packed.append((buffer, cursor))
            cursor += self.sizes[buffer]
        if cursor > self.capacity:
            message = f"tile {self.tile} has {self.capacity} bytes of memory, but what it holds needs {cursor}"
            raise error_at(self.declaration, message, *self.occupancy())
        for buffer, start in packed:
            buffer.properties["address"] = int_attr(start)
            if buffer.integer("mem_bank", bank := start // self.bank_bytes) != bank:
                if buffer.is_reservation:
                    raise error_at(buffer, f"'{SEQUENTIAL}' knows no banks, so {buffer.label} needs an address")
                _warn_at(buffer, f"{buffer.label} is packed into bank {bank}, whatever its mem_bank")

    def occupancy(self) -> list[Note]:
        notes = [] if self.core is None else [note_at(self.core, f"the stack takes {self.stack} bytes")]
        largest = sorted(self.sizes, key=lambda buffer: -self.sizes[buffer])
        for buffer in largest[:_MOST_NOTES]:
            address = buffer.optional_integer("address")
            where = "" if address is None else f" at {address:#x}"
            notes.append(note_at(buffer, f"{buffer.label} takes {self.sizes[buffer]} bytes{where}"))
        if rest := largest[_MOST_NOTES:]:
            notes.append(Note(f"{len(rest)} smaller buffers take {sum(self.sizes[buffer] for buffer in rest)} bytes"))
        return notes


def _warn_at(op: Operation, message: str) -> None:
    warn(message, location_of(op))
