"""Replace each packet broadcast with one packet flow per id."""

from aiekit.array.multicast import lower_broadcast_packets
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp) -> None:
    lower_broadcast_packets(device)
