"""The cores' programs, and the Python functions that stand for their external kernels.

Without a compiler for the cores, no emitted byte holds their code. A build for simulation loads a tag into each core's
program memory instead, and a core that is enabled runs the program that its tag names.
"""

import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from aiekit.cores.host.core import HostCore
from aiekit.cores.host.program import HostCompiler, HostProgram
from aiekit.diagnostics import AiekitError, Note, raise_all, warn
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.base import error_at, location_of, ops_of
from aiekit.hardware.kinds import Tile

_PACKAGE = Path(__file__).parent.parent

Kernels = Mapping[str, Callable[..., object]]


class Loadable(NamedTuple):
    program: HostProgram
    tag: bytes
    device: str


class Programs:
    """A kernel that `kernels` lacks is an error, or with `skip_kernels` does nothing."""

    def __init__(self, kernels: Kernels, skip_kernels: bool) -> None:
        for name, function in kernels.items():
            if not callable(function):
                raise AiekitError(f"kernel '{name}' must be a function, not {type(function).__name__}")
        self._kernels = kernels
        self._skip_kernels = skip_kernels
        self._compiler = HostCompiler()
        self._by_tile: dict[Tile, list[Loadable]] = {}

    def add(self, device: DeviceOp) -> dict[Tile, bytes]:
        """Take in a device's cores, and give their tags."""
        cores = ops_of(device.block, CoreOp)
        for core in cores:
            if core.is_empty and (file := core.text("elf_file")):
                message = f"the simulator runs MLIR, and core {core.position} has only the program {file}"
                if not self._skip_kernels:
                    raise error_at(core, message, Note("--skip-kernels leaves such a core idle"))
                warn(f"{message}, so it stays idle", location_of(core))
        programs = (self._compiler.program(core) for core in cores)
        added = {program.tile: Loadable(program, program.tag, device.sym_name) for program in programs}
        for tile, loadable in added.items():
            self._by_tile.setdefault(tile, []).append(loadable)
        return {tile: loadable.tag for tile, loadable in added.items()}

    def check_kernels(self) -> None:
        programs = (loadable.program for loadables in self._by_tile.values() for loadable in loadables)
        kernels = {name: kernel for program in programs for name, kernel in program.kernels.items()}
        errors = []
        for name, kernel in kernels.items():
            if name not in self._kernels and not self._skip_kernels:
                advice = "write it in Python and pass it with --kernels (kernels=), or use --skip-kernels"
                note = Note(f"{advice}. Memrefs arrive as NumPy views:\n{kernel.stub()}")
                errors.append(
                    AiekitError(f"the external kernel @{name} has no Python function", kernel.location, [note])
                )
        raise_all(errors)

    def find(self, tile: Tile, memory: bytes | bytearray, device: str) -> list[Loadable]:
        """The programs that a core's memory may stand for, that of the loaded `device` alone if it is among them.

        Another tool's configuration has no tags, so there any program for the tile is a candidate.
        """
        every = self._by_tile.get(tile, [])
        tagged = [one for one in every if memory.startswith(one.tag)] or every
        return [one for one in tagged if one.device == device] or tagged

    def call_kernel(self, core: HostCore, tile: Tile) -> None:
        function = self._kernels.get(name := core.kernel.name)
        if function is None:
            return core.skip_kernel()
        try:
            core.call_kernel(function)
        except AiekitError:
            raise
        except Exception as error:
            message = f"kernel @{name}, called by core {tile}, raised {type(error).__name__}: {error}"
            notes = traceback_notes(error) or [Note(f"it is called as\n{core.kernel.stub()}")]
            raise AiekitError(message, core.location, notes) from error


def traceback_notes(error: BaseException) -> list[Note]:
    """The last few places in the user's Python that an exception passed."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if frame.line and _PACKAGE not in Path(frame.filename).parents]
    return [Note(f"in {frame.name}, at {frame.filename}:{frame.lineno}: {frame.line}") for frame in theirs[-4:]]
