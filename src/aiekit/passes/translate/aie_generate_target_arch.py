"""Name the architecture of the device's cores."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.base import ops_of
from aiekit.passes.selection import chosen_device


def run(module: ModuleOp, *, aie_device_name: str = "") -> str:
    if not aie_device_name and not ops_of(module.body.block, DeviceOp):
        return "AIE\n"  # as for the xcvc1902, which ops outside any device are taken to be for
    hardware = chosen_device(module, aie_device_name).hardware
    return "AIE\n" if hardware.is_aie1 else f"{hardware.architecture.name}\n"
