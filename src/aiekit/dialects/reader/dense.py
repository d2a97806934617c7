"""Reads the `dense<...>` forms that hold bulk data, without a token per element."""

import json
import math
import re
import struct
from contextlib import suppress
from itertools import chain
from typing import Any

from xdsl.dialects.builtin import (
    BytesAttr,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerType,
    Signedness,
    TensorType,
    bf16,
)
from xdsl.parser import Parser

MAX_DENSE_BYTES = 1 << 28

_NUMBERS = re.compile(r"<\s*+([-+\d\s,.eE\[\]]++)>")
_HEX = re.compile(r'<\s*+"0x([0-9A-Fa-f]*+)"\s*+>')
_ANY = re.compile(r"<[^<>]*+>")


class DenseReader:
    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self._bytes = 0

    def parse(self, given_type: Any) -> DenseIntOrFPElementsAttr[Any] | None:
        """The attribute whose `<` is next; or None, with nothing consumed, where xDSL should judge the text."""
        parser = self._parser
        start, text = parser.pos, parser.lexer.input.content
        match = _HEX.match(text, start) or _NUMBERS.match(text, start) or _ANY.match(text, start)
        if match is None:
            return None
        parser._resume_from(match.end())
        shaped = given_type
        if shaped is None:
            parser.parse_punctuation(":", " and the type of the dense data")
            shaped = parser._parse_dense_literal_type()
        size, data = self._claim(shaped, start), None
        with suppress(ValueError, TypeError, OverflowError, struct.error, RecursionError):
            if match.re is _HEX:
                data = bytes.fromhex(match[1])
            elif match.re is _NUMBERS:
                data = _pack(json.loads(match[1]), shaped.get_shape(), shaped.element_type)
        if data is None and size and "[" not in match[0]:
            data = self._one_element(shaped.element_type, start) * math.prod(shaped.get_shape())
        if data is not None and len(data) == size:
            return DenseIntOrFPElementsAttr(shaped, BytesAttr(data))
        parser._resume_from(start)
        return None

    def _claim(self, shaped: Any, start: int) -> int:
        """The data's size. A splat takes few characters, so the limit is on all of a file's data together."""
        try:
            size: int = math.prod(shaped.get_shape()) * shaped.element_type.compile_time_size
        except AttributeError, NotImplementedError:
            self._parser.raise_error(f"dense data cannot have elements of type {shaped.element_type}", start)
        self._bytes += size
        if self._bytes > MAX_DENSE_BYTES:
            self._parser.raise_error(f"with this, dense data is past the limit of {MAX_DENSE_BYTES >> 20} MiB", start)
        return size

    def _one_element(self, element: Any, start: int) -> bytes:
        """A splat's value, as xDSL reads it. Given the whole shape, it would convert each copy."""
        end = self._parser.pos
        self._parser._resume_from(start)
        single = Parser.parse_dense_int_or_fp_elements_attr(self._parser, TensorType(element, [1]))
        self._parser._resume_from(end)
        return single.data.data


def _pack(nested: Any, shape: tuple[int, ...], element: Any) -> bytes | None:
    """A splat or a list of lists as bytes, if it has the shape and its values fit."""
    values, repeats = [nested], math.prod(shape)
    if isinstance(nested, list):
        for extent in shape:
            if set(map(len, values)) != {extent}:
                return None
            values = list(chain.from_iterable(values))
        repeats = 1
    if isinstance(element, IntegerType):
        low, high = element.value_range()
        if set(map(type, values)) != {int} or min(values) < low or max(values) >= high:
            return None
        half = 1 << element.bitwidth - 1
        if element.signedness.data is Signedness.SIGNLESS and max(values) >= half:
            values = [value - 2 * half if value >= half else value for value in values]
    elif isinstance(element, IndexType):
        return None
    elif element == bf16:
        return _pack_bfloats(values) * repeats
    else:
        values = list(map(float, values))
    return bytes(element.pack(values)) * repeats


def _pack_bfloats(values: list[float]) -> bytes:
    """By way of single precision. Only a tie there can round differently, and goes to xDSL's slow conversion."""
    count = len(values)
    singles = struct.unpack(f"<{count}I", struct.pack(f"<{count}f", *values))
    halves = [
        bits + 0x8000 >> 16 if bits & 0xFFFF != 0x8000 else int.from_bytes(bf16.pack([float(value)]), "little")
        for bits, value in zip(singles, values)
    ]
    return struct.pack(f"<{count}H", *halves)
