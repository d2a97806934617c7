"""Brings a device of an earlier MLIR-AIE release up to date, where one op cannot do that as it is read."""

from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.tiles import TileIndex, TileOp


def upgrade_device(device: DeviceOp) -> None:
    """In 2025 a shim allocation named a column, and shared its name with an otherwise unused `memref.global`."""
    ops = list(device.block.ops)
    tiles_used = ((op, op.operands[0].owner) for op in ops if op.name == "aie.shim_dma_allocation")
    older = {op: tile.tile for op, tile in tiles_used if isinstance(tile, TileOp) and tile.parent is None}
    if not older:
        return
    tiles = TileIndex(device)
    for op, tile in older.items():
        op.operands = [tiles.before(op, tile).result]
    names = {op.properties.get("sym_name") for op in older}
    for op in ops:
        if op.name == "memref.global" and op.properties.get("sym_name") in names:
            device.block.erase_op(op)
