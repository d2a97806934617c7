"""Makes xDSL quicker to import and to run.

This changes the libraries for the whole process, so only the `aiekit` program does it, and never `import aiekit`.
"""

import dataclasses
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any


class _DeferredMethod:
    """Stands in a class until it is first looked up, and then puts the real method in its place."""

    def __init__(self, generate: Callable[..., Any], name: str, *arguments: Any, **keywords: Any) -> None:
        self.__name__ = name
        self._generate = partial(generate, name, *arguments, **keywords)

    def __get__(self, instance: object, owner: type) -> Any:
        method = self._generate()
        for base in owner.__mro__:
            if vars(base).get(self.__name__) is self:
                setattr(base, self.__name__, method)
        return method.__get__(instance, owner)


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
    # From Python 3.13 on there is no such function, and a class's methods are generated together and sooner.
    if generate := vars(dataclasses).get("_create_fn"):
        vars(dataclasses)["_create_fn"] = partial(_DeferredMethod, generate)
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
