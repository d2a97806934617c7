"""Lower objectFIFOs to buffers, locks, DMA programs and flows, and their acquires and releases to lock uses."""

from aiekit.array.fifos import lower_fifos
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp, *, packet_sw_objfifos: bool = False) -> None:
    lower_fifos(device, packet_switched=packet_sw_objfifos, as_pass=True).count_in_cores()
