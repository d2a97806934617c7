"""The device and the sequence that a translation's flags choose."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import error_at, note_at, ops_of


def chosen_device(module: ModuleOp, name: str) -> DeviceOp:
    """With no name, @main."""
    devices = ops_of(module.body.block, DeviceOp)
    for device in devices:
        if device.sym_name == (name or "main"):
            return device
    notes = (note_at(device, f"--aie-device-name={device.sym_name} chooses this one") for device in devices)
    raise error_at(module, f"there is no device @{name or 'main'}", *notes)


def chosen_sequence(device: DeviceOp, name: str) -> RuntimeSequenceOp:
    """With no name, the first."""
    sequences = ops_of(device.block, RuntimeSequenceOp)
    for sequence in sequences:
        if name in ("", sequence.sym_name.data):
            return sequence
    notes = (note_at(op, f"--aie-sequence-name={op.sym_name.data} chooses this one") for op in sequences)
    raise error_at(device, f"@{device.sym_name} has no runtime sequence" + (name and f" @{name}"), *notes)
