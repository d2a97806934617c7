"""Stream switches: their ports, which pairs may be joined, and what lies at the other end of each.

A switch takes streams in on slave ports and sends them out on master ports. Under a shim tile's switch, a
multiplexer hands some of the south ports to the tile's DMA.
"""

from functools import cache

from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Bundle, Port, Tile, TileKind

ARBITERS = 6
MSELS = 4
RULES_PER_PORT = 4

Core, DMA, FIFO, South, West, North, East, PLIO, NOC, Trace, TileControl = Bundle

OPPOSITE = {South: North, West: East, North: South, East: West}
STEPS = {South: (0, -1), West: (-1, 0), North: (0, 1), East: (1, 0)}

# Port counts in register order, as (slaves, masters), by whether the device is AIE1 and by kind of tile.
_ORDER = (Core, DMA, TileControl, FIFO, South, West, North, East, Trace)
_AIE1_SHIM = ((0, 0, 1, 2, 8, 4, 4, 4, 1), (0, 0, 1, 2, 6, 4, 6, 4, 0))
_AIE2_SHIM = ((0, 0, 1, 1, 8, 4, 4, 4, 1), (0, 0, 1, 1, 6, 4, 6, 4, 0))
_COUNTS = {
    (True, TileKind.CoreTile): ((2, 2, 1, 2, 6, 4, 4, 4, 2), (2, 2, 1, 2, 4, 4, 6, 4, 0)),
    (True, TileKind.ShimNOCTile): _AIE1_SHIM,
    (True, TileKind.ShimPLTile): _AIE1_SHIM,
    (False, TileKind.CoreTile): ((1, 2, 1, 1, 6, 4, 4, 4, 2), (1, 2, 1, 1, 4, 4, 6, 4, 0)),
    (False, TileKind.MemTile): ((0, 6, 1, 0, 6, 0, 4, 0, 1), (0, 6, 1, 0, 4, 0, 6, 0, 0)),
    (False, TileKind.ShimNOCTile): _AIE2_SHIM,
    (False, TileKind.ShimPLTile): _AIE2_SHIM,
}

# The south port of the switch behind each of the multiplexer's own ports: into the array, then out of it.
_MUX_CHANNELS = (
    {DMA: (3, 7), NOC: (2, 3, 6, 7), PLIO: tuple(range(8))},
    {DMA: (2, 3), NOC: (2, 3, 4, 5), PLIO: tuple(range(6))},
)


@cache
def register_ports(is_aie1: bool, kind: TileKind, master: bool) -> tuple[Port, ...]:
    """A switch's ports in the order of its registers, those that face the edge of the array included."""
    counts = _COUNTS[is_aie1, kind][master]
    return tuple(
        Port(bundle, channel) for bundle, count in zip(_ORDER, counts, strict=True) for channel in range(count)
    )


def port_index(device: Device, tile: Tile, port: Port, master: bool) -> int | None:
    """The number by which registers know a port, if the switch has it."""
    ports = register_ports(device.is_aie1, device.kind(tile), master)
    return ports.index(port) if port in ports else None


def port_count(device: Device, tile: Tile, bundle: Bundle, master: bool) -> int:
    """How many ports of a bundle the switch can use. None lead off the array, except below a shim tile."""
    kind = device.kind(tile)
    if bundle in (PLIO, NOC) or (bundle is TileControl and kind is TileKind.ShimPLTile):
        return 0
    if bundle in (West, North, East) and neighbour(tile, bundle) not in device:
        return 0
    return _COUNTS[device.is_aie1, kind][master][_ORDER.index(bundle)]


def missing_port(device: Device, tile: Tile, port: Port, master: bool) -> str | None:
    """Why the switch cannot use a port, or None if it can."""
    count = port_count(device, tile, port.bundle, master)
    if 0 <= port.channel < count:
        return None
    available = f"channels 0 to {count - 1}" if count > 1 else "only channel 0" if count else "none"
    side = "output" if master else "input"
    return f"the switch of tile {tile} has no {side} {port}; of that bundle it has {available}"


def mux_channel(port: Port, master: bool) -> int | None:
    """The south port of a shim switch that serves a DMA, NOC or PLIO port; `master` if the stream leaves the array."""
    channels = _MUX_CHANNELS[master].get(port.bundle, ())
    return channels[port.channel] if 0 <= port.channel < len(channels) else None


def neighbour(tile: Tile, side: Bundle) -> Tile:
    """The tile on one side, which may lie outside the device."""
    across, up = STEPS[side]
    return Tile(tile[0] + across, tile[1] + up)


def can_connect(is_aie1: bool, kind: TileKind, source: Port, dest: Port) -> bool:
    """Whether a switch has a path between two of its ports."""
    if is_aie1:
        return source.bundle is not Trace or dest.bundle is South
    if kind is TileKind.MemTile:
        return _memory_connects(source, dest)
    return _core_connects(source, dest) if kind is TileKind.CoreTile else _shim_connects(source, dest)


def _memory_connects(source: Port, dest: Port) -> bool:
    if source.bundle in (TileControl, Trace):
        return dest == (DMA, 5) or dest.bundle is South or (dest.bundle is North and source.bundle is TileControl)
    crosses = (source.bundle is DMA) != (dest.bundle is DMA) or dest.bundle is TileControl
    return crosses or source.channel == dest.channel


def _core_connects(source: Port, dest: Port) -> bool:
    if source.bundle is Trace:
        return dest == (DMA, 0) or dest.bundle in (FIFO, South)
    if source.bundle is TileControl:
        return dest.bundle not in (TileControl, DMA)
    return source.bundle is not dest.bundle or (source.bundle is not Core and source.channel == dest.channel)


def _shim_connects(source: Port, dest: Port) -> bool:
    if source.bundle is Trace:
        return dest.bundle in (FIFO, South) or dest in ((West, 0), (East, 0))
    if source.bundle is not dest.bundle or source.bundle in (FIFO, South):
        return True
    return source.bundle is not TileControl and source.channel == dest.channel
