"""The registers and events of one module of a tile, with errors at the op that asked."""

from difflib import get_close_matches
from typing import NamedTuple

from xdsl.ir import Operation

from aiekit.dialects.aie.tiles import KIND_NAMES
from aiekit.dialects.aiex.npu import NpuWrite32Op
from aiekit.dialects.aiex.words import with_words
from aiekit.dialects.base import AieOp, error_at, int_attr, located
from aiekit.hardware.devices import Device
from aiekit.hardware.events import events_of, family_of
from aiekit.hardware.kinds import Tile, TileKind
from aiekit.hardware.registers import Register, register_named


class Unit(NamedTuple):
    hardware: Device
    tile: Tile
    memory_module: bool = False

    @property
    def kind(self) -> TileKind:
        return self.hardware.kind(self.tile)

    def __str__(self) -> str:
        module = "memory" if self.memory_module else "core"
        part = f"the {module} module of tile" if self.kind is TileKind.CoreTile else KIND_NAMES[self.kind]
        return f"{part} {self.tile} of {self.hardware.name}"

    def event(self, name: str, op: Operation) -> int:
        family = family_of(self.hardware.architecture, self.kind, self.memory_module)
        events = {} if family is None else events_of(family)
        if name.upper() not in events:
            hint = "".join(f"; did you mean {close}?" for close in get_close_matches(name.upper(), events, 1))
            raise error_at(op, f"{self} has no event '{name}'{hint}")
        return events[name.upper()]

    def broadcast(self, channel: int, op: Operation) -> int:
        """The event that a broadcast channel raises here."""
        return self.event(f"BROADCAST_{'A_' if self.hardware.is_shim(self.tile) else ''}{channel}", op)

    def register(self, name: str, op: Operation) -> Register:
        register = register_named(self.hardware.architecture, self.kind, name, self.memory_module)
        if register is None:
            raise error_at(op, f"no register {name} is known in {self}")
        return register

    def write(
        self, register: Register, *words: int, origin: Operation, op: type[AieOp] = NpuWrite32Op
    ) -> list[Operation]:
        """The ops of a write, or of a masked write."""
        ops = with_words(op, register.offset, *words, column=int_attr(self.tile.col), row=int_attr(self.tile.row))
        return [located(made, origin) for made in ops]
