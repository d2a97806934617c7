"""Makes ops and puts them in blocks by filling in xDSL's objects field by field, several times faster than it does."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from operator import attrgetter
from typing import Any

from xdsl.dialects.builtin import UNKNOWN_LOC, IntAttr, IntegerAttr
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue, SSAValues
from xdsl.ir.core import _Operand, _Successor
from xdsl.irdl import IRDLOperation, OptPropertyDef, Variadicity

_new = object.__new__
_new_tuple = tuple.__new__


@cache
def _default_properties(kind: type[Operation]) -> dict[str, Attribute]:
    declared = kind.get_irdl_definition().properties if issubclass(kind, IRDLOperation) else {}
    required = {name: each.default_value for name, each in declared.items() if not isinstance(each, OptPropertyDef)}
    return {name: value for name, value in required.items() if value is not None}


def add_direct_accessors(kind: type[IRDLOperation]) -> None:
    """Read an operand, result or region that has a fixed place by its index. xDSL's accessors make six calls."""
    definition: Any = kind.get_irdl_definition()
    for field, declared in (
        ("_operands", definition.operands),
        ("results", definition.results),
        ("regions", definition.regions),
    ):
        for index, (name, each) in enumerate(declared):
            if each.variadicity is not Variadicity.SINGLE:
                break
            setattr(kind, name, property(partial(_item, attrgetter(field), index)))


def _item(items_of: Callable[[Operation], Any], index: int, op: Operation) -> Any:
    return tuple.__getitem__(items_of(op), index)


def unchecked[AttributeT: Attribute](kind: type[AttributeT], **fields: object) -> AttributeT:
    """An attribute whose fields are known to be right, without its constructor's slow checks."""
    attribute = _new(kind)
    attribute.__dict__.update(fields)
    return attribute


def unchecked_integer(value: int, value_type: Attribute) -> IntegerAttr[Any]:
    """For a value that its type holds as it stands."""
    return unchecked(IntegerAttr, value=unchecked(IntAttr, data=value), type=value_type)


def _uses(kind: type[_Operand | _Successor], op: Operation, used: Iterable[Any]) -> tuple[_Operand | _Successor, ...]:
    uses = []
    for index, value in enumerate(used):
        first = value.first_use
        value.first_use = use = kind(op, index, None, first)
        if first is not None:
            first._prev_use = use
        uses.append(use)
    return tuple(uses)


def create[OpT: Operation](
    kind: type[OpT],
    *,
    operands: Sequence[SSAValue] = (),
    result_types: Sequence[Attribute] = (),
    properties: Mapping[str, Attribute] = {},
    attributes: Mapping[str, Attribute] = {},
    location: Any = None,
    successors: Sequence[Block] = (),
    regions: Sequence[Region] = (),
) -> OpT:
    """The same op as `kind.create` gives."""
    op: Any = _new(kind)
    op.properties = {**_default_properties(kind), **properties}
    op.attributes = {**attributes}
    op.location = UNKNOWN_LOC if location is None else location
    if operands:
        op._operands = _new_tuple(SSAValues, operands)
        op._operand_uses = _uses(_Operand, op, op._operands)
    if result_types:
        results = []
        for index, result_type in enumerate(result_types):
            result: Any = _new(OpResult)
            result._type, result.op, result.index, result.first_use = result_type, op, index, None
            results.append(result)
        op.results = _new_tuple(SSAValues, results)
    if successors:
        op._successors = tuple(successors)
        op._successor_uses = _uses(_Successor, op, successors)
    for region in regions:
        op.add_region(region)
    made: OpT = op
    return made


def insert(ops: Iterable[Operation], block: Block, before: Operation | None = None, location: Any = None) -> None:
    """Put ops that are in no block before one of the block's ops, or at its end; and at a location, if one is given."""
    previous = block._last_op if before is None else before._prev_op
    for op in ops:
        op.parent, op._prev_op, op._next_op = block, previous, before
        if previous is None:
            block._first_op = op
        else:
            previous._next_op = op
        if location is not None:
            op.location = location
        previous = op
    if before is None:
        block._last_op = previous
    else:
        before._prev_op = previous


def insert_before(ops: Iterable[Operation], anchor: Operation) -> None:
    assert anchor.parent is not None
    insert(ops, anchor.parent, anchor)


def insert_blocks(blocks: Iterable[Block], before: Block) -> None:
    """Put blocks that are in no region before one that is."""
    region, previous = before.parent, before._prev_block
    assert region is not None
    for block in blocks:
        block.parent, block._prev_block, block._next_block = region, previous, before
        if previous is None:
            region._first_block = block
        else:
            previous._next_block = block
        previous = block
    before._prev_block = previous


def split_block(first: Operation) -> Block:
    """Move an op and those after it to a new block, which follows theirs. xDSL's search for that place is linear."""
    block, rest = first.parent, empty_block()
    assert block and block.parent
    block.parent.insert_block_after(rest, block)
    rest._first_op, rest._last_op, block._last_op = first, block._last_op, first._prev_op
    if first._prev_op is None:
        block._first_op = None
    else:
        first._prev_op._next_op = None
    first._prev_op = None
    op: Operation | None = first
    while op is not None:
        op.parent, op = rest, op._next_op
    return rest


def empty_block() -> Block:
    block: Block = _new(Block)
    block._args = ()
    block._first_op = block._last_op = None
    return block


def clone[OpT: Operation](op: OpT, mapping: dict[SSAValue, SSAValue], blocks: Mapping[Block, Block] = {}) -> OpT:
    """A copy that uses the values and blocks mapped in place of the originals. Its own values join the mapping."""
    made = create(
        type(op),
        operands=[mapping.get(value, value) for value in op._operands],
        result_types=[result._type for result in op.results],
        properties=op.properties,
        attributes=op.attributes,
        location=op.location,
        successors=[blocks.get(block, block) for block in op._successors],
        regions=[_clone_region(region, mapping) for region in op.regions],
    )
    mapping.update(zip(op.results, made.results))
    return made


def _clone_region(region: Region, mapping: dict[SSAValue, SSAValue]) -> Region:
    copies = {block: Block(arg_types=block.arg_types) if block._args else empty_block() for block in region.blocks}
    for block, copy in copies.items():
        mapping.update(zip(block._args, copy._args))
        insert([clone(op, mapping, copies) for op in block.ops], copy)
    # A block may use the values of a later one.
    for block in list(copies)[2:]:
        for value in (*block._args, *(result for op in block.ops for result in op.results)):
            for use in [use for use in value.uses if not region.is_ancestor(use.operation)]:
                use.operation.operands[use.index] = mapping[value]
    return Region(copies.values())
