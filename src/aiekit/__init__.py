"""A compiler and simulator for AMD AI Engine NPUs.

build = aiekit.compile("design.mlir")
instructions = build.insts()
aiekit.simulate(build, a, b, c)

These names are the whole public API. Each is imported on first use, so that `import aiekit` is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aiekit.diagnostics import AiekitError, Diagnostic, collect_warnings

if TYPE_CHECKING:
    from aiekit.driver.build import Build, compile
    from aiekit.iron import use_in_iron
    from aiekit.report.page import html_report
    from aiekit.simulation import SimulationError, SimulationResult, simulate

__all__ = [
    "AiekitError",
    "Build",
    "Diagnostic",
    "SimulationError",
    "SimulationResult",
    "collect_warnings",
    "compile",
    "html_report",
    "simulate",
    "use_in_iron",
]
_HOMES = {"Build": "driver.build", "compile": "driver.build", "html_report": "report.page", "use_in_iron": "iron"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'aiekit' has no attribute '{name}'")
    return getattr(import_module(f"aiekit.{_HOMES.get(name, 'simulation')}"), name)
