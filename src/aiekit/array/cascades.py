"""Cascade flows become each core's choice of where its cascade comes in and goes out."""

from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.routing import CascadeFlowOp, ConfigureCascadeOp
from aiekit.dialects.aie.tiles import tile_of
from aiekit.dialects.base import error_at, located, note_at, ops_of
from aiekit.hardware.kinds import Bundle, Tile
from aiekit.hardware.switches import OPPOSITE, neighbour


def _direction(flow: CascadeFlowOp) -> Bundle:
    source, dest = map(tile_of, flow.operands)
    for side in (Bundle.South, Bundle.East):
        if neighbour(source, side) == dest:
            return side
    raise error_at(flow, f"a cascade runs south or east, and cannot go from {source} to {dest}")


def _claim(uses: dict[Tile, CascadeFlowOp], tile: Tile, flow: CascadeFlowOp, what: str) -> None:
    first = uses.setdefault(tile, flow)
    if _direction(first) != _direction(flow):
        raise error_at(flow, f"tile {tile} has only one cascade {what}", note_at(first, "this flow uses it too"))


def lower_cascade_flows(device: DeviceOp) -> None:
    flows = ops_of(device.block, CascadeFlowOp)
    if flows and device.hardware.is_aie1:
        raise error_at(flows[0], f"the cascades of {device.hardware.name} cannot be configured")
    inputs: dict[Tile, CascadeFlowOp] = {}
    outputs: dict[Tile, CascadeFlowOp] = {}
    for flow in flows:
        _claim(outputs, tile_of(flow.source_tile), flow, "output")
        _claim(inputs, tile_of(flow.dest_tile), flow, "input")
    ends = {value: flow for flow in flows for value in flow.operands}
    for value in [result for op in device.block.ops for result in op.results if result in ends] if ends else ():
        tile = tile_of(value)
        input_side = OPPOSITE[_direction(inputs[tile])] if tile in inputs else Bundle.North
        output_side = _direction(outputs[tile]) if tile in outputs else Bundle.South
        device.append(located(ConfigureCascadeOp.make(value, input_side, output_side), ends[value]))
    for flow in flows:
        device.block.erase_op(flow)
