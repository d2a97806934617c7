"""Runs commands as whole processes, and takes their wall time and peak memory."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

# What takes longer than this is not run again: its noise is small beside it.
ENOUGH_SECONDS = 5


class Command:
    """A tool's name and its arguments. With `times_itself`, the seconds are those that it prints."""

    def __init__(self, tool: str, *arguments: str, times_itself: bool = False) -> None:
        self.tool = tool
        self.arguments = arguments
        self.times_itself = times_itself


# A function is given the folder, and its time is not counted.
Step = Command | Callable[[Path], None]


class Figures(NamedTuple):
    seconds: float
    mib: float | None


class FailedError(Exception):
    """A tool's exit status was not 0."""


class Runner:
    """Runs steps in one folder. `tools` gives the start of each tool's command line."""

    def __init__(self, tools: Mapping[str, Sequence[str]], folder: Path) -> None:
        self.tools = tools
        self.folder = folder

    def run(self, steps: Sequence[Step]) -> Figures:
        """The sum of the commands' times, and the largest of their peaks."""
        taken = []
        for step in steps:
            if isinstance(step, Command):
                taken.append(self._run(step))
            else:
                step(self.folder)
        peaks = [figures.mib for figures in taken if figures.mib is not None]
        return Figures(sum(figures.seconds for figures in taken), max(peaks, default=None))

    def medians(self, rivals: Sequence[Sequence[Step]], runs: int) -> list[Figures]:
        """Each rival's median run. They take turns, so that a change in the machine's load meets them all."""
        taken: list[list[Figures]] = [[] for _ in rivals]
        for _ in range(runs):
            for steps, own in zip(rivals, taken):
                if not own or own[0].seconds < ENOUGH_SECONDS:
                    own.append(self.run(steps))
        return [sorted(own, key=lambda figures: figures.seconds)[len(own) // 2] for own in taken]

    def _run(self, command: Command) -> Figures:
        log, line = self.folder / "log", [*self.tools[command.tool], *command.arguments]
        with open(log, "wb") as output:
            start = time.perf_counter()
            process = subprocess.Popen(line, cwd=self.folder, stdout=output, stderr=output)
            mib = _peak_mib(process)
            seconds = time.perf_counter() - start
        if process.returncode:
            raise FailedError(
                f"{command.tool} {command.arguments[0]} failed:\n{log.read_text(errors='replace')[-300:]}"
            )
        return Figures(float(log.read_text()) if command.times_itself else seconds, mib)


def _peak_mib(process: subprocess.Popen[bytes]) -> float | None:
    """Wait for the process. Windows does not tell its memory afterwards."""
    if sys.platform == "win32":
        process.wait()
        return None
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
