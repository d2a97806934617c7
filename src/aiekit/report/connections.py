"""Every way that data goes from tile to tile. Routes are followed through the switches' settings, not the flows."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from aiekit.array.fifos.plan import Fifo
from aiekit.array.fifos.pools import object_bytes
from aiekit.array.routing.fixed import read_switches
from aiekit.array.routing.reading import read_flows
from aiekit.array.routing.recovery import flow_end
from aiekit.array.routing.settings import Arrival, End, Switches, follow
from aiekit.diagnostics import Location
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.routing import ConfigureCascadeOp
from aiekit.dialects.aie.tiles import tile_of
from aiekit.dialects.base import location_of, ops_of
from aiekit.hardware.kinds import Bundle, Direction, Tile
from aiekit.hardware.packet_ids import EVERY_ID, members
from aiekit.hardware.switches import OPPOSITE, neighbour
from aiekit.report.citations import Citations
from aiekit.sim.legend import Legend

_KINDS = {Bundle.TileControl: "control", Bundle.Trace: "trace"}


class Terminal(NamedTuple):
    tile: Tile
    port: str
    way: str = ""  # the switch inputs that lead to it


class Connection(NamedTuple):
    name: str  # empty if the design gives it none
    kind: str  # "circuit", "packet", "control", "trace", "shared memory" or "cascade"
    source: Terminal
    dests: list[Terminal]
    links: list[tuple[Tile, Tile]]
    facts: dict[str, str]
    place: int | None


def channel_name(direction: Direction, channel: int) -> str:
    return f"{direction.name} {channel}"


def _port_name(end: End, direction: Direction) -> str:
    bundle, channel = end.port
    return channel_name(direction, channel) if bundle is Bundle.DMA else f"{bundle.name} {channel}"


def _fifo_facts(fifo: Fifo) -> dict[str, str]:
    depths = dict.fromkeys(str(len(end.pool.buffers)) for end in fifo.ends if end.pool and end.pool.buffers)
    linked = (other for end in fifo.ends if end.link for other in (*end.link.inputs, *end.link.outputs))
    facts = {
        "Object": f"{fifo.producer.memref}, {object_bytes(fifo.producer):,} bytes",
        "Objects per tile": " or ".join(depths),
        "Held on": str(fifo.home or ""),
        "Linked with": ", ".join(dict.fromkeys(str(end) for end in linked if end.fifo is not fifo)),
    }
    return {label: fact for label, fact in facts.items() if fact}


class _Routes:
    def __init__(self, device: DeviceOp, fifos: Mapping[str, Fifo], legend: Legend, cite: Citations) -> None:
        self._hardware, self._legend, self._cite = device.hardware, legend, cite
        self._switches: Switches = read_switches(device)
        self._fifos = {location_of(fifo.op): fifo for fifo in fifos.values()}
        # A rule's mask may let more ids through than are ever sent, so packet flows say which to follow.
        self._packets: dict[End, dict[int, Location | None]] = {}
        for flow in read_flows(device):
            if flow.ids:
                self._packets.setdefault(flow.source, {}).setdefault(flow.ids, flow.location)

    def __iter__(self) -> Iterator[Connection]:
        for tile, switch in sorted(self._switches.items()):
            for port in sorted({*switch.connects, *switch.rules}):
                if source := flow_end(self._switches, End(tile, port), master=False):
                    sent = self._packets.get(source) or {EVERY_ID: switch.locations[port, False]}
                    for ids, location in sent.items():
                        if arrivals := follow(self._hardware, self._switches, End(tile, port), ids):
                            yield self._connection(source, arrivals, location)

    def _connection(self, source: End, arrivals: Sequence[Arrival], location: Location | None) -> Connection:
        dests = [flow_end(self._switches, arrival.end, master=True) or arrival.end for arrival in arrivals]
        fifo, ids = self._fifos.get(location), 0
        for arrival in arrivals:
            ids |= arrival.ids if arrival.packets else 0
        facts = _fifo_facts(fifo) if fifo else {}
        if ids:
            facts["Packet id"] = ", ".join(map(str, members(ids)))
        special = (_KINDS[end.port.bundle] for end in (source, *dests) if end.port.bundle in _KINDS)
        kind = next(special, "packet" if ids else "circuit")
        terminals = (
            Terminal(dest.tile, _port_name(dest, Direction.S2MM), " → ".join(map(str, arrival.path)))
            for dest, arrival in sorted(zip(dests, arrivals))
        )
        links = {(a.tile, b.tile) for arrival in arrivals for a, b in pairwise(arrival.path)}
        name = f"@{fifo.name}" if fifo else "" if kind in _KINDS.values() else self._shim_name(source, dests)
        start = Terminal(source.tile, _port_name(source, Direction.MM2S))
        return Connection(name, kind, start, list(terminals), sorted(links), facts, self._cite(location))

    def _shim_name(self, source: End, dests: Sequence[End]) -> str:
        """The name by which a sequence knows the shim's end of a flow."""
        ends = [(source, Direction.MM2S), *((dest, Direction.S2MM) for dest in dests)]
        names = (
            self._legend.channel(tile, direction, port.channel).name
            for (tile, port), direction in ends
            if port.bundle is Bundle.DMA and self._hardware.is_shim(tile)
        )
        return next(filter(None, names), "")


def _shared(fifo: Fifo, home: Tile, cite: Citations) -> Connection:
    first, last = fifo.producer.tile, fifo.ends[-1].tile
    stops = (first, last) if abs(first.col - last.col) + abs(first.row - last.row) == 1 else (first, home, last)
    links = [(a, b) for a, b in pairwise(stops) if a != b]
    ends = Terminal(first, "producer"), [Terminal(last, "consumer")]
    return Connection(f"@{fifo.name}", "shared memory", *ends, links, _fifo_facts(fifo), cite(location_of(fifo.op)))


def _cascades(device: DeviceOp, cite: Citations) -> Iterator[Connection]:
    """Two cores are joined when one's output faces the other's input."""
    settings = {tile_of(op.tile): op for op in ops_of(device.block, ConfigureCascadeOp)}
    for tile, op in settings.items():
        side = op.sides[1]
        if (other := neighbour(tile, side)) in settings and settings[other].sides[0] is OPPOSITE[side]:
            ends = Terminal(tile, "cascade out"), [Terminal(other, "cascade in")]
            yield Connection("", "cascade", *ends, [(tile, other)], {}, cite(location_of(op)))


def connections_of(device: DeviceOp, fifos: Mapping[str, Fifo], legend: Legend, cite: Citations) -> list[Connection]:
    """The FIFOs in text order, then the design's other connections, then those for control. Routes must be written."""
    found = [*_Routes(device, fifos, legend, cite), *_cascades(device, cite)]
    found += (_shared(fifo, fifo.home, cite) for fifo in fifos.values() if fifo.home)
    order = {f"@{name}": number for number, name in enumerate(fifos)}
    return sorted(found, key=lambda each: (order.get(each.name, len(order)), each.kind == "control"))
