"""The device's tile ops: one for each tile in use, and the ops that sit on them."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.tiles import TileElement, TileOp
from aiekit.dialects.base import error_at, located, note_at, ops_of, walk
from aiekit.dialects.scope import Scope
from aiekit.hardware.devices import device_named
from aiekit.hardware.kinds import Tile


def ensure_device(module: ModuleOp) -> None:
    """Wrap a design that names no device in an xcvc1902, the only device there was when such designs were written."""
    ops = list(module.body.block.ops)
    if not any(isinstance(op, DeviceOp) for op in ops):
        device = located(DeviceOp.make(device_named("xcvc1902")), module)
        device.append(*map(module.body.block.detach_op, ops))
        module.body.block.add_op(device)
        device.check(Scope(device))


def tidy_tiles(device: DeviceOp) -> None:
    """Leave one op for each tile that is used. An op that is left gets the tile configured."""
    kept: dict[Tile, TileOp] = {}
    for op in ops_of(device.block, TileOp):
        if op.result.first_use is not None:
            first = kept.setdefault(op.tile, op)
            if first is op:
                continue
            merge_settings(op, first)
            op.result.replace_all_uses_with(first.result)
        device.block.erase_op(op)


def merge_settings(source: TileOp, target: TileOp) -> None:
    for theirs, ours in ((source.properties, target.properties), (source.attributes, target.attributes)):
        for name, value in theirs.items():
            if ours.setdefault(name, value) != value:
                message = f"tile {target.tile} is declared twice, with different values of '{name}'"
                raise error_at(source, message, note_at(target, "the other declaration is here"))


def elements_of[ElementT: TileElement](device: DeviceOp, kind: type[ElementT]) -> list[ElementT]:
    """The device's buffers or locks in text order. Few designs nest any in a core or DMA, and only those are walked."""
    block = device.block
    users = (use.operation for tile in ops_of(block, TileOp) for use in tile.result.uses)
    if any(user.parent is not block and isinstance(user, kind) for user in users):
        return [op for op in walk(device) if isinstance(op, kind)]
    return ops_of(block, kind)


def by_tile[ElementT: TileElement](elements: list[ElementT]) -> dict[Tile, list[ElementT]]:
    grouped: dict[SSAValue, list[ElementT]] = {}
    for element in elements:
        grouped.setdefault(element.operands[0], []).append(element)
    found: dict[Tile, list[ElementT]] = {}
    for group in grouped.values():
        found.setdefault(group[0].position, []).extend(group)
    return found
