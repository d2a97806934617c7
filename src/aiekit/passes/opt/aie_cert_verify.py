"""Check the rules that CERT code must keep for its barriers, waits, preemption points and controllers."""

from aiekit.cert import rules
from aiekit.dialects.aie.device import DeviceOp
from aiekit.passes.cert.reading import Reading


def run(device: DeviceOp) -> None:
    rules.check(Reading(device).read(), device.hardware)
