"""The program of a core tile."""

from typing import TYPE_CHECKING, ClassVar

from xdsl.dialects.builtin import ArrayAttr, IndexType, StringAttr, UnitAttr
from xdsl.irdl import opt_prop_def, region_def, result_def

from aiekit.dialects.aie.device import TOP_LEVEL, DeviceOp, EndOp
from aiekit.dialects.aie.tiles import TileElement, tile_like
from aiekit.dialects.base import (
    BoolAttr,
    I32Attr,
    define_op,
    error_at,
    note_at,
    ops_of,
    walk,
)
from aiekit.hardware.devices import DEFAULT_STACK_SIZE, Device
from aiekit.hardware.kinds import Architecture, Tile, TileKind

if TYPE_CHECKING:
    from aiekit.dialects.scope import Scope


# The attribute that keeps the name which an earlier MLIR-AIE was to give the core's ELF.
EARLIER_ELF = "earlier_elf_file"

_WIDEST_STACK_ALIGNMENT = 64
QUEUE_OPS = ("aie.dma_push_queue", "aie.dma_poll_for_queue_space")


@define_op("aie.core", "`(` $tile `)` $body attr-dict", parents=TOP_LEVEL)
class CoreOp(TileElement):
    KINDS: ClassVar[tuple[TileKind, ...]] = (TileKind.CoreTile,)

    stack_size = opt_prop_def(I32Attr)
    stack_address = opt_prop_def(I32Attr)
    stack_bank = opt_prop_def(I32Attr)
    data_size = opt_prop_def(I32Attr)
    processor_bus = opt_prop_def(UnitAttr)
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
        """As stated; or the default, grown to what an earlier build measured."""
        measured = self.integer("measured_stack_size")
        return self.integer("stack_size", max(DEFAULT_STACK_SIZE, measured + -measured % _WIDEST_STACK_ALIGNMENT))

    @property
    def stack_start(self) -> int:
        if self.stack_address is None and self.stack_bank is not None:
            raise error_at(self, "this stack has no address in its bank yet: run --aie-assign-buffer-addresses first")
        return self.integer("stack_address")

    @property
    def uses_processor_bus(self) -> bool:
        """Whether the core reads or writes its own tile's registers."""
        return self.processor_bus is not None or any(op.name in QUEUE_OPS for op in walk(self))

    @property
    def is_empty(self) -> bool:
        return len(self.body.blocks) == 1 and isinstance(self.body.block.first_op, EndOp)

    def check(self, scope: Scope) -> None:
        super().check(scope)
        tile = tile_like(self.tile, self).position
        if tile is not None and (first := scope.memo(_first_cores).get(tile, self)) is not self:
            raise error_at(self, f"tile {tile} has only one core", note_at(first, "its program is here"))
        if self.body.first_block is None:
            raise error_at(self, "the body of a core cannot be empty: it needs at least an aie.end")
        if self.elf_file is not None and not self.is_empty:
            raise error_at(self, "a core with an elf_file runs that file, so its body must be only aie.end")
        if self.link_with is not None and (self.link_files is not None or self.link_merge_files is not None):
            raise error_at(self, "a core cannot have link_with as well as link_files or link_merge_files")
        for path in set(self.link_files or ()) & set(self.link_merge_files or ()):
            raise error_at(self, f"{path} cannot be in both link_files and link_merge_files")
        self._check_memory(scope.hardware)

    def _check_memory(self, hardware: Device) -> None:
        limits = hardware.kind_limits[TileKind.CoreTile]
        memory, size, bank = limits.memory_bytes, self.stack_bytes, self.optional_integer("stack_bank")
        if not 0 < size < memory:
            raise error_at(self, f"stack_size must be positive and under the tile's {memory} bytes of memory")
        if not 0 <= self.integer("data_size") <= memory:
            raise error_at(self, f"data_size must be from 0 to the tile's {memory} bytes of memory")
        low, high, where = 0, memory, "the tile's memory"
        if bank is not None:
            if not 0 <= bank < limits.banks:
                raise error_at(self, f"this tile has banks 0 to {limits.banks - 1}, not {bank}")
            low, high, where = bank * memory // limits.banks, (bank + 1) * memory // limits.banks, f"bank {bank}"
        start = self.integer("stack_address", low)
        if not low <= start <= high - size:
            message = f"a stack of {size} bytes at {start:#x} does not lie within {where}, {low:#x} to {high - 1:#x}"
            raise error_at(self, message)
        alignment = _WIDEST_STACK_ALIGNMENT if hardware.architecture >= Architecture.AIE2p else 32
        if start % alignment:
            raise error_at(self, f"stack_address must be a multiple of {alignment} on {hardware.name}")


def _first_cores(scope: Scope) -> dict[Tile | None, CoreOp]:
    cores = ops_of(scope.op.regions[0].block, CoreOp) if isinstance(scope.op, DeviceOp) else []
    return {tile_like(core.tile, core).position: core for core in reversed(cores)}
