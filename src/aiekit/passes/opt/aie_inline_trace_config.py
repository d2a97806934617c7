"""Replace each start of a trace with its register writes."""

from aiekit.array.trace.writes import inline_configs
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    inline_configs(device)
