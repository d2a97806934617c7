"""Reads the `dense<...>` forms that hold bulk data, without a token per element."""

import json
import math
import re
from itertools import chain
from typing import Any

from xdsl.dialects.builtin import BytesAttr, DenseIntOrFPElementsAttr, IndexType, IntegerType, Signedness
from xdsl.parser import Parser

MAX_DENSE_BYTES = 1 << 28

_NUMBERS = re.compile(r"<\s*+([-+\d\s,.eE\[\]]++)>")
_HEX = re.compile(r'<\s*+"0x([0-9A-Fa-f]*+)"\s*+>')
_ANY = re.compile(r"<[^<>]*+>")


def parse_dense(parser: Parser, given_type: Any) -> DenseIntOrFPElementsAttr[Any] | None:
    """The attribute whose `<` is next; or None, with nothing consumed, where xDSL's parser should judge the text."""
    start, text = parser.pos, parser.lexer.input.content
    match = _HEX.match(text, start) or _NUMBERS.match(text, start) or _ANY.match(text, start)
    if match is None:
        return None
    parser._resume_from(match.end())
    shaped = given_type
    if shaped is None:
        parser.parse_punctuation(":", " and the type of the dense data")
        shaped = parser._parse_dense_literal_type()
    shape, element = shaped.get_shape(), shaped.element_type
    size = math.prod(shape) * element.compile_time_size
    if size > MAX_DENSE_BYTES:
        parser.raise_error(f"dense data of {size} bytes is past the limit of {MAX_DENSE_BYTES}", start)
    data = None
    try:
        if match.re is _HEX:
            data = bytes.fromhex(match[1])
        elif match.re is _NUMBERS:
            data = _pack(json.loads(match[1]), shape, element)
    except (ValueError, TypeError, OverflowError, RecursionError):
        pass
    if data is not None and len(data) == size:
        return DenseIntOrFPElementsAttr(shaped, BytesAttr(data))
    parser._resume_from(start)
    return None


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
    else:
        values = list(map(float, values))
    return bytes(element.pack(values)) * repeats
