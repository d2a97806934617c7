"""What a runtime sequence needs to restart a FIFO once the FIFO itself has been lowered away."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self, cast

from xdsl.dialects.builtin import I32, DenseArrayBase, IndexType, StringAttr, SymbolNameConstraint, i32
from xdsl.ir import SSAValue
from xdsl.irdl import AttrSizedOperandSegments, opt_prop_def, prop_def, var_operand_def

from aiekit.dialects.aie.memory import LockOp
from aiekit.dialects.aie.tiles import TileOp, tile_of
from aiekit.dialects.base import AieOp, define_op, error_at
from aiekit.hardware.kinds import Direction, Tile

if TYPE_CHECKING:
    from aiekit.dialects.scope import Scope


class BoundChannel(NamedTuple):
    tile: Tile
    direction: Direction
    channel: int


def _words(values: Sequence[int]) -> DenseArrayBase[I32]:
    return DenseArrayBase.from_list(i32, [int(value) for value in values])


@define_op(
    "aie.objectfifo_rearm_binding",
    "$sym_name ` ` `channels` `(` ($channel_tiles^ `:` type($channel_tiles))? `)` "
    "` ` `locks` `(` ($locks^ `:` type($locks))? `)` attr-dict",
    parents=("aie.device",),
)
class ObjectFifoRearmBindingOp(AieOp):
    sym_name = prop_def(SymbolNameConstraint())
    channel_tiles = var_operand_def(IndexType)
    locks = var_operand_def(IndexType)
    channel_dirs = prop_def(DenseArrayBase[I32])
    channel_indices = prop_def(DenseArrayBase[I32])
    lock_inits = prop_def(DenseArrayBase[I32])
    head_bd_ids = opt_prop_def(DenseArrayBase[I32])
    repeat_counts = opt_prop_def(DenseArrayBase[I32])

    irdl_options = (AttrSizedOperandSegments(),)

    @classmethod
    def make(
        cls, name: str, channels: Sequence[tuple[SSAValue, Direction, int]], locks: Sequence[tuple[SSAValue, int]]
    ) -> Self:
        """From each channel's tile, direction and index, and each lock with its first value."""
        return cls.create(
            operands=[tile for tile, _, _ in channels] + [lock for lock, _ in locks],
            properties={
                "sym_name": StringAttr(name),
                "channel_dirs": _words([direction for _, direction, _ in channels]),
                "channel_indices": _words([index for _, _, index in channels]),
                "lock_inits": _words([value for _, value in locks]),
                "operandSegmentSizes": _words([len(channels), len(locks)]),
            },
        )

    @property
    def channels(self) -> list[BoundChannel]:
        entries = zip(
            self.channel_tiles, self.channel_dirs.get_values(), self.channel_indices.get_values(), strict=True
        )
        return [BoundChannel(tile_of(tile), Direction(direction), index) for tile, direction, index in entries]

    @property
    def lock_values(self) -> list[tuple[LockOp, int]]:
        entries = zip(self.locks, self.lock_inits.get_values(), strict=True)
        return [(cast(LockOp, lock.owner), value) for lock, value in entries]

    @property
    def starts(self) -> list[tuple[int, int]] | None:
        """Each channel's first descriptor id and repeat count, once descriptors have ids."""
        if self.head_bd_ids is None or self.repeat_counts is None:
            return None
        return list(zip(self.head_bd_ids.get_values(), self.repeat_counts.get_values(), strict=True))

    def set_starts(self, starts: Sequence[tuple[int, int]]) -> None:
        self.head_bd_ids = _words([head for head, _ in starts])
        self.repeat_counts = _words([repeat for _, repeat in starts])

    def check(self, scope: Scope) -> None:
        if (self.head_bd_ids is None) != (self.repeat_counts is None):
            raise error_at(self, "head_bd_ids and repeat_counts go together: give both or neither")
        for name in ("channel_dirs", "channel_indices", "lock_inits", "head_bd_ids", "repeat_counts"):
            entries = getattr(self, name)
            owners, what = (self.locks, "lock") if name == "lock_inits" else (self.channel_tiles, "channel tile")
            if entries is not None and len(entries) != len(owners):
                raise error_at(self, f"{name} has {len(entries)} entries; it needs {len(owners)}, one per {what}")
        if not set(self.channel_dirs.get_values()) <= set(Direction):
            raise error_at(self, "each of channel_dirs must be 0 (S2MM) or 1 (MM2S)")
        if not all(isinstance(tile.owner, TileOp) for tile in self.channel_tiles):
            raise error_at(self, "each channel must be on an aie.tile")
        if any(scope.hardware.is_shim(channel.tile) for channel in self.channels):
            raise error_at(self, "a shim tile's channel cannot be re-armed: the host starts its tasks")
        if not all(isinstance(lock.owner, LockOp) for lock in self.locks):
            raise error_at(self, "each of the locks must be an aie.lock")
