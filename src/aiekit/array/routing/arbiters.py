"""Turning the packet traffic through one switch into arbiters, master sets and rules.

A master port listens to one arbiter, so sets of masters that overlap form a cluster on one arbiter, with an msel for
each set. An arbiter passes one packet at a time: two clusters on one arbiter can hold each other up, and so deadlock.
Clusters therefore share only when there is no other way. Before that, a hop that has its ports to itself becomes a
circuit connection, which needs no arbiter and passes the header on.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from aiekit.array.routing.rules import cover
from aiekit.array.routing.settings import Rule, Select, Switch
from aiekit.hardware.kinds import Port
from aiekit.hardware.packet_ids import tightest_rule
from aiekit.hardware.switches import ARBITERS, MSELS, RULES_PER_PORT

Masters = frozenset[Port]
# For each slave port, the ids that go to each set of masters.
Traffic = Mapping[Port, Mapping[Masters, int]]


class Arbitration(NamedTuple):
    settings: Switch
    shared: Masters  # the masters of clusters that have no arbiter to themselves


# The search has numbers for ports.
def clusters_by_master[SetT: (Masters, tuple[int, ...])](sets: Iterable[SetT]) -> dict[Any, set[SetT]]:
    """For each master, the sets of masters that have to be on its arbiter."""
    found: dict[Any, set[SetT]] = {}
    for masters in sets:
        cluster = {masters}.union(*(found.get(master, ()) for master in masters))
        found.update((master, cluster) for member in cluster for master in member)
    return found


def _clusters(traffic: Traffic, urgent: Collection[Port]) -> list[list[Masters]]:
    """Those that serve priority routes come first, so that what they get does not depend on the others."""

    def order(masters: Masters) -> tuple[bool, list[Port]]:
        return masters.isdisjoint(urgent), sorted(masters)

    found = clusters_by_master({masters for groups in traffic.values() for masters in groups})
    clusters = (sorted(cluster, key=order) for cluster in set(map(frozenset, found.values())))
    return sorted(clusters, key=lambda cluster: order(cluster[0]))


def _private_hops(traffic: Traffic, fixed: Switch, ruled: Collection[Port]) -> dict[Masters, Port]:
    """Sets of masters that one slave port alone feeds, with all that it carries."""
    hops = {}
    for slave, groups in traffic.items():
        masters = next(iter(groups))
        alone = not any(masters & other for port, more in traffic.items() if port != slave for other in more)
        if len(groups) == 1 and alone and masters.isdisjoint(ruled) and slave not in fixed.rules:
            hops[masters] = slave
    return hops


def _choose_arbiter(cluster: list[Masters], fixed: Switch, free: list[list[int]], urgent: bool) -> int | None:
    tied = {selects[0][0] for masters in cluster for port in masters if (selects := fixed.masters.get(port))}
    choices = tied or sorted(range(ARBITERS), reverse=urgent)
    arbiter = max(choices, key=lambda choice: len(free[choice]))
    return arbiter if len(tied) < 2 and len(free[arbiter]) >= len(cluster) else None


def arbitrate(traffic: Traffic, fixed: Switch, ends: Collection[Port], urgent: Collection[Port]) -> Arbitration | None:
    """Settings to add to `fixed`, or None if the arbiters run out. Each slave's traffic must fit its rules.

    `ends` are the masters at which flows end, and `urgent` those that priority routes take.
    """
    taken = {select for selects in fixed.masters.values() for select in selects}
    taken |= {rule.select for rules in fixed.rules.values() for rule in rules}
    free = [[msel for msel in range(MSELS) if (arbiter, msel) not in taken] for arbiter in range(ARBITERS)]
    settings = Switch()
    clusters = _clusters(traffic, urgent)
    if (lacking := len(clusters) - sum(len(msels) == MSELS for msels in free)) > 0:
        for masters, slave in list(_private_hops(traffic, fixed, {*ends, *urgent}).items())[:lacking]:
            settings.connects[slave] = sorted(masters)
            clusters.remove([masters])
    selects: dict[Masters, Select] = {}
    shared: set[Port] = set()
    for cluster in sorted(clusters, key=lambda cluster: (cluster[0].isdisjoint(urgent), -len(cluster))):
        is_urgent = not cluster[0].isdisjoint(urgent)
        arbiter = _choose_arbiter(cluster, fixed, free, is_urgent)
        if arbiter is None:
            return None
        ports = frozenset().union(*cluster)
        if len(free[arbiter]) < MSELS and ports.isdisjoint(fixed.masters):
            shared |= ports.union(*(masters for masters, select in selects.items() if select[0] == arbiter))
        for masters in cluster:
            selects[masters] = arbiter, free[arbiter].pop(-is_urgent)
            for port in masters:
                settings.masters.setdefault(port, []).append(selects[masters])
    for slave, groups in traffic.items():
        if slave not in settings.connects:
            settings.rules[slave] = _rules(groups, selects, RULES_PER_PORT - len(fixed.rules.get(slave, ())))
    return Arbitration(settings, frozenset(shared))


def _rules(groups: Mapping[Masters, int], selects: Mapping[Masters, Select], slots: int) -> list[Rule]:
    chosen = cover(tuple(groups.values()), slots)
    assert chosen is not None
    order = list(groups)
    return [Rule(*tightest_rule(ids), selects[order[position]]) for position, ids in chosen]
