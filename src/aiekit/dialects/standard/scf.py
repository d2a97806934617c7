"""The parts of MLIR's scf syntax that xDSL lacks, such as bare result types and yields that are left out."""

from typing import Any

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType, IntegerType, UnitAttr, i1
from xdsl.ir import Operation, Region
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from aiekit.dialects import construct
from aiekit.dialects.base import error_at
from aiekit.dialects.scope import Scope
from aiekit.dialects.standard import OWN_DECLARATIONS, RULES, SYNTAX, Syntax
from aiekit.dialects.standard.forms import parse_result_types, terminated

_INDEX = IndexType()


def _assignments(parser: Parser) -> list[tuple[Parser.UnresolvedArgument, UnresolvedOperand]]:
    def assignment() -> tuple[Parser.UnresolvedArgument, UnresolvedOperand]:
        argument = parser.parse_argument(expect_type=False)
        parser.parse_punctuation("=")
        return argument, parser.parse_unresolved_operand()

    return parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, assignment) or []


def _yielding(region: Region) -> Region:
    return terminated(region, scf.YieldOp)


def _parse_for(parser: Parser) -> Operation:
    sign = {"unsignedCmp": UnitAttr()} if parser.parse_optional_keyword("unsigned") else {}
    counter = parser.parse_argument(expect_type=False)
    bounds = []
    for separator in ("=", "to", "step"):
        parser.parse_characters(separator)
        bounds.append(parser.parse_unresolved_operand())
    carried = _assignments(parser) if parser.parse_optional_keyword("iter_args") else []
    types = parse_result_types(parser)
    counter_type = parser.parse_type() if parser.parse_optional_punctuation(":") else _INDEX
    operands = parser.resolve_operands(bounds + [value for _, value in carried], [counter_type] * 3 + types, parser.pos)
    arguments = [
        counter.resolve(counter_type),
        *(argument.resolve(kind) for (argument, _), kind in zip(carried, types)),
    ]
    body = _yielding(parser.parse_region(arguments))
    attributes = parser.parse_optional_attr_dict() | sign
    return construct.create(scf.ForOp, operands=operands, result_types=types, regions=[body], attributes=attributes)


def _parse_if(parser: Parser) -> Operation:
    condition = parser.parse_operand(i1)
    types = parse_result_types(parser)
    regions = [_yielding(parser.parse_region())]
    regions.append(_yielding(parser.parse_region()) if parser.parse_optional_keyword("else") else Region())
    return construct.create(
        scf.IfOp,
        operands=[condition],
        result_types=types,
        regions=regions,
        attributes=parser.parse_optional_attr_dict(),
    )


def _parse_while(parser: Parser) -> Operation:
    carried = _assignments(parser)
    parser.parse_punctuation(":")
    signature = parser.parse_function_type()
    operands = parser.resolve_operands([value for _, value in carried], signature.inputs.data, parser.pos)
    regions = [parser.parse_region([argument.resolve(value.type) for (argument, _), value in zip(carried, operands)])]
    parser.parse_keyword("do")
    regions.append(parser.parse_region())
    attributes = parser.parse_optional_attr_dict() if parser.parse_optional_keyword("attributes") else {}
    return scf.WhileOp.create(
        operands=operands, result_types=signature.outputs.data, regions=regions, attributes=attributes
    )


def _parse_switch(parser: Parser) -> Operation:
    op = scf.IndexSwitchOp.parse(parser)
    for region in op.regions:
        _yielding(region)
    return op


def _print_execution(op: Operation, printer: Printer) -> None:
    """Its terminators are never implied."""
    if op.results:
        printer.print_string(" -> ")
        with printer.in_parens():
            printer.print_list(op.result_types, printer.print_attribute)
    printer.print_string(" ")
    printer.print_region(op.regions[0], print_entry_block_args=False)
    printer.print_op_attributes(op.attributes)


def _check_for(op: Operation) -> None:
    """The same rules as xDSL's, in a tenth of the time: loops are most of a core."""
    types, (body,) = op.operand_types, op.regions
    counter = types[0]
    if types[:3] != (counter,) * 3 or not isinstance(counter, IndexType | IntegerType):
        raise error_at(op, "a loop's bounds and step must be integers or indices of one type")
    if len(body.blocks) != 1:
        raise error_at(op, "a loop's body must be one block")
    if body.block.arg_types != types[2:] or op.result_types != types[3:]:
        raise error_at(op, "a loop's block arguments and results must match its step and carried values")
    if not isinstance(body.block.last_op, scf.YieldOp):
        raise error_at(op, "a loop's body must end in scf.yield")


def _check_yield(op: Operation, scope: Scope) -> None:
    parent: Any = op.parent_op()
    if parent.dialect_name() != "scf":
        raise error_at(op, "scf.yield must be directly inside an scf op")
    wanted = parent.operand_types if isinstance(parent, scf.WhileOp) else parent.result_types
    if op.operand_types != wanted:
        raise error_at(op, f"this must yield ({', '.join(map(str, wanted))}) to its {parent.name}")
    if wanted and isinstance(parent, scf.IfOp) and not parent.false_region.blocks:
        raise error_at(parent, "an scf.if with results needs an else")


def _check_condition(op: Operation, scope: Scope) -> None:
    parent = op.parent_op()
    if not isinstance(parent, scf.WhileOp) or op.operand_types[1:] != parent.result_types:
        raise error_at(op, "scf.condition must end the first region of an scf.while, and pass on its result types")


def _parse_parallel(parser: Parser) -> Operation:
    from aiekit.dialects.standard.parallel import parse_nest

    return parse_nest(parser)


ALIASES = {"scf.forall": scf.ParallelOp}
SYNTAX |= {"scf.for": Syntax(_parse_for), "scf.if": Syntax(_parse_if), "scf.while": Syntax(_parse_while)}
SYNTAX |= {"scf.parallel": Syntax(_parse_parallel), "scf.index_switch": Syntax(_parse_switch)}
SYNTAX["scf.execute_region"] = Syntax(print=_print_execution)
OWN_DECLARATIONS["scf.for"] = _check_for
RULES |= {"scf.yield": _check_yield, "scf.condition": _check_condition}
