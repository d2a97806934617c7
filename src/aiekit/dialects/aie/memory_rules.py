"""Who may use a buffer or a lock, and how."""

from typing import TYPE_CHECKING

from aiekit.dialects.aie.device import TOP_LEVEL
from aiekit.dialects.aie.tiles import TileElement, TileOp, tile_like
from aiekit.dialects.base import error_at, note_at, ops_of
from aiekit.hardware.kinds import LockAction

if TYPE_CHECKING:
    from xdsl.ir import Operation, SSAValue

    from aiekit.dialects.aie.memory import UseLockOp
    from aiekit.hardware.devices import Device

ENGINES = ("aie.mem", "aie.memtile_dma", "aie.shim_dma")
# Ops that act on one tile, and which of their operands it is.
_ON_A_TILE = dict.fromkeys(("aie.core", *ENGINES, "aiex.dma_configure_task"), 0) | {"aiex.dma_start_bd_chain": -1}
# The controller reaches every tile, and a chain gets its tile where it is started.
_ANYWHERE = ("aie.runtime_sequence", "aie.bd_chain")
_LOCK_USERS = {"aie.core", "func.func", "aie.bd_chain", "aiex.dma_configure_task", "aiex.dma_configure_task_for"}


def same_tile(first: SSAValue, second: SSAValue) -> bool:
    if first is second:
        return True
    position = tile_like(first).position
    return position is not None and position == tile_like(second).position


def check_reached(element: TileElement, hardware: Device) -> None:
    """Every core and DMA that uses a placed buffer or lock must be able to address it."""
    owner = element.operands[0].owner
    if not isinstance(owner, TileOp):
        return
    for use in element.results[0].uses:
        site: Operation | None = use.operation
        while site is not None and site.name not in _ON_A_TILE and site.name not in _ANYWHERE:
            site = site.parent_op()
        if site is None:
            parent = use.operation.parent_op()
            if parent is not None and parent.name not in TOP_LEVEL:
                raise error_at(
                    element, f"{element.label} is used outside any tile", note_at(use.operation, "used here")
                )
        elif site.name in _ON_A_TILE:
            user = tile_like(site.operands[_ON_A_TILE[site.name]], site).position
            if user is not None and user != owner.tile and not hardware.reaches(user, owner.tile):
                message = f"{element.label} is on tile {owner.tile}, which tile {user} cannot reach"
                raise error_at(element, message, note_at(use.operation, f"tile {user} uses it here"))


def check_lock_use(use: UseLockOp, hardware: Device) -> None:
    if hardware.is_aie1 and use.lock_action == LockAction.AcquireGreaterEqual:
        raise error_at(use, f"the locks of {hardware.name} do not count, so they have no AcquireGreaterEqual")
    site = use.parent_op()
    while site is not None and site.name not in ENGINES and site.name not in _LOCK_USERS:
        site = site.parent_op()
    if site is None:
        raise error_at(use, "a lock can be used only by a core, a function or a DMA")
    if site.name in ENGINES:
        _check_descriptor_lock(use, site, hardware)


def _check_descriptor_lock(use: UseLockOp, engine: Operation, hardware: Device) -> None:
    value, lock = use.constant_value, use.lock_op
    if value is None:
        raise error_at(use, "a descriptor's lock value must be an arith.constant")
    if engine.name == "aie.mem" and not same_tile(lock.operands[0], engine.operands[0]):
        raise error_at(use, "a core tile's DMA can use only its own tile's locks", note_at(lock, "the lock is here"))
    if hardware.is_aie1 and use.parent is not None:
        ids = {other.lock_op.lock_id for other in ops_of(use.parent, type(use))} - {None}
        if len(ids) > 1:
            raise error_at(use, f"a descriptor of {hardware.name} must acquire and release the same lock")
