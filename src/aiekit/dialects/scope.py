"""What an op's rules may ask about its surroundings, each answered in constant time."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from aiekit.dialects.base import error_at, note_at

if TYPE_CHECKING:
    from aiekit.hardware.devices import Device


def symbol_name(op: Operation) -> str | None:
    name = op.properties.get("sym_name") or op.attributes.get("sym_name")
    return name.data if isinstance(name, StringAttr) else None


class Scope:
    """The symbols directly inside one `aie.device` or module, as they stood when first asked for."""

    def __init__(self, op: Operation, outer: Scope | None = None) -> None:
        self.op = op
        if outer is not None:
            self.outer = outer
        self._memos: dict[Callable[[Scope], Any], Any] = {}

    @cached_property
    def outer(self) -> Scope | None:
        parent = self.op.parent_op()
        return None if parent is None else Scope(parent)

    @cached_property
    def hardware(self) -> Device:
        """The device's tables. Ops outside any device are read as xcvc1902, as upstream does."""
        from aiekit.hardware.devices import device_named

        return getattr(self.op, "hardware", None) or device_named("xcvc1902")

    @cached_property
    def symbols(self) -> dict[str, Operation]:
        """By name, in text order. Of two with one name, the first."""
        found: dict[str, Operation] = {}
        for name, op in self._definitions:
            found.setdefault(name, op)
        return found

    @cached_property
    def _definitions(self) -> list[tuple[str, Operation]]:
        return [(name, op) for op in self.op.regions[0].ops if (name := symbol_name(op)) is not None]

    def refuse_repeated_symbols(self) -> None:
        for name, op in self._definitions:
            if (first := self.symbols[name]) is not op:
                raise error_at(op, f"@{name} is defined twice", note_at(first, "the first definition is here"))

    def memo[T](self, compute: Callable[[Scope], T]) -> T:
        """`compute(self)`, worked out once: an index that many ops' checks share."""
        if compute not in self._memos:
            self._memos[compute] = compute(self)
        result: T = self._memos[compute]
        return result
