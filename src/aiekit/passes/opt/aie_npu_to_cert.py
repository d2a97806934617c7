"""Turn a device's runtime sequences into CERT jobs, and the devices that they load into its sections."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.cert.targets import AIE2PS, MLIR_AIE_ACTORS, target_named
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.base import error_at, note_at, ops_of
from aiekit.hardware.kinds import Architecture
from aiekit.passes.cert.absorbing import Absorption


def run(module: ModuleOp, *, device_name: str = "main", cert_target: str = "") -> None:
    devices = ops_of(module.body.block, DeviceOp)
    main = next((device for device in devices if device.sym_name == device_name), None)
    if main is None:
        notes = (note_at(device, f"device-name={device.sym_name} chooses this one") for device in devices)
        raise error_at(module, f"there is no device @{device_name}", *notes)
    usual = AIE2PS.actors if main.hardware.architecture is Architecture.AIE2ps else MLIR_AIE_ACTORS
    Absorption(module, main, target_named(cert_target).actors if cert_target else usual).run()
    for device in devices:
        if device is not main:
            module.body.block.erase_op(device)
    for op in list(main.block.ops):
        if op.name in ("arith.constant", "memref.get_global") and op.results[0].first_use is None:
            main.block.erase_op(op)
