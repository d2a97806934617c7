"""Where the cores' programs come from."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from aiekit.diagnostics import warn
from aiekit.dialects.aie.device import CoreOp, DeviceOp
from aiekit.dialects.base import location_of, ops_of

if TYPE_CHECKING:
    from aiekit.control.configuration import Programs
    from aiekit.driver.design import Design


class CorePrograms:
    """Each device's programs, found once."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._found: dict[DeviceOp, Programs] = {}

    def __call__(self, device: DeviceOp) -> Programs:
        from aiekit.control.configuration import elf_programs

        if device not in self._found:
            self._found[device] = programs = elf_programs(device, Path())
            missing = [core for core in ops_of(device.block, CoreOp) if core.position not in programs]
            if missing:
                tiles = ", ".join(str(core.position) for core in missing)
                warn(
                    f"the configuration of @{device.sym_name} loads no program into the cores at {tiles}",
                    location_of(missing[0]),
                )
        return self._found[device]
