"""Write a runtime sequence of register writes as one CDO, which undoes `aiekit disasm`."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.control.npu_ops import commands_of
from aiekit.dialects.scope import Scope
from aiekit.formats import cdo
from aiekit.passes.selection import chosen_device, chosen_sequence


def run(module: ModuleOp, *, aie_device_name: str = "", aie_sequence_name: str = "") -> bytes:
    device = chosen_device(module, aie_device_name)
    return cdo.encode(commands_of(chosen_sequence(device, aie_sequence_name).block, Scope(device)))
