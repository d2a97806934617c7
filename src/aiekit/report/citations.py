"""What many rows of the page refer to is stored once, and the rows hold its number."""

from collections.abc import Hashable
from typing import NamedTuple

from aiekit.diagnostics import AiekitError, Diagnostic, Location, Where

LONGEST_LINE = 240


class Numbering[T: Hashable]:
    def __init__(self) -> None:
        self._numbers: dict[T, int] = {}

    def __call__(self, item: T) -> int:
        return self._numbers.setdefault(item, len(self._numbers))

    @property
    def items(self) -> list[T]:
        return list(self._numbers)


class Place(NamedTuple):
    label: str
    text: str = ""
    origin: str = ""  # the line of a generator, such as an IRON script, that wrote this one


class Remark(NamedTuple):
    severity: str
    message: str
    place: int | None
    notes: tuple[tuple[str, int | None], ...]


def _place(where: Where) -> Place:
    if not isinstance(where, Location):
        return Place(str(where))
    # A line may hold a whole design, so only the op's surroundings are read.
    text, offset = where.source.text, where.offset
    earliest = max(0, offset - LONGEST_LINE // 4)
    start = text.rfind("\n", earliest, offset) + 1 or earliest
    line, newline, _ = text[start : start + LONGEST_LINE].partition("\n")
    whole = newline or start + LONGEST_LINE >= len(text)
    return Place(f"line {where.line}", line.strip() + ("" if whole else " …"), ":".join(where.origin() or ()))


class Citations:
    """The source lines that the page quotes."""

    def __init__(self) -> None:
        self._numbering = Numbering[Where]()

    def __call__(self, where: Where) -> int | None:
        return None if where is None else self._numbering(where)

    @property
    def places(self) -> list[Place]:
        return [_place(where) for where in self._numbering.items]

    def remark(self, diagnostic: Diagnostic) -> Remark:
        notes = tuple((note.message, self(note.location)) for note in diagnostic.notes)
        return Remark(diagnostic.severity, diagnostic.message, self(diagnostic.location), notes)

    def remarks(self, error: AiekitError) -> list[Remark]:
        return [self.remark(diagnostic) for diagnostic in error.diagnostics]
