"""Replace each load of a device by a reset and that device's writes, or its control packets with ctrl-pkt."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.commands import LoadPdi
from aiekit.control.configuration import elf_programs
from aiekit.control.npu_ops import command_of, ops_for
from aiekit.control.payloads import Payloads
from aiekit.control.reloads import LoadExpander
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex.loading import ExpandMode, NpuLoadPdiOp
from aiekit.dialects.base import ops_of, replace, walk
from aiekit.dialects.scope import Scope
from aiekit.passes.configuration import legal


def run(module: ModuleOp, *, ctrl_pkt: bool = False) -> None:
    expander = LoadExpander(module, elf_programs, ExpandMode.ctrlpkt if ctrl_pkt else ExpandMode.write32)
    for device in ops_of(module.body.block, DeviceOp):
        assert device.block.first_op is not None
        scope, payloads = Scope(device), Payloads(device.block.first_op, "loadpdi_")
        for op in [op for op in walk(device) if isinstance(op, NpuLoadPdiOp)]:
            load = command_of(op, scope)
            if isinstance(load, LoadPdi) and (commands := expander.expand(load)):
                replace(op, ops_for(legal(commands), payloads))
