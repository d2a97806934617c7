"""The rules for buffers that hold room for a core's program, or data that outlives its configuration."""

from xdsl.ir import SSAValue

from aiekit.dialects.aie.memory import BufferOp
from aiekit.dialects.aie.tiles import tile_like
from aiekit.dialects.base import error_at, note_at, ops_of
from aiekit.dialects.scope import Scope
from aiekit.hardware.kinds import TileKind

_Purpose = tuple[SSAValue, int | None]


def _purpose(buffer: BufferOp) -> _Purpose:
    return buffer.tile, None if buffer.core_data is not None else buffer.integer("mem_bank")


def _first_reservations(scope: Scope) -> dict[_Purpose, BufferOp]:
    buffers = reversed(ops_of(scope.op.regions[0].block, BufferOp))
    return {_purpose(buffer): buffer for buffer in buffers if buffer.is_reservation}


def check_reservation(buffer: BufferOp, scope: Scope) -> None:
    if (name := buffer.text("resident")) is not None:
        kept = None if scope.outer is None else scope.outer.symbols.get(name)
        if kept is None or kept.name != "memref.global":
            raise error_at(buffer, f"'resident' must name a memref.global of the module, which @{name} is not")
        if kept.properties["type"] != buffer.result.type:
            raise error_at(
                buffer, f"this buffer must have the type of @{name}", note_at(kept, "which is declared here")
            )
    if not buffer.is_reservation:
        return
    if tile_like(buffer.tile, buffer).kind_on(scope.hardware) is not TileKind.CoreTile:
        raise error_at(buffer, "only a core tile has a program to keep room for")
    if buffer.bank_reserved is not None and (buffer.mem_bank is None or buffer.core_data is not None):
        raise error_at(buffer, "a bank_reserved buffer needs a mem_bank, and cannot be core_data too")
    if buffer.initial_value is not None or buffer.result.first_use is not None:
        raise error_at(buffer, "this room belongs to the core's program, so it can have no initial value and no uses")
    first = scope.memo(_first_reservations).get(_purpose(buffer), buffer)
    if first is not buffer:
        raise error_at(buffer, "the tile already keeps room for that data", note_at(first, "it is this buffer"))
