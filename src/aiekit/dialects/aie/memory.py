"""Buffers and locks."""

from enum import IntEnum
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar, Self

from xdsl.dialects.builtin import (
    I32,
    ComplexType,
    DenseIntOrFPElementsAttr,
    FixedBitwidthType,
    IndexType,
    MemRefType,
    NoneAttr,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    UnitAttr,
    VectorType,
    i32,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def, opt_prop_def, prop_def, result_def

from aiekit.diagnostics import AiekitError
from aiekit.dialects.aie.memory_rules import check_lock_use, check_reached
from aiekit.dialects.aie.tiles import INDEX, TileElement
from aiekit.dialects.base import (
    AieOp,
    BoolAttr,
    I32Attr,
    I64Attr,
    constant_of,
    define_op,
    erase,
    error_at,
    int_attr,
    note_at,
)
from aiekit.dialects.syntax import constant_operand, parse_attr_dict, parse_keyword, print_attr_dict
from aiekit.hardware.kinds import LockAction, TileKind

if TYPE_CHECKING:
    from xdsl.ir import Operation
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope

TRUE = int_attr(1, 1)


class LockBlocking(IntEnum):
    NonBlocking = 0
    Blocking = 1


def type_bits(type_: Attribute, user: Operation) -> int:
    """The bits that a scalar or vector takes in a tile's memory."""
    if isinstance(type_, FixedBitwidthType):
        return type_.bitwidth
    if isinstance(type_, IndexType):
        return 64
    if isinstance(type_, VectorType):
        *outer, inner = type_.get_shape() or (1,)
        return prod(outer) * (1 << (inner - 1).bit_length()) * type_bytes(type_.element_type, user) * 8
    if isinstance(type_, ComplexType):
        return 16 * type_bytes(type_.element_type, user)
    bits: int | None = getattr(type_, "bitwidth", None)
    if bits is None:
        raise error_at(user, f"the size of {type_} is not known")
    return bits


def type_bytes(type_: Attribute, user: Operation) -> int:
    return (type_bits(type_, user) + 7) // 8


def _unassigned(op: Operation, user: Operation | None, problem: str) -> AiekitError:
    if user is None:
        return error_at(op, f"this {problem}")
    return error_at(user, f"the {problem}", note_at(op, "it is here"))


@define_op("aie.buffer")
class BufferOp(TileElement):
    KINDS: ClassVar[tuple[TileKind, ...]] = (TileKind.CoreTile, TileKind.MemTile)

    sym_name = opt_prop_def(StringAttr)
    address = opt_prop_def(I32Attr)
    initial_value = opt_prop_def(DenseIntOrFPElementsAttr)
    mem_bank = opt_prop_def(I32Attr)
    # Room for the data of the core's program: all that is ordinary, or what it pins to this buffer's bank.
    core_data = opt_prop_def(UnitAttr)
    bank_reserved = opt_prop_def(UnitAttr)
    resident = opt_prop_def(SymbolRefAttr)
    aligned = prop_def(BoolAttr, default_value=TRUE)
    result = result_def(MemRefType)

    @classmethod
    def make(cls, tile: SSAValue, type_: Attribute, name: str | None, initial_value: Attribute | None = None) -> Self:
        properties: dict[str, Attribute] = {} if name is None else {"sym_name": StringAttr(name)}
        if initial_value is not None:
            properties["initial_value"] = initial_value
        return cls.create(operands=[tile], result_types=[type_], properties=properties)

    @property
    def is_reservation(self) -> bool:
        return "core_data" in self.properties or "bank_reserved" in self.properties

    def assigned_address(self, user: Operation | None = None) -> int:
        """Where it starts in its own tile's memory."""
        if self.address is None:
            raise _unassigned(self, user, "buffer has no address yet: run --aie-assign-buffer-addresses first")
        return self.address.value.data

    @property
    def size_bytes(self) -> int:
        memref = self.result.type
        return prod(memref.get_shape()) * type_bytes(memref.element_type, self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            tile = parser.parse_operand(INDEX)
        properties: dict[str, Attribute] = {}
        attributes = parse_attr_dict(parser, cls, properties)
        parser.parse_punctuation(":")
        start = parser.pos
        memref: Any = parser.parse_type()
        if not isinstance(memref, MemRefType):
            parser.raise_error("a buffer's type must be a memref with a static shape", start)
        if parser.parse_optional_punctuation("="):
            parser.parse_keyword("dense")
            tensor = TensorType(memref.element_type, memref.get_shape())
            properties["initial_value"] = parser.parse_dense_int_or_fp_elements_attr(tensor)
        return cls.create(operands=[tile], result_types=[memref], properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_ssa_value(self.tile)
        print_attr_dict(printer, self, ("initial_value",))
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)
        printer.print_string(" ")
        if self.initial_value is not None:
            from aiekit.dialects.printer import dense_text

            printer.print_string(f"= {dense_text(self.initial_value)}")

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if not self.properties.keys().isdisjoint(("core_data", "bank_reserved", "resident")):
            from aiekit.dialects.aie.reservations import check_reservation

            check_reservation(self, scope)
        memref, initial = self.result.type, self.initial_value
        if min(memref.get_shape(), default=0) < 0:
            raise error_at(self, f"a buffer needs a static shape, unlike {memref}")
        if not isinstance(memref.layout, NoneAttr):
            raise error_at(self, f"a buffer's elements lie one after another, so its type takes no layout: {memref}")
        if initial is not None and (len(initial), initial.get_element_type()) != (
            memref.element_count(),
            memref.element_type,
        ):
            raise error_at(self, f"an initial value of {initial.type} does not fit a buffer of {memref}")
        banks = self.limits(scope).banks
        if not 0 <= self.integer("mem_bank") < banks:
            raise error_at(self, f"this tile has banks 0 to {banks - 1}, not {self.integer('mem_bank')}")
        check_reached(self, scope.hardware)


@define_op("aie.external_buffer", "attr-dict `:` type($result)")
class ExternalBufferOp(AieOp):
    """A buffer in the host's memory."""

    sym_name = opt_prop_def(StringAttr)
    address = opt_prop_def(I64Attr)
    result = result_def(MemRefType)

    def result_name(self) -> str | None:
        return self.text("sym_name")


@define_op("aie.lock", "`(` $tile (`,` $lockID^)? `)` attr-dict")
class LockOp(TileElement):
    lockID = opt_prop_def(I32Attr)
    init = opt_prop_def(I32Attr)
    sym_name = opt_prop_def(StringAttr)
    result = result_def(IndexType)

    @classmethod
    def make(cls, tile: SSAValue, lock_id: int | None, init: int, name: str | None = None) -> Self:
        properties: dict[str, Attribute] = {"init": int_attr(init)}
        if lock_id is not None:
            properties["lockID"] = int_attr(lock_id)
        if name is not None:
            properties["sym_name"] = StringAttr(name)
        return cls.create(operands=[tile], result_types=[INDEX], properties=properties)

    @property
    def lock_id(self) -> int | None:
        return self.optional_integer("lockID")

    def assigned_id(self, user: Operation | None = None) -> int:
        if self.lockID is None:
            raise _unassigned(self, user, "lock has no id yet: run --aie-assign-lock-ids first")
        return self.lockID.value.data

    def check(self, scope: Scope) -> None:
        count = self.limits(scope).locks
        if not 0 <= self.integer("lockID") < count:
            raise error_at(self, f"this tile has locks 0 to {count - 1}, not {self.lock_id}")
        check_reached(self, scope.hardware)


def lock_of(value: SSAValue, user: Operation) -> LockOp:
    if not isinstance(value.owner, LockOp):
        raise error_at(user, "expected a lock: the result of aie.lock")
    return value.owner


@define_op("aie.use_lock", keywords={"action": LockAction, "blocking": LockBlocking})
class UseLockOp(AieOp):
    lock = operand_def(IndexType)
    value = operand_def(I32)
    action = prop_def(I32Attr)
    blocking = opt_prop_def(I32Attr)
    acq_en = opt_prop_def(BoolAttr, default_value=TRUE)

    @classmethod
    def make(cls, lock: SSAValue, action: LockAction, value: SSAValue) -> Self:
        return cls.create(operands=[lock, value], properties={"action": int_attr(action)})

    @property
    def lock_action(self) -> LockAction:
        return LockAction(self.action.value.data)

    @property
    def is_release(self) -> bool:
        return self.action.value.data == LockAction.Release

    @property
    def is_blocking(self) -> bool:
        return self.integer("blocking", LockBlocking.Blocking) == LockBlocking.Blocking

    @property
    def constant_value(self) -> int | None:
        return constant_of(self.value)

    @property
    def lock_op(self) -> LockOp:
        return lock_of(self.lock, self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_punctuation("(")
        lock = parser.parse_operand(INDEX)
        parser.parse_punctuation(",")
        properties: dict[str, Attribute] = {"action": int_attr(parse_keyword(parser, LockAction))}
        # Until 2026 the value was a literal, and 1 if left out.
        literal = parser.parse_optional_integer(allow_boolean=False) if parser.parse_optional_punctuation(",") else 1
        value = parser.parse_operand(i32) if literal is None else constant_operand(parser, int_attr(literal))
        if parser.parse_optional_punctuation(","):
            properties["blocking"] = int_attr(parse_keyword(parser, LockBlocking))
        parser.parse_punctuation(")")
        attributes = parse_attr_dict(parser, cls, properties)
        return cls.create(operands=[lock, value], properties=properties, attributes=attributes)

    def upgrade(self, parser: Parser) -> None:
        if len(self.operands) == 1:
            self.set_operands([self.operands[0], constant_operand(parser, self.properties.pop("value", int_attr(1)))])

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_ssa_value(self.lock)
            printer.print_string(f", {self.lock_action.name}, ")
            printer.print_ssa_value(self.value)
            if self.blocking is not None:
                printer.print_string(f", {LockBlocking(self.blocking.value.data).name}")
        print_attr_dict(printer, self, ("action", "blocking"))

    def check(self, scope: Scope) -> None:
        check_lock_use(self, scope.hardware)

    def canonicalize(self) -> bool:
        """Waiting for at least 0, and taking 0, does nothing. The regions of `aie.dma` must keep both their locks."""
        idle = self.lock_action == LockAction.AcquireGreaterEqual and self.constant_value == 0
        idle = idle and getattr(self.parent_op(), "name", None) != "aie.dma"
        if idle:
            erase(self)
        return idle
