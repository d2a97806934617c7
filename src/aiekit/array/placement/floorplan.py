"""The places chosen so far, and the DMA channels that they have used up."""

from collections import defaultdict

from xdsl.ir import Operation

from aiekit.array.placement.demands import Bond, Demands
from aiekit.diagnostics import warn
from aiekit.dialects.aie.tiles import LogicalTileOp, TileLike, TileOp
from aiekit.dialects.base import error_at, location_of, note_at
from aiekit.hardware.kinds import Direction, Tile


def allows(tile: LogicalTileOp, place: Tile) -> bool:
    """Whether a place has the column and the row that the user gave, if any."""
    return place == (tile.integer("col", place.col), tile.integer("row", place.row))


class Floorplan:
    def __init__(self, demands: Demands) -> None:
        self.demands, self.hardware = demands, demands.hardware
        self.places: dict[TileLike, Tile] = {}
        self.guests: defaultdict[Tile, list[TileLike]] = defaultdict(list)
        self.load: defaultdict[Tile, list[int]] = defaultdict(lambda: [0, 0])
        self._numbered: defaultdict[Tile, dict[tuple[Direction, int], Operation]] = defaultdict(dict)
        for tile, channels in demands.numbered.items():
            if isinstance(tile, TileOp):
                self._numbered[tile.tile] |= channels

    def place_of(self, tile: TileLike) -> Tile | None:
        return self.places.get(tile) or tile.position

    def broken_bonds(self, tile: TileLike, place: Tile) -> list[Bond]:
        """The tile's bonds with placed tiles that this place would not keep."""
        broken = []
        for bond in self.demands.bonds.get(tile, ()):
            first, second = (place if end is tile else self.place_of(end) for end in bond[:2])
            if first is not None and second is not None and not bond.holds(self.hardware, first, second):
                broken.append(bond)
        return broken

    def has_channels(self, place: Tile, inputs: int, outputs: int) -> bool:
        used_inputs, used_outputs = self.load[place]
        return max(used_inputs + inputs, used_outputs + outputs) <= self.hardware.limits(place).channels

    def rival_flows(self, tile: TileLike, place: Tile) -> list[Operation]:
        """The flows that already use, at a place, a channel which the tile's own flows name."""
        held = self._numbered[place]
        return [held[channel] for channel in self.demands.numbered.get(tile, ()) if channel in held]

    def put(self, tile: LogicalTileOp, place: Tile) -> None:
        """Settle a tile's place, which must keep its bonds and have the channels that it needs."""
        if broken := self.broken_bonds(tile, place):
            raise error_at(tile, f"tile {place} is not next to a tile that it works with", *map(Bond.note, broken))
        counts = self.demands.channel_counts(tile)
        self.guests[place].append(tile)
        if not self.has_channels(place, *counts):
            inputs, outputs = (used + count for used, count in zip(self.load[place], counts))
            message = f"tile {place} needs {inputs} S2MM and {outputs} MM2S DMA channels, but has"
            notes = (note for guest in self.guests[place] for note in self.demands.channel_notes(guest))
            raise error_at(tile, f"{message} {self.hardware.limits(place).channels} of each", *notes)
        if rivals := self.rival_flows(tile, place):
            message = f"this tile becomes {place}, where other flows already use a DMA channel that its flows name"
            warn(message, location_of(tile), [note_at(flow, "this flow uses it") for flow in rivals])
        self._numbered[place] |= self.demands.numbered.get(tile, {})
        self.places[tile] = place
        for direction in Direction:
            self.load[place][direction] += counts[direction]
