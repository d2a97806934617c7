"""Finds ops and attributes by name, importing a module only when a design needs it."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from xdsl.ir import Attribute, Dialect, Operation, TypeAttribute

STANDARD_DIALECTS = ("builtin", "arith", "memref", "scf", "cf", "func", "index", "vector", "math", "affine", "ub")

# The usual home of the names that start so, longest start first. Other names are searched for module by module.
_HOMES = {
    "aie.objectfifo_rearm": ("objectfifo_rearm",),
    "aie.objectfifo.": ("objectfifo_access", "objectfifo_links"),
    "aie.objectfifo": ("objectfifo", "objectfifo_types"),
    "aie.trace": ("trace", "trace_events"),
    "aie.route": ("endpoints",),
    "aie.dma_p": ("queues",),
    "aie.runtime_sequence": ("sequence",),
    "aie.": ("device", "tiles", "core", "memory", "attributes", "dma_bd", "dma", "routing", "switchbox", "streams"),
    "aiex.cert": ("cert",),
    "aiex.npu.dma_": ("transfers",),
    "aiex.npu.": ("npu", "writebd", "loading"),
    "aiex.dma_": ("tasks",),
    "aiex.": ("loading", "resets"),
}

_ops: dict[str, type[Operation]] = {}
_attributes: dict[tuple[str, bool], type[Attribute]] = {}


@cache
def _modules_of(package: str) -> tuple[str, ...]:
    path = import_module(f"aiekit.dialects.{package}").__path__
    return tuple(f"{package}.{module.name}" for module in pkgutil.iter_modules(path))


def _candidates(name: str) -> Iterator[str]:
    dialect = name.partition(".")[0]
    if name == "aiex.runtime_sequence":
        yield "aiekit.dialects.aie.sequence"
    elif dialect in ("aie", "aiex"):
        usual = next((modules for start, modules in _HOMES.items() if name.startswith(start)), ())
        yield from (f"aiekit.dialects.{dialect}.{module}" for module in usual)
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
