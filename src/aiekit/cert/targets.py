"""What differs between the firmware's two families: the numbers of DMA channels, and where an address is patched."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from aiekit.diagnostics import AiekitError
from aiekit.formats.elf import patches
from aiekit.formats.elf.patches import AddressField
from aiekit.hardware.kinds import Direction, TileKind

# A token names the channel that sent it by an actor number. Each kind of tile has its S2MM and its MM2S numbers.
Actors = Mapping[str, tuple[Sequence[int], Sequence[int]]]

TILE_WORDS = {
    TileKind.CoreTile: "tile",
    TileKind.MemTile: "mem",
    TileKind.ShimNOCTile: "shim",
    TileKind.ShimPLTile: "shim",
}

_AIE4_MEMORY_MM2S = (*range(16, 21), *range(22, 27))
# What MLIR-AIE's lowering uses for every device. It is close to aie4's table, but is not any assembler's.
MLIR_AIE_ACTORS: Actors = {
    "shim": ((0, 2, 3, 4), range(6, 14)),
    "mem": (range(1, 8), _AIE4_MEMORY_MM2S),
    "tile": ((0, 1), (6,)),
}


class Target(NamedTuple):
    name: str
    actors: Actors
    descriptor_patch: AddressField
    packet_patch: AddressField
    packet_lead: int  # how far before a patch file's offset the packet patch starts
    preempts: bool
    systems: Mapping[str, int]  # the ELF's OS/ABI byte for each spelling of `.target`

    def actor_names(self) -> dict[str, int]:
        return {
            f"{word}_{direction.name.lower()}_{channel}": actor
            for word, tables in self.actors.items()
            for direction in Direction
            for channel, actor in enumerate(tables[direction])
        }

    def channel(self, kind: TileKind, actor: int) -> tuple[Direction, int] | None:
        """The DMA channel that an actor number stands for."""
        tables = self.actors[TILE_WORDS[kind]]
        return next(((way, tables[way].index(actor)) for way in Direction if actor in tables[way]), None)


AIE2PS = Target(
    "aie2ps",
    {"shim": ((0, 1), (6, 7)), "mem": (range(6), range(6, 12)), "tile": ((0, 1), (6, 7))},
    patches.AIE2PS_DESCRIPTOR,
    patches.AIE2PS_PACKET,
    packet_lead=8,
    preempts=False,
    systems={"aie2ps": 0x40},
)
AIE4 = Target(
    "aie4",
    {
        "shim": ((0, 2), range(6, 10)),
        "shim_ctrl": ((), (16, 17)),
        "mem": (range(8), _AIE4_MEMORY_MM2S),
        "tile": ((0, 1), (6,)),
    },
    patches.AIE4_DESCRIPTOR,
    patches.AIE4_PACKET,
    packet_lead=4,
    preempts=True,
    systems={"aie4": 0x4B, "aie4-a": 0x56, "aie4-z": 0x69},
)
TARGETS = {target.name: target for target in (AIE2PS, AIE4)}
# The OS/ABI byte of an ELF that does not say which family it is for.
ANY_SYSTEM = 0x46


def target_named(name: str) -> Target:
    if name not in TARGETS:
        raise AiekitError(f"the CERT target is {' or '.join(TARGETS)}, not '{name}'")
    return TARGETS[name]
