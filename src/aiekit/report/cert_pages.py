"""How full the pages of a CERT program are, by the assembler's own count."""

from typing import NamedTuple

from aiekit.cert.compiler import Compiled
from aiekit.cert.layout import Load, lay_out
from aiekit.report.citations import Citations


class PageFill(NamedTuple):
    code: int  # with the header and padding
    data: int
    jobs: int
    instructions: int
    place: int | None


class PageRun(NamedTuple):
    controller: int
    section: str | None
    pages: list[PageFill]


def _fill(load: Load, cite: Citations) -> PageFill:
    steps = [step for job in load.jobs for step in job.body]
    location = next((step.location for step in steps if step.location), load.jobs[0].location)
    return PageFill(load.length - load.data, load.data, len(load.jobs), len(steps), cite(location))


def page_runs(compiled: Compiled, cite: Citations) -> list[PageRun]:
    return [
        PageRun(number, scope.label, [_fill(load, cite) for load in lay_out(scope.pages)])
        for number, controller in compiled.controllers().items()
        for scope in controller.scopes
    ]
