"""Finds the `loc(...)` that a generator wrote after an op. Few are ever asked for, so the reader skips them all."""

import re
from functools import cached_property

_LONGEST = 1000
_DEEPEST = 16


class WrittenLocations:
    def __init__(self, text: str) -> None:
        self._text = text
        self._has_any = " loc(" in text

    @cached_property
    def _aliases(self) -> dict[str, str]:
        return dict(re.findall(rf"(?m)^(#\w+) += loc\((.{{1,{_LONGEST}}})\)[ \t]*$", self._text))

    def of_op_at(self, offset: int) -> str:
        """What the parentheses hold, with its aliases spelled out; or nothing."""
        found = self._has_any and re.fullmatch(r".* loc\((.+)\)", self._last_line(offset))
        written = found[1] if found else ""
        for _ in range(_DEEPEST):
            expanded = re.sub(r'"[^"]*"|#\w+', self._expanded, written)
            if expanded == written or len(expanded) > _LONGEST:
                break
            written = expanded
        return written if expanded == written else ""

    def _expanded(self, word: re.Match[str]) -> str:
        return word[0] if word[0][0] == '"' else self._aliases.get(word[0], "unknown")

    def _last_line(self, offset: int) -> str:
        """The end of the op's text. Generators indent a region, and close it in the column where its op starts."""
        text = self._text
        outdented = re.compile(rf"\n {{0,{min(offset - text.rfind(chr(10), 0, offset) - 1, _LONGEST)}}}+(?=[^\s^])")
        while True:
            end = end if (end := text.find("\n", offset)) >= 0 else len(text)
            line = text[max(offset, end - _LONGEST) : end].rstrip()
            closing = outdented.search(text, end) if line.endswith("{") else None
            if closing is None or text[closing.end()] != "}":
                return line
            offset = closing.end()
