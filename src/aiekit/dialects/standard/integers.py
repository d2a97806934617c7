"""What the integer ops of `arith` and `index` compute. A value is a Python int, read as signed at its type's width."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType
from xdsl.ir import Attribute, Operation

INDEX_BITS = 64


def width_of(type_: Attribute) -> int | None:
    """The bits of a scalar integer or index."""
    if isinstance(type_, IntegerType):
        return type_.bitwidth
    return INDEX_BITS if isinstance(type_, IndexType) else None


def signed(value: int, width: int) -> int:
    half = 1 << width >> 1
    return (value + half & (1 << width) - 1) - half


def _quotient(a: int, b: int) -> int:
    """Rounded toward zero."""
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _ceiling(a: int, b: int) -> int:
    return -(-a // b)


def _same(a: int) -> int:
    return a


# By their names in arith and in index: the function, and whether it reads its operands as unsigned.
_Rule = tuple[Callable[..., int], bool]
_NAMED: dict[tuple[str, str], _Rule] = {
    ("addi", "add"): (operator.add, False),
    ("subi", "sub"): (operator.sub, False),
    ("muli", "mul"): (operator.mul, False),
    ("divsi", "divs"): (_quotient, False),
    ("divui", "divu"): (operator.floordiv, True),
    ("ceildivsi", "ceildivs"): (_ceiling, False),
    ("ceildivui", "ceildivu"): (_ceiling, True),
    ("floordivsi", "floordivs"): (operator.floordiv, False),
    ("remsi", "rems"): (lambda a, b: a - b * _quotient(a, b), False),
    ("remui", "remu"): (operator.mod, True),
    ("maxsi", "maxs"): (max, False),
    ("maxui", "maxu"): (max, True),
    ("minsi", "mins"): (min, False),
    ("minui", "minu"): (min, True),
    ("shli", "shl"): (operator.lshift, False),
    ("shrsi", "shrs"): (operator.rshift, False),
    ("shrui", "shru"): (operator.rshift, True),
    ("andi", "and"): (operator.and_, False),
    ("ori", "or"): (operator.or_, False),
    ("xori", "xor"): (operator.xor, False),
    ("index_cast", "casts"): (_same, False),
    ("index_castui", "castu"): (_same, True),
}
_RULES: dict[str, _Rule] = {
    **{f"{dialect}.{name}": rule for names, rule in _NAMED.items() for dialect, name in zip(("arith", "index"), names)},
    "arith.extsi": (_same, False),
    "arith.extui": (_same, True),
    "arith.trunci": (_same, False),
    "arith.select": (lambda condition, yes, no: yes if condition else no, False),
    "index.sizeof": (lambda: INDEX_BITS, False),
}
# In the order of arith's numbers for them.
_PREDICATES: dict[str, _Rule] = {
    "eq": (operator.eq, False),
    "ne": (operator.ne, False),
    **{sign + name: (getattr(operator, name), sign == "u") for sign in "su" for name in ("lt", "le", "gt", "ge")},
}
_NUMBERED_PREDICATES = dict(enumerate(_PREDICATES.values()))

CONSTANTS = ("arith.constant", "index.constant", "index.bool.constant")
INTEGER_OPS = frozenset((*_RULES, *CONSTANTS, "arith.cmpi", "index.cmp"))


def fold(op: Operation, operands: Sequence[int]) -> int | None:
    """The one result of an op, unless it is no scalar integer op or the result is undefined (as 1 / 0 is)."""
    (result, *_), name = op.results, op.name
    width = width_of(result.type)
    properties: dict[str, Any] = op.properties
    if width is None or name not in INTEGER_OPS:
        return None
    if name in CONSTANTS:
        value = properties["value"]
        return signed(value.value.data, width) if isinstance(value, IntegerAttr) else None
    if name == "arith.cmpi":
        function, unsigned = _NUMBERED_PREDICATES[properties["predicate"].value.data]
    else:
        function, unsigned = _PREDICATES[properties["pred"].data] if name == "index.cmp" else _RULES[name]
    if unsigned:
        mask = (1 << (width_of(op.operands[0].type) or 0)) - 1
        operands = [operand & mask for operand in operands]
    if function in (operator.lshift, operator.rshift) and not 0 <= operands[1] < width:
        return None
    try:
        return signed(function(*operands), width)
    except ZeroDivisionError:
        return None
