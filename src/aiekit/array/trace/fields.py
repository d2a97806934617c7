"""Each `aie.trace` becomes an `aie.trace.config`: the register fields that set its unit up."""

from collections.abc import Iterator

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Block, Operation, Region

from aiekit.array.trace.unit import Unit
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp, EndOp
from aiekit.dialects.aie.tiles import tile_of
from aiekit.dialects.aie.trace import (
    EdgeTrigger,
    TraceComboEventOp,
    TraceConfigOp,
    TraceEdgeEventOp,
    TraceEventOp,
    TraceModeOp,
    TraceOp,
    TracePacketOp,
    TracePortOp,
    TraceRegOp,
    TraceStartConfigOp,
    TraceStartEventOp,
    TraceTrigger,
    TraceUnit,
)
from aiekit.dialects.aie.trace_events import TraceEventAttr
from aiekit.dialects.base import error_at, int_attr, located, note_at, ops_of, walk
from aiekit.dialects.scope import Scope
from aiekit.hardware.kinds import TileKind


def start_ops(device: DeviceOp) -> list[TraceStartConfigOp]:
    return [op for op in walk(device, prune=(CoreOp,)) if isinstance(op, TraceStartConfigOp)]


def _field(origin: Operation, register: str, field: str, value: int | Attribute, comment: str) -> TraceRegOp:
    properties = {"reg_name": StringAttr(register), "field": StringAttr(field), "comment": StringAttr(comment)}
    value = int_attr(value) if isinstance(value, int) else value
    return located(TraceRegOp.create(properties={**properties, "value": value}), origin)


def _derived_events(body: Block) -> Iterator[TraceRegOp]:
    for combo in ops_of(body, TraceComboEventOp):
        slot = combo.integer("slot")
        for field, event, letter in zip("CD" if slot == 1 else "AB", (combo.first, combo.second), "AB", strict=True):
            yield _field(combo, "Combo_event_inputs", f"event{field}", event, f"combo{slot} event{letter}")
        yield _field(combo, "Combo_event_control", f"combo{slot}", combo.logic, f"combo{slot} logic")
    for edge in ops_of(body, TraceEdgeEventOp):
        slot, register = edge.integer("slot"), "Edge_Detection_event_control"
        yield _field(edge, register, f"Edge_Detection_Event_{slot}", edge.event, f"edge{slot} source")
        for trigger in (EdgeTrigger.RISING, EdgeTrigger.FALLING):
            field, enabled = f"Edge_Detection_{slot}_Trigger_{trigger.name.title()}", edge.integer("trigger") & trigger
            yield _field(edge, register, field, bool(enabled), f"edge{slot} {trigger.name.lower()}")


def _controls(body: Block, unit: Unit) -> Iterator[TraceRegOp]:
    for op in body.ops:
        if isinstance(op, TraceTrigger):
            when = "start" if isinstance(op, TraceStartEventOp) else "stop"
            event = unit.broadcast(op.integer("broadcast"), op) if op.event is None else unit.event(op.event.event, op)
            yield _field(op, "Trace_Control0", f"Trace_{when.title()}_Event", event, f"{when} event")
        elif isinstance(op, TraceModeOp) and unit.kind is TileKind.CoreTile and not unit.memory_module:
            yield _field(op, "Trace_Control0", "Mode", op.mode, "trace mode")
        elif isinstance(op, TraceModeOp) and op.integer("mode"):
            raise error_at(op, f"{unit} has no program counter, so its only mode is Event-Time")
        elif isinstance(op, TracePacketOp):
            if op.id is None:
                raise error_at(op, "this trace has no packet id yet: run --aie-insert-trace-flows first")
            yield _field(op, "Trace_Control1", "ID", op.id, "packet ID")
            yield _field(op, "Trace_Control1", "Packet_Type", op.type, "packet type")


def _slots(body: Block) -> Iterator[TraceRegOp]:
    for port in ops_of(body, TracePortOp):
        slot = port.integer("slot")
        register, name = f"Stream_Switch_Event_Port_Selection_{slot // 4}", str(port.watched).replace(" ", "")
        yield _field(port, register, f"Port_{slot}_ID", StringAttr(name), f"port {slot} ID")
        yield _field(port, register, f"Port_{slot}_Master_Slave", port.is_master, f"port {slot} master/slave")
    for slot, op in enumerate(ops_of(body, TraceEventOp)):
        yield _field(op, f"Trace_Event{slot // 4}", f"Trace_Event{slot}", op.event, op.event.event)


def _config(trace: TraceOp, device: DeviceOp) -> TraceConfigOp:
    body = trace.body.block
    packet_type = trace.packet.integer("type") if trace.packet else TraceUnit.core
    unit = Unit(device.hardware, tile_of(trace.tile), packet_type == TraceUnit.mem)
    fields = [*_derived_events(body), *_controls(body, unit), *_slots(body)]
    for field in fields:
        if isinstance(field.value, TraceEventAttr):
            unit.event(field.value.event, field)
    properties = {"sym_name": StringAttr(f"{trace.sym_name.data}_config"), "packet_type": int_attr(packet_type)}
    region = Region(Block([*fields, EndOp.create()]))
    return located(TraceConfigOp.create(operands=[trace.tile], properties=properties, regions=[region]), trace)


def traces_to_configs(device: DeviceOp) -> None:
    symbols = Scope(device).symbols
    renamed: dict[str | None, SymbolRefAttr] = {}
    for trace in ops_of(device.block, TraceOp):
        config = _config(trace, device)
        name = config.sym_name.data
        if name in symbols and not isinstance(symbols[name], TraceOp):
            raise error_at(trace, f"this trace needs the name @{name}", note_at(symbols[name], "which is taken here"))
        renamed[trace.sym_name.data] = SymbolRefAttr(name)
        device.block.insert_op_after(config, trace)
        device.block.erase_op(trace)
    for start in start_ops(device) if renamed else ():
        start.trace_config = renamed.get(start.text("trace_config"), start.trace_config)
