"""List the shim DMA allocations as JSON, each with its column, channel and direction."""

import json

from xdsl.dialects.builtin import ModuleOp

from aiekit.dialects.aie.dma import ShimDMAAllocationOp
from aiekit.dialects.base import ops_of
from aiekit.passes.selection import chosen_device


def run(module: ModuleOp, *, aie_device_name: str = "") -> str:
    allocations = {
        op.sym_name.data: {
            "channelDir": op.integer("channel_dir"),
            "channelIndex": op.integer("channel_index"),
            "col": op.position.col,
        }
        for op in ops_of(chosen_device(module, aie_device_name).block, ShimDMAAllocationOp)
    }
    return json.dumps(allocations, indent=2, sort_keys=True) + "\n"
