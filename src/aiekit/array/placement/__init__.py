"""Turns each `aie.logical_tile` into an `aie.tile`: cores first, then the memory and shim tiles that feed them."""

from xdsl.dialects.builtin import SymbolRefAttr

from aiekit.array.placement.cores import CorePlacer
from aiekit.array.placement.demands import Demands
from aiekit.array.placement.feeders import place_feeders
from aiekit.array.placement.floorplan import Floorplan
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.objectfifo import ObjectFifoCreateOp
from aiekit.dialects.aie.objectfifo_links import ObjectFifoAllocateOp
from aiekit.dialects.aie.tiles import LogicalTileOp, TileIndex, TileOp
from aiekit.dialects.base import error_at, located, ops_of, replace
from aiekit.hardware.kinds import Tile, TileKind

SEQUENTIAL, ANNEALING = PLACERS = ("sequential_placer", "sa_placer")


def place_tiles(
    device: DeviceOp, *, placer: str = SEQUENTIAL, cores_per_column: int = -1, merge: bool = True, seed: int = 1
) -> None:
    """With `merge`, logical memory and shim tiles may share a tile. A seed of 0 anneals differently each time."""
    if placer not in PLACERS:
        raise error_at(device, f"unknown placer '{placer}': expected {' or '.join(PLACERS)}")
    sites = _core_sites(device, cores_per_column)
    plan = Floorplan(Demands(device))
    spills: dict[ObjectFifoCreateOp, Tile] = {}
    if placer == SEQUENTIAL:
        CorePlacer(plan, sites).run()
    else:
        from aiekit.array.placement.annealing import Annealer

        annealer = Annealer(plan, sites, seed)
        annealer.run()
        spills, _ = annealer.spills()
    place_feeders(plan, merge)
    tiles = TileIndex(device)
    declared: dict[Tile, TileOp] = {}
    for logical in plan.demands.logical:
        place = plan.places[logical]
        if place not in declared:
            declared[place] = tiles.before(logical, place)
        _replace(logical, declared[place])
    allocated = {op.fifo_name for op in ops_of(device.block, ObjectFifoAllocateOp)}
    for fifo, host in spills.items():
        if fifo.fifo_name not in allocated:
            name = {"objFifo_name": SymbolRefAttr(fifo.fifo_name)}
            allocate = ObjectFifoAllocateOp.create(operands=[tiles.before(fifo, host).result], properties=name)
            device.block.insert_op_after(located(allocate, fifo), fifo)


def _core_sites(device: DeviceOp, per_column: int) -> list[Tile]:
    hardware = device.hardware
    most = hardware.rows - hardware.memory_rows - 1
    if per_column > most:
        raise error_at(device, f"cores-per-col is {per_column}, but a column of {hardware.name} has {most} cores")
    top = hardware.memory_rows + (most if per_column < 0 else per_column)
    return [tile for tile in hardware.tiles(TileKind.CoreTile) if tile.row <= top]


def _replace(logical: LogicalTileOp, tile: TileOp) -> None:
    if logical.allocation_scheme is not None:
        tile.allocation_scheme = logical.allocation_scheme
    tile.attributes.update(logical.attributes)
    replace(logical, values=tile.results)
