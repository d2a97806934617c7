"""Finds a pass or translation by its flag, and turns option text into its keyword arguments.

Each is a module of `passes.opt` or `passes.translate` with a function `run`, whose keyword-only parameters are its
options. The type of a parameter's default says how its text is read.
"""

import pkgutil
import re
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from aiekit.diagnostics import AiekitError

_BOOLEANS = {"true": True, "1": True, "": True, "false": False, "0": False}
# MLIR-AIE's flags for work that aiekit does not do.
_ABSENT = {
    "aievec|^aie_(hoist_vector|vector_to)": "AIE vector lowering, which aiekit does not have",
    "^aie_npu_to_cpp$|to_emitc$": "sequences as C++, which aiekit does not write",
    "^aie_(generate_xaie|mlir_to_)": "AMD's Versal tools, which aiekit does not target",
    "^aie_(create_cores|create_locks|lower_memcpy)$": "token-based designs, which aiekit reads but does not lower",
}


def identifier(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_").lower()


@cache
def names(package: str) -> tuple[str, ...]:
    return tuple(module.name for module in pkgutil.iter_modules(import_module(f"aiekit.passes.{package}").__path__))


def find(package: str, flag: str) -> Callable[..., Any] | None:
    name = identifier(flag)
    return import_module(f"aiekit.passes.{package}.{name}").run if name in names(package) else None


def describe(package: str) -> str:
    """A list of the package's flags and options, for `--help`."""
    lines = []
    for name in names(package):
        module = import_module(f"aiekit.passes.{package}.{name}")
        lines += [f"  --{name.replace('_', '-')}", f"      {(module.__doc__ or '').partition(chr(10))[0]}"]
        if options := module.run.__kwdefaults__:
            lines.append(
                "      options: " + " ".join(f"{key.replace('_', '-')}={value}" for key, value in options.items())
            )
    return "\n".join(lines)


def unknown(package: str, flag: str, noun: str) -> AiekitError:
    from difflib import get_close_matches

    for pattern, purpose in _ABSENT.items():
        if re.search(pattern, identifier(flag)):
            return AiekitError(f"{flag} is not supported: it is for {purpose}")
    close = get_close_matches(identifier(flag), names(package), 1, 0.8)
    hint = f"did you mean --{close[0].replace('_', '-')}?" if close else "--help lists them"
    return AiekitError(f"there is no {noun} '{flag}'; {hint}")


def keyword_arguments(run: Callable[..., Any], flag: str, options: Mapping[str, str]) -> dict[str, Any]:
    defaults = {name.lower(): (name, default) for name, default in (run.__kwdefaults__ or {}).items()}
    arguments: dict[str, Any] = {}
    for option, text in options.items():
        if identifier(option) not in defaults:
            known = ", ".join(name.replace("_", "-") for name in defaults) or "none"
            raise AiekitError(f"{flag} has no option '{option}' (its options: {known})")
        name, default = defaults[identifier(option)]
        try:
            if isinstance(default, bool):
                arguments[name] = _BOOLEANS[text.lower()]
            else:
                arguments[name] = type(default)(text) if isinstance(default, int | float) else text
        except KeyError, ValueError:
            wanted = "true or false" if isinstance(default, bool) else "a number"
            raise AiekitError(f"the option '{option}' of {flag} takes {wanted}, not '{text}'") from None
    return arguments
