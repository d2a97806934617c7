"""Stream switches, shim multiplexers and cascades."""

from collections.abc import Iterator, Mapping

from xdsl.ir import Operation

from aiekit.commands import MaskWrite, Write
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.routing import ConfigureCascadeOp
from aiekit.dialects.aie.switchbox import ConnectOp, MasterSetOp, PacketRulesOp, ShimMuxOp, SwitchboxOp
from aiekit.dialects.aie.tiles import tile_of
from aiekit.dialects.base import error_at, location_of, ops_of
from aiekit.hardware import registers
from aiekit.hardware.kinds import Bundle, Direction, Port, TileKind

_Settings = Iterator[tuple[registers.Register, dict[str, int]]]

_OVERLAY_MARK = "is_ctrl_pkt_overlay"
_MUX_SELECTS = {Bundle.PLIO: 0, Bundle.DMA: 1, Bundle.NOC: 2}


def _at[T](ports: Mapping[Port, T], port: Port, op: Operation) -> T:
    if port not in ports:
        raise error_at(op, f"this switch has no port {port} in that direction")
    return ports[port]


def _circuit(op: ConnectOp, kind: TileKind) -> _Settings:
    source = _at(registers.switch_inputs(kind), op.source_port, op)
    yield _at(registers.switch_outputs(kind), op.dest_port, op), {"Master_Enable": 1, "Configuration": source.number}
    yield source.config, {"Slave_Enable": 1}


def _packet_output(op: MasterSetOp, kind: TileKind) -> _Settings:
    if len({arbiter for arbiter, _ in op.selects}) != 1:
        raise error_at(op, "an output port takes its packets from exactly one arbiter")
    # A DMA wants the data alone, and a shim tile's DMA lies to the south of its switch.
    to_dma = op.dest_port.bundle is (Bundle.South if kind is TileKind.ShimNOCTile else Bundle.DMA)
    drop = to_dma if op.keep_header is None else not op.keep_header
    choice = op.selects[0][0] | sum({8 << msel for _, msel in op.selects})
    fields = {"Master_Enable": 1, "Packet_Enable": 1, "Drop_Header": drop, "Configuration": choice}
    yield _at(registers.switch_outputs(kind), op.dest_port, op), fields


def _packet_input(op: PacketRulesOp, kind: TileKind) -> _Settings:
    source = _at(registers.switch_inputs(kind), op.source_port, op)
    if len(op.rules) > len(source.rules):
        raise error_at(op, f"a port has room for {len(source.rules)} packet rules, not {len(op.rules)}")
    for rule, register in zip(op.rules, source.rules):
        (mask, value), (arbiter, msel) = rule.pattern, rule.select
        yield source.config, {"Slave_Enable": 1, "Packet_Enable": 1}
        yield register, {"id": value, "mask": mask, "enable": 1, "msel": msel, "arbit": arbiter}


def _switch_writes(device: DeviceOp, overlay: bool) -> Iterator[Write]:
    hardware = device.hardware
    for switch in ops_of(device.block, SwitchboxOp):
        base, kind = hardware.address(switch.position), hardware.kind(switch.position)
        ops = [op for op in switch.block.ops if overlay or _OVERLAY_MARK not in op.attributes]
        for op, settings in (
            *((op, _circuit(op, kind)) for op in ops if isinstance(op, ConnectOp)),
            *((op, _packet_output(op, kind)) for op in ops if isinstance(op, MasterSetOp)),
            *((op, _packet_input(op, kind)) for op in ops if isinstance(op, PacketRulesOp)),
        ):
            location = location_of(op)
            for register, fields in settings:
                yield Write(base + register.offset, register.pack(location, **fields), location)


def _mux_writes(device: DeviceOp) -> Iterator[MaskWrite]:
    for mux in ops_of(device.block, ShimMuxOp):
        for op in ops_of(mux.block, ConnectOp):
            inward = op.dest_port.bundle is Bundle.North
            north, outer = (op.dest_port, op.source_port) if inward else (op.source_port, op.dest_port)
            register = registers.shim_mux(Direction.MM2S if inward else Direction.S2MM)
            field = register.fields.get(f"South{north.channel}")
            if field is None or north.bundle is not Bundle.North or outer.bundle not in _MUX_SELECTS:
                raise error_at(op, f"a shim multiplexer cannot join {op.source_port} to {op.dest_port}")
            address = device.hardware.address(mux.position, register.offset)
            yield MaskWrite(address, field.place(_MUX_SELECTS[outer.bundle]), field.mask, location_of(op))


def settings(device: DeviceOp, overlay: bool) -> Iterator[Write | MaskWrite]:
    yield from _switch_writes(device, overlay)
    yield from _mux_writes(device)
    register = registers.core_register("Accumulator_Control")
    for op in ops_of(device.block, ConfigureCascadeOp):
        source, target = op.sides
        word = register.pack(Input=source is Bundle.West, Output=target is Bundle.East)
        yield Write(device.hardware.address(tile_of(op.tile), register.offset), word, location_of(op))


def disconnections(device: DeviceOp) -> Iterator[Write | MaskWrite]:
    used = {write.address: write.location for write in _switch_writes(device, overlay=True)}
    yield from (Write(address, 0, location) for address, location in used.items())
    yield from (MaskWrite(write.address, 0, write.mask, write.location) for write in _mux_writes(device))
