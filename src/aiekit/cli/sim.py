"""`aiekit sim`: compile a design and run it on the simulator."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aiekit.cli.arguments import parser
from aiekit.cli.compile_flags import add_compile_flags, build_of
from aiekit.diagnostics import AiekitError
from aiekit.driver.build import Build
from aiekit.files import write_outputs
from aiekit.sim.files import npz, read_inputs, read_kernels
from aiekit.sim.watchdog import STEP_LIMIT
from aiekit.simulation import ROUTES, SCHEDULES, Progress, SimulationError, SimulationResult, simulate

_EXAMPLE = """\
aiekit sim design.mlir --inputs in.npz --outputs out.npz --kernels kernels.py
aiekit sim design.mlir --skip-kernels --via cert --schedule random --seed 3"""

# A run shows a progress bar once it has taken this many seconds, and redraws it this often.
_PATIENCE, _REDRAW = 0.5, 0.1


def _parameter(text: str) -> tuple[str, int | float]:
    name, _, value = text.partition("=")
    try:
        return name, float(value) if "." in value else int(value, 0)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected NAME=NUMBER, not '{text}'") from None


def add_simulation_flags(flags: argparse.ArgumentParser) -> None:
    add = flags.add_argument_group("how to simulate").add_argument
    add("--via", choices=ROUTES, help="which outputs to run (default: txn, or cert with --cert-elf)")
    add("--inputs", metavar="FILE", help="an .npz whose array inN is argument N; a missing one is zeros")
    add("--kernels", metavar="FILE", help="a Python file with a function for each external kernel")
    add("--skip-kernels", action="store_true", help="let kernels that have no function do nothing")
    add("--parameter", type=_parameter, action="append", default=[], metavar="NAME=N", help="a scratchpad parameter")
    add("--schedule", choices=SCHEDULES, default="ahead", help="random tries another legal order of events")
    add("--seed", type=int, default=0, metavar="N", help="which order that is")
    add(
        "--step-limit",
        type=int,
        default=STEP_LIMIT,
        metavar="N",
        help=f"most work between host transfers ({STEP_LIMIT})",
    )
    add("--trace", metavar="FILE", help="write a timeline, as JSON that Perfetto opens")
    add("--insts", metavar="FILE", help="run this instruction stream in place of the design's own")
    add("--configuration", metavar="FILE", help="run this transaction in place of the device's configuration")
    add("--cert-elf", metavar="FILE", help="run this CERT ELF in place of the design's own")


def simulation_of(build: Build, flags: argparse.Namespace) -> SimulationResult:
    """The run that `add_simulation_flags` describes."""
    arrays = read_inputs(flags.inputs) if flags.inputs else []
    kernels = read_kernels(flags.kernels) if flags.kernels else {}
    same = ("skip_kernels", "schedule", "seed", "step_limit", "trace", "insts", "configuration", "cert_elf")
    with _progress_bar() as progress:
        return simulate(
            build,
            *arrays,
            via=flags.via or ("cert" if flags.cert_elf else "txn"),
            kernels=kernels,
            parameters=dict(flags.parameter),
            device=flags.device_name,
            sequence=flags.sequence_name,
            progress=progress if sys.stderr.isatty() else None,
            **{name: getattr(flags, name) for name in same},
        )


@contextmanager
def _progress_bar() -> Iterator[Callable[[Progress], None]]:
    due = time.monotonic() + _PATIENCE
    bar = None

    def show(progress: Progress) -> None:
        nonlocal due, bar
        if time.monotonic() < due:
            return
        if bar is None:
            from rich.console import Console
            from rich.progress import Progress as Bar

            bar = stack.enter_context(Bar(console=Console(stderr=True), transient=True, auto_refresh=False))
            bar.add_task("", total=progress.total_commands or None)
        moved = f"simulating: {progress.moved_bytes / 1e6:,.1f} MB moved"
        bar.update(bar.task_ids[0], description=moved, completed=progress.commands, refresh=True)
        due = time.monotonic() + _REDRAW

    with ExitStack() as stack:
        yield show


def _report(result: SimulationResult, flags: argparse.Namespace) -> None:
    buffers = {name: result.buffer(name) for name in flags.read}
    if flags.outputs:
        arguments = {f"out{number}": array for number, array in result.arguments.items()}
        write_outputs({Path(flags.outputs): npz(buffers | arguments)})
    else:
        for name, array in buffers.items():
            print(f"{name} =\n{array}")
    print(result.summary(), file=sys.stderr if flags.outputs == "-" else sys.stdout, flush=True)


def main(arguments: list[str]) -> None:
    command = parser("sim", "Compile a design, and run what that emits on a model of the array.", _EXAMPLE)
    add_compile_flags(command)
    add_simulation_flags(command)
    add = command.add_argument_group("what to keep").add_argument
    add("--outputs", metavar="FILE", help="write an .npz whose array outN is argument N, also after a hang")
    add("--read", action="append", default=[], metavar="BUFFER", help="print a buffer, or add it to --outputs")
    flags = command.parse_args(arguments)
    try:
        result = simulation_of(build_of(flags), flags)
    except SimulationError as error:
        try:
            _report(error.result, flags)
        except AiekitError as further:
            error.diagnostics += further.diagnostics
        raise
    _report(result, flags)
