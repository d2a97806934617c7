"""Drop the private functions and globals that nothing which stays refers to."""

from collections.abc import Iterable, Iterator

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Operation

from aiekit.dialects.base import erase
from aiekit.dialects.scope import symbol_name

_PRIVATE = StringAttr("private")


def run(module: ModuleOp) -> None:
    """A name keeps the symbols of that name in every device, as an op inside `aiex.configure` speaks of another."""
    unused: dict[str | None, list[Operation]] = {}
    pending: list[Operation] = [module]
    used: set[str] = set()
    while pending:
        holder = pending.pop()
        for op in (op for region in holder.regions for block in region.blocks for op in block.ops):
            name = symbol_name(op)
            if op.get_attr_or_prop("sym_visibility") == _PRIVATE and name not in used and not op.results:
                unused.setdefault(name, []).append(op)
            else:
                _keep(op, pending, used, unused)
    for ops in unused.values():
        for op in ops:
            erase(op)


def _keep(op: Operation, pending: list[Operation], used: set[str], unused: dict[str | None, list[Operation]]) -> None:
    kept = [op]
    for each in kept:
        pending += [each] if each.regions else []
        for name in _names_in((*each.properties.values(), *each.attributes.values())):
            used.add(name)
            kept += unused.pop(name, ())


def _names_in(attributes: Iterable[Attribute]) -> Iterator[str]:
    for attribute in attributes:
        if isinstance(attribute, SymbolRefAttr):
            yield from (name.data for name in (attribute.root_reference, *attribute.nested_references))
        elif isinstance(attribute, ArrayAttr):
            yield from _names_in(attribute.data)
        elif isinstance(attribute, DictionaryAttr):
            yield from _names_in(attribute.data.values())
