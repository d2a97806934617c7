"""The program of a core tile."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from xdsl.dialects.builtin import ArrayAttr, IndexType, StringAttr
from xdsl.irdl import opt_prop_def, region_def, result_def

from aiekit.dialects.aie.device import DeviceOp, EndOp
from aiekit.dialects.aie.tiles import TileElement, tile_like
from aiekit.dialects.base import (
    BoolAttr,
    I32Attr,
    define_op,
    error_at,
    note_at,
    ops_of,
    refuse_attributes,
)
from aiekit.hardware.devices import (
    DEFAULT_STACK_SIZE,
)
from aiekit.hardware.kinds import Tile, TileKind

if TYPE_CHECKING:
    from aiekit.dialects.scope import Scope


# The attribute that keeps the name which an earlier MLIR-AIE was to give the core's ELF.
EARLIER_ELF = "earlier_elf_file"


@define_op("aie.core", "`(` $tile `)` $body attr-dict")
class CoreOp(TileElement):
    KINDS: ClassVar[tuple[TileKind, ...]] = (TileKind.CoreTile,)

    stack_size = opt_prop_def(I32Attr)
    link_with = opt_prop_def(StringAttr)
    link_files = opt_prop_def(ArrayAttr[StringAttr])
    link_merge_files = opt_prop_def(ArrayAttr[StringAttr])
    elf_file = opt_prop_def(StringAttr)
    dynamic_objfifo_lowering = opt_prop_def(BoolAttr)
    emit_parameter_sync_preamble = opt_prop_def(BoolAttr)
    result = result_def(IndexType)
    body = region_def()

    @property
    def stack_bytes(self) -> int:
        return self.integer("stack_size", DEFAULT_STACK_SIZE)

    @property
    def is_empty(self) -> bool:
        return len(self.body.blocks) == 1 and isinstance(self.body.block.first_op, EndOp)

    def check(self, scope: Scope) -> None:
        super().check(scope)
        tile = tile_like(self.tile, self).position
        if tile is not None and (first := scope.memo(_first_cores).get(tile, self)) is not self:
            raise error_at(self, f"tile {tile} has only one core", note_at(first, "its program is here"))
        refuse_attributes(self, "stack_address", "stack_bank", "data_size", "processor_bus")
        if self.body.first_block is None:
            raise error_at(self, "the body of a core cannot be empty: it needs at least an aie.end")
        if self.elf_file is not None and not self.is_empty:
            raise error_at(self, "a core with an elf_file runs that file, so its body must be only aie.end")
        if self.link_with is not None and (self.link_files is not None or self.link_merge_files is not None):
            raise error_at(self, "a core cannot have link_with as well as link_files or link_merge_files")
        for path in set(self.link_files or ()) & set(self.link_merge_files or ()):
            raise error_at(self, f"{path} cannot be in both link_files and link_merge_files")
        memory = scope.hardware.kind_limits[TileKind.CoreTile].memory_bytes
        if not 0 < self.stack_bytes < memory:
            raise error_at(self, f"stack_size must be positive and under the tile's {memory} bytes of memory")


def _first_cores(scope: Scope) -> dict[Tile | None, CoreOp]:
    cores = ops_of(scope.op.regions[0].block, CoreOp) if isinstance(scope.op, DeviceOp) else []
    return {tile_like(core.tile, core).position: core for core in reversed(cores)}
