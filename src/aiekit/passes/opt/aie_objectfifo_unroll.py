"""Unroll the loops of cores whose FIFOs were lowered, so that each pass uses fixed buffers and lock counts."""

from aiekit.array.fifos.unrolling import unroll_core
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.base import error_at, ops_of


def run(device: DeviceOp, *, default_dynamic: bool = False, peel_first_iteration: str = "auto") -> None:
    peel = {"true": True, "false": False, "auto": not default_dynamic}.get(peel_first_iteration)
    if peel is None:
        raise error_at(device, f"peel-first-iteration must be true, false or auto, not '{peel_first_iteration}'")
    for core in ops_of(device.block, CoreOp):
        if core.body.first_block is not None:
            unroll_core(core, default_dynamic=default_dynamic, peel=peel)
