"""From flows to switch settings, checked by following each stream through them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from aiekit.array.routing.cuts import check_cuts
from aiekit.array.routing.grid import port_of
from aiekit.array.routing.negotiation import Negotiation
from aiekit.array.routing.settings import End, Switch, Switches, follow
from aiekit.array.routing.streams import Demand, Flow, Stream
from aiekit.diagnostics import AiekitError
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Bundle, Port, Tile
from aiekit.hardware.packet_ids import EVERY_ID


class Routes(NamedTuple):
    """The settings to add to the fixed ones."""

    switches: Switches
    keep_header: dict[End, bool | None]
    overlay: set[tuple[End, bool]]  # the ports that priority routes alone use, and whether each is a master


def route(
    hardware: Device, fixed: Switches, flows: Iterable[Flow], *, pinned: bool = False, closed: Sequence[Tile] = ()
) -> Routes:
    """Route around the fixed settings and the `closed` tiles. With `pinned`, priority routes stay as if alone."""
    demand = Demand(hardware, fixed, flows)
    check_cuts(hardware, demand.streams)
    negotiation = Negotiation(demand, closed)
    if disputes := negotiation.settle(pinned):
        from aiekit.array.routing.failures import routing_failure

        raise routing_failure(negotiation, disputes)
    switches: Switches = defaultdict(Switch)
    _add_routes(negotiation, switches)
    _add_packets(negotiation, switches)
    _add_muxes(demand, switches)
    _check(demand, switches)
    keep_header = {end: flow.keep_header for end, flow in demand.headers.items()}
    return Routes(switches, keep_header, _overlay_ports(negotiation))


def _add_routes(negotiation: Negotiation, switches: Switches) -> None:
    for laid in negotiation.routes:
        location = laid.stream.flow.location
        for slave, masters in laid.hops.items():
            tile, port = negotiation.grid.end(slave)
            switch, ports = switches[tile], [port_of(master) for master in masters]
            switch.locations[port, False] = location
            switch.locations.update({(master, True): location for master in ports})
            if not laid.ids:
                switch.connects[port] = ports


def _add_packets(negotiation: Negotiation, switches: Switches) -> None:
    warned = False
    for slaves in negotiation.packet_slaves().values():
        result = negotiation.arbitrate(slaves)
        assert result is not None
        switches[negotiation.grid.end(slaves[0]).tile].absorb(result.settings)
        if negotiation.market.strangers_share and not warned:
            from aiekit.array.routing.failures import warn_of_sharing

            warned = warn_of_sharing(negotiation, slaves, result.shared)


def _add_muxes(demand: Demand, switches: Switches) -> None:
    for ((tile, south), master), (port, flow) in demand.mux.items():
        north = Port(Bundle.North, south.channel)
        source, dest = (north, port) if master else (port, north)
        held = demand.fixed[tile].mux if tile in demand.fixed else {}
        if held.get(source) != dest:
            if source in held or dest in held.values():
                message = f"cannot route {flow}: the aie.shim_mux of tile {tile} already uses {port} or {north}"
                raise AiekitError(message, flow.location)
            switches[tile].mux[source] = dest
            switches[tile].locations.setdefault((south, master), flow.location)


def _overlay_ports(negotiation: Negotiation) -> set[tuple[End, bool]]:
    ports: tuple[set[tuple[int, bool]], ...] = set(), set()
    for laid in negotiation.routes:
        for slave, masters in laid.hops.items() if laid.ids else ():
            ports[laid.stream.priority].update([(slave, False), *((master, True) for master in masters)])
    return {(negotiation.grid.end(number), master) for number, master in ports[True] - ports[False]}


def _deliveries(demand: Demand, switches: Switches, stream: Stream) -> dict[End, int]:
    """The ids that reach each port, added up so that an id that comes twice shows."""
    reached: dict[End, int] = {}
    for end, ids, _, _ in follow(demand.hardware, switches, stream.source, stream.ids or EVERY_ID, stream.dests):
        reached[end] = reached.get(end, 0) + ids
    return reached


def _check(demand: Demand, added: Switches) -> None:
    """Each stream must reach its destinations once, and nothing else that it did not reach before."""
    switches = added
    if demand.fixed:
        switches = defaultdict(Switch)
        for tile, switch in (*demand.fixed.items(), *added.items()):
            switches[tile].absorb(switch)
    for stream in demand.streams:
        wanted = _deliveries(demand, demand.fixed, stream) | dict.fromkeys(stream.dests, stream.ids or EVERY_ID)
        reached = _deliveries(demand, switches, stream)
        for end in sorted(wanted.keys() | reached.keys()) if reached != wanted else ():
            if reached.get(end) != wanted.get(end):
                fault = "would not arrive exactly once at" if end in wanted else "would also reach"
                flow = stream.dests.get(end, stream.flow)
                raise AiekitError(f"with the fixed switch settings, {flow} {fault} {end}", flow.location)
