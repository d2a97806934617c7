"""A placer for cores that can undo its choices: simulated annealing.

The cost is a sum of terms, each over a few cores, so a move is judged by the terms that it touches. Streams cost their
length; a broken bond, or a channel or byte too many, costs far more. A core whose memory is too full can keep the FIFOs
that only it uses in a neighbour's.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain

from aiekit.array.placement.cores import CorePlacer, neighbours, no_place_for
from aiekit.array.placement.demands import Bond, is_logical_core
from aiekit.array.placement.floorplan import Floorplan, allows
from aiekit.diagnostics import AiekitError, Note
from aiekit.dialects.aie.memory import type_bytes
from aiekit.dialects.aie.objectfifo import ObjectFifoCreateOp
from aiekit.dialects.aie.tiles import LogicalTileOp, TileLike, tile_like
from aiekit.hardware.kinds import Direction, Tile, TileKind

_MOVES_PER_CORE = 600
_FAULT = 100
# Starting from the sequential placer's answer, the search stays too cool to break a rule. With none, it must explore.
_WARM, _HOT, _COLD = 3.0, 60.0, 0.2


class Annealer(CorePlacer):
    def __init__(self, plan: Floorplan, sites: list[Tile], seed: int) -> None:
        super().__init__(plan, sites)
        self.random = random.Random(seed or None)
        self.places: dict[TileLike, Tile] = {}
        self.occupants: dict[Tile, TileLike] = {}
        self.choices: dict[TileLike, list[Tile]] = {}
        self.terms: defaultdict[TileLike, list[Callable[[], int]]] = defaultdict(list)
        self.capacity = self.hardware.kind_limits[TileKind.CoreTile].memory_bytes
        self.bytes: Counter[TileLike] = Counter()
        self.private: defaultdict[TileLike, list[tuple[int, ObjectFifoCreateOp]]] = defaultdict(list)
        self.overfull: list[TileLike] = []

    def run(self) -> None:
        start = Floorplan(self.demands)
        try:
            CorePlacer(start, list(self.free)).run()
            heat = _WARM
        except AiekitError:
            heat = _HOT
        self.scatter(start)
        self.measure()
        self.add_terms()
        self.anneal(heat)
        for tile in self.demands.logical:
            if (place := self.places.get(tile)) is not None:
                self.plan.put(tile, place)

    def scatter(self, start: Floorplan) -> None:
        """Give each core a tile of its own: the one that it has in `start`, as far as that goes."""
        for tile in (*self.demands.cores, *self.demands.streams, *self.demands.bonds, *self.demands.logical):
            if (place := tile.position) is not None:
                self.places[tile] = place
                if tile in self.demands.cores or isinstance(tile, LogicalTileOp):
                    self.occupants[place] = tile
        movable = (tile for tile in self.demands.logical if tile.position is None and is_logical_core(tile))
        sites = [place for place in self.free if place not in self.occupants]
        for tile in sorted(movable, key=lambda tile: tile not in start.places):
            allowed = [place for place in sites if allows(tile, place)]
            self.choices[tile] = sorted(allowed, key=lambda place: place != start.places.get(tile))
            if not self.seat(tile, set()):
                raise no_place_for(tile, Note("all that it may use are taken"))

    def seat(self, tile: TileLike, tried: set[Tile]) -> bool:
        """Find the tile a place, moving earlier ones on if need be."""
        for place in sorted(self.choices[tile], key=self.occupants.__contains__):
            if place not in tried:
                tried.add(place)
                if place not in self.occupants or self.seat(self.occupants[place], tried):
                    self.places[tile], self.occupants[place] = place, tile
                    return True
        return False

    def measure(self) -> None:
        """Roughly what each core's memory must hold: FIFOs between neighbours are counted at both ends."""
        self.bytes.update({tile: core.stack_bytes for tile, core in self.demands.cores.items()})
        for buffer in self.demands.buffers:
            self.bytes[tile_like(buffer.tile)] += buffer.size_bytes
        for fifo in self.demands.fifos:
            size = fifo.depths[0] * fifo.memref.element_count() * type_bytes(fifo.memref.element_type, fifo)
            ends = set(map(tile_like, fifo.operands))
            self.bytes.update(dict.fromkeys(ends, size))
            if len(ends) == 1 and fifo.dma_reason is None:
                self.private[ends.pop()].append((size, fifo))
        self.overfull = [tile for tile in self.private if is_logical_core(tile) and self.bytes[tile] > self.capacity]

    def spills(self) -> tuple[dict[ObjectFifoCreateOp, Tile], int]:
        """The FIFOs that move to a neighbour's memory, and how many cores are still too full."""
        moved: dict[ObjectFifoCreateOp, Tile] = {}
        used = Counter({place: self.bytes[tile] for place, tile in self.occupants.items()} if self.overfull else ())
        for tile in self.overfull:
            home = self.places[tile]
            for size, fifo in sorted(self.private[tile], key=lambda entry: -entry[0]):
                host = min(neighbours(self.hardware, home), key=used.__getitem__)
                if used[home] > self.capacity >= used[host] + size:
                    moved[fifo] = host
                    used.update({host: size, home: -size})
        return moved, sum(used[self.places[tile]] > self.capacity for tile in self.overfull)

    def add_terms(self) -> None:
        def add(term: Callable[[], int], tiles: Iterable[TileLike]) -> None:
            for tile in dict.fromkeys(tiles):
                self.terms[tile].append(term)

        for bond in dict.fromkeys(bond for bonds in self.demands.bonds.values() for bond in bonds):
            if bond.first in self.places and bond.second in self.places:
                add(partial(self.bond_cost, bond), bond[:2])
        for tile, streams in self.demands.streams.items():
            # A memory or shim tile will go near its cores, so they had better be near each other.
            for ends in [[tile, *ends] for ends in streams] if tile in self.places else [list(chain(*streams))]:
                if placed := [end for end in ends if end in self.places]:
                    add(partial(self.span, placed), placed)
        for tile in list(self.demands.peers):
            add(partial(self.channel_cost, tile), [tile, *self.all_peers(tile)])
        if self.overfull:
            add(lambda: _FAULT * self.spills()[1], self.choices)

    def bond_cost(self, bond: Bond) -> int:
        kept = bond.holds(self.hardware, self.places[bond.first], self.places[bond.second])
        return 0 if kept else _FAULT + 4 * self.span([bond.first, bond.second])

    def span(self, tiles: list[TileLike]) -> int:
        columns, rows = zip(*(self.places[tile] for tile in tiles))
        return int(max(columns) - min(columns) + max(rows) - min(rows))

    def channel_cost(self, tile: TileLike) -> int:
        far = {direction: self.distant(tile, direction, self.places)[0] for direction in Direction}
        return sum(count + _FAULT * max(0, count - self.spare_channels(tile, way)) for way, count in far.items())

    def exchange(self, first: Tile, second: Tile) -> None:
        for tile, place in ((self.occupants.pop(first, None), second), (self.occupants.pop(second, None), first)):
            if tile is not None:
                self.places[tile], self.occupants[place] = place, tile

    def anneal(self, first_heat: float) -> None:
        movable = list(self.choices)
        moves = _MOVES_PER_CORE * len(movable)
        cost = lowest = 0
        best = dict(self.places)
        for move in range(moves):
            tile = self.random.choice(movable)
            source, target = self.places[tile], self.random.choice(self.choices[tile])
            other = self.occupants.get(target, tile)
            if source not in self.choices[other]:
                continue
            terms = {*self.terms[tile], *self.terms[other]}
            before = sum(term() for term in terms)
            self.exchange(source, target)
            change = sum(term() for term in terms) - before
            heat = first_heat * (_COLD / first_heat) ** (move / moves)
            if change > 0 and self.random.random() > math.exp(-change / heat):
                self.exchange(source, target)
            elif (cost := cost + change) < lowest:
                lowest, best = cost, dict(self.places)
        for tile in movable:
            self.exchange(self.places[tile], best[tile])
