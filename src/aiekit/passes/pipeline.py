"""Lists of passes, from flags or from `--pass-pipeline` text, and running them."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from aiekit.diagnostics import AiekitError
from aiekit.dialects.base import walk
from aiekit.passes import registry

_OPTION = re.compile(r"""\s*([\w-]+)(?:=(?:"([^"]*)"|'([^']*)'|\{([^}]*)\}|(\S*)))?\s*""")
_ELEMENT = re.compile(r"\s*(?:([\w.-]+)\s*(?:(\()|\{((?:[^{}]|\{[^{}]*\})*)\})?|(\))|,)\s*")


class Step(NamedTuple):
    run: Callable[..., None]
    arguments: dict[str, Any]
    # The ops that a pipeline nests the pass in, outermost first, below the module.
    anchors: tuple[str, ...] = ()


def step(flag: str, option_text: str = "", anchors: tuple[str, ...] = ()) -> Step:
    """A pass with its options, written as `name=value name=value`."""
    run = registry.find("opt", flag)
    if run is None:
        raise registry.unknown("opt", flag, "pass or option")
    options, position = {}, 0
    while position < len(option_text.rstrip()):
        match = _OPTION.match(option_text, position)
        if match is None:
            raise AiekitError(f"cannot read the options of {flag} at '{option_text[position:]}'")
        options[match[1]] = next((value for value in match.groups()[1:] if value is not None), "")
        position = match.end()
    return Step(run, registry.keyword_arguments(run, flag, options), anchors)


def parse_pipeline(text: str) -> list[Step]:
    """The steps of text such as `builtin.module(aie.device(cse,aie-assign-lock-ids))`."""
    steps: list[Step] = []
    nesting: list[str] = []
    position = 0
    while position < len(text):
        match = _ELEMENT.match(text, position)
        if match is None or (match[4] and not nesting):
            raise AiekitError(f"cannot read the pass pipeline at '{text[position:]}'")
        name, opens, options, closes = match.groups()
        if opens:
            nesting.append(name)
        elif closes:
            nesting.pop()
        elif name:
            steps.append(
                step(name, options or "", tuple(each for each in nesting if each not in ("any", "builtin.module")))
            )
        position = match.end()
    if nesting:
        raise AiekitError(f"the pass pipeline does not close '{nesting[-1]}('")
    return steps


def run_steps(steps: Sequence[Step], module: ModuleOp) -> None:
    for each in steps:
        for target in _targets(each, module):
            each.run(target, **each.arguments)


def _targets(each: Step, module: ModuleOp) -> list[Operation]:
    """What the pass runs on, which its first parameter names: the `module`, each `device`, or any `root` op."""
    parameter = each.run.__code__.co_varnames[0]
    if parameter == "module":
        return [module]
    if parameter != "root":
        return _devices(module)
    targets: list[Operation] = [module]
    for anchor in each.anchors:
        targets = [op for target in targets for op in walk(target) if op.name == anchor and op.parent_op() is target]
    return targets


def _devices(module: ModuleOp) -> list[Operation]:
    return [
        device
        for op in module.ops
        for device in (_devices(op) if isinstance(op, ModuleOp) else [op] if op.name == "aie.device" else [])
    ]
