"""Gives each end its pool: the buffers, the tile of each, and the locks with their first values."""

from collections import Counter
from collections.abc import Callable, Collection

from aiekit.array.fifos.ends import both_reach
from aiekit.array.fifos.plan import Buffer, End, Fifo, Link, Lock, Pool
from aiekit.dialects.aie.memory import type_bytes
from aiekit.dialects.base import error_at
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Tile

# No lock counts further, and no tile has as many descriptors.
MOST_BUFFERS = 64
LARGEST_OBJECT = 1 << 34


def object_bytes(end: End) -> int:
    size = end.length * type_bytes(end.memref.element_type, end.fifo.op)
    if size > LARGEST_OBJECT:
        raise error_at(end.fifo.op, f"the objects of {end} have {size} bytes, more than any descriptor can move")
    return size


def plan_pools(fifos: Collection[Fifo], hardware: Device, fresh_name: Callable[[str], str]) -> list[Pool]:
    """The pools in the order that they take memory."""
    used: Counter[Tile] = Counter()
    pools = []
    for owner in _largest_first([end for fifo in fifos for end in _owners(fifo)], hardware):
        if owner.depth and not owner.is_stream and _pool_owner(owner) is owner:
            pool = owner.pool = Pool(owner, _home(owner, hardware), _repeats(owner))
            pool.locks = [Lock(fresh_name(f"{owner.name}_{kind}"), value) for kind, value in _locks(pool, hardware)]
            if not hardware.is_shim(pool.tile):
                _add_buffers(pool, hardware, used, fresh_name)
            pools.append(pool)
    for fifo in fifos:
        for end in fifo.ends:
            end.pool = _pool_owner(end).pool
    return pools


def _owners(fifo: Fifo) -> list[End]:
    """The ends that may own a pool, in MLIR-AIE's order, which decides addresses and lock ids."""
    return [fifo.producer] if fifo.home is not None else [fifo.producer, *reversed(fifo.ends[1:])]


def _link_of(end: End) -> Link | None:
    """The link whose pool an end works through: its own, or that of the end which it shares memory with."""
    return end.link if end.fifo.home is None else end.fifo.ends[0].link or end.fifo.ends[1].link


def _pool_owner(end: End) -> End:
    link = _link_of(end)
    owner = end if link is None else link.owner
    return owner if owner.fifo.home is None else owner.fifo.producer


def _largest_first(ends: list[End], hardware: Device) -> list[End]:
    """Reorder the memory tiles' ends among themselves, so that it is small objects which overflow to a neighbour."""
    by_size = iter(sorted((end for end in ends if hardware.is_memory(end.tile)), key=object_bytes, reverse=True))
    return [next(by_size) if hardware.is_memory(end.tile) else end for end in ends]


def _home(owner: End, hardware: Device) -> Tile:
    fifo = owner.fifo
    usual = fifo.home or owner.tile
    if fifo.delegate is None or not owner.produces:
        return usual
    tile, op = fifo.delegate
    if not both_reach(fifo, tile, hardware):
        raise error_at(op, f"the ends of @{fifo.name} do not both reach the memory of tile {tile}")
    if _link_of(owner) and not hardware.is_memory(tile):
        return usual
    if fifo.home is None and tile != owner.tile and not hardware.is_memory(tile):
        raise error_at(op, f"@{fifo.name} uses DMA, and a core tile's DMA reaches only that tile's memory")
    return tile


def _repeats(owner: End) -> int:
    link = _link_of(owner)
    sender = owner if link is None else link.outputs[0]
    return sender.fifo.op.repeats if sender.produces else 1


def _add_buffers(pool: Pool, hardware: Device, used: Counter[Tile], fresh_name: Callable[[str], str]) -> None:
    owner, size = pool.owner, object_bytes(pool.owner)
    initial = owner.fifo.op.initValues if owner.produces else None
    room = hardware.limits(pool.tile).memory_bytes - size
    for index in range(owner.depth):
        tile = pool.tile
        if used[tile] > room and hardware.is_memory(tile):
            pool.neighbours = [other for other in hardware.memory_windows(tile) if other and other != tile]
            # If no neighbour has room either, the buffer allocator will say what fills the tile.
            roomy = [other for other in pool.neighbours if used[other] <= room and hardware.reaches(owner.tile, other)]
            tile = min(roomy, key=used.__getitem__, default=tile)
        used[tile] += size
        name = fresh_name(f"{owner.name}_buff_{index}")
        pool.buffers.append(Buffer(name, tile, None if initial is None else initial.data[index]))


def _locks(pool: Pool, hardware: Device) -> list[tuple[str, int]]:
    owner, op = pool.owner, pool.owner.fifo.op
    objects = len(owner.external) if hardware.is_shim(pool.tile) else owner.depth
    if objects > MOST_BUFFERS:
        raise error_at(op, f"{owner} needs {objects} objects on tile {pool.tile}; the limit is {MOST_BUFFERS}")
    filled = owner.produces and op.initValues is not None
    # Constant objects that are sent round after round are never refilled, so a lock would stop the second round.
    if op.integer("disable_synchronization") or (filled and op.integer("iter_count") > 1 and owner.link is None):
        return []
    if hardware.is_aie1:
        if pool.repeats > 1:
            raise error_at(op, f"{owner} cannot repeat objects: the locks of {hardware.name} do not count")
        return [(f"lock_{index}", filled) for index in range(objects)]
    total = objects * pool.repeats
    if total > hardware.largest_lock_value:
        counted = f"{objects} objects" + f", each sent {pool.repeats} times," * (pool.repeats > 1)
        raise error_at(op, f"the {counted} of {owner} are more than a lock counts ({hardware.largest_lock_value})")
    pair = (("prod", 0 if filled else total), ("cons", total if filled else 0))
    parts = len(owner.link.pieces) if owner.link else 0
    return [(f"{kind}_lock_{part}", value) for part in range(max(parts, 1)) for kind, value in pair]
