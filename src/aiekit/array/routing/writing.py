"""Writing routes into a device as switchbox, multiplexer and wire ops."""

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Block, Operation, SSAValue

from aiekit.array.routing.router import Routes
from aiekit.array.routing.settings import End, Select, Switch
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.routing import FlowOp
from aiekit.dialects.aie.switchbox import (
    AMSelOp,
    ConnectOp,
    Interconnect,
    MasterSetOp,
    PacketRuleOp,
    PacketRulesOp,
    ShimMuxOp,
    SwitchboxOp,
    WireOp,
)
from aiekit.dialects.aie.tiles import TileOp, tile_of
from aiekit.dialects.base import located, ops_of
from aiekit.hardware.kinds import Bundle, Port, Tile
from aiekit.hardware.switches import OPPOSITE, neighbour

OVERLAY_MARK = "is_ctrl_pkt_overlay"


def _add_to(block: Block, ops: list[Operation]) -> None:
    assert block.last_op is not None
    block.insert_ops_before(ops, block.last_op)


class _Writer:
    def __init__(self, device: DeviceOp, routes: Routes) -> None:
        self.device = device
        self.routes = routes
        self.tiles = {op.tile: op for op in reversed(ops_of(device.block, TileOp))}
        self.switchboxes = {op.position: op for op in ops_of(device.block, SwitchboxOp)}
        self.muxes = {op.position: op for op in ops_of(device.block, ShimMuxOp)}

    def write(self, tile: Tile, switch: Switch) -> None:
        if switch.connects or switch.rules:
            block = self._box(SwitchboxOp, self.switchboxes, tile).block
            connects: list[Operation] = [
                located(ConnectOp.make(slave, master), switch.locations[master, True])
                for slave, masters in sorted(switch.connects.items())
                for master in masters
            ]
            _add_to(block, connects)
            if switch.rules:
                self._write_packets(block, tile, switch)
        for source, dest in sorted(switch.mux.items()):
            outward = source.bundle is Bundle.North
            origin = switch.locations[Port(Bundle.South, (source if outward else dest).channel), outward]
            _add_to(self._box(ShimMuxOp, self.muxes, tile).block, [located(ConnectOp.make(source, dest), origin)])

    def _box[BoxT: Interconnect](self, kind: type[BoxT], boxes: dict[Tile, BoxT], tile: Tile) -> BoxT:
        if tile not in self.tiles:
            self.tiles[tile] = TileOp.make(tile)
            self.device.append(self.tiles[tile])
        if tile not in boxes:
            boxes[tile] = located(kind.make(self.tiles[tile].result), self.tiles[tile])
            self.device.append(boxes[tile])
        return boxes[tile]

    def _write_packets(self, block: Block, tile: Tile, switch: Switch) -> None:
        """New master sets and rules, or more msels and rules for those that are there."""

        def made[OpT: Operation](op: OpT, port: Port, master: bool) -> OpT:
            if (End(tile, port), master) in self.routes.overlay:
                op.attributes[OVERLAY_MARK] = UnitAttr()
            _add_to(block, [op])
            return located(op, switch.locations[port, master])

        master_sets = {op.dest_port: op for op in ops_of(block, MasterSetOp)}
        rule_sets = {op.source_port: op for op in ops_of(block, PacketRulesOp)}
        first = next(op for op in block.ops if isinstance(op, MasterSetOp | PacketRulesOp) or op.next_op is None)
        amsels: dict[Select, SSAValue] = {}
        for select in sorted({select for selects in switch.masters.values() for select in selects}):
            amsel = AMSelOp.make(*select)
            block.insert_op_before(amsel, first)
            amsels[select] = amsel.result
        for port, selects in sorted(switch.masters.items()):
            values = [amsels[select] for select in sorted(selects)]
            if port in master_sets:
                master_sets[port].set_operands([*master_sets[port].operands, *values])
                master_sets[port].attributes.pop(OVERLAY_MARK, None)
            else:
                made(MasterSetOp.make(port, values, self.routes.keep_header.get(End(tile, port))), port, True)
        for port, rules in sorted(switch.rules.items()):
            if port in rule_sets:
                rule_sets[port].attributes.pop(OVERLAY_MARK, None)
            holder = rule_sets.get(port) or made(PacketRulesOp.make(port, ()), port, False)
            _add_to(
                holder.body.block, [PacketRuleOp.make(mask, value, amsels[select]) for mask, value, select in rules]
            )

    def write_wires(self) -> None:
        """aiekit goes by the geometry, but MLIR-AIE's tools follow wires."""
        wires: list[tuple[SSAValue, Bundle, SSAValue, Bundle]] = []
        for tile, box in sorted(self.switchboxes.items()):
            for side in (Bundle.West, Bundle.South):
                if other := self.switchboxes.get(neighbour(tile, side)):
                    wires.append((other.result, OPPOSITE[side], box.result, side))
            if tile.row:
                wires += ((box.tile, bundle, box.result, bundle) for bundle in (Bundle.Core, Bundle.DMA))
            elif mux := self.muxes.get(tile):
                wires.append((mux.result, Bundle.North, box.result, Bundle.South))
                wires.append((box.tile, Bundle.DMA, mux.result, Bundle.DMA))
        there = {(op.source, op.integer("source_bundle"), op.dest) for op in ops_of(self.device.block, WireOp)}
        self.device.append(*(WireOp.make(*wire) for wire in wires if wire[:3] not in there))


def write_routes(device: DeviceOp, routes: Routes, *, circuits: bool = True) -> None:
    """Add the settings. As in MLIR-AIE, the first circuit flow from each source goes and the other flow ops stay.

    Those that stay do no harm: a flow that the settings already carry is not routed again.
    """
    writer = _Writer(device, routes)
    for tile in sorted(routes.switches):
        writer.write(tile, routes.switches[tile])
    writer.write_wires()
    flows = reversed(ops_of(device.block, FlowOp)) if circuits else ()
    for flow in {(tile_of(flow.source), flow.source_port): flow for flow in flows}.values():
        device.block.erase_op(flow)
