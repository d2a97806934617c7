"""Write the first device's CERT ops as assembly, and each of its sections to a file of its own."""

from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from aiekit.cert import rules
from aiekit.cert.printer import Printer
from aiekit.cert.program import give_sections_a_job
from aiekit.diagnostics import raise_all, warn
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import error_at, location_of, ops_of
from aiekit.files import inside, write_outputs
from aiekit.passes.cert.reading import Reading
from aiekit.passes.selection import chosen_device


def run(module: ModuleOp, *, aie_device_name: str = "", cert_section_dir: str = "") -> str:
    devices = ops_of(module.body.block, DeviceOp)
    device = devices[0] if devices and not aie_device_name else chosen_device(module, aie_device_name)
    reading = Reading(device)
    program = reading.read()
    survey = rules.Survey(program, device.hardware)
    raise_all([*reading.missing, *rules.numbers_fit(survey)][: rules.MOST_ERRORS])
    for sequence in ops_of(device.block, RuntimeSequenceOp):
        warn("this sequence is not in the assembly; run --aie-npu-to-cert first", location_of(sequence))
    for error in rules.sections_exist(survey):
        warn(*error.diagnostics[0][1:])
    if program.sections and not Path(cert_section_dir).is_dir():
        raise error_at(device, f"cannot write the section files: there is no folder {cert_section_dir}")
    give_sections_a_job(program)
    program.holds_every_section = True
    printer = Printer(program)
    write_outputs({inside(cert_section_dir, name): text for name, text in printer.sections.items()})
    return printer.main
