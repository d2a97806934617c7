"""The walk over a core's ops, and what all rules share.

A rule takes the emitter and an op, and returns the op's results. A target is a subclass: it says where buffers live,
what a call and a lock are, and whether the code checks itself.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any, ClassVar

from llvmlite import ir
from xdsl.dialects.builtin import (
    FixedBitwidthType,
    IndexType,
    IntegerType,
    MemRefType,
    UnregisteredOp,
    VectorType,
    bf16,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue

from aiekit.cores.llvm.values import (
    F32,
    I64,
    POINTER,
    BFloatType,
    Type,
    UnsupportedError,
    Value,
    View,
    element_of,
    integer,
    mangled,
    static,
    static_layout,
    with_scalar,
)
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.base import error_at
from aiekit.dialects.scope import Scope

MOST_LANES = 4096
MOST_OPS = 100_000
# Of all the vector instructions of a core, or of one product: LLVM's time and the host's stack grow with them.
MOST_LANES_IN_ALL = 1 << 18
WIDEST_INTEGER = 1024

type Rule = Callable[[Any, Operation], Value | View | list[Value | View] | None]

_FLOATS = {"f16": ir.HalfType(), "f32": F32, "f64": ir.DoubleType()}


class Emitter:
    RULES: ClassVar[Mapping[str, Rule]]
    BF16: ClassVar[Type] = BFloatType()
    # Checked code has no undefined behaviour: it faults, or gives some value, where plain code would be poison.
    CHECKED: ClassVar[bool] = False

    def __init__(self, scope: Scope, core: CoreOp) -> None:
        self.scope = scope
        self.core = core
        self.module = ir.Module(context=ir.Context())
        self.builder = ir.IRBuilder()
        self.values: dict[SSAValue, Value | View] = {}
        self.op: Operation = core
        self.user: Operation = core  # the op being emitted before `op`, which asked for it or holds it
        self._ops_emitted = 0

    # Walking

    @contextmanager
    def lowering(self, op: Operation) -> Iterator[None]:
        """Make failures inside into errors that point at the op."""
        outer = self.user = self.op
        self.op = op
        try:
            yield
        except UnsupportedError as error:
            raise error_at(op, f"cannot lower {op.name}: {error}") from None
        except (AssertionError, LookupError, TypeError, ValueError) as error:
            # xDSL verifies less than MLIR does, which leaves llvmlite and our strict zips to find mismatches.
            raise error_at(op, f"the types and attributes of this {op.name} do not fit together") from error
        self.op = outer

    def emit(self, op: Operation) -> None:
        self._ops_emitted += 1
        if self._ops_emitted > MOST_OPS:
            raise error_at(op, f"a core may have at most {MOST_OPS} ops, counting each call of a function")
        if op.name not in self.RULES:
            raise error_at(op, _refusal(op))
        with self.lowering(op):
            made = self.RULES[op.name](self, op)
            self.bind(op.results, made if isinstance(made, list) else [] if made is None else [made])

    def emit_block(self, block: Block, arguments: Sequence[Value | View]) -> Operation:
        """Emit all of a block but its terminator, which is returned."""
        self.bind(block.args, arguments)
        terminator = block.last_op
        if terminator is None:
            raise UnsupportedError("it has an empty block")
        for op in block.ops:
            if op is not terminator:
                self.emit(op)
        return terminator

    def bind(self, names: Sequence[SSAValue], values: Sequence[Value | View]) -> None:
        for name, value in zip(names, values, strict=True):
            if isinstance(name.type, MemRefType):
                value = _as_typed(value, name.type)
            elif isinstance(value, View) or value.type != self.type_of(name.type):
                raise UnsupportedError(f"its operands do not give a value of type {name.type}")
            self.values[name] = value

    def __getitem__(self, name: SSAValue) -> Value:
        """The LLVM value, or the `View`, of an MLIR value."""
        if name in self.values:
            return self.reach(self.values[name])
        owner = name.owner
        if not isinstance(owner, Operation) or owner.parent_op() is not self.scope.op:
            raise UnsupportedError("it uses a value before its definition")
        # Buffers, locks and constants of the device are made anew at each use, which may be in any function.
        self.emit(owner)
        value = self.values[name]
        for result in owner.results:
            del self.values[result]
        return value

    def operands(self, op: Operation) -> list[Value]:
        return [self[operand] for operand in op.operands]

    # Types

    def type_of(self, type_: Attribute) -> Type:
        if isinstance(type_, IntegerType) and 0 < type_.bitwidth <= WIDEST_INTEGER:
            return ir.IntType(type_.bitwidth)
        if isinstance(type_, IndexType):
            return I64
        if isinstance(type_, VectorType) and not any(type_.get_scalable_dims()):
            lanes = prod(type_.get_shape())
            if not 0 < lanes <= MOST_LANES:
                raise UnsupportedError(f"a vector has 1 to {MOST_LANES} elements, unlike {type_}")
            return ir.VectorType(self.type_of(type_.element_type), lanes)
        if type_.name == "aiex.bfp" and isinstance(type_, FixedBitwidthType):
            return ir.IntType(type_.bitwidth)
        if type_.name in _FLOATS or type_ == bf16:
            return _FLOATS.get(type_.name, self.BF16)
        raise UnsupportedError(f"the type {type_} is not supported in a core")

    def part_types(self, types: Sequence[Attribute]) -> list[Type]:
        """The LLVM values that carry MLIR values along a branch or a call: for a memref, what its type leaves open."""
        parts: list[Type] = []
        for type_ in types:
            if isinstance(type_, MemRefType):
                parts += [POINTER, *[I64] * (self.CHECKED + static_layout(type_).count(None))]
            else:
                parts.append(self.type_of(type_))
        return parts

    def split(self, values: Sequence[Value | View], types: Sequence[Attribute]) -> list[Value]:
        parts: list[Value] = []
        for value, type_ in zip(values, types, strict=True):
            if isinstance(type_, MemRefType):
                base, room, *layout = _as_typed(value, type_).parts
                parts += [base, room] if self.CHECKED else [base]
                parts += (part for part, fixed in zip(layout, static_layout(type_)) if fixed is None)
            else:
                parts.append(value)
        if [getattr(part, "type", None) for part in parts] != self.part_types(types):
            raise UnsupportedError("it passes on values of the wrong types")
        return parts

    def assemble(self, parts: Sequence[Value], types: Sequence[Attribute]) -> list[Value | View]:
        """The inverse of `split`."""
        rest = iter(parts)
        values: list[Value | View] = []
        for type_ in types:
            first = next(rest)
            if isinstance(type_, MemRefType):
                room = next(rest) if self.CHECKED else integer(0)
                layout = [next(rest) if fixed is None else integer(fixed) for fixed in static_layout(type_)]
                first = View.of([first, room, *layout])
            values.append(first)
        return values

    # Instructions

    def add(self, left: Value, right: Value) -> Value:
        """Index arithmetic that keeps constants constant."""
        a, b = static(left), static(right)
        if a is not None and b is not None:
            return integer(a + b)
        return right if a == 0 else left if b == 0 else self.builder.add(left, right)

    def multiply(self, left: Value, right: Value) -> Value:
        a, b = static(left), static(right)
        if a is not None and b is not None:
            return integer(a * b)
        return right if a == 1 or b == 0 else left if b == 1 or a == 0 else self.builder.mul(left, right)

    @staticmethod
    def linkable(name: str | None) -> str:
        """LLVM makes up a name for an empty one, ends one at a zero, and drops a leading \\01."""
        if not name or not name.isprintable():
            raise UnsupportedError(f"{name!r} cannot be the name of a symbol in a program")
        return name

    def declare(self, name: str, result: Type, parameters: Sequence[Type]) -> Value:
        signature = ir.FunctionType(result, parameters)
        function = self.module.globals.get(name) or ir.Function(self.module, signature, self.linkable(name))
        if getattr(function, "ftype", None) != signature:
            raise UnsupportedError(f"the name {name} is already in use with another type")
        return function

    def call_named(self, name: str, result: Type, *arguments: Value) -> Value:
        return self.builder.call(self.declare(name, result, [argument.type for argument in arguments]), arguments)

    def intrinsic(self, name: str, *arguments: Value) -> Value:
        """Call an intrinsic that is overloaded on the type of its first argument, and returns that type."""
        return self.call_named(f"llvm.{name}.{mangled(arguments[0].type)}", arguments[0].type, *arguments)

    def widen(self, value: Value, type_: Attribute) -> Value:
        """A float as arithmetic sees it: 16-bit types compute in f32."""
        if element_of(type_).name in ("bf16", "f16"):
            return self.builder.fpext(value, with_scalar(value.type, F32))
        return value

    def narrow(self, value: Value, type_: Attribute) -> Value:
        """The inverse of `widen`, rounding to nearest even."""
        return self.builder.fptrunc(value, with_scalar(value.type, self.type_of(element_of(type_))))

    def new_block(self) -> Value:
        return self.builder.append_basic_block("b")

    def start(self, block: Value, *, reentered: bool = False) -> None:
        """Go on in a block. One that is `reentered` can be reached from code that has not been emitted yet."""
        self.builder.position_at_end(block)

    # What a target decides

    def reach(self, value: Value) -> Value:
        """An earlier value or view, made usable at the current position."""
        return value

    def require(self, condition: Value, complaint: str) -> None:
        """Checked code faults unless the condition holds in every lane."""

    def check_access(self, memref: SSAValue, view: View, offset: Value, count: Value, mask: Value = None) -> None:
        """Checked code faults unless `count` elements from `offset` lie in the buffer, in each lane that `mask` has."""

    def describe_access(self, instruction: Value, memref: SSAValue) -> None:
        """Add what the target knows about a load or store."""

    @contextmanager
    def counted(self, op: Operation, lower: Value, upper: Value, step: Value, unsigned: bool) -> Iterator[bool]:
        """Surrounds the emission of a counted loop, and says whether its iterations must `tick`."""
        yield False

    def tick(self) -> None:
        """Mark one trip round a loop that may never end."""

    def storage(self, op: Operation, type_: MemRefType[Any], size: int) -> tuple[Value, Value]:
        """The address and room of an `aie.buffer`, `memref.global` or `memref.alloca`."""
        raise NotImplementedError


def _as_typed(view: Value | View, type_: MemRefType[Any]) -> View:
    """The view with the constants that its type fixes."""
    if not isinstance(view, View):
        raise UnsupportedError(f"its operands do not give a {type_}")
    base, room, *parts = view.parts
    layout = static_layout(type_)
    # The stride of a dimension of size 1 is never used, and MLIR lets it vary.
    matters = [True] * (1 + len(view.sizes)) + [static(size) != 1 for size in view.sizes]
    for at, (part, fixed) in enumerate(zip(parts, layout, strict=True)):
        if fixed is not None:
            if matters[at] and static(part) not in (None, fixed):
                raise UnsupportedError(f"its operands give another offset, size or stride than {type_} has")
            parts[at] = integer(fixed)
    return View.of([base, room, *parts])


def _refusal(op: Operation) -> str:
    if op.name.startswith("aie.objectfifo"):
        return f"{op.name} must be lowered first: run --aie-objectFifo-stateful-transform"
    if op.name in ("memref.alloc", "memref.realloc"):
        return f"a core has no heap for {op.name}: use aie.buffer or memref.alloca"
    if isinstance(op, UnregisteredOp):
        return f"{op.op_name.data} is not supported in a core: use the vector dialect, or an external kernel"
    return f"{op.name} is not supported in a core"
