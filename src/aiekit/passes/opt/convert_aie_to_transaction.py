"""Write a device's configuration as a runtime sequence of register writes."""

from aiekit.control.configuration import configure, elf_programs
from aiekit.dialects.aie.device import DeviceOp
from aiekit.passes.configuration import insert_configuration


def run(device: DeviceOp, *, elf_dir: str = "", device_name: str = "") -> None:
    if device_name in ("", device.sym_name):
        insert_configuration(device, configure(device, elf_programs(device, elf_dir)))
