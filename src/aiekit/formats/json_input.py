"""The JSON files that describe an ELF's contents, read so that a mistake points at the object that holds it."""

import json
import re

from aiekit.diagnostics import AiekitError, Location, Source
from aiekit.files import Finder

_BRACE_OR_STRING = re.compile(r'[{}]|"(?:[^"\\]|\\.)*+"?')


class Json:
    """An object. Keys may repeat, and numbers may be written as strings."""

    def __init__(self, pairs: list[tuple[str, object]], location: Location) -> None:
        self.pairs = pairs
        self.values = dict(reversed(pairs))
        self.location = location

    @classmethod
    def parse(cls, source: Source) -> Json:
        starts = iter(_object_starts(source.text))
        try:
            root = json.loads(source.text, object_pairs_hook=lambda pairs: cls(pairs, Location(source, next(starts))))
        except json.JSONDecodeError as error:
            raise AiekitError(
                f"this is not JSON: {error.msg}{source.encoding_hint}", Location(source, error.pos)
            ) from None
        except RecursionError, ValueError:
            raise AiekitError("this JSON nests too deeply or holds too long a number", Location(source, 0)) from None
        if not isinstance(root, Json):
            raise AiekitError("expected a JSON object", Location(source, 0))
        return root

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def error(self, message: str) -> AiekitError:
        return AiekitError(message, self.location)

    def children(self, key: str) -> list[Json]:
        """The objects in a list or in an object; none if the key is absent."""
        value = self.values.get(key, [])
        items = [item for _, item in value.pairs] if isinstance(value, Json) else value
        if not isinstance(items, list) or not all(isinstance(item, Json) for item in items):
            raise self.error(f"'{key}' must hold objects")
        return items

    def text(self, key: str, default: str | None = None) -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str | int) or not str(value).isprintable():
            raise self.error(f"this object needs '{key}', a string")
        return str(value)

    def number(self, key: str, default: int | None = None) -> int:
        text = str(self.values.get(key, default))
        if not re.fullmatch("[0-9]{1,10}", text) or int(text) >> 32:
            raise self.error(f"this object needs '{key}', a decimal number of at most 32 bits")
        return int(text)

    def flag(self, key: str) -> bool:
        return self.values.get(key) in (True, "true", "1")

    def file(self, key: str, find: Finder) -> bytes:
        return find(self.text(key), self.location)

    def source(self, key: str, find: Finder) -> Source:
        return Source.from_bytes(self.text(key), self.file(key, find))


def _object_starts(text: str) -> list[int]:
    """Where each object opens, in the order in which they close."""
    opened, starts = [], []
    for match in _BRACE_OR_STRING.finditer(text):
        if match[0] == "{":
            opened.append(match.start())
        elif match[0] == "}" and opened:
            starts.append(opened.pop())
    return starts
