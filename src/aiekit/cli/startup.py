"""Makes xDSL quicker to import and to run.

This changes the libraries for the whole process, so only the `aiekit` program does it, and never `import aiekit`.
"""

import dataclasses
from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import Any

_MethodBuilder = vars(dataclasses)["_FuncBuilder"]
_generate_methods = _MethodBuilder.add_fns_to_class


class _DeferredMethod:
    """Stands in a class until it is first looked up, and then puts the real method in its place."""

    def __init__(self, builder: Any, name: str, source: str) -> None:
        self._builder, self._name, self._source = builder, name, source

    def __get__(self, instance: object, owner: type) -> Any:
        alone, holder = copy(self._builder), type(owner.__name__, (), {})
        alone.names, alone.src, alone.method_annotations = [self._name], [self._source], {}
        alone.unconditional_adds = {self._name: True}
        _generate_methods(alone, holder)
        method = vars(holder)[self._name]
        for base in owner.__mro__:
            if vars(base).get(self._name) is self:
                setattr(base, self._name, method)
        return method.__get__(instance, owner)


def _defer_methods(builder: Any, cls: Any) -> None:
    # A class with slots is made a second time, from methods that must be real by then.
    if cls.__dataclass_params__.slots or not cls.__module__.startswith(("xdsl.", "aiekit.")):
        _generate_methods(builder, cls)
        return
    for name, source in zip(builder.names, builder.src):
        if name in builder.unconditional_adds or name not in vars(cls):
            setattr(cls, name, _DeferredMethod(builder, name, source))


class _DeferredFormat:
    def __init__(self, compile_format: Callable[..., Any], *arguments: Any) -> None:
        self._compile = partial(compile_format, *arguments)

    @cached_property
    def _program(self) -> Any:
        return self._compile()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._program, name)


def tune_libraries() -> None:
    _defer_generated_code()
    _compare_natively()
    _remember_type_hints()


def _defer_generated_code() -> None:
    """Importing xDSL is most of a small compile, and half of that goes on methods and formats that are never used."""
    _MethodBuilder.add_fns_to_class = _defer_methods
    from xdsl.irdl.declarative_assembly_format import FormatProgram

    FormatProgram.from_str = partial(_DeferredFormat, FormatProgram.from_str)  # type: ignore[method-assign, assignment]


def _compare_natively() -> None:
    """Values, ops and blocks are equal only to themselves. xDSL says so in Python, at a call for every look-up."""
    from xdsl.ir import SSAValue, core
    from xdsl.irdl import IRDLOperation

    for kind in (SSAValue, core._IRNode, IRDLOperation):
        for name in ("__eq__", "__hash__"):
            setattr(kind, name, getattr(object, name))


def _remember_type_hints() -> None:
    """xDSL's `isa`, which its ops use to parse, verify and print, works out a hint's constraint anew on every call."""
    from xdsl import irdl

    constraint_of = irdl.irdl_to_attr_constraint
    known: dict[int, tuple[object, Any]] = {}

    def remembered(hint: Any, **options: Any) -> Any:
        if options:
            return constraint_of(hint, **options)
        # By identity, as not every hint can be hashed. Holding each keeps its identity unique.
        if id(hint) not in known:
            known[id(hint)] = hint, constraint_of(hint)
        return known[id(hint)][1]

    vars(irdl)["irdl_to_attr_constraint"] = remembered
