"""Turn aiex.core_reset into a pulse on the core's reset bit."""

from aiekit.control.resets import pulse
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex.resets import CoreResetOp
from aiekit.dialects.base import replace, walk
from aiekit.dialects.scope import Scope
from aiekit.passes.resets import pulse_ops


def run(device: DeviceOp) -> None:
    scope = Scope(device)
    for op in walk(device):
        if isinstance(op, CoreResetOp):
            replace(op, pulse_ops(pulse(op, scope), scope.hardware))
