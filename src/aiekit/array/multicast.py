"""`aiex.multicast` and `aiex.broadcast_packet` become plain flows."""

from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.routing import FlowOp, PacketFlowOp, PortOp
from aiekit.dialects.base import AieOp, error_at, located, ops_of


def _named(device: DeviceOp, name: str) -> list[PortOp]:
    """Found by name, so that a design without these ops never imports them."""
    return [op for op in device.block.ops if op.name == name and isinstance(op, PortOp)]


def lower_multicasts(device: DeviceOp) -> None:
    for source in _named(device, "aiex.multicast"):
        for dest in ops_of(source.regions[0].block, PortOp):
            device.append(located(FlowOp.make(source.tile, source.port, dest.tile, dest.port), dest))
        device.block.erase_op(source)


def lower_broadcast_packets(device: DeviceOp) -> None:
    for source in _named(device, "aiex.broadcast_packet"):
        for group in [op for op in ops_of(source.regions[0].block, AieOp) if op.regions]:
            dests = [(dest.tile, dest.port) for dest in ops_of(group.regions[0].block, PortOp)]
            if not dests:
                raise error_at(group, "aiex.bp_id needs at least one aiex.bp_dest")
            flow = PacketFlowOp.make(group.integer("ID"), [(source.tile, source.port)], dests)
            device.block.insert_op_after(located(flow, group), source)
        device.block.erase_op(source)
