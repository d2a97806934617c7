"""Finds Peano, the LLVM for AI Engines. Every compile looks for it, so this imports little."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from aiekit.diagnostics import AiekitError

HOW_TO_GET_PEANO = (
    "install AMD's llvm-aie package as its README describes, or name its folder with --peano or PEANO_INSTALL_DIR"
)
TOOLS = ("opt", "llc", "clang")


class Peano(NamedTuple):
    """The folder that holds its tools."""

    tools: Path

    def find(self, name: str) -> str | None:
        return shutil.which(name, path=self.tools.absolute())

    def tool(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise AiekitError(f"{self.tools} has no {name}, so it is not Peano: {HOW_TO_GET_PEANO}")
        return found


def find_peano(folder: str | Path | None = None) -> Peano | None:
    """In the folder given; or else in PEANO_INSTALL_DIR, in this Python's installation, or on PATH."""
    if folder:
        if not Path(folder).is_dir():
            raise AiekitError(f"the Peano folder {folder} does not exist")
        return Peano(Path(folder, "bin"))
    return next((peano for peano in _candidates() if all(map(peano.find, TOOLS))), None)


def _candidates() -> Iterator[Peano]:
    if named := os.environ.get("PEANO_INSTALL_DIR"):
        yield Peano(Path(named, "bin"))
    for packages in filter(None, sys.path):
        yield Peano(Path(packages, "llvm-aie", "bin"))
    yield Peano(Path(sys.prefix, "peano", "bin"))
    # The tools on PATH are usually the host's own LLVM, which has no run-time library for AI Engines.
    for folder in filter(None, os.get_exec_path()):
        if os.path.isdir(os.path.join(folder, os.pardir, "lib", "aie2-none-unknown-elf")):
            yield Peano(Path(folder))
