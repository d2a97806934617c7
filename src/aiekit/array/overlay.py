"""The control overlay: packet flows that tie each tile's controller to the shim tile of its column.

Tokens for finished tasks travel from a controller to the shim's South : 0, where the firmware reads them. Control
packets travel the other way, from the shim's DMA.
"""

from xdsl.dialects.builtin import IntegerAttr, ModuleOp

from aiekit.diagnostics import AiekitError
from aiekit.dialects.aie.attributes import PacketInfo, PacketInfoAttr
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import ShimDMAAllocationOp
from aiekit.dialects.aie.routing import FlowOp, PacketFlowOp
from aiekit.dialects.aie.tiles import TileIndex, TileOp, tile_of
from aiekit.dialects.base import error_at, int_attr, located, note_at, ops_of
from aiekit.dialects.scope import symbol_name
from aiekit.hardware.devices import LARGEST_PACKET_ID, Device
from aiekit.hardware.kinds import Bundle, Direction, Port, Tile, TileKind

OVERLAY_DEVICE = "ctrl_pkt_overlay"
TOKEN_ROUTES = ("shim-only", "all-tiles", "disable")

_CONTROLLER = Port(Bundle.TileControl, 0)
_TOKENS = Port(Bundle.South, 0)


def controller_id(tile: TileOp, hardware: Device, per_column: bool = True) -> int:
    """The packet id of a tile's controller: the one that the op states, or else the usual one."""
    stated = tile.attributes.get("controller_id")
    if stated is not None:
        if not isinstance(stated, PacketInfoAttr) or stated.data.pkt_id > LARGEST_PACKET_ID:
            raise error_at(tile, f"'controller_id' must be an #aie.packet_info with an id up to {LARGEST_PACKET_ID}")
        return stated.data.pkt_id
    usual = hardware.controller_id(tile.tile, per_column)
    if usual is None:
        raise error_at(tile, f"{hardware.name} has too many tiles for each to get its own controller id")
    return usual


def assign_controller_id(tile: TileOp, hardware: Device, per_column: bool = True) -> int:
    packet_id = controller_id(tile, hardware, per_column)
    if "controller_id" not in tile.attributes:
        tile.attributes["controller_id"] = PacketInfoAttr(PacketInfo(0, packet_id))
    return packet_id


def assign_controller_ids(device: DeviceOp, per_column: bool = True) -> None:
    hardware = device.hardware
    for tile in () if hardware.is_aie1 else ops_of(device.block, TileOp):
        assign_controller_id(tile, hardware, per_column)


def control_channel(hardware: Device, row: int) -> int:
    """The shim DMA channel that sends control packets to a row: the first serves the lower half of a column."""
    return int(row >= hardware.rows // 2)


def control_allocation(col: int, channel: int) -> str:
    """The name by which a runtime sequence finds that channel."""
    return f"ctrlpkt_col{col}_mm2s_chan{channel}"


class _Overlay:
    def __init__(self, device: DeviceOp) -> None:
        self.device = device
        self.hardware = device.hardware
        self.tiles = TileIndex(device)
        self.declared = list(self.tiles.ops)
        self.symbols = set(map(symbol_name, device.block.ops))
        self.circuits: dict[tuple[Tile, Port, bool], FlowOp] = {}
        for flow in ops_of(device.block, FlowOp):
            self.circuits[tile_of(flow.source), flow.source_port, True] = flow
            self.circuits[tile_of(flow.dest), flow.dest_port, False] = flow

    def add(self, token_routes: str, control_packets: bool) -> None:
        columns = list(dict.fromkeys(tile.col for tile in self.declared))
        # Control packets also configure the switches that routes merely cross, so those tiles need them too.
        for col in range(min(columns), max(columns) + 1) if control_packets else columns:
            shim = self.tiles.get(Tile(col, 0))
            column = [tile for tile in self.declared if tile.col == col]
            senders = list(dict.fromkeys([*column, shim.tile])) if control_packets else column
            for tile in senders:
                wanted = token_routes == "all-tiles" or (token_routes == "shim-only" and tile.row == 0)
                if wanted and self.hardware.kind(tile) is not TileKind.ShimPLTile:
                    self._add_flow(self.tiles.get(tile), shim, _TOKENS, outward=False)
            if control_packets:
                self._add_control_packets(shim, top=max(tile.row for tile in column or self.declared))

    def _add_control_packets(self, shim: TileOp, top: int) -> None:
        col = shim.tile.col
        if self.hardware.kind(shim.tile) is TileKind.ShimPLTile:
            raise error_at(self.device, f"column {col} has no shim DMA from which to send control packets")
        for row in range(top + 1):
            tile = self.tiles.get(Tile(col, row))
            channel = control_channel(self.hardware, row)
            self._add_flow(tile, shim, Port(Bundle.DMA, channel), outward=True)
            name = control_allocation(col, channel)
            if name not in self.symbols:
                self.symbols.add(name)
                self.device.append(located(ShimDMAAllocationOp.make(name, shim.result, Direction.MM2S, channel), tile))

    def _add_flow(self, tile: TileOp, shim: TileOp, port: Port, outward: bool) -> None:
        if holder := self.circuits.get((shim.tile, port, outward)):
            message = f"the control overlay needs {port} of tile {shim.tile}, which a circuit flow holds"
            raise error_at(self.device, message, note_at(holder, "this is the flow"))
        ends = [(shim.result, port)], [(tile.result, _CONTROLLER)]
        sources, dests = ends if outward else reversed(ends)
        flow = PacketFlowOp.make(controller_id(tile, self.hardware), sources, dests, keep_header=True, priority=True)
        self.device.append(located(flow, tile))


def _opted_out(device: DeviceOp) -> bool:
    wish = device.attributes.get("needs_ctrl_pkt_overlay")
    return isinstance(wish, IntegerAttr) and not wish.value.data


def _share_tiles(devices: list[DeviceOp]) -> None:
    """Give each device every tile that any has, so that the overlay has one shape on all of them."""
    shared: dict[Tile, TileOp] = {}
    for device in devices:
        if device.hardware is not devices[0].hardware:
            message = f"one overlay cannot serve both {devices[0].hardware.name} and {device.hardware.name}"
            raise error_at(device, message, note_at(devices[0], "the other device is here"))
        for op in ops_of(device.block, TileOp):
            shared.setdefault(op.tile, op)
    for device in devices:
        index = TileIndex(device)
        for tile, op in reversed(shared.items()):
            if tile not in index.ops:
                copy = index.get(tile, op)
                copy.attributes.update(op.attributes)
                copy.properties.update(op.properties)


def _standalone_device(module: ModuleOp, model: DeviceOp) -> DeviceOp:
    for op in module.ops:
        if symbol_name(op) == OVERLAY_DEVICE:
            raise error_at(op, f"the control overlay's device needs the name @{OVERLAY_DEVICE}, which is taken")
    device = located(DeviceOp.make(model.hardware, OVERLAY_DEVICE), model)
    module.body.block.add_op(device)
    return device


def add_control_overlay(
    module: ModuleOp, *, token_routes: str = "shim-only", control_packets: bool = False, standalone: bool = False
) -> None:
    """Add the overlay's flows to each device. `standalone` also adds a device that holds the overlay alone."""
    if token_routes not in TOKEN_ROUTES:
        raise AiekitError(f"route-shim-to-tct is one of {', '.join(TOKEN_ROUTES)}, not '{token_routes}'")
    designs = [device for device in ops_of(module.body.block, DeviceOp) if device.sym_name != OVERLAY_DEVICE]
    devices = [device for device in designs if not _opted_out(device)]
    if standalone and devices:
        devices.append(_standalone_device(module, devices[0]))
        _share_tiles(devices)
    for device in devices:
        if not device.hardware.is_aie1 and (overlay := _Overlay(device)).declared:
            overlay.add(token_routes, control_packets)
    for device in [*designs, *devices[-1:]] if standalone else ():
        device.attributes["has_ctrl_pkt_overlay"] = int_attr(not _opted_out(device), 1)
