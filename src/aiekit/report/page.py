"""`aiekit.html_report`: the data, the styles and the scripts in one file that needs nothing else."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import PurePath

from jinja2 import Environment, StrictUndefined

from aiekit.diagnostics import Diagnostic, collect_warnings
from aiekit.driver.build import Build
from aiekit.driver.collector import collector_paused
from aiekit.report.survey import Data, Run, Survey

_SCRIPTS = ("elements", "model", "layout", "diagram", "inspector", "memory", "commands", "cert", "run", "main")


@collector_paused()
def html_report(
    build: Build,
    run: Run | None = None,
    *,
    device: str | None = None,
    sequence: str | None = None,
    warnings: Iterable[Diagnostic] = (),
) -> str:
    """A self-contained HTML page about every device and sequence of a build.

    `run` is what `simulate` returned or raised. `device` and `sequence` choose what the page opens on.
    `warnings` are earlier ones to list, as `collect_warnings` gathers them.
    """
    if not isinstance(build, Build):
        raise TypeError(f"html_report() takes what aiekit.compile returns, not {type(build).__name__}")
    if not isinstance(run, Run | None):
        raise TypeError(f"a run is what aiekit.simulate returns or raises, not {type(run).__name__}")
    if device or sequence:
        owner = build.design.device(device)
        device = owner.sym_name
        if sequence:
            build.design.sequence(owner, sequence)
    survey = Survey(build, run, sequence)
    missing = survey.missing_programs()
    with collect_warnings(pass_on=True) as further:
        data = survey.data()
    messages = dict.fromkeys(survey.cite.remark(warning) for warning in (*warnings, *missing, *further))
    data |= {"messages": list(messages), "opening": {"device": device, "sequence": sequence}}
    return _render(PurePath(build.design.source.name).name, data | {"places": survey.cite.places})


def _asset(name: str) -> str:
    return (files("aiekit.report") / "assets" / name).read_text(encoding="utf-8")


def _render(title: str, data: Data) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, keep_trailing_newline=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string(_asset("page.html")).render(
        title=title.encode(errors="replace").decode(),  # a file's name may hold bytes that are no text
        data=data,
        style=_asset("page.css"),
        script="\n".join(_asset(f"{name}.js") for name in _SCRIPTS),
    )
