"""Write a lowered runtime sequence as a transaction, the instruction stream of npu1 and npu2."""

from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from aiekit.control.npu_ops import commands_of
from aiekit.dialects.scope import Scope
from aiekit.files import write_outputs
from aiekit.formats import hex_text, transaction
from aiekit.passes.selection import chosen_device, chosen_sequence


def run(
    module: ModuleOp,
    *,
    aie_device_name: str = "",
    aie_sequence_name: str = "",
    aie_output_binary: bool = True,
    aie_npu_fold_ddr_addr_offset: bool = True,
    aie_npu_txn_version: str = transaction.VERSION,
    aie_npu_emit_locmap: str = "",
) -> str | bytes:
    device = chosen_device(module, aie_device_name)
    commands = commands_of(chosen_sequence(device, aie_sequence_name).block, Scope(device))
    data = transaction.encode(commands, device.hardware, aie_npu_fold_ddr_addr_offset, aie_npu_txn_version)
    if aie_npu_emit_locmap:
        from aiekit.formats.location_map import location_map

        text = location_map(commands, device.hardware, device.sym_name, aie_npu_txn_version)
        write_outputs({Path(aie_npu_emit_locmap): text})
    return data if aie_output_binary else hex_text.encode(data)
