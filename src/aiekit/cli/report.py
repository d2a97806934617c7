"""`aiekit report`: describe a design, and perhaps a run of it, in one HTML page."""

import argparse
from pathlib import Path

from aiekit.cli.arguments import parser
from aiekit.cli.compile_flags import add_compile_flags, build_of
from aiekit.cli.sim import add_simulation_flags, simulation_of
from aiekit.diagnostics import AiekitError, collect_warnings
from aiekit.driver.build import Build
from aiekit.files import write_outputs
from aiekit.report.page import html_report
from aiekit.report.survey import Run
from aiekit.sim.results import SimulationError

_DESCRIPTION = """\
Write one self-contained HTML page: the array and its routes, each tile's memory and resources, the decoded commands,
and the fill of CERT pages. With --simulate it also draws traffic and any deadlock; a run that fails still gives the
page, and exit status 1."""

_EXAMPLE = """\
aiekit report design.mlir -o report.html
aiekit report design.mlir -o report.html --simulate --skip-kernels"""


def _refuse_simulation_flags(flags: argparse.Namespace) -> None:
    defaults = argparse.ArgumentParser()
    add_simulation_flags(defaults)
    for name, default in vars(defaults.parse_args([])).items():
        if getattr(flags, name) != default:
            raise AiekitError(f"--{name.replace('_', '-')} has no effect without --simulate")


def _run(build: Build, flags: argparse.Namespace) -> Run:
    try:
        return simulation_of(build, flags)
    except SimulationError as error:
        return error


def main(arguments: list[str]) -> None:
    command = parser("report", _DESCRIPTION, _EXAMPLE)
    command.add_argument(
        "-o", dest="output", default="report.html", metavar="FILE", help="where to write (default: report.html)"
    )
    command.add_argument("--simulate", action="store_true", help="run the design first, as aiekit sim does")
    add_compile_flags(command)
    add_simulation_flags(command)
    flags = command.parse_args(arguments)
    if not flags.simulate:
        _refuse_simulation_flags(flags)
    with collect_warnings(pass_on=True) as warnings:
        build = build_of(flags)
        run = _run(build, flags) if flags.simulate else None
    page = html_report(build, run, device=flags.device_name, sequence=flags.sequence_name, warnings=warnings)
    write_outputs({Path(flags.output): page})
    if isinstance(run, SimulationError):
        raise run
