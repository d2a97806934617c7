"""Give an address to each buffer that has none: bank-aware, or failing that basic-sequential."""

from aiekit.array.buffers import assign_buffer_addresses
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp, *, alloc_scheme: str = "") -> None:
    assign_buffer_addresses(device, alloc_scheme)
