"""Turn each trace into the register fields that set its unit up."""

from aiekit.array.trace.fields import traces_to_configs
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    traces_to_configs(device)
