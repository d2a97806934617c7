"""What has to be routed: flows, gathered into streams between the ports of switches.

A stream is everything that one source sends to one set of destinations: a circuit, or some packet ids. It is routed as
one tree. A shim tile's DMA, NOC and PLIO ports stand for south ports of its switch, and a flow with waypoints for the
legs between them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from aiekit.array.routing.settings import End, Switch, Switches, follow
from aiekit.diagnostics import AiekitError, Location, Note, warn
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Bundle, Port, TileKind
from aiekit.hardware.packet_ids import EVERY_ID, matching, members
from aiekit.hardware.switches import can_connect, missing_port, mux_channel


class Flow(NamedTuple):
    """One source and one destination, as the design names them."""

    source: End
    dest: End
    ids: int  # none for a circuit
    location: Location | None
    priority: bool = False
    keep_header: bool | None = None
    hops: tuple[tuple[End, End], ...] = ()

    def __str__(self) -> str:
        kind = f"packet flow {', '.join(map(str, members(self.ids)))}" if self.ids else "flow"
        return f"the {kind} from {self.source} to {self.dest}"

    def note(self, what: str) -> Note:
        return Note(f"{self} {what}", self.location)


class Stream(NamedTuple):
    source: End
    dests: dict[End, Flow]
    ids: int
    priority: bool

    @property
    def flow(self) -> Flow:
        """A flow by which to name the stream."""
        return next(iter(self.dests.values()))


class Demand:
    """The streams that the fixed settings do not carry yet, and what their ends need."""

    def __init__(self, hardware: Device, fixed: Switches, flows: Iterable[Flow]) -> None:
        self.hardware = hardware
        self.fixed = fixed
        self.mux: dict[tuple[End, bool], tuple[Port, Flow]] = {}  # by south port, and whether it is a master
        self.headers: dict[End, Flow] = {}  # the flow that decides whether a destination keeps headers
        self._users: dict[tuple[End, bool], tuple[End, Flow]] = {}
        wanted: defaultdict[tuple[End, int], dict[End, Flow]] = defaultdict(dict)
        urgent: set[tuple[End, int]] = set()
        for flow in flows:
            for source, dest in self._legs(flow):
                for ids in self._missing(flow, source, dest):
                    self._claim(flow, source, dest, ids)
                    wanted[source, ids].setdefault(dest, flow)
                    if flow.priority:
                        urgent.add((source, ids))
        self.streams = _gather(wanted, urgent)

    def _physical(self, flow: Flow, end: End, master: bool) -> End:
        channel = mux_channel(end.port, master) if self.hardware.is_shim(end.tile) else None
        if channel is None:
            if problem := missing_port(self.hardware, end.tile, end.port, master):
                raise AiekitError(f"cannot route {flow}: {problem}", flow.location)
            return end
        south = End(end.tile, Port(Bundle.South, channel))
        port, other = self.mux.setdefault((south, master), (end.port, flow))
        if port != end.port:
            message = f"{port} and {end.port} of tile {end.tile} use the same port of its switch, {south.port}"
            raise AiekitError(message, flow.location, [other.note("is its other user")])
        if other is flow and port.bundle is not Bundle.PLIO and self.hardware.kind(end.tile) is TileKind.ShimPLTile:
            warn(f"tile {end.tile} is a shim PL tile, which has no {port.bundle.name}", flow.location)
        return south

    def _legs(self, flow: Flow) -> Iterator[tuple[End, End]]:
        start: End | None = self._physical(flow, flow.source, master=False)
        dest = self._physical(flow, flow.dest, master=True)
        for ingress, egress in flow.hops:
            slave, master = self._physical(flow, ingress, master=False), self._physical(flow, egress, master=True)
            feeder = slave.across()
            if not can_connect(self.hardware.is_aie1, self.hardware.kind(slave.tile), slave.port, master.port):
                raise AiekitError(f"the switch has no path from {ingress} to {egress.port}", flow.location)
            if start != slave:
                if start is None or feeder is None or feeder.tile not in self.hardware:
                    raise AiekitError(f"{flow} cannot get to its waypoint {ingress}", flow.location)
                yield start, feeder
            yield slave, master
            start = master.across()
            if master == dest:
                start = None
            elif start is None or start.tile not in self.hardware:
                raise AiekitError(f"{flow} cannot go on from its waypoint {egress}", flow.location)
        if start is not None:
            yield start, dest

    def _missing(self, flow: Flow, source: End, dest: End) -> list[int]:
        """Each id, or 0 for a circuit, that the fixed settings do not take from `source` to `dest`."""
        carried = 0
        for arrival in follow(self.hardware, self.fixed, source, flow.ids or EVERY_ID, (dest,)) if self.fixed else ():
            if arrival.end == dest and (flow.ids or not arrival.packets):
                carried |= arrival.ids
        if flow.ids:
            return [1 << packet_id for packet_id in members(flow.ids & ~carried)]
        return [] if carried else [0]

    def _claim(self, flow: Flow, source: End, dest: End, ids: int) -> None:
        """Packets can share a port with packets, and a circuit with circuits from the same source."""
        for end, named, master in ((source, flow.source, False), (dest, flow.dest, True)):
            other_source, other = self._users.setdefault((end, master), (source, flow))
            if bool(other.ids) != bool(ids):
                message = f"{named} cannot carry both a circuit and packets"
                raise AiekitError(message, flow.location, [other.note("is its other user")])
            if not ids and other_source != source:
                message = f"{named} is the destination of two circuit flows, and only packet flows can merge"
                raise AiekitError(message, flow.location, [other.note("is the other")])
            switch = self.fixed.get(end.tile)
            if switch is not None and (problem := _fixed_use(switch, end.port, master, ids)):
                note = Note("that setting is here", switch.locations[end.port, master])
                raise AiekitError(f"cannot route {flow}: {end} {problem}", flow.location, [note])
        if ids and (not flow.hops or dest == self._physical(flow, flow.dest, master=True)):
            self._choose_header(dest, flow)

    def _choose_header(self, dest: End, flow: Flow) -> None:
        """The last flow decides. Designs rely on that when the overlay's token flow joins one of their own."""
        kept_anyway = dest.port.bundle is not (Bundle.South if self.hardware.is_shim(dest.tile) else Bundle.DMA)
        other = self.headers.get(dest, flow)
        keeps, kept = (kept_anyway if one.keep_header is None else one.keep_header for one in (flow, other))
        if keeps != kept and not flow.priority:
            message = f"{flow.dest} will {'keep' if keeps else 'drop'} the header of every packet, as this flow asks"
            warn(message, flow.location, [other.note("asks otherwise")])
        self.headers[dest] = flow


def _fixed_use(switch: Switch, port: Port, master: bool, ids: int) -> str | None:
    """What in a switch's fixed settings keeps a new flow from starting or ending at a port."""
    if master:
        if any(port in masters for masters in switch.connects.values()):
            return "is already driven by a connection"
        return "already takes packets" if port in switch.masters and not ids else None
    if ids and port in switch.connects:
        return "already feeds a circuit connection"
    if port in switch.rules and not ids:
        return "already has packet rules"
    if any(ids & matching(mask, value) for mask, value, _ in switch.rules.get(port, ())):
        return "has a rule that sends this id elsewhere"
    return None


def _gather(wanted: dict[tuple[End, int], dict[End, Flow]], urgent: set[tuple[End, int]]) -> list[Stream]:
    """The streams in an order that the order of the flows has no part in."""
    streams: dict[tuple[bool, bool, End, tuple[End, ...]], Stream] = {}
    for (source, ids), dests in wanted.items():
        priority = (source, ids) in urgent
        key = (not priority, not ids, source, tuple(sorted(dests)))
        streams[key] = Stream(source, dests, ids | (streams[key].ids if key in streams else 0), priority)
    return [streams[key] for key in sorted(streams)]
