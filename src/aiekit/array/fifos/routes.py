"""Turns routes into flows, once the FIFOs have their channels: each endpoint takes one that is left."""

from collections import Counter

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Operation, SSAValue

from aiekit.array.fifos.channels import Claim, holder_note, holders_of, unused_packet_ids
from aiekit.array.fifos.references import naming_ops
from aiekit.dialects.aie.attributes import NO_PACKET_ID, PacketInfo, PacketInfoAttr
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import DMAChannel, DMAEngine, ShimDMAAllocationOp
from aiekit.dialects.aie.dma_bd import DMABDPACKETOp
from aiekit.dialects.aie.endpoints import RouteEndpointOp, RouteOp, routes_of
from aiekit.dialects.aie.routing import FlowOp, PacketFlowOp
from aiekit.dialects.aie.tiles import tile_of
from aiekit.dialects.aiex.tasks import DMAConfigureTaskForOp, DMAConfigureTaskOp
from aiekit.dialects.base import erase, error_at, int_attr, located, ops_of, replace
from aiekit.dialects.construct import insert_before
from aiekit.dialects.scope import Scope
from aiekit.hardware.devices import LARGEST_PACKET_ID
from aiekit.hardware.kinds import Bundle, Direction, Port


def pinned_claims(device: DeviceOp) -> list[Claim]:
    """The channels that endpoints name, which no FIFO may take."""
    return [
        (end, end.tile, uses[0][1], Port(end.port_bundle, end.integer("channelIndex")))
        for end, uses in routes_of(Scope(device)).items()
        if end.channelIndex is not None
    ]


def lower_routes(device: DeviceOp) -> None:
    lowering = _Lowering(device)
    lowering.choose_packet_ids()
    lowering.choose_channels()
    for route in ops_of(device.block, RouteOp):
        insert_before([located(flow, route) for flow in lowering.flows(route)], route)
    for end in lowering.uses:
        lowering.connect(end)
    for op in list(naming_ops(device.block)):
        if isinstance(op, DMAConfigureTaskForOp):
            lowering.place_task(op)
    for op in (*ops_of(device.block, RouteOp), *ops_of(device.block, RouteEndpointOp)):
        erase(op)
    for engine in ops_of(device.block, DMAEngine):
        engine.check(lowering.scope)


class _Lowering:
    def __init__(self, device: DeviceOp) -> None:
        self.device, self.hardware, self.scope = device, device.hardware, Scope(device)
        self.uses = routes_of(self.scope)
        self.directions = {end: uses[0][1] for end, uses in self.uses.items()}
        self.channels: dict[RouteEndpointOp, int] = {}
        self.starts: dict[str | None, list[DMAChannel]] = {}
        # The descriptors that each tile runs on its even channels, and on its odd ones.
        self.load: Counter[tuple[SSAValue, int]] = Counter()
        for engine in ops_of(device.block, DMAEngine):
            for start in engine.channels:
                self.starts.setdefault(start.text("endpoint"), []).append(start)
                if start.endpoint is None:
                    self.load[engine.tile, start.channel % 2] += len(start.descriptors)

    def choose_packet_ids(self) -> None:
        packets = {route: route.packet.data for route in ops_of(self.device.block, RouteOp) if route.packet}
        fresh = unused_packet_ids(list(self.device.block.ops))
        for route, packet in packets.items():
            if packet.pkt_id == NO_PACKET_ID:
                if (number := next(fresh, None)) is None:
                    raise error_at(route, f"the packet ids, 0 to {LARGEST_PACKET_ID}, have run out")
                route.packet = PacketInfoAttr(packet._replace(pkt_id=number))

    def choose_channels(self) -> None:
        """A memory tile's even and odd channels have descriptors of their own, so the emptier side is taken."""
        holders = holders_of(self.device.block.ops)
        for end in sorted(self.uses, key=lambda end: end.channelIndex is None):
            tile, direction, pinned = tile_of(end.tile), self.directions[end], end.optional_integer("channelIndex")
            held = holders.setdefault((tile, end.port_bundle, direction), {})
            free = [n for n in range(end.channel_count(self.scope)) if pinned in (None, n) and n not in held]
            if pinned is not None and isinstance(held.get(pinned), DMAEngine | ShimDMAAllocationOp):
                free = [pinned]  # the program at this end names it by its number
            if not free:
                what = f"{direction.name} channel"
                notes = (holder_note(held[n], what, n) for n in sorted(held) if pinned in (None, n))
                raise error_at(end, f"tile {tile} has no free {what} for {end.label}", *notes)
            if self.hardware.is_memory(tile):
                free = [n for _, n in sorted((self.load[end.tile, n % 2], n) for n in free)]
            self.channels[end], held[free[0]] = free[0], end
            starts = self.starts.get(end.text("sym_name"), ())
            self.load[end.tile, free[0] % 2] += sum(len(start.descriptors) for start in starts)

    def flows(self, route: RouteOp) -> list[Operation]:
        sources, dests = (
            [(end.tile, Port(end.port_bundle, self.channels[end])) for end in route.ends(direction, self.scope)]
            for direction in (Direction.MM2S, Direction.S2MM)
        )
        if route.packet is None:
            return [FlowOp.make(*sources[0], *dest) for dest in dests]
        flow = PacketFlowOp.make(route.packet.data.pkt_id, sources, dests)
        if route.keep_pkt_header is not None:
            flow.properties["keep_pkt_header"] = int_attr(1, 1)
        return [flow]

    def header(self, end: RouteEndpointOp) -> PacketInfo | None:
        """What an endpoint's descriptors are to send first, unless they say so themselves."""
        (route, direction), *others = self.uses[end]
        packet = end.packet or (route.packet if direction is Direction.MM2S and not others else None)
        return None if packet is None else packet.data

    def connect(self, end: RouteEndpointOp) -> None:
        """Give the channel to the DMA programs that name it and, on a shim tile, to runtime sequences."""
        name, header = end.text("sym_name") or "", self.header(end)
        for start in self.starts.get(name, ()):
            del start.properties["endpoint"]
            start.properties["channel_index"] = int_attr(self.channels[end])
            for op in start.descriptors:
                if header and op.packet is None and op.parent and not ops_of(op.parent, DMABDPACKETOp):
                    op.packet = PacketInfoAttr(header)
        if end.port_bundle is Bundle.DMA and self.hardware.is_shim(tile_of(end.tile)):
            allocation = ShimDMAAllocationOp.make(
                name, end.tile, self.directions[end], self.channels[end], False, header
            )
            allocation.attributes.update(end.attributes | {"fifo_name": end.fifoName or StringAttr(name)})
            insert_before([located(allocation, end)], end)

    def place_task(self, op: DMAConfigureTaskForOp) -> None:
        """Only a shim's channel has an allocation for a task to name."""
        end = self.scope.symbols.get(op.text("alloc") or "")
        if not isinstance(end, RouteEndpointOp) or self.hardware.is_shim(tile_of(end.tile)):
            return
        if end not in self.uses or end.port_bundle is not Bundle.DMA:
            raise error_at(op, f"{end.label} is not a DMA channel that a route names")
        properties: dict[str, Attribute] = {name: value for name, value in op.properties.items() if name != "alloc"}
        properties |= {"direction": int_attr(self.directions[end]), "channel": int_attr(self.channels[end])}
        if header := self.header(end):
            properties["packet"] = PacketInfoAttr(header)
        task = located(DMAConfigureTaskOp.make(end.tile, list(op.operands), properties, op.detach_region(0)), op)
        task.attributes.update(op.attributes)
        replace(op, [task], task.results)
