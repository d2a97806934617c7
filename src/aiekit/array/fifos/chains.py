"""The chain of descriptors with which an end's DMA channel goes round its pool."""

from typing import TYPE_CHECKING, NamedTuple, cast

from aiekit.dialects.base import error_at
from aiekit.hardware.kinds import LockAction

if TYPE_CHECKING:
    from xdsl.dialects.builtin import MemRefType
    from xdsl.ir import SSAValue

    from aiekit.array.fifos.plan import End, Pool
    from aiekit.dialects.aie.attributes import Padding
    from aiekit.hardware.devices import Device

# Tiles have at most 48 descriptors. Up to this many, the allocator is left to say what else holds them.
MOST_TRANSFERS = 1024

LockUse = tuple[str, LockAction, int]


class Transfer(NamedTuple):
    """One descriptor: a pool's buffer by name or an external one, a run of its elements, and its two lock uses."""

    buffer: str | SSAValue
    offset: int
    length: int
    locks: tuple[LockUse, LockUse] | None


class Chain(NamedTuple):
    transfers: list[Transfer]
    runs: int = 1
    loops: bool = True
    padding: tuple[Padding, ...] = ()


def plan_chain(end: End, hardware: Device) -> Chain | None:
    """None where there is nothing to set up: a stream port, a shim channel that the host drives, or no objects."""
    pool, op = end.pool, end.fifo.op
    padding = _padding(end, hardware)
    if hardware.is_shim(end.tile):
        return _external_chain(end, hardware) if end.external else None
    if pool is None or not end.depth:
        return None
    parts = _parts(end, pool, bool(padding))
    copies = op.repeats if end.produces else 1
    bounded = op.iter_count is not None and hardware.is_memory(end.tile)
    runs = op.integer("iter_count") if bounded else 1
    if len(pool.buffers) == len(parts) == 1 and not bounded:
        runs, copies = copies, 1
    needed = len(pool.buffers) * copies * len(parts)
    if needed > MOST_TRANSFERS:
        raise error_at(op, f"{end} needs {needed} descriptors on tile {end.tile}, far more than a tile has")
    transfers = [
        Transfer(buffer.name, offset, length, _lock_uses(end, pool, index, part, hardware))
        for index, buffer in enumerate(pool.buffers)
        for part, (offset, length) in parts * copies
    ]
    return Chain(transfers, runs, not bounded, padding)


def _external_chain(end: End, hardware: Device) -> Chain:
    pool = end.pool
    transfers = []
    for index, buffer in enumerate(end.external):
        locks = _lock_uses(end, pool, index, 0, hardware) if pool else None
        transfers.append(Transfer(buffer, 0, cast("MemRefType", buffer.type).element_count(), locks))
    return Chain(transfers)


def _padding(end: End, hardware: Device) -> tuple[Padding, ...]:
    op = end.fifo.op
    if op.padDimensions is None or not end.produces:
        return ()
    if hardware.is_memory(end.tile) and end.layout:
        return op.padDimensions.data
    if any(any(amounts) for amounts in op.padDimensions.data):
        raise error_at(op, f"padDimensions on {end} needs a memory tile as the producer, with dimensionsToStream")
    return ()


def _parts(end: End, pool: Pool, padded: bool) -> list[tuple[int, tuple[int, int]]]:
    """Each part of an object that the end moves: its number, and its offset and length. Padding counts as length."""
    whole, link = pool.owner.length, end.link
    parts = list(enumerate(link.op.parts(whole))) if link and link.pieces else [(0, (0, whole))]
    if link and end in link.pieces:
        parts = [parts[link.pieces.index(end)]]
    if padded and len(parts) == 1:
        part, (offset, length) = parts[0]
        return [(part, (offset, max(length, end.length)))]
    return parts


def _lock_uses(end: End, pool: Pool, index: int, part: int, hardware: Device) -> tuple[LockUse, LockUse] | None:
    if not pool.locks:
        return None
    drains = end.produces
    if hardware.is_aie1:
        lock = pool.locks[index].name
        return (lock, LockAction.Acquire, drains), (lock, LockAction.Release, not drains)
    free, full = pool.locks[2 * part].name, pool.locks[2 * part + 1].name
    taken, given, amount = (full, free, 1) if drains else (free, full, pool.repeats)
    return (taken, LockAction.AcquireGreaterEqual, amount), (given, LockAction.Release, amount)
