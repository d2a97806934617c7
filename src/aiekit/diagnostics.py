"""Source locations, the one exception that bad input raises, and warnings."""

import re
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cached_property
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import BinaryIO, NamedTuple

from aiekit.written_locations import WrittenLocations

MAX_SOURCE_BYTES = 256 << 20

_WIDEST_EXCERPT = 120
_READ_SIZE = 1 << 20
# Messages quote names from the input, which may be of any length and may hold a terminal's control codes.
_OVERLONG_WORD = r"(?<!\S)(\S{500})\S+"
_CONTROL_CODES = {code: f"\\{code:02X}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


def read_limited(name: str, stream: BinaryIO, limit: int, location: Where = None) -> bytes:
    """All of a stream, which may be endless. One `read(limit)` would reserve that much memory for any file."""
    data = BytesIO()
    while piece := stream.read(_READ_SIZE):
        if data.tell() + len(piece) > limit:
            raise AiekitError(f"{name} is larger than the limit of {limit >> 20} MiB", location)
        data.write(piece)
    return data.getvalue()


class Source:
    """A text input. Lines are counted only when a diagnostic needs them."""

    def __init__(self, name: str, text: str, first_line: int = 1) -> None:
        self.name = name
        self.text = text
        self.first_line = first_line

    @classmethod
    def read(cls, path: str | Path) -> Source:
        try:
            with open(path, "rb") as stream:
                return cls.from_stream(str(path), stream)
        except OSError as error:
            raise AiekitError(f"cannot read {path}: {error.strerror}") from None

    @classmethod
    def from_stream(cls, name: str, stream: BinaryIO) -> Source:
        data = read_limited(name, stream, MAX_SOURCE_BYTES)
        return cls(name, TextIOWrapper(BytesIO(data), encoding="utf-8-sig", errors="replace").read())

    @classmethod
    def from_bytes(cls, name: str, data: bytes) -> Source:
        return cls.from_stream(name, BytesIO(data))

    @classmethod
    def from_text(cls, name: str, text: str) -> Source:
        return cls.from_bytes(name, text.encode(errors="replace"))

    @cached_property
    def written_locations(self) -> WrittenLocations:
        return WrittenLocations(self.text)

    @property
    def encoding_hint(self) -> str:
        """What to add to a syntax error, if the whole text is garbled."""
        return "; this is not UTF-8 text (UTF-16, or a binary file?): save it as UTF-8" * ("\0" in self.text[:100])

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]


class Location(NamedTuple):
    """A character offset in a source."""

    source: Source
    offset: int

    @property
    def line(self) -> int:
        return bisect_right(self.source.line_starts, self.offset) + self.source.first_line - 1

    @property
    def column(self) -> int:
        return self.offset - self.source.text.rfind("\n", 0, self.offset)

    def excerpt(self) -> str:
        """The line, clipped if long, above a caret."""
        before = min(self.column - 1, _WIDEST_EXCERPT // 2)
        shown = self.source.text[self.offset - before : self.offset - before + _WIDEST_EXCERPT].partition("\n")[0]
        return "".join(c if c.isprintable() else " " for c in shown) + "\n" + " " * before + "^"

    def written(self) -> str:
        """What the `loc(...)` of the op that starts here holds, if it has one."""
        return self.source.written_locations.of_op_at(self.offset)

    def origin(self) -> tuple[str, str] | None:
        """The file and `line:column` in a generator, such as an IRON script, that the op's `loc(...)` names."""
        place = re.search(r'"([^"]+)":(\d+:\d+)', self.written())
        return (place[1], place[2]) if place and place[1].isprintable() else None

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


class ByteLocation(NamedTuple):
    """A byte offset in a binary file."""

    name: str
    offset: int

    def __str__(self) -> str:
        return f"{self.name}: byte {self.offset:#x}"


Where = Location | ByteLocation | None


class Note(NamedTuple):
    message: str
    location: Where = None


class Diagnostic(NamedTuple):
    severity: str
    message: str
    location: Where = None
    notes: Sequence[Note] = ()

    def __str__(self) -> str:
        message = re.sub(_OVERLONG_WORD, r"\1...", self.message).translate(_CONTROL_CODES)
        lines = [f"{self.location or 'aiekit'}: {self.severity}: {message}"]
        if isinstance(self.location, Location):
            lines.append(self.location.excerpt())
            if origin := self.location.origin():
                lines.append(f"{':'.join(origin)}: note: that line was generated from here")
        lines += (str(Diagnostic("note", *note)) for note in self.notes)
        return "\n".join(lines)


class AiekitError(Exception):
    """Bad input. `diagnostics` holds each error with its location; `str()` renders them all."""

    def __init__(self, message: str, location: Where = None, notes: Sequence[Note] = ()) -> None:
        super().__init__(message)
        self.diagnostics = [Diagnostic("error", message, location, notes)]

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def raise_all(errors: Sequence[AiekitError]) -> None:
    """Raise the errors as one, if there are any."""
    if errors:
        errors[0].diagnostics = [diagnostic for error in errors for diagnostic in error.diagnostics]
        raise errors[0]


def _print(diagnostic: Diagnostic) -> None:
    print(diagnostic, file=sys.stderr)


_handler: ContextVar[Callable[[Diagnostic], None]] = ContextVar("handler", default=_print)


def warn(message: str, location: Where = None, notes: Sequence[Note] = ()) -> None:
    _handler.get()(Diagnostic("warning", message, location, notes))


def remark(message: str, location: Where = None, notes: Sequence[Note] = ()) -> None:
    _handler.get()(Diagnostic("remark", message, location, notes))


@contextmanager
def _handled_by(handler: Callable[[Diagnostic], None]) -> Iterator[None]:
    token = _handler.set(handler)
    try:
        yield
    finally:
        _handler.reset(token)


@contextmanager
def collect_warnings(*, pass_on: bool = False) -> Iterator[list[Diagnostic]]:
    """Gather warnings and remarks in a list instead of printing them, or with `pass_on` as well."""
    collected: list[Diagnostic] = []
    outer = _handler.get()

    def collect(diagnostic: Diagnostic) -> None:
        collected.append(diagnostic)
        if pass_on:
            outer(diagnostic)

    with _handled_by(collect):
        yield collected


def each_warning_once() -> AbstractContextManager[None]:
    """Print no warning twice, though a module is verified before and after its passes."""
    seen: set[tuple[str, Where]] = set()

    def print_new(diagnostic: Diagnostic) -> None:
        if (diagnostic.message, diagnostic.location) not in seen:
            seen.add((diagnostic.message, diagnostic.location))
            _print(diagnostic)

    return _handled_by(print_new)
