"""`scf.parallel` and `scf.forall`, read as nests of `scf.for`: a core and a controller do one thing at a time."""

from typing import Any

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.parser import Parser

from aiekit.dialects import construct
from aiekit.dialects.base import erase
from aiekit.dialects.syntax import constant_operand

_INDEX = IndexType()


def _bounds(parser: Parser, count: int) -> list[SSAValue]:
    def bound() -> SSAValue:
        literal = parser.parse_optional_integer(allow_boolean=False)
        return parser.parse_operand(_INDEX) if literal is None else _constant(parser, literal)

    start, bounds = parser.pos, parser.parse_comma_separated_list(parser.Delimiter.PAREN, bound)
    if len(bounds) != count:
        parser.raise_error(f"expected one value for each of the {count} counters", start)
    return bounds


def _constant(parser: Parser, number: int) -> SSAValue:
    return constant_operand(parser, IntegerAttr(number, _INDEX))


def _ranges(parser: Parser, count: int) -> list[tuple[SSAValue, ...]]:
    if parser.parse_optional_keyword("in"):
        return [(_constant(parser, 0), end, _constant(parser, 1)) for end in _bounds(parser, count)]
    lists = [parser.parse_characters(word) and _bounds(parser, count) for word in ("=", "to", "step")]
    return list(zip(*lists))


def parse_nest(parser: Parser) -> Operation:
    start = parser.pos
    counters = parser.parse_comma_separated_list(
        parser.Delimiter.PAREN, lambda: parser.parse_argument(expect_type=False)
    )
    ranges = _ranges(parser, len(counters))
    if not counters or parser.parse_optional_keyword("init") or parser.parse_optional_keyword("shared_outs"):
        parser.raise_error("a parallel loop needs a counter, and cannot have results: use scf.for", start)
    body: Any = parser.parse_region([counter.resolve(_INDEX) for counter in counters]).block
    parser.parse_optional_attr_dict()  # how to spread it over processors
    if body.last_op is not None and body.last_op.name in ("scf.reduce", "scf.yield"):
        erase(body.last_op)
    ops = [body.detach_op(op) for op in list(body.ops)]
    for counter, operands in reversed(list(zip(body.args, ranges))):
        block = Block([*ops, construct.create(scf.YieldOp)], arg_types=[_INDEX])
        counter.replace_all_uses_with(block.args[0])
        ops = [construct.create(scf.ForOp, operands=operands, regions=[Region(block)])]
    nest: Operation = ops[0]
    return nest
