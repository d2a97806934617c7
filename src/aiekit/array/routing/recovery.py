"""Recovering flows from switch settings, by following each source through them."""

from collections.abc import Iterator

from aiekit.array.routing.fixed import read_switches
from aiekit.array.routing.settings import Arrival, End, Switches, follow
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.routing import FlowOp, PacketFlowOp
from aiekit.dialects.aie.tiles import TileIndex
from aiekit.dialects.base import located
from aiekit.hardware.devices import LARGEST_PACKET_ID
from aiekit.hardware.kinds import Bundle, Port
from aiekit.hardware.packet_ids import members
from aiekit.hardware.switches import OPPOSITE


def flow_end(switches: Switches, end: End, master: bool) -> End | None:
    """A switch port by the name that a flow gives it, or None if it is a link to another switch."""
    tile, (bundle, channel) = end
    if tile.row or bundle is not Bundle.South:
        return None if bundle in OPPOSITE else end
    mux = switches[tile].mux if master else {dest: source for source, dest in switches[tile].mux.items()}
    return End(tile, mux.get(Port(Bundle.North, channel), end.port))


def _telling_ids(switches: Switches, arrival: Arrival) -> list[int]:
    """The lowest id stands for all that a mask lets through. One that a rule on the way singles out is named too."""
    ids = members(arrival.ids)
    rules = (rule for tile, port in arrival.path for rule in switches[tile].rules.get(port, ()))
    return sorted({ids[0]} | {rule.value for rule in rules if rule.mask == LARGEST_PACKET_ID and rule.value in ids})


def _carried(device: DeviceOp, tiles: TileIndex) -> Iterator[tuple[End, End, int | None]]:
    switches = read_switches(device)
    for tile in [tile for tile in tiles.ops if tile in switches]:
        for port in sorted({*switches[tile].connects, *switches[tile].rules}):
            source = flow_end(switches, End(tile, port), master=False)
            for arrival in follow(device.hardware, switches, End(tile, port)) if source else ():
                if source and (dest := flow_end(switches, arrival.end, master=True)):
                    ids = _telling_ids(switches, arrival) if arrival.packets else [None]
                    yield from ((source, dest, packet_id) for packet_id in ids)


def recover_flows(device: DeviceOp) -> None:
    """Add a flow op for each source and destination that the switches join."""
    tiles = TileIndex(device)
    for source, dest, packet_id in dict.fromkeys(_carried(device, tiles)):
        start, end = ((tiles.get(tile).result, port) for tile, port in (source, dest))
        op = FlowOp.make(*start, *end) if packet_id is None else PacketFlowOp.make(packet_id, [start], [end])
        device.append(located(op, tiles.get(source.tile)))
