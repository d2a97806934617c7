"""The sequential placer's cores: each takes the first free tile, column by column, that suits it. Nothing is moved.

A FIFO between neighbours needs no DMA channel. A core with more FIFOs to other cores than it has channels is *needy*:
some of those peers must be its neighbours. Needy cores choose first, then their peers, and the tiles around a needy
core are kept for its peers while there are others to be had.
"""

from collections import defaultdict

from aiekit.array.placement.demands import Bond, is_logical_core
from aiekit.array.placement.floorplan import Floorplan, allows
from aiekit.diagnostics import AiekitError, Note
from aiekit.dialects.aie.tiles import LogicalTileOp, TileLike, TileOp
from aiekit.dialects.base import error_at, note_at
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Direction, Tile, TileKind


def neighbours(hardware: Device, place: Tile) -> list[Tile]:
    """The other tiles whose memory a core reaches."""
    return [other for other in hardware.memory_windows(place) if other is not None and other != place]


def _unknown_coordinates(tile: LogicalTileOp) -> int:
    return (tile.col is None) + (tile.row is None)


def no_place_for(tile: LogicalTileOp, *notes: Note) -> AiekitError:
    wanted = "".join(
        f" in {noun} {tile.integer(name)}"
        for name, noun in (("col", "column"), ("row", "row"))
        if name in tile.properties
    )
    return error_at(tile, f"no free core tile{wanted} suits this one", *notes)


class CorePlacer:
    def __init__(self, plan: Floorplan, sites: list[Tile]) -> None:
        self.plan, self.demands, self.hardware = plan, plan.demands, plan.hardware
        self.free = dict.fromkeys(sites)
        self.programmed = {tile.tile for tile in self.demands.cores if isinstance(tile, TileOp)}
        self.kept_for: defaultdict[Tile, set[TileLike]] = defaultdict(set)
        self.channels = self.hardware.kind_limits[TileKind.CoreTile].channels

    def spare_channels(self, tile: TileLike, direction: Direction) -> int:
        return self.channels - len(self.demands.channels[tile][direction])

    def need(self, tile: TileLike) -> int:
        """How many of a core's peers must be its neighbours."""
        if not is_logical_core(tile):
            return 0
        peers = self.demands.peers[tile]
        return sum(max(0, len(peers[direction]) - self.spare_channels(tile, direction)) for direction in Direction)

    def all_peers(self, tile: TileLike) -> list[TileLike]:
        producers, consumers = self.demands.peers[tile]
        return producers + consumers

    def run(self) -> None:
        """Place the cores, and the tiles of other kinds that have both coordinates."""
        needs = {tile: self.need(tile) for tile in self.demands.logical}

        def turn(tile: LogicalTileOp) -> tuple[int, int, int]:
            urgency = max(map(self.need, self.all_peers(tile)), default=0)
            return _unknown_coordinates(tile), -max(urgency, needs[tile]), -needs[tile]

        for tile in sorted(self.demands.logical, key=turn):
            place = tile.position
            if place is None and tile.kind == TileKind.CoreTile:
                place = self.choose(tile, needs[tile] > 0)
            if place is not None:
                self.plan.put(tile, place)
                self.free.pop(place, None)
                for neighbour in neighbours(self.hardware, place) if needs[tile] else ():
                    self.kept_for[neighbour].add(tile)

    def choose(self, tile: LogicalTileOp, needy: bool) -> Tile:
        taken = self.programmed if tile in self.demands.cores else ()
        places = [place for place in self.free if place not in taken]
        if _unknown_coordinates(tile) < 2:
            places = [place for place in places if allows(tile, place)]
        if needy:
            places.sort(
                key=lambda place: (place.col, -sum(n.col == place.col for n in neighbours(self.hardware, place)))
            )
        if self.kept_for:
            peers = set(self.all_peers(tile))
            places.sort(key=lambda place: not self.kept_for.get(place, peers) <= peers)
        for place in places:
            if not self.plan.broken_bonds(tile, place) and self.suits_peers(tile, place):
                return place
        raise no_place_for(tile, *self.obstacles(tile, places))

    def distant(self, tile: TileLike, direction: Direction, places: dict[TileLike, Tile]) -> tuple[int, int]:
        """How many of a core's placed peers are out of its reach, and how many are not placed yet."""
        here = places[tile]
        found = [places.get(peer) or self.plan.place_of(peer) for peer in self.demands.peers[tile][direction]]
        return sum(other is not None and not self.hardware.reaches(here, other) for other in found), found.count(None)

    def suits_peers(self, tile: LogicalTileOp, place: Tile) -> bool:
        """Whether this core and its placed peers keep within their channels, with room for the peers to come."""
        if not self.all_peers(tile):
            return True
        awaited = 0
        for direction in Direction:
            far, unplaced = self.distant(tile, direction, {tile: place})
            if far > self.spare_channels(tile, direction):
                return False
            awaited += max(0, far + unplaced - self.spare_channels(tile, direction))
            opposite = Direction(1 - direction)
            for peer in self.demands.peers[tile][direction]:
                if (there := self.plan.place_of(peer)) is not None:
                    far, _ = self.distant(peer, opposite, {tile: place, peer: there})
                    if far > self.spare_channels(peer, opposite):
                        return False
        return awaited <= sum(neighbour in self.free for neighbour in neighbours(self.hardware, place))

    def obstacles(self, tile: LogicalTileOp, places: list[Tile]) -> list[Note]:
        if not places:
            cores = sum(other.kind == TileKind.CoreTile for other in self.demands.logical) + len(self.programmed)
            return [Note(f"all that it may use are taken: the design has {cores} core tiles")]
        notes = list(map(Bond.note, self.demands.bonds[tile]))
        if not all(self.suits_peers(tile, place) for place in places):
            notes.append(Note(f"a core has {self.channels} DMA channels each way: more FIFOs must go to neighbours"))
            for peer in dict.fromkeys(self.all_peers(tile)):
                notes.append(
                    note_at(peer, f"it shares a FIFO with this core, at {self.plan.place_of(peer) or 'no place yet'}")
                )
        return [
            *notes,
            *self.demands.channel_notes(tile),
            Note("give it, or the tiles that it works with, coordinates"),
        ]
