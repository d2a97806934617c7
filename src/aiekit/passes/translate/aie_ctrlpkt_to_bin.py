"""Write the control packets of a runtime sequence as the bytes that a shim DMA sends."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.control.npu_ops import READERS, command_of
from aiekit.control.packets.delivery import encode_packets, overlay_channels
from aiekit.diagnostics import warn
from aiekit.dialects.aiex.control_packet import NpuControlPacketOp
from aiekit.dialects.base import error_at, location_of, walk
from aiekit.dialects.scope import Scope
from aiekit.formats import hex_text
from aiekit.passes.selection import chosen_device, chosen_sequence


def run(
    module: ModuleOp, *, aie_device_name: str = "", aie_sequence_name: str = "", aie_output_binary: bool = True
) -> str | bytes:
    device = chosen_device(module, aie_device_name)
    sequence, scope = chosen_sequence(device, aie_sequence_name), Scope(device)
    packets, others = [], []
    for op in walk(sequence):
        if isinstance(op, NpuControlPacketOp) and (packet := command_of(op, scope)):
            if op.parent is not sequence.block:
                raise error_at(op, "a control packet must lie directly in its runtime sequence")
            packets.append(packet)
        elif op.name in READERS:
            others.append(op)
    if others and not overlay_channels(device):
        hint = "--convert-aie-to-control-packets makes packets of a whole configuration"
        warn(
            f"{len(others)} commands, from this one on, are not packets and are left out; {hint}",
            location_of(others[0]),
        )
    data = encode_packets(packets, device).data
    return data if aie_output_binary else hex_text.encode(data)
