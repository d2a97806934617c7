"""Where the cores' programs come from: `elf_file`, Peano, or an earlier build."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from aiekit.diagnostics import Note, warn
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.base import error_at, location_of, ops_of

if TYPE_CHECKING:
    from aiekit.control.configuration import Programs
    from aiekit.driver.design import Design
    from aiekit.formats.core_elf import Program
    from aiekit.hardware.kinds import Tile


class ProgramSource:
    """Gives each device's programs, and finds them once."""

    def __init__(self, find: Callable[[DeviceOp], Mapping[Tile, Program]], advice: Callable[[], str] = str) -> None:
        self._find, self._advice = find, advice
        self._found: dict[DeviceOp, Programs] = {}

    def available(self, device: DeviceOp) -> Programs:
        """The programs that there are. The other cores are named in a warning."""
        if device not in self._found and (missing := self._missing(device)):
            message = f"this configuration of @{device.sym_name} has no program for {_named(missing)}"
            warn(f"{message}, so it cannot run on an NPU", location_of(missing[0]), [Note(self._advice())])
        return self._found[device]

    def require(self, device: DeviceOp, output: str) -> None:
        if missing := self._missing(device):
            raise error_at(missing[0], f"{output} needs a program for {_named(missing)}", Note(self._advice()))

    def _missing(self, device: DeviceOp) -> list[CoreOp]:
        if device not in self._found:
            self._found[device] = self._find(device)
        return [core for core in ops_of(device.block, CoreOp) if core.position not in self._found[device]]


def _named(cores: list[CoreOp]) -> str:
    return f"the core{'s' * (len(cores) > 1)} at {', '.join(str(core.position) for core in cores)}"


class CoreElfs:
    """The ELF of each core that names one, that Peano can build, or that an earlier build left."""

    def __init__(self, design: Design) -> None:
        self._design, self._options = design, design.options
        self._folders = [Path(self._options.tmpdir), Path(), Path(design.source.name).parent]
        self.contents: dict[CoreOp, bytes] = {}

    def programs(self, device: DeviceOp) -> dict[Tile, Program]:
        cores = ops_of(device.block, CoreOp)
        paths = {core: self._named_file(name) for core in cores if (name := core.text("elf_file")) is not None}
        if len(paths) == len(cores):
            return self._read(device, paths)
        if self._options.compile:
            return self._read(device, paths) | self._build(device)
        from aiekit.cores.peano.elf import earlier_elf

        for core in cores:
            found = (earlier_elf(device, core, folder) for folder in self._folders)
            if core not in paths and (path := next(filter(None, found), None)):
                paths[core] = path
        return self._read(device, paths)

    def advice(self) -> str:
        from aiekit.cores.peano.search import HOW_TO_GET_PEANO

        if self._options.compile:
            return f"core programs are built by Peano, which was not found: {HOW_TO_GET_PEANO}"
        folders = ", ".join(dict.fromkeys(str(folder.absolute()) for folder in self._folders))
        return f"--no-compile looks for core ELFs in {folders}; to have Peano build them, {HOW_TO_GET_PEANO}"

    def _named_file(self, name: str) -> Path:
        paths = (folder / name for folder in (Path(), *self._folders))
        return next(filter(os.path.isfile, paths), Path(name))

    def _read(self, device: DeviceOp, paths: Mapping[CoreOp, Path]) -> dict[Tile, Program]:
        if not paths:
            return {}
        from aiekit.cores.memory_map import MemoryMap
        from aiekit.cores.peano.elf import checked_program

        memory = MemoryMap(device)
        programs = {core.position: checked_program(memory, core, path) for core, path in paths.items()}
        self.contents |= {core: path.read_bytes() for core, path in paths.items()}
        return programs

    def _build(self, device: DeviceOp) -> dict[Tile, Program]:
        from aiekit.cores.peano.search import find_peano

        options = self._options
        peano = find_peano(os.fspath(options.peano))
        if peano is None:
            return {}
        from contextlib import nullcontext
        from tempfile import TemporaryDirectory

        from aiekit.cores.peano.build import BuildOptions, build_programs
        from aiekit.cores.peano.elf import elf_path

        self._design.array.write_cores()
        with nullcontext(os.fspath(options.tmpdir)) if options.tmpdir else TemporaryDirectory() as work:
            steps = BuildOptions(Path(work), self._folders[-1], options.opt_level, options.nthreads, options.verbose)
            programs = build_programs(device, peano, steps)
            built = (core for core in ops_of(device.block, CoreOp) if core.position in programs)
            self.contents |= {core: elf_path(device, core, Path(work)).read_bytes() for core in built}
        return programs
