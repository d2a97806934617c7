"""Write a device's configuration as a runtime sequence of control packets."""

from aiekit.control.configuration import configure, elf_programs
from aiekit.control.packets.whole_writes import as_packets
from aiekit.dialects.aie.device import DeviceOp
from aiekit.passes.configuration import insert_configuration, legal


def run(device: DeviceOp, *, elf_dir: str = "", device_name: str = "") -> None:
    if device_name in ("", device.sym_name):
        insert_configuration(device, legal(as_packets(configure(device, elf_programs(device, elf_dir)), device)))
