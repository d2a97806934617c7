"""Saying what the streams ran out of, and which flows hold it."""

from collections.abc import Iterable

from aiekit.array.routing.cuts import MOST_NOTES
from aiekit.array.routing.grid import CHANNEL_BITS, port_of
from aiekit.array.routing.market import Route
from aiekit.array.routing.negotiation import MAX_STEPS, Dispute, Negotiation
from aiekit.diagnostics import AiekitError, Note, warn
from aiekit.hardware.kinds import Port
from aiekit.hardware.switches import ARBITERS, MSELS, RULES_PER_PORT, port_count


def _flow_notes(routes: Iterable[Route], what: str) -> list[Note]:
    return [route.stream.flow.note(what) for route in routes][:MOST_NOTES]


def warn_of_sharing(negotiation: Negotiation, slaves: list[int], shared: frozenset[Port]) -> bool:
    """Warn if unrelated streams share a link into one switch, or the arbiter of its `shared` masters."""
    users = negotiation.market.users
    links = [users[slave] for slave in slaves if slave not in negotiation.sources]
    what, routes = "a link into", [route for link in links for route in link if not all(map(route.is_kin, link))]
    if not routes:
        what = "an arbiter of"
        routes = [route for slave in slaves for route in users[slave] if shared & set(map(port_of, route.hops[slave]))]
    if routes:
        tile = negotiation.grid.end(slaves[0]).tile
        message = f"unrelated packet flows have to share {what} tile {tile}, so one that stalls holds up the others"
        warn(message, routes[0].stream.flow.location, _flow_notes(routes, "is one of them"))
    return bool(routes)


def _full_link(negotiation: Negotiation, slave: int) -> tuple[str, list[Note]]:
    grid, demand = negotiation.grid, negotiation.demand
    end = grid.end(slave)
    start = end.across()
    assert start is not None
    channels = port_count(demand.hardware, end.tile, end.port.bundle, master=False)
    notes = []
    for channel in range(channels):
        link = slave >> CHANNEL_BITS << CHANNEL_BITS | channel
        notes += _flow_notes(negotiation.market.users.get(link, ()), f"wants channel {channel}")
        for (tile, port), master in ((start, True), (end, False)):
            key = port._replace(channel=channel), master
            if tile in demand.fixed and key in demand.fixed[tile].locations:
                notes.append(Note(f"this setting holds channel {channel}", demand.fixed[tile].locations[key]))
    side = start.port.bundle.name.lower()
    return f"the link {side} from tile {start.tile} to {end.tile} is full: it has {channels} channels", notes


def routing_failure(negotiation: Negotiation, disputes: list[Dispute]) -> AiekitError:
    """The error for the dispute that went on longest."""
    history = negotiation.market.history
    dispute = max(disputes, key=lambda dispute: history.get(dispute.slaves[0], 0))
    end = negotiation.grid.end(dispute.slaves[0])
    if dispute.over == "link":
        reason, notes = _full_link(negotiation, dispute.slaves[0])
    elif dispute.over == "rules":
        reason = f"the {RULES_PER_PORT} packet rules of {end} cannot tell its ids apart; use fewer or closer ids"
        notes = _flow_notes(dispute.routes, "passes that port")
    else:
        reason = f"the switch of tile {end.tile} runs out of its {ARBITERS} arbiters with {MSELS} msels each"
        notes = _flow_notes(dispute.routes, "passes that switch")
    if negotiation.closed:
        reach = "routes keep to the tiles that control packets reach: in each column, up to the highest in use"
        notes.append(Note(f"{reach}. An empty aie.switchbox on a higher tile gives them more room"))
    if negotiation.market.steps >= MAX_STEPS:
        notes.append(Note(f"the search stopped at its limit of {MAX_STEPS} steps"))
    flow = dispute.routes[-1].stream.flow
    return AiekitError(f"cannot route {flow}: {reason}", flow.location, notes)
