"""Spots one kind of deadlock before it happens: a broadcast too shallow for the repeats that it is coupled to.

FIFOs that meet on a tile hold each other back. When one of them repeats its objects, a broadcast among them has a
token in flight for each consumer and repeat, and its ring has room for twice its depth. Broadcasts named `x_0`, `x_1`
that agree in everything but their consumers are taken for one broadcast split over several tiles.
"""

import re

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import SSAValue

from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.objectfifo import ObjectFifoCreateOp
from aiekit.dialects.base import error_at, note_at, ops_of


def check_liveness(device: DeviceOp) -> None:
    fifos = [op for op in ops_of(device.block, ObjectFifoCreateOp) if not isinstance(op.elemNumber, ArrayAttr)]
    repeats = _coupled_repeats(fifos)
    for name, parts in _broadcasts([fifo for fifo in fifos if fifo in repeats and len(fifo.consumerTiles) > 1]):
        consumers, depth = sum(len(fifo.consumerTiles) for fifo in parts), parts[0].depths[0]
        most = max(repeats[fifo] for fifo in parts)
        if most > 1 and 0 < 2 * depth < consumers * most:
            message = (
                f"@{name} can deadlock: {consumers} consumers, coupled to a repeat_count of {most}, "
                f"need a depth of at least {(consumers * most + 1) // 2}, not {depth}"
            )
            raise error_at(parts[0], message, *(note_at(fifo, "this is part of the broadcast") for fifo in parts[1:]))


def _coupled_repeats(fifos: list[ObjectFifoCreateOp]) -> dict[ObjectFifoCreateOp, int]:
    """For each FIFO that is coupled to another, the largest repeat count among all those that it is coupled to."""
    relays = {fifo.producerTile for fifo in fifos} & {tile for fifo in fifos for tile in fifo.consumerTiles}
    meeting: dict[SSAValue, list[ObjectFifoCreateOp]] = {tile: [] for tile in relays}
    for fifo in fifos:
        for tile in relays.intersection(fifo.operands):
            meeting[tile].append(fifo)
    repeats: dict[ObjectFifoCreateOp, int] = {}
    while meeting:
        pending = meeting.popitem()[1]
        group = set(pending)
        while pending:
            for tile in pending.pop().operands:
                pending += (fresh := [fifo for fifo in meeting.pop(tile, ()) if fifo not in group])
                group.update(fresh)
        if len(group) > 1:
            repeats.update(dict.fromkeys(group, max(fifo.repeats for fifo in group)))
    return repeats


def _broadcasts(fifos: list[ObjectFifoCreateOp]) -> list[tuple[str, list[ObjectFifoCreateOp]]]:
    groups: list[tuple[str, list[ObjectFifoCreateOp]]] = []
    named: dict[str, list[ObjectFifoCreateOp]] = {}
    for fifo in fifos:
        name = re.sub(r"_\d+$", "", fifo.fifo_name)
        parts = named.get(name)
        if parts is not None and all(_are_halves(fifo, other) for other in parts):
            parts.append(fifo)
        else:
            groups.append((name, [fifo]))
            named.setdefault(name, groups[-1][1])
    return groups


def _are_halves(first: ObjectFifoCreateOp, second: ObjectFifoCreateOp) -> bool:
    alike = (first.memref, first.depths, first.repeats) == (second.memref, second.depths, second.repeats)
    return alike and set(first.consumerTiles).isdisjoint(second.consumerTiles)
