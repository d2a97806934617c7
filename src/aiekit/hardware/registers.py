"""A tile's registers by name, by offset and by purpose. Offsets are within the tile; `Device.address` adds the tile.

The registers that move data (locks, DMA, switches) lie at the same offsets on npu1 and npu2, so the functions that
find those take no architecture.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from aiekit.diagnostics import AiekitError, Where
from aiekit.hardware import register_tables as tables
from aiekit.hardware.kinds import Architecture, Direction, Port, TileKind

PROGRAM_MEMORY = 0x20000
PROGRAM_MEMORY_SIZE = 0x4000


class Field(NamedTuple):
    name: str
    shift: int
    width: int

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.shift

    def place(self, value: int, location: Where = None) -> int:
        """The value, shifted to its place in the register."""
        if value >> self.width:
            raise AiekitError(f"{self.name} holds 0 to {(1 << self.width) - 1}, not {value}", location)
        return value << self.shift

    def read(self, word: int) -> int:
        return word >> self.shift & ((1 << self.width) - 1)


@cache
def fields_of(layout: str) -> Mapping[str, Field]:
    """The fields that a table writes as NAME:LOW-HIGH or NAME:BIT."""
    fields = {}
    for entry in layout.split():
        name, _, bits = entry.partition(":")
        low, _, high = bits.partition("-")
        fields[name] = Field(name, int(low), int(high or low) - int(low) + 1)
    return fields


class Register(NamedTuple):
    name: str
    offset: int
    layout: str
    reset: int = 0

    @property
    def fields(self) -> Mapping[str, Field]:
        return fields_of(self.layout)

    def pack(self, location: Where = None, /, **values: int) -> int:
        """The word with these fields set and the others zero."""
        fields, word = self.fields, 0
        for name, value in values.items():
            word |= fields[name].place(value, location)
        return word

    def unpack(self, word: int) -> dict[str, int]:
        return {name: field.read(word) for name, field in self.fields.items()}


_MODULES = {
    TileKind.CoreTile: (tables.core_module, tables.memory_module),
    TileKind.MemTile: (tables.memory_tile,),
    TileKind.ShimNOCTile: (tables.shim_tile,),
    TileKind.ShimPLTile: (tables.shim_tile,),
}


@cache
def _families(kind: TileKind, memory_module: bool = True, npu2: bool = False) -> Mapping[str, tables.Family]:
    module = _MODULES[kind][-1 if memory_module else 0]
    return {family.name: family for family in module(npu2)}


def _member(family: tables.Family, number: int = 0) -> Register:
    return Register(family.name.format(number), family.base + number * family.stride, family.fields, family.reset)


@cache
def _by_name(architecture: Architecture, kind: TileKind, memory_module: bool) -> Mapping[str, Register]:
    if architecture not in (Architecture.AIE2, Architecture.AIE2p):
        return {}
    families = _families(kind, memory_module, architecture == Architecture.AIE2p).values()
    registers = (_member(family, number) for family in families for number in range(family.members))
    return {register.name.lower(): register for register in registers}


def register_named(
    architecture: Architecture, kind: TileKind, name: str, memory_module: bool = False
) -> Register | None:
    """A register by its name in any case. In a core tile, `memory_module` chooses between the two modules."""
    return _by_name(architecture, kind, memory_module).get(name.lower())


@cache
def registers_by_offset(architecture: Architecture, kind: TileKind) -> Mapping[int, Register]:
    """All the registers of a tile."""
    modules = (False, True) if kind == TileKind.CoreTile else (False,)
    return {
        register.offset: register for module in modules for register in _by_name(architecture, kind, module).values()
    }


@cache
def _numbered(kind: TileKind, name: str, number: int = 0) -> Register:
    return _member(_families(kind)[name], number)


def lock_value(kind: TileKind, lock: int) -> Register:
    return _numbered(kind, "Lock{}_value", lock)


def descriptor_offset(kind: TileKind, descriptor: int) -> int:
    return _numbered(kind, "DMA_BD{}_0", descriptor).offset


@cache
def channel_control(kind: TileKind, direction: int, channel: int) -> Register:
    return _numbered(kind, f"DMA_{Direction(direction).name}_{{}}_Ctrl", channel)


@cache
def channel_queue(kind: TileKind, direction: int, channel: int) -> Register:
    """Writing this register starts a task."""
    queue = "Start" if kind in (TileKind.CoreTile, TileKind.MemTile) else "Task"
    return _numbered(kind, f"DMA_{Direction(direction).name}_{{}}_{queue}_Queue", channel)


@cache
def channel_status(kind: TileKind, direction: int, channel: int) -> Register:
    return _numbered(kind, f"DMA_{Direction(direction).name}_Status_{{}}", channel)


@cache
def core_register(name: str) -> Register:
    """A register of the core itself. Accumulator_Control's Input is 1 for west and its Output 1 for east."""
    return _member(_families(TileKind.CoreTile, False)[name])


def core_control() -> Register:
    return core_register("Core_Control")


def shim_mux(direction: int) -> Register:
    """Field SouthN joins the switch's port South : N to the logic fabric (0), the DMA (1) or the NoC (2)."""
    return _numbered(TileKind.ShimNOCTile, "Mux_Config" if direction == Direction.MM2S else "Demux_Config")


class SwitchInput(NamedTuple):
    number: int  # what a circuit-switched output's Configuration field calls this input
    config: Register
    rules: tuple[Register, ...]


@cache
def switch_outputs(kind: TileKind) -> Mapping[Port, Register]:
    """Each output port's register. For packets, Configuration is the arbiter | the mask of master selects << 3."""
    return {port: _member(config) for port, config in tables.output_ports(kind)}


@cache
def switch_inputs(kind: TileKind) -> Mapping[Port, SwitchInput]:
    return {
        port: SwitchInput(number, _member(config), tuple(_member(rules, n) for n in range(rules.members)))
        for number, (port, config, rules) in enumerate(tables.input_ports(kind))
    }
