"""Time aiekit, and print one Markdown table.

Each figure is the wall time and peak memory of whole processes, from the median of several runs. With --upstream,
MLIR-AIE's tools take turns with aiekit, and their instruction streams must equal aiekit's byte for byte. The
speed-up is their time over aiekit's, so one below 1 is a loss. Run it on an idle machine.
"""

import argparse
import filecmp
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.cases import CASES, INPUTS, OURS, THEIRS, Case
from benchmarks.timing import FailedError, Figures, Runner

_UPSTREAM_TOOLS = ("aie-opt", "aie-translate", "aiebu-asm")
_COLUMNS = ("Task", "Input", "aiekit (s)", "aiekit (MiB)")
_UPSTREAM_COLUMNS = ("MLIR-AIE (s)", "MLIR-AIE (MiB)", "Speed-up", "Same stream")


def _options() -> argparse.Namespace:
    flags = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    flags.add_argument(
        "only", nargs="?", default="", type=re.compile, metavar="REGEX", help="picks rows by 'TASK: INPUT'"
    )
    flags.add_argument("--upstream", type=Path, metavar="DIR", help=f"the folder of {', '.join(_UPSTREAM_TOOLS)}")
    flags.add_argument("--runs", type=int, default=5, metavar="N", help="runs of all but the slowest (default: 5)")
    options = flags.parse_args()
    if options.runs < 1:
        flags.error("--runs must be at least 1")
    return options


def _prepare(name: str, runner: Runner) -> None:
    if name and not (runner.folder / name).exists():
        _prepare(INPUTS[name].source, runner)
        runner.run([INPUTS[name].step])


def _cells(figures: Figures) -> list[str]:
    return [f"{figures.seconds:.{3 if figures.seconds < 0.1 else 2}f}", f"{figures.mib:.0f}" if figures.mib else ""]


def _measure(case: Case, runner: Runner, runs: int, with_upstream: bool) -> tuple[list[str], bool]:
    """The cells of a case's figures, and whether the streams differ."""
    streams = [runner.folder / name for name in (OURS, THEIRS)]
    for stream in streams:
        stream.unlink(missing_ok=True)
    _prepare(case.input, runner)
    rest = [""] * len(_UPSTREAM_COLUMNS) * with_upstream
    if not (with_upstream and case.theirs):
        return _cells(runner.medians([[case.ours]], runs)[0]) + rest, False
    try:
        ours, theirs = runner.medians([[case.ours], case.theirs], runs)
    except FailedError as error:
        # Some builds of MLIR-AIE crash on initialised buffers. If it was aiekit that failed, it now fails again.
        cells = _cells(runner.medians([[case.ours]], runs)[0])
        print(error, file=sys.stderr)
        return [*cells, "failed", *rest[1:]], False
    verdict = "" if not streams[1].exists() else "yes" if filecmp.cmp(streams[0], streams[1], shallow=False) else "NO"
    return [*_cells(ours), *_cells(theirs), f"{theirs.seconds / ours.seconds:.2f}", verdict], verdict == "NO"


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    options = _options()
    tools = {"aiekit": [sys.executable, "-m", "aiekit"], "python": [sys.executable]}
    if with_upstream := options.upstream is not None:
        tools |= {name: [str(options.upstream.absolute() / name)] for name in _UPSTREAM_TOOLS}
    columns = _COLUMNS + _UPSTREAM_COLUMNS * with_upstream
    _print_row(*columns)
    _print_row("---", "---", *["---:"] * (len(columns) - 2))
    status = 0
    with TemporaryDirectory() as folder:
        runner = Runner(tools, Path(folder))
        for case in CASES:
            description = INPUTS[case.input].description
            if not options.only.search(f"{case.task}: {description}"):
                continue
            try:
                cells, differs = _measure(case, runner, options.runs, with_upstream)
            except (FailedError, OSError) as error:
                print(error, file=sys.stderr)
                cells, differs = ["failed", *[""] * (len(columns) - 3)], True
            _print_row(f"`{case.task}`", description, *cells)
            status |= differs
    return status


if __name__ == "__main__":
    sys.exit(main())
