"""Declare each tile that a control packet goes to, with its controller's id."""

from aiekit.array.overlay import assign_controller_id
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.tiles import TileIndex
from aiekit.dialects.aiex.control_packet import NpuControlPacketOp
from aiekit.dialects.base import error_at, walk
from aiekit.hardware.kinds import Tile


def run(device: DeviceOp) -> None:
    hardware, tiles = device.hardware, TileIndex(device)
    targets: dict[Tile, NpuControlPacketOp] = {}
    for op in walk(device):
        if isinstance(op, NpuControlPacketOp):
            targets.setdefault(hardware.split_address(op.integer("address"))[0], op)
    for tile, packet in targets.items():
        if tile not in hardware:
            raise error_at(packet, f"this packet goes to tile {tile}, which {hardware.name} does not have")
        assign_controller_id(tiles.get(tile, packet), hardware)
