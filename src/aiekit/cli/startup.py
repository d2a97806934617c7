"""Halves the time that the `aiekit` program spends importing xDSL, which is most of a small compile.

That import generates the methods of 240 dataclasses and compiles 70 assembly formats, and a compile uses few of either.
Here both wait for their first use. This changes the libraries for the whole process, so only the program does it, and
never `import aiekit`.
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


def defer_generated_code() -> None:
    # From Python 3.13 on there is no such function, and a class's methods are generated together and sooner.
    if generate := vars(dataclasses).get("_create_fn"):
        vars(dataclasses)["_create_fn"] = partial(_DeferredMethod, generate)
    from xdsl.irdl.declarative_assembly_format import FormatProgram

    FormatProgram.from_str = partial(_DeferredFormat, FormatProgram.from_str)  # type: ignore[method-assign, assignment]


def compare_natively() -> None:
    """Values, ops and blocks are equal only to themselves. xDSL says so in Python, at a call for every look-up."""
    from xdsl.ir import SSAValue, core
    from xdsl.irdl import IRDLOperation

    for kind in (SSAValue, core._IRNode, IRDLOperation):
        for name in ("__eq__", "__hash__"):
            setattr(kind, name, getattr(object, name))
