"""Brings a design for an earlier MLIR-AIE up to date, where one op cannot do that as it is read."""

from itertools import accumulate
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.ir import Operation, OpResult

from aiekit.diagnostics import warn
from aiekit.dialects.aie.core import EARLIER_ELF, CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.tiles import TileIndex, TileOp
from aiekit.dialects.base import AieOp, int_attr, location_of, ops_of, walk

# Marks a link that was written without offsets, until its device has been read.
IMPLIED_OFFSETS = "implied_offsets"
_BUS_BYTES = 32


def upgrade_device(device: DeviceOp) -> None:
    """What is needed to read the device at all."""
    ops = list(device.block.ops)
    _give_allocations_tiles(device, ops)
    if links := [op for op in ops if IMPLIED_OFFSETS in op.attributes]:
        fifos = {op.properties["sym_name"]: op for op in ops if op.name == "aie.objectfifo"}
        for link in links:
            _lay_parts_end_to_end(link, fifos)


def _give_allocations_tiles(device: DeviceOp, ops: list[Operation]) -> None:
    """In 2025 a shim allocation named a column, and shared its name with an otherwise unused `memref.global`."""
    used = ((op, op.operands[0]) for op in ops if op.name == "aie.shim_dma_allocation")
    owners = ((op, tile.op) for op, tile in used if isinstance(tile, OpResult))
    older = {op: tile.tile for op, tile in owners if isinstance(tile, TileOp) and tile.parent is None}
    if not older:
        return
    tiles = TileIndex(device)
    first_users = {tile: op for op, tile in reversed(older.items())}
    for op, tile in older.items():
        op.set_operands([(tiles.before(op, tile) if first_users[tile] is op else tiles.get(tile)).result])
    names = {op.properties.get("sym_name") for op in older}
    for op in ops:
        if op.name == "memref.global" and op.properties.get("sym_name") in names:
            device.block.erase_op(op)
        # The allocator of that time packed buffers without aligning them.
        elif isinstance(op, AieOp) and op.name == "aie.buffer" and op.integer("address") % _BUS_BYTES:
            op.properties["aligned"] = int_attr(0, 1)


def _lay_parts_end_to_end(link: Any, fifos: dict[Any, Any]) -> None:
    """Until August 2024 the parts of a join or distribute followed one another."""
    del link.attributes[IMPLIED_OFFSETS]
    for side, offsets in (("fifoIns", "src_offsets"), ("fifoOuts", "dst_offsets")):
        parts = [fifos.get(name.root_reference) for name in link.properties[side]]
        if len(parts) > 1 and None not in parts:
            lengths = (part.memref.element_count() for part in parts[:-1] if part)
            link.properties[offsets] = ArrayAttr(int_attr(start, 64) for start in accumulate(lengths, initial=0))


def upgrade_design(module: ModuleOp) -> None:
    """What only a whole design allows: today these forms are errors, or mean something else."""
    for device in ops_of(module.body.block, DeviceOp):
        ops = list(device.block.ops)
        named = [op for op in ops if type(op) is CoreOp and "elf_file" in op.properties]
        if built := [core for core in named if core.body.blocks and not core.is_empty]:
            message = "this core has a body, so its elf_file is taken as the name of an earlier build's output"
            warn(f"{message}: remove the attribute, or the body to run that file", location_of(built[0]))
            for core in built:
                core.attributes[EARLIER_ELF] = core.properties.pop("elf_file")
        if all(op.name != "aie.runtime_sequence" for op in ops):
            for op in ops:
                if op.name == "func.func" and any(inner.name.startswith("aiex.npu.") for inner in walk(op)):
                    from aiekit.dialects.aiex.older import upgrade_function

                    upgrade_function(op)
