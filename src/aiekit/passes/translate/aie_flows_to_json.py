"""A routed design as JSON for MLIR-AIE's drawing script: each switch's traffic, and each source's tree."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from aiekit.array.routing.fixed import read_switches
from aiekit.array.routing.settings import End, Switch, Switches, follow
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.routing import FlowOp, PacketFlowOp
from aiekit.dialects.aie.tiles import tile_of
from aiekit.dialects.base import ops_of
from aiekit.hardware.kinds import Bundle, Port, Tile
from aiekit.hardware.packet_ids import EVERY_ID
from aiekit.passes.selection import chosen_device

_HEADINGS = (Bundle.North, Bundle.East, Bundle.South, Bundle.West)


def run(module: ModuleOp, *, aie_device_name: str = "") -> str:
    device = chosen_device(module, aie_device_name)
    switches, flows = read_switches(device), list(_flows(device))
    sources = Counter(end.tile for starts, _, _ in flows for end in starts)
    dests = Counter(tile for _, tiles, _ in flows for tile in tiles)
    entries: dict[str, Any] = {}
    length = 0
    for tile, switch in switches.items():
        traffic = _traffic(switch)
        # Words that go down into a shim's multiplexer have crossed no link.
        length += sum(traffic.values()) - sum(port.bundle is Bundle.North for port in switch.mux)
        name = f"switchbox{tile.col}{'_' * (tile.row > 9)}{tile.row}"
        entries[name] = {**tile._asdict(), "source_count": sources[tile], "destination_count": dests[tile], **traffic}
    entries["total_path_length"] = length
    sent: dict[End, int] = {}
    for starts, _, ids in flows:
        sent |= {start: sent.get(start, 0) | ids for start in starts}
    for number, (source, ids) in enumerate(sent.items()):
        entries[f"route{number}"] = [*_tree(device, switches, source, ids), []]
    entries |= {"route_all": [], "end json": 0}
    return "{\n" + ",\n".join(f'"{key}": {_text(value)}' for key, value in entries.items()) + "\n}\n"


def _text(value: Any) -> str:
    """Spaced as MLIR-AIE's, which tools match as text."""
    return f"[ {json.dumps(value)[1:-1]} ]" if value and isinstance(value, list) else json.dumps(value)


def _flows(device: DeviceOp) -> Iterator[tuple[list[End], list[Tile], int]]:
    """Each flow's sources, the tiles that it reaches, and its packet ids. Circuits come first."""
    for circuit in ops_of(device.block, FlowOp):
        yield [End(tile_of(circuit.source), circuit.source_port)], [tile_of(circuit.dest)], EVERY_ID
    for op in ops_of(device.block, PacketFlowOp):
        starts = [End(tile_of(end.tile), end.port) for end in op.sources]
        yield starts, [tile_of(end.tile) for end in op.dests], 1 << op.packet_id


def _traffic(switch: Switch) -> dict[str, int]:
    masters = {*switch.masters, *(port for ports in switch.connects.values() for port in ports)}
    return {f"{side.name.lower()}bound": sum(port.bundle is side for port in masters) for side in _HEADINGS}


def _tree(device: DeviceOp, switches: Switches, source: End, ids: int) -> Iterator[tuple[Tile, list[str]]]:
    """Each switch on the way, nearest first, with the sides by which the stream leaves it."""
    tile, port = source
    if tile in switches and port in switches[tile].mux:
        source = End(tile, Port(Bundle.South, switches[tile].mux[port].channel))
    paths = [arrival.path for arrival in follow(device.hardware, switches, source, ids)]
    for _, slave in sorted({step for path in paths for step in enumerate(path)}):
        masters = dict.fromkeys(master for master, _, _ in switches[slave.tile].branches(slave.port, ids))
        yield slave.tile, [master.bundle.name for master in masters]
