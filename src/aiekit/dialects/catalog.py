"""Finds ops and attributes by name, importing a module only when a design needs it."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from xdsl.ir import Attribute, Dialect, Operation, TypeAttribute

STANDARD_DIALECTS = ("builtin", "arith", "memref", "scf", "cf", "func", "index", "vector", "math", "affine", "ub")

# The modules to try first for a name that starts so. After them, the rest of the dialect's package is searched.
_LIKELY_MODULES = {
    "aie.objectfifo": ("aie.objectfifo", "aie.objectfifo_types", "aie.objectfifo_access", "aie.objectfifo_links"),
    "aie.trace": ("aie.trace",),
    "aie.runtime_sequence": ("aie.sequence",),
    "aie.": ("aie.device", "aie.memory", "aie.dma", "aie.routing", "aie.streams"),
    "aiex.cert": ("aiex.cert",),
    "aiex.runtime_sequence": ("aie.sequence",),
    "aiex.npu.dma_": ("aiex.transfers",),
    "aiex.npu.writebd": ("aiex.writebd",),
    "aiex.npu.load_pdi": ("aiex.loading",),
    "aiex.configure": ("aiex.loading",),
    "aiex.run": ("aiex.loading",),
    "aiex.npu": ("aiex.npu",),
    "aiex.": ("aiex.tasks",),
}

_ops: dict[str, type[Operation]] = {}
_attributes: dict[tuple[str, bool], type[Attribute]] = {}


@cache
def _modules_of(package: str) -> tuple[str, ...]:
    path = import_module(f"aiekit.dialects.{package}").__path__
    return tuple(f"{package}.{module.name}" for module in pkgutil.iter_modules(path))


def _candidates(name: str) -> Iterator[str]:
    dialect = name.partition(".")[0]
    if dialect in ("aie", "aiex"):
        for prefix, modules in _LIKELY_MODULES.items():
            if name.startswith(prefix):
                yield from (
                    f"aiekit.dialects.{module}" for module in modules if module in _modules_of(module.partition(".")[0])
                )
        yield from (f"aiekit.dialects.{module}" for module in _modules_of(dialect))
    elif dialect in STANDARD_DIALECTS:
        # Ours comes first, so that its definitions win; xDSL has no index dialect.
        if f"standard.{dialect}" in _modules_of("standard"):
            yield f"aiekit.dialects.standard.{dialect}"
        if dialect != "index":
            yield f"xdsl.dialects.{dialect}"


def _declared_in(module: ModuleType) -> Iterator[Any]:
    for value in vars(module).values():
        if isinstance(value, Dialect):
            yield from (*value.operations, *value.attributes)
        elif isinstance(value, type) and value.__module__.startswith("aiekit.") and "name" in vars(value):
            yield value


@cache
def _load(module_name: str) -> None:
    module = import_module(module_name)
    for declared in _declared_in(module):
        if issubclass(declared, Operation):
            _ops.setdefault(declared.name, declared)
        elif issubclass(declared, Attribute):
            _attributes.setdefault((declared.name, issubclass(declared, TypeAttribute)), declared)
    _ops.update(getattr(module, "ALIASES", {}))


def _find(table: dict[Any, Any], key: object, name: str) -> Any:
    if key not in table:
        for module in _candidates(name):
            _load(module)
            if key in table:
                break
    return table.get(key)


def op_named(name: str) -> type[Operation] | None:
    found: type[Operation] | None = _find(_ops, name, name)
    return found


def attribute_named(name: str, is_type: bool) -> type[Attribute] | None:
    found: type[Attribute] | None = _find(_attributes, (name, is_type), name)
    return found


def known_op_names() -> list[str]:
    """The names of the ops loaded so far: after a failed search, all those of that dialect."""
    return list(_ops)
