"""Cut control packets into packets of at most four words."""

from aiekit.control.npu_ops import command_of, ops_for
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex.control_packet import NpuControlPacketOp
from aiekit.dialects.base import replace, walk
from aiekit.dialects.scope import Scope
from aiekit.formats.control_packets import PAYLOAD_BYTES
from aiekit.passes.configuration import legal


def run(device: DeviceOp) -> None:
    scope = Scope(device)
    for op in walk(device):
        if isinstance(op, NpuControlPacketOp) and len(op.payload) > PAYLOAD_BYTES and (packet := command_of(op, scope)):
            replace(op, ops_for(legal([packet])))
