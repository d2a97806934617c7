"""Structured control flow as blocks and branches."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from xdsl.dialects import arith, cf
from xdsl.dialects.builtin import DenseArrayBase, DenseIntElementsAttr, VectorType, i1, i32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from aiekit.dialects.base import error_at, int_attr, replace, walk
from aiekit.dialects.construct import create, insert, insert_blocks, split_block

_SIGNED_LESS, _UNSIGNED_LESS = (int_attr(arith.CMPI_COMPARISON_OPERATIONS.index(name), 64) for name in ("slt", "ult"))


def lower_to_branches(root: Operation, spared: tuple[type[Operation], ...] = ()) -> None:
    """Ops of the `spared` classes keep what they hold."""
    # Last first, so that each split of a block moves few ops.
    for op in reversed([op for op in walk(root, spared) if op.regions and op.dialect_name() == "scf"]):
        if op.name not in _LOWERINGS:
            raise error_at(op, f"'{op.name}' cannot be turned into branches")
        entry = op.parent
        assert entry
        branches, results = _LOWERINGS[op.name](op, split_block(op))
        insert(branches, entry, location=op.location)
        replace(op, values=results)


# Each lowering puts its op's blocks before `rest`, and gives the ops that enter them and the values that result.
_Lowered = tuple[list[Operation], Sequence[SSAValue]]


def _lower_for(op: Any, rest: Block) -> _Lowered:
    start, stop, step, *initial = op.operands
    test, end = op.body.first_block, _end_of(op.body)
    counter, *carried = test.args
    body = split_block(test.first_op)
    stepped = create(arith.AddiOp, operands=(counter, step), result_types=[counter.type])
    replace(end, [stepped, _jump(test, [*stepped.results, *end.operands])])
    less = _SIGNED_LESS if op.get_attr_or_prop("unsignedCmp") is None else _UNSIGNED_LESS
    more = create(arith.CmpiOp, operands=(counter, stop), result_types=[i1], properties={"predicate": less})
    insert([more, _fork(more.results[0], body, rest)], test, location=op.location)
    _inline(op.body, rest)
    return [_jump(test, [start, *initial])], carried


def _lower_if(op: Any, rest: Block) -> _Lowered:
    join = rest
    if op.results:
        insert_blocks([join := Block(arg_types=op.result_types)], rest)
        insert([_jump(rest, ())], join, location=op.location)
    taken, other = (_inline_arm(region, join) if region.first_block else join for region in op.regions)
    return [_fork(op.cond, taken, other)], join.args


def _lower_switch(op: Any, rest: Block) -> _Lowered:
    results = _add_arguments(rest, op)
    cases = [_inline_arm(region, rest) for region in op.case_regions]
    default = _inline_arm(op.default_region, rest)
    choice = create(arith.IndexCastOp, operands=[op.arg], result_types=[i32])
    properties = _case_properties(op.cases.get_values())
    return [
        choice,
        create(cf.SwitchOp, operands=choice.results, successors=[default, *cases], properties=properties),
    ], results


@lru_cache(maxsize=64)
def _case_properties(values: tuple[int, ...]) -> dict[str, Attribute]:
    properties = _segments(0) | {"case_operand_segments": DenseArrayBase.from_list(i32, [0] * len(values))}
    if values:
        properties["case_values"] = DenseIntElementsAttr.from_list(VectorType(i32, [len(values)]), values)
    return properties


def _lower_while(op: Any, rest: Block) -> _Lowered:
    results = _add_arguments(rest, op)
    condition, test = _end_of(op.before_region), op.before_region.first_block
    holds, *passed = condition.operands
    replace(condition, [_fork(holds, op.after_region.first_block, rest, passed)])
    repeat = _end_of(op.after_region)
    replace(repeat, [_jump(test, repeat.operands)])
    for region in op.regions:
        _inline(region, rest)
    return [_jump(test, op.operands)], results


_LOWERINGS: dict[str, Callable[[Any, Block], _Lowered]] = {
    "scf.for": _lower_for,
    "scf.if": _lower_if,
    "scf.index_switch": _lower_switch,
    "scf.while": _lower_while,
}


def _jump(target: Block, values: Sequence[SSAValue]) -> Operation:
    return create(cf.BranchOp, operands=values, successors=[target])


def _fork(condition: SSAValue, taken: Block, other: Block, values: Sequence[SSAValue] = ()) -> Operation:
    operands, properties = (condition, *values, *values), _segments(len(values))
    return create(cf.ConditionalBranchOp, operands=operands, successors=[taken, other], properties=properties)


@cache
def _segments(count: int) -> dict[str, Attribute]:
    return {"operandSegmentSizes": DenseArrayBase.from_list(i32, [1, count, count])}


def _add_arguments(block: Block, op: Operation) -> list[SSAValue]:
    return [block.insert_arg(result.type, result.index) for result in op.results]


def _end_of(region: Region) -> Operation:
    assert region.last_block and region.last_block.last_op
    return region.last_block.last_op


def _inline(region: Region, before: Block) -> None:
    insert_blocks([region.detach_block(block) for block in list(region.blocks)], before)


def _inline_arm(region: Region, join: Block) -> Block:
    """Inline a region that passes what it yields to `join`, and give its first block."""
    first, end = region.first_block, _end_of(region)
    assert first
    replace(end, [_jump(join, end.operands)])
    _inline(region, join)
    return first
