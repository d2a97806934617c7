"""A trace's register fields become whole register values, and those become writes where a sequence starts the trace."""

from xdsl.dialects.builtin import IntegerAttr, StringAttr

from aiekit.array.trace.fields import start_ops
from aiekit.array.trace.unit import Unit
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.tiles import tile_of
from aiekit.dialects.aie.trace import TraceConfigOp, TraceRegOp, TraceUnit
from aiekit.dialects.aie.trace_events import TraceEventAttr
from aiekit.dialects.base import error_at, int_attr, location_of, note_at, ops_of
from aiekit.hardware.kinds import Bundle, Port
from aiekit.hardware.switches import port_index

_WORD = 0xFFFFFFFF
_BUNDLES = {bundle.name.lower(): bundle for bundle in Bundle} | {"ctrl": Bundle.TileControl}


def _unit(config: TraceConfigOp, device: DeviceOp) -> Unit:
    return Unit(device.hardware, tile_of(config.tile), config.integer("packet_type") == TraceUnit.mem)


def _number(op: TraceRegOp, unit: Unit, numbers: dict[str | None, int]) -> int:
    """A field's value. `numbers` holds the other fields that are plain numbers, where a port finds its side."""
    if isinstance(op.value, IntegerAttr):
        return op.integer("value") & _WORD
    text = op.value.data
    bundle, colon, channel = text.partition(":")
    if "::" in text or not colon:
        return unit.event(TraceEventAttr(text).event, op)
    master = bool(numbers.get((op.text("field") or "").removesuffix("ID") + "Master_Slave"))
    ports = (Port(known, number) for name, known in _BUNDLES.items() if name == bundle.lower() for number in range(8))
    port = next((port for port in ports if str(port.channel) == channel), None)
    index = None if port is None else port_index(unit.hardware, unit.tile, port, master)
    if index is None:
        raise error_at(op, f"the switch of tile {unit.tile} has no {'output' if master else 'input'} '{text}'")
    return index


def _place(op: TraceRegOp, unit: Unit, numbers: dict[str | None, int]) -> None:
    """Trade a field's name for its mask."""
    register = unit.register(op.reg_name.data, op)
    field = register.fields.get(op.text("field") or "")
    if field is None:
        raise error_at(op, f"{register.name} has the fields {', '.join(register.fields)}, but no {op.text('field')}")
    op.value = int_attr(field.place(_number(op, unit, numbers), location_of(op)))
    op.mask, op.field = int_attr(field.mask), None


def _is_wired_input(op: TraceRegOp) -> bool:
    """The third combo event always combines the other two. Its inputs have no fields, and must not take theirs."""
    named = op.value.data if isinstance(op.value, TraceEventAttr | StringAttr) else ""
    return op.reg_name.data == "Combo_event_inputs" and "COMBO_EVENT" in named


def _merge(op: TraceRegOp, first: TraceRegOp) -> None:
    if op.integer("mask") & first.integer("mask"):
        raise error_at(op, f"this sets bits of {op.reg_name.data} that are already set", note_at(first, "from here on"))
    first.value = int_attr(first.integer("value") | op.integer("value"))
    first.mask = int_attr(first.integer("mask") | op.integer("mask"))
    comment = " + ".join(filter(None, (first.text("comment"), op.text("comment"))))
    first.comment = StringAttr(comment) if comment else None


def pack_fields(device: DeviceOp) -> None:
    for config in ops_of(device.block, TraceConfigOp):
        unit, body = _unit(config, device), config.body.block
        ops = ops_of(body, TraceRegOp)
        numbers = {op.text("field"): op.integer("value") for op in ops if isinstance(op.value, IntegerAttr)}
        set_fields = {op.field for op in ops if not _is_wired_input(op)}
        registers: dict[str, TraceRegOp] = {}
        for op in ops:
            if _is_wired_input(op) and op.field in set_fields:
                body.erase_op(op)
                continue
            if op.field is not None and op.mask is None:
                _place(op, unit, numbers)
            if op.mask is not None and (first := registers.setdefault(op.reg_name.data.lower(), op)) is not op:
                _merge(op, first)
                body.erase_op(op)


def inline_configs(device: DeviceOp) -> None:
    configs = {config.text("sym_name"): config for config in ops_of(device.block, TraceConfigOp)}
    for start in start_ops(device):
        config, block = configs.get(start.text("trace_config")), start.parent
        assert block is not None
        if config is None:
            raise error_at(start, f"this device has no trace configuration {start.trace_config}")
        unit = _unit(config, device)
        for op in ops_of(config.body.block, TraceRegOp):
            if op.field is not None:
                raise error_at(config, "this trace's fields are not packed yet: run --aie-trace-pack-reg-writes first")
            block.insert_ops_before(
                unit.write(unit.register(op.reg_name.data, op), op.integer("value"), origin=op), start
            )
        block.erase_op(start)
