"""In each core, replace locks by the ids under which that core knows them."""

from aiekit.cores.lowering import localize_locks
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    localize_locks(device)
