"""Ops that act, written where neither a core nor the controller would ever run them."""

from aiekit.diagnostics import warn
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import DMAEngine
from aiekit.dialects.base import location_of, walk

# By the start of the name.
_ACTIONS = (
    *("aiex.npu.", "aiex.control_packet", "aie.trace.start_config", "aie.put_", "aie.get_", "aie.event", "func.call"),
    *("memref.store", "memref.copy", "affine.store", "affine.for", "vector.store", "vector.transfer_write", "scf."),
)


def warn_of_strays(device: DeviceOp) -> None:
    for outer in device.block.ops:
        for op in walk(outer) if isinstance(outer, DMAEngine) else (outer,):
            if op.name.startswith(_ACTIONS):
                warn(
                    f"nothing runs this '{op.name}': put it in an aie.core or an aie.runtime_sequence", location_of(op)
                )
                return
