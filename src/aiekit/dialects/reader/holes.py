"""Finds a probe's markers inside attributes, and remakes those attributes from a statement's words."""

import re
from collections.abc import Callable, Sequence
from operator import itemgetter
from struct import Struct
from typing import Any

from xdsl.dialects.builtin import (
    ArrayAttr,
    BytesAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntAttr,
    IntegerAttr,
    IntegerType,
    Signedness,
    StringAttr,
)
from xdsl.ir import Attribute, ParametrizedAttribute

from aiekit.dialects.construct import unchecked, unchecked_integer

# Fits 16 bits, and is neither a member of an enum nor a value that an op's parser would supply by itself.
FIRST_MARKER = 23_456

Hole = Callable[[Sequence[str]], Any]
"""Makes an attribute from a statement's words. Raises ValueError if they do not suit it."""

_SYMBOL = re.compile(r"@[a-zA-Z_][\w$.]*")
_HEX = re.compile(r"0x[0-9a-fA-F]+")


def _integer(word: str) -> int:
    if word.isdigit() or (word[0] == "-" and word[1:].isdigit()):
        return int(word)
    if _HEX.fullmatch(word):
        return int(word, 16)
    raise ValueError(word)


def _text(word: str, quoted: bool) -> StringAttr:
    """A string's contents or a symbol's name."""
    if not (word[0] == '"' if quoted else _SYMBOL.fullmatch(word)):
        raise ValueError(word)
    return StringAttr(word[1:-1] if quoted else word[1:])


class Holes:
    """The attributes of one statement that depend on its words."""

    def __init__(self, marked: set[int], probe: str) -> None:
        self._probe = probe
        self._integers = {FIRST_MARKER + index: index for index in marked}
        self._symbols = {f"m{number}": index for number, index in self._integers.items()}
        self._needed: list[int] = []
        self.found: list[Hole] = []
        self.words: set[int] = set()

    def slot(self, attribute: Attribute) -> int | None:
        """Where in `found` the attribute's maker is, if it holds a marker."""
        self._needed = []
        make = self._maker(attribute)
        if make is None:
            return None
        self.words.update(self._needed)
        self.found.append(_shared(make, itemgetter(*self._needed)))
        return len(self.found) - 1

    def _word_of(self, table: dict[Any, int], value: object) -> int | None:
        word = table.get(value)
        if word is not None:
            self._needed.append(word)
        return word

    def _maker(self, attribute: Any) -> Hole | None:
        if isinstance(attribute, IntegerAttr):
            word = self._word_of(self._integers, attribute.value.data)
            return None if word is None else _integer_maker(word, attribute.type)
        if isinstance(attribute, IntAttr):
            number = self._word_of(self._integers, attribute.data)
            return None if number is None else lambda words: IntAttr(_integer(words[number]))
        if isinstance(attribute, StringAttr):
            symbol = self._word_of(self._symbols, attribute.data)
            quoted = f'"{attribute.data}"' in self._probe
            return None if symbol is None else lambda words: _text(words[symbol], quoted)
        if isinstance(attribute, DenseArrayBase):
            return self._numbers_maker(attribute, attribute.elt_type, {"elt_type": attribute.elt_type})
        if isinstance(attribute, DenseIntOrFPElementsAttr):
            # Hexadecimal data may hold a marker by chance, and a splat's few characters may stand for megabytes.
            if len(attribute.data.data) > len(self._probe) or '"0x' in self._probe:
                return None
            return self._numbers_maker(attribute, attribute.get_element_type(), {"type": attribute.type})
        if isinstance(attribute, ArrayAttr):
            return self._composite_maker(attribute.data, ArrayAttr)
        if isinstance(attribute, ParametrizedAttribute):
            return self._composite_maker(attribute.parameters, attribute.new)
        return None

    def _numbers_maker(self, array: Any, element: Attribute, fields: dict[str, Attribute]) -> Hole | None:
        if not isinstance(element, IntegerType):
            return None
        parts = [(value, self._word_of(self._integers, value)) for value in array.get_values()]
        if all(word is None for _, word in parts):
            return None
        kind: type[Attribute] = type(array)
        (low, high), layout = _plain_range(element), Struct(f"<{len(parts)}{element.format[-1]}")

        def make(words: Sequence[str]) -> Attribute:
            values = [value if word is None else _integer(words[word]) for value, word in parts]
            if min(values) < low or max(values) >= high:
                raise ValueError(values)
            return unchecked(kind, **fields, data=unchecked(BytesAttr, data=layout.pack(*values)))

        return make

    def _composite_maker(self, children: Sequence[Attribute], join: Callable[[Any], Attribute]) -> Hole | None:
        parts = [(child, self._maker(child)) for child in children]
        if not any(make for _, make in parts):
            return None
        return lambda words: join(tuple(make(words) if make else child for child, make in parts))


def _plain_range(value_type: Any) -> tuple[int, int]:
    """The values that the type holds as they are written. The lowest 64-bit one marks a dynamic size."""
    width = value_type.bitwidth if isinstance(value_type, IntegerType) else 64
    if isinstance(value_type, IntegerType) and value_type.signedness.data is Signedness.UNSIGNED:
        return 0, 1 << width
    return 1 - (1 << width - 1), 1 << width - 1


def _integer_maker(word: int, value_type: Any) -> Hole:
    low, high = _plain_range(value_type)

    def make(words: Sequence[str]) -> Attribute:
        value = _integer(words[word])
        if low <= value < high:
            return unchecked_integer(value, value_type)
        return IntegerAttr(value, value_type)

    return make


def _shared(make: Hole, key_of: Callable[[Sequence[str]], object]) -> Hole:
    """Equal words give one object, so later stages can cache by identity."""
    made: dict[object, Attribute] = {}

    def lookup(words: Sequence[str]) -> Attribute:
        key = key_of(words)
        attribute = made.get(key)
        if attribute is None:
            attribute = made[key] = make(words)
        return attribute

    return lookup
