"""What a design asks of its tiles: DMA channels, neighbours, and nearness to the tiles that they stream with."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from aiekit.diagnostics import Note
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.memory import BufferOp
from aiekit.dialects.aie.objectfifo import ObjectFifoCreateOp
from aiekit.dialects.aie.objectfifo_links import ObjectFifoLinkOp
from aiekit.dialects.aie.routing import CascadeFlowOp, FlowOp, PacketFlowOp
from aiekit.dialects.aie.tiles import LogicalTileOp, TileLike, tile_like
from aiekit.dialects.base import ancestor, note_at, ops_of
from aiekit.dialects.scope import Scope
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Bundle, Direction, Port, Tile, TileKind


class Bond(NamedTuple):
    """Two tiles that must be neighbours: a core and a buffer's owner, or the two ends of a cascade."""

    first: TileLike
    second: TileLike
    cause: Operation

    def holds(self, hardware: Device, first: Tile, second: Tile) -> bool:
        if isinstance(self.cause, CascadeFlowOp):
            return second in ((first.col, first.row - 1), (first.col + 1, first.row))
        return hardware.reaches(first, second)

    def note(self) -> Note:
        if isinstance(self.cause, BufferOp):
            return note_at(self.cause, f"a core that uses {self.cause.label} must lie where it reaches that memory")
        return note_at(self.cause, "this cascade must run to the next tile south or east")


def is_logical_core(tile: TileLike) -> bool:
    return isinstance(tile, LogicalTileOp) and tile.kind == TileKind.CoreTile


def _by_direction() -> tuple[list[Operation], list[Operation]]:
    return [], []


class Demands:
    def __init__(self, device: DeviceOp) -> None:
        self.hardware = device.hardware
        self.logical = ops_of(device.block, LogicalTileOp)
        self.fifos = ops_of(device.block, ObjectFifoCreateOp)
        self.cores = {tile_like(core.tile): core for core in ops_of(device.block, CoreOp)}
        self.buffers = ops_of(device.block, BufferOp)
        # By direction, an op for each DMA channel that a tile needs wherever it lies.
        self.channels: defaultdict[TileLike, tuple[list[Operation], list[Operation]]] = defaultdict(_by_direction)
        # The DMA channels that flows name by number, each with the first such flow.
        self.numbered: defaultdict[TileLike, dict[tuple[Direction, int], Operation]] = defaultdict(dict)
        # By direction, the other end of each FIFO between logical cores, which needs no channel between neighbours.
        self.peers: defaultdict[TileLike, tuple[list[TileLike], list[TileLike]]] = defaultdict(lambda: ([], []))
        self.bonds: defaultdict[TileLike, list[Bond]] = defaultdict(list)
        # For each stream that a tile is on, the tiles at the far end.
        self.streams: defaultdict[TileLike, list[list[TileLike]]] = defaultdict(list)
        self._add_fifos(ops_of(device.block, ObjectFifoLinkOp))
        self._add_flows(device)
        for bond in _bonds(device, self.buffers):
            self.bonds[bond.first].append(bond)
            self.bonds[bond.second].append(bond)

    def _connect(self, sources: list[TileLike], dests: list[TileLike]) -> None:
        for near, far in ((sources, dests), (dests, sources)):
            for tile in near:
                self.streams[tile].append(far)

    def _add_fifos(self, links: list[ObjectFifoLinkOp]) -> None:
        entering = {name for link in links for name in link.input_names}
        leaving = {name for link in links for name in link.output_names}
        for fifo in self.fifos:
            producer, *consumers = (tile_like(tile, fifo) for tile in fifo.operands)
            self._connect([producer], consumers)
            peers = [tile for tile in consumers if is_logical_core(tile)] if is_logical_core(producer) else []
            for peer in peers:
                if peer is not producer:
                    self.peers[producer][Direction.MM2S].append(peer)
                    self.peers[peer][Direction.S2MM].append(producer)
            remote = [tile for tile in consumers if tile not in peers]
            if remote and fifo.fifo_name not in leaving:
                self.channels[producer][Direction.MM2S].append(fifo)
            for consumer in () if fifo.fifo_name in entering else remote:
                self.channels[consumer][Direction.S2MM].append(fifo)
        named = {fifo.fifo_name: fifo for fifo in self.fifos}
        for link in links:
            inputs, outputs = self.channels[tile_like(named[link.input_names[0]].consumerTiles[0])]
            inputs += (named[name] for name in link.input_names)
            outputs += (named[name] for name in link.output_names)

    def _add_flows(self, device: DeviceOp) -> None:
        counted: set[tuple[SSAValue, Direction, int]] = set()
        for flow, sources, dests in _flows(device):
            self._connect(*([tile_like(tile, flow) for tile, _ in ends] for ends in (sources, dests)))
            for direction, ends in ((Direction.MM2S, sources), (Direction.S2MM, dests)):
                for tile, port in ends:
                    if port.bundle == Bundle.DMA and (tile, direction, port.channel) not in counted:
                        counted.add((tile, direction, port.channel))
                        self.channels[tile_like(tile)][direction].append(flow)
                        if port.channel >= 0:
                            self.numbered[tile_like(tile)][direction, port.channel] = flow

    def channel_counts(self, tile: TileLike) -> tuple[int, int]:
        inputs, outputs = self.channels[tile]
        return len(inputs), len(outputs)

    def channel_notes(self, tile: TileLike) -> list[Note]:
        return [
            note_at(user, f"{_stream_name(user)} takes an {direction.name} channel")
            for direction in Direction
            for user in self.channels[tile][direction]
        ]


def _stream_name(op: Operation) -> str:
    return f"@{op.fifo_name}" if isinstance(op, ObjectFifoCreateOp) else "this flow"


_Ends = list[tuple[SSAValue, Port]]


def _flows(device: DeviceOp) -> Iterator[tuple[Operation, _Ends, _Ends]]:
    for op in device.block.ops:
        if isinstance(op, FlowOp):
            yield op, [(op.source, op.source_port)], [(op.dest, op.dest_port)]
        elif isinstance(op, PacketFlowOp):
            yield op, [(end.tile, end.port) for end in op.sources], [(end.tile, end.port) for end in op.dests]
    if any(op.name == "aie.route" for op in device.block.ops):
        yield from _routes(device)


def _routes(device: DeviceOp) -> Iterator[tuple[Operation, _Ends, _Ends]]:
    from aiekit.dialects.aie.endpoints import RouteOp, routes_of

    scope = Scope(device)
    # An endpoint that names no channel will need one of its own.
    ports = {end: Port(end.port_bundle, end.integer("channelIndex", ~n)) for n, end in enumerate(routes_of(scope))}
    for route in ops_of(device.block, RouteOp):
        sources, dests = (route.ends(direction, scope) for direction in (Direction.MM2S, Direction.S2MM))
        yield route, [(end.tile, ports[end]) for end in sources], [(end.tile, ports[end]) for end in dests]


def _bonds(device: DeviceOp, buffers: list[BufferOp]) -> Iterator[Bond]:
    for cascade in ops_of(device.block, CascadeFlowOp):
        yield Bond(tile_like(cascade.source_tile), tile_like(cascade.dest_tile), cascade)
    for buffer in buffers:
        owner = tile_like(buffer.tile)
        for user in dict.fromkeys(_cores_using(buffer.result)):
            if user is not owner and isinstance(user, LogicalTileOp):
                yield Bond(user, owner, buffer)


def _cores_using(memref: SSAValue) -> Iterator[TileLike]:
    """The tiles whose cores use a buffer, or a view of it that is made outside them."""
    views = [memref]
    for view in views:
        for use in view.uses:
            core = ancestor(use.operation, CoreOp)
            if core is not None:
                yield tile_like(core.tile)
            elif use.operation.name.startswith("memref."):
                views += use.operation.results
