"""Give each tile the packet id of its controller."""

from aiekit.array.overlay import assign_controller_ids
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp, *, column_wise_unique_ids: bool = True) -> None:
    assign_controller_ids(device, column_wise_unique_ids)
