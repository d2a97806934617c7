"""Places memory and shim tiles, busiest first, as near as their channels allow to the cores that they serve.

Several logical tiles may share one tile, though not if they can help it where their flows name the same channel.
"""

from collections import Counter

from aiekit.array.placement.floorplan import Floorplan
from aiekit.diagnostics import Note, warn
from aiekit.dialects.aie.tiles import KIND_NAMES, LogicalTileOp, TileLike, TileOp
from aiekit.dialects.base import error_at, location_of
from aiekit.hardware.kinds import Direction, Tile, TileKind


def place_feeders(plan: Floorplan, merge: bool) -> None:
    demands, hardware = plan.demands, plan.hardware
    waiting = [tile for tile in demands.logical if tile not in plan.places]
    sites = {kind: list(hardware.tiles(kind)) for kind in {tile.kind for tile in waiting}}
    columns = _ServedColumns(plan)
    declared = _declared_load(plan)
    chosen: set[Tile] = set()
    for tile in sorted(waiting, key=lambda tile: -sum(demands.channel_counts(tile))):
        if tile.kind == TileKind.ShimPLTile:
            raise error_at(tile, "a shim PL tile has no DMA to place it by: give it a column and a row")
        inputs, outputs = demands.channel_counts(tile)
        target = columns.best_for(tile) if tile.col is None else tile.integer("col")
        ranked = [
            (
                tile.col is None and bool(plan.rival_flows(tile, site)),
                not plan.has_channels(site, inputs + declared[site, 0], outputs + declared[site, 1]),
                abs(site.col - target),
                sum(plan.load[site]),
                site,
            )
            for site in sites[tile.kind]
            if plan.has_channels(site, inputs, outputs)
            and (merge or site not in chosen)
            and (tile.row is None or site.row == tile.integer("row"))
        ]
        if not ranked:
            message = f"no {KIND_NAMES[tile.kind]} is left with {inputs} S2MM and {outputs} MM2S DMA channels free"
            raise error_at(tile, message, *demands.channel_notes(tile), *_occupancy(plan, sites[tile.kind]))
        place = min(ranked)[-1]
        if tile.col is not None and place.col != target:
            warn(
                f"column {target} has no room for this {KIND_NAMES[tile.kind]}, so it is at {place}", location_of(tile)
            )
        plan.put(tile, place)
        chosen.add(place)


def _declared_load(plan: Floorplan) -> Counter[tuple[Tile, int]]:
    """The channels that the design's `aie.tile`s need. Packets can share some, so this only steers a choice."""
    load: Counter[tuple[Tile, int]] = Counter()
    for tile, users in plan.demands.channels.items():
        if isinstance(tile, TileOp):
            load.update({(tile.tile, direction): len(users[direction]) for direction in Direction})
    return load


def _occupancy(plan: Floorplan, sites: list[Tile]) -> list[Note]:
    used = ((site, *plan.load[site]) for site in sites if plan.guests[site])
    return [Note(f"tile {site} already uses {inputs} S2MM and {outputs} MM2S") for site, inputs, outputs in used]


class _ServedColumns:
    def __init__(self, plan: Floorplan) -> None:
        self.streams, self.count = plan.demands.streams, plan.hardware.columns
        places = ((tile, plan.place_of(tile)) for tile in self.streams)
        self.core_columns = {tile: place.col for tile, place in places if place and plan.hardware.is_core(place)}

    def behind(self, tile: TileLike) -> list[int]:
        """A core's column; for another logical tile, the columns of the cores that it streams with."""
        if tile in self.core_columns:
            return [self.core_columns[tile]]
        streams = self.streams[tile] if isinstance(tile, LogicalTileOp) else []
        return [self.core_columns[end] for ends in streams for end in ends if end in self.core_columns]

    def best_for(self, tile: LogicalTileOp) -> int:
        """The column from which the tile's streams stray least outside the columns that each must span anyway."""
        served = [[col for end in ends if end is not tile for col in self.behind(end)] for ends in self.streams[tile]]
        every = [col for columns in served for col in columns]
        spans = [(min(columns), max(columns)) for columns in served if columns]
        total = sum(every)

        def cost(col: int) -> tuple[int, int]:
            return sum(max(low - col, col - high, 0) for low, high in spans), abs(col * len(every) - total)

        return min(range(self.count), key=cost)
