"""Turn each block write into a control packet. Writes of single registers stay in the instruction stream."""

from aiekit.control.npu_ops import command_of, ops_for
from aiekit.control.packets.whole_writes import blocks_as_packets
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex.npu import NpuBlockWriteOp
from aiekit.dialects.base import replace, walk
from aiekit.dialects.scope import Scope


def run(device: DeviceOp) -> None:
    scope = Scope(device)
    for op in walk(device):
        if isinstance(op, NpuBlockWriteOp) and (write := command_of(op, scope)):
            replace(op, ops_for(blocks_as_packets([write])))
