"""Attribute types, pieces of syntax and range checks that ops share, most of all those of runtime sequences."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import IntegerAttr, IntegerType, Signedness
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import AttrConstraint

from aiekit.dialects.base import AieOp, error_at, int_attr
from aiekit.dialects.construct import unchecked_integer
from aiekit.dialects.syntax import constant_operand, parse_attr_dict
from aiekit.hardware.kinds import TileKind

if TYPE_CHECKING:
    from xdsl.parser import Parser

    from aiekit.hardware.devices import Device


_UNSIGNED = {width: IntegerType(width, Signedness.UNSIGNED) for width in (8, 32, 64)}
UI8: AttrConstraint[Any] = IntegerAttr.constr(_UNSIGNED[8])
UI32: AttrConstraint[Any] = IntegerAttr.constr(_UNSIGNED[32])
UI64: AttrConstraint[Any] = IntegerAttr.constr(_UNSIGNED[64])


FALSE = int_attr(0, 1)
PADDING = tuple(f"d{dimension}_zero_{side}" for side in ("before", "after") for dimension in range(3))
# Lets the network on chip merge narrow reads and writes.
DEFAULT_AXCACHE = 2


@lru_cache(maxsize=1 << 16)
def unsigned_attr(value: int, width: int = 32) -> IntegerAttr[Any]:
    return (
        unchecked_integer(value, _UNSIGNED[width]) if 0 <= value < 1 << width else IntegerAttr(value, _UNSIGNED[width])
    )


def parse_dictionary[OpT: AieOp](
    op_class: type[OpT], parser: Parser, operands: Sequence[SSAValue] = (), **properties: Attribute
) -> OpT:
    """The op, once its operands are known: read its attribute dictionary, and sort the properties out of it."""
    attributes = parse_attr_dict(parser, op_class, properties)
    return op_class.create(operands=operands, properties=properties, attributes=attributes)


def parse_typed_operand(parser: Parser) -> SSAValue:
    """`%value : type`."""
    operand = parser.parse_unresolved_operand()
    parser.parse_punctuation(":")
    return parser.resolve_operand(operand, parser.parse_type())


def parse_operand_types(parser: Parser, op: Operation) -> None:
    """`: type, ...` for operands that are already resolved. Each type must be the one its operand was defined with."""
    parser.parse_punctuation(":")
    start = parser.pos
    written = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    if sorted(map(str, written)) != sorted(str(operand.type) for operand in op.operands):
        parser.raise_error(f"the operands have the types {', '.join(str(o.type) for o in op.operands)}", start)


def take_literals(op: Operation, parser: Parser, names: Sequence[str]) -> list[SSAValue]:
    """Constants in place of the attributes that older syntax had where there are operands now."""
    constants = []
    for name in names:
        literal = op.properties.pop(name, op.attributes.pop(name, None))
        if not isinstance(literal, IntegerAttr):
            parser.raise_error(f"'{op.name}' needs operands, or an integer attribute '{name}'")
        constants.append(constant_operand(parser, int_attr(_word(parser, literal.value.data))))
    return constants


def parse_word(parser: Parser, *, allow_negative: bool = True) -> int:
    return _word(parser, parser.parse_integer(allow_boolean=False, allow_negative=allow_negative))


def _word(parser: Parser, value: int) -> int:
    if not -(1 << 31) <= value < 1 << 32:
        parser.raise_error(f"{value} does not fit in 32 bits")
    return value


# Attributes of newer designs that change what a transfer does, and that nothing here implements.
_UNSUPPORTED = frozenset(
    {
        *("length_parameter", "length_unit", "length_state_table_idx", "length_core_encoded"),
        *("repeat_parameter", "repeat_state_table_idx"),
        *("out_of_order", "bd_tag", "out_of_order_tag", "bd_id_val", "pad_value"),
    }
)


def refuse_unsupported(op: Operation) -> None:
    """For whatever turns the op into commands. Reading, checking and printing it lose nothing."""
    for name in op.attributes:
        if name in _UNSUPPORTED:
            raise error_at(op, f"the attribute '{name}' is not supported")


def check_range(op: Operation, what: str, value: int | None, count: int) -> None:
    """The value, if it is known, must be one of the first `count` numbers."""
    if value is not None and not 0 <= value < count:
        raise error_at(op, f"{what} is {value}, but it must be from 0 to {count - 1}")


def check_packet(op: Operation, packet_type: int, packet_id: int) -> None:
    check_range(op, "the packet type", packet_type, 8)
    check_range(op, "the packet id", packet_id, 32)


def offset_unit(kind: TileKind) -> int:
    """The bytes that one step of a `writebd`'s `buffer_offset` stands for."""
    return 4 if kind == TileKind.MemTile else 1


def burst_code(op: Operation, hardware: Device, length: int) -> int:
    """How a shim descriptor spells a burst length. 0 asks for the longest."""
    if length and length not in hardware.burst_lengths:
        choices = ", ".join(map(str, hardware.burst_lengths))
        raise error_at(op, f"{hardware.name} has no burst length of {length} bytes: it has {choices}")
    return hardware.burst_lengths.index(length or hardware.burst_lengths[-1])
