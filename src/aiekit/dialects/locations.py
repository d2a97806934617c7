"""The text of ops' locations, for `--mlir-print-debuginfo`."""

import re
from functools import cache

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from aiekit.dialects.base import location_of


@cache
def _quoted(name: str) -> str:
    return str(StringAttr(name))


class LocationPrinter:
    """With `aliases`, each location is named, and defined at the end of the file."""

    def __init__(self, aliases: bool) -> None:
        self._aliases: dict[str, str] | None = {} if aliases else None

    def of(self, op: Operation) -> str:
        """The location that the input gave the op, or else its place in the input."""
        where = location_of(op)
        text = where and (where.written() or f"{_quoted(where.source.name)}:{where.line}:{where.column}")
        return self._named(text or "unknown")

    def _named(self, text: str) -> str:
        if self._aliases is None:
            return text
        if named := re.fullmatch(r'("[^"]*")\((".*)\)', text):
            text = f"{named[1]}({self._named(named[2])})"
        return self._aliases.setdefault(text, f"#loc{len(self._aliases) or ''}")

    def definitions(self) -> list[str]:
        return [f"{alias} = loc({text})\n" for text, alias in (self._aliases or {}).items()]
