"""Builds core programs with Peano, the LLVM for AI Engines, by the steps and under the file names that aiecc uses."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from aiekit.cores.intrinsics import core_target
from aiekit.cores.memory_map import MemoryMap
from aiekit.cores.peano.elf import checked_program, core_key, elf_path
from aiekit.cores.peano.emitter import peano_ir
from aiekit.cores.peano.search import TOOLS, Peano
from aiekit.cores.scripts import link_files, linker_script
from aiekit.diagnostics import AiekitError, Note
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.base import error_at
from aiekit.dialects.scope import Scope
from aiekit.files import inside, write_outputs
from aiekit.formats.core_elf import Program
from aiekit.hardware.kinds import Tile

_SHOWN_LINES = 20


class BuildOptions(NamedTuple):
    work_folder: Path
    design_folder: Path = Path()  # the last place to look for `link_with` files
    level: int = 2
    jobs: int = 0  # 0 is one for each processor
    verbose: bool = False


def build_programs(device: DeviceOp, peano: Peano, options: BuildOptions) -> dict[Tile, Program]:
    """Compile and link each core that names no `elf_file`. The ELFs are left at `elf_path`."""
    if options.level not in range(4) or options.jobs < 0:
        raise AiekitError("-O takes 0 to 3, and -j a number of jobs, or 0 for one on each processor")
    memory, scope = MemoryMap(device), Scope(device)
    builds = [
        _CoreBuild(memory, scope, core, peano, options) for core in memory.cores.values() if core.elf_file is None
    ]
    write_outputs({path: text for build in builds for path, text in build.inputs.items()})
    pool = ThreadPoolExecutor(options.jobs or os.cpu_count())
    try:
        list(pool.map(_CoreBuild.run, builds))
    finally:
        pool.shutdown(cancel_futures=True)
    return {build.core.position: checked_program(memory, build.core, build.elf) for build in builds}


class _CoreBuild:
    def __init__(self, memory: MemoryMap, scope: Scope, core: CoreOp, peano: Peano, options: BuildOptions) -> None:
        self.core, self.peano, self.options = core, peano, options
        self.folder, self.key = options.work_folder.absolute(), core_key(memory.device, core)
        self.triple = core_target(memory.hardware.architecture, core).triple
        self.elf = elf_path(memory.device, core, self.folder)
        objects = [self._resolve(name) for name in link_files(core)]
        if objects and core.stack_start >= memory.window_size // memory.hardware.limits(core.position).banks:
            message = "compiled kernels take the stack to be in bank 0: leave it there, or give them as LLVM IR"
            raise error_at(core, f'{message} with link_with_mode = "merge"')
        for path in objects:
            if path.suffix == ".ll":
                raise error_at(core, f'the linker cannot read the LLVM text in {path}: add link_with_mode = "merge"')
        source, script = self._file("llvmIR_{}.ll"), self._file("ldScripts_{}.ld.script")
        self.inputs = {
            source: peano_ir(scope, core),
            script: linker_script(memory, core.position, [path.as_posix() for path in objects]),
        }
        self.commands = list(self._commands(source, script))

    def _file(self, pattern: str) -> Path:
        return inside(self.folder, pattern.format(self.key))

    def _resolve(self, name: str) -> Path:
        folders = dict.fromkeys(folder.absolute() for folder in (Path(), self.folder, self.options.design_folder))
        for folder in folders:
            if os.path.isfile(folder / name):
                return folder / name
        notes = (Note(f"it is not in {folder}") for folder in folders)
        raise error_at(
            self.core, f"cannot find '{name}', which the core of tile {self.core.position} links with", *notes
        )

    def _commands(self, source: Path, script: Path) -> Iterator[list[str | Path]]:
        opt, llc, clang = map(self.peano.tool, TOOLS)
        level, target = self.options.level, f"--target={self.triple}-none-unknown-elf"
        if self.core.link_merge_files:
            # Peano ships no llvm-link, but its clang can link bitcode into what it reads.
            flags = ["-disable-llvm-passes"]
            for at, name in enumerate(self.core.link_merge_files):
                bitcode = self._file(f"merged{at}_{{}}.bc")
                yield [opt, self._resolve(name.data), "-o", bitcode]
                flags += ("-mlink-bitcode-file", str(bitcode))
            linked = self._file("peano-linked_{}.ll")
            passed = (word for flag in flags for word in ("-Xclang", flag))
            yield [clang, target, "-Wno-override-module", "-S", "-emit-llvm", *passed, source, "-o", linked]
            source = linked
        opted, compiled = self._file("opted_{}.ll"), self._file("objects_{}.o")
        # Beyond O1 the generic passes outgrow program memory.
        passes = [f"--passes=default<O{min(level, 1)}>"]
        if level == 3:
            passes.insert(0, "-disable-loop-idiom-memset")
        yield [opt, *passes, "-inline-threshold=10", "-S", source, "-o", opted]
        output = ("--function-sections", "--filetype=obj", "-o", compiled)
        yield [llc, opted, f"-O{level}", f"--march={self.triple}", *output]
        linker = f"-fuse-ld={self.peano.find('ld.lld') or 'lld'}"
        checks = ("-Wl,--gc-sections", "-Wl,--orphan-handling=error")
        # -Wl would split the script's path at a comma.
        chosen = ("-T", script) if "," in str(script) else (f"-Wl,-T,{script}",)
        yield [clang, f"-O{level}", target, linker, compiled, *checks, *chosen, "-o", self.elf]

    def run(self) -> None:
        try:
            self.elf.parent.mkdir(exist_ok=True)
        except OSError as error:
            raise AiekitError(f"cannot make {self.elf.parent}: {error.strerror}") from None
        for command in self.commands:
            words = [str(word) for word in command]
            if self.options.verbose:
                sys.stdout.write(shlex.join(words) + "\n")
            done = _output_of(words)
            if done.returncode:
                said = done.stdout.splitlines()[:_SHOWN_LINES]
                message = f"Peano's {Path(words[0]).stem} failed on the core of tile {self.core.position}"
                raise error_at(self.core, message, *map(Note, [*said, f"the command was: {shlex.join(words)}"]))


def _output_of(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    except OSError as error:
        raise AiekitError(f"cannot run {command[0]}: {error.strerror}") from None
