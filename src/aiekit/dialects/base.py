"""The base class of our ops, and the helpers that work on any op."""

from abc import ABCMeta
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import IntEnum
from functools import cache, lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, cast

from xdsl.dialects.builtin import (
    I1,
    I32,
    I64,
    UNKNOWN_LOC,
    IndexType,
    IntegerAttr,
    IntegerType,
    StringAttr,
    SymbolRefAttr,
    i32,
)
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue
from xdsl.irdl import AnyOf, AttrConstraint, IRDLOperation, ParsePropInAttrDict, irdl_op_definition
from xdsl.traits import IsTerminator

from aiekit.diagnostics import AiekitError, Location, Note
from aiekit.dialects import construct
from aiekit.dialects.syntax import compile_syntax, print_attr_dict

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope

BoolAttr = IntegerAttr[I1]
I32Attr = IntegerAttr[I32]
I64Attr = IntegerAttr[I64]


# An op's operands as a plain tuple: `op.operands` wraps them anew on every call.
operands_of: Callable[[Operation], tuple[SSAValue, ...]] = attrgetter("_operands")

_DICTIONARY_ALONE = "attr-dict"
_syntax_of = cache(compile_syntax)

ANY_INTEGER: AttrConstraint = AnyOf.get(IntegerType, IndexType)


class OpSpec(NamedTuple):
    syntax: str
    keywords: Mapping[str, type[IntEnum]]
    parents: tuple[str, ...]
    implicit_end: bool


def define_op[AieOpT: AieOp](
    name: str,
    syntax: str = _DICTIONARY_ALONE,
    *,
    keywords: Mapping[str, type[IntEnum]] | None = None,
    parents: tuple[str, ...] = (),
    implicit_end: bool = False,
) -> Callable[[type[AieOpT]], type[AieOpT]]:
    """Declare an op.

    `syntax` is an xDSL assembly format, compiled on first use to keep imports short; properties that it does not
    name go in its `attr-dict`. `keywords` lists the i32 properties that are written as an enum member's name.
    `parents` names the ops that may directly hold this one. With `implicit_end`, the `aie.end` that closes a
    one-block region is left out of the text.
    """

    def define(op_class: type[AieOpT]) -> type[AieOpT]:
        op_class.name = name
        irdl_op_definition(op_class)
        op_class.get_irdl_definition().options.append(ParsePropInAttrDict())
        construct.add_direct_accessors(op_class)
        op_class.SPEC = OpSpec(syntax, keywords or {}, parents, implicit_end)
        return op_class

    return define


class _PlainChecks(ABCMeta):
    """xDSL's ops are abstract base classes, which makes each `isinstance` ten times slower. Ours register none."""

    __instancecheck__ = type.__instancecheck__


class AieOp(IRDLOperation, metaclass=_PlainChecks):
    """An op of the aie or aiex dialect.

    One whose text does not fit an assembly format overrides `parse` and `print`. What `parse` builds must not depend
    on the value of an integer in the text, because the reader reuses one parse for statements that differ only in
    integers: judge values in `check`.
    """

    SPEC: ClassVar[OpSpec]

    if not TYPE_CHECKING:
        create = classmethod(construct.create)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return _syntax_of(cls).parse(parser, cls)

    def print(self, printer: Printer) -> None:
        if self.SPEC.syntax == _DICTIONARY_ALONE:
            print_attr_dict(printer, self)
        else:
            _syntax_of(type(self)).print(printer, self)

    def check(self, scope: Scope) -> None:
        """Raise `error_at(self, ...)` if the op breaks a rule that its declaration cannot state."""

    def result_name(self) -> str | None:
        """What the printer calls the result, where MLIR does not number it."""
        return None

    def integer(self, name: str, default: int = 0) -> int:
        """An integer or boolean property or attribute. Signless values read as signed, and `true` as -1."""
        value = self.optional_integer(name)
        return default if value is None else value

    def optional_integer(self, name: str) -> int | None:
        attribute = self.properties.get(name)
        if attribute is None and (attribute := self.attributes.get(name)) is None:
            return None
        if type(attribute) is not IntegerAttr:
            raise error_at(self, f"'{name}' must be an integer")
        return attribute.value.data

    def text(self, name: str) -> str | None:
        """A string or symbol reference property or attribute."""
        attribute = self.get_attr_or_prop(name)
        if attribute is None:
            return None
        if isinstance(attribute, SymbolRefAttr):
            return attribute.root_reference.data
        if not isinstance(attribute, StringAttr):
            raise error_at(self, f"'{name}' must be a string or a symbol")
        return attribute.data


@lru_cache(maxsize=1 << 16)
def int_attr(value: int, width: int = 32) -> IntegerAttr[Any]:
    """A shared signless integer attribute: xDSL takes microseconds to make each new one."""
    value, value_type, half = int(value), i32 if width == 32 else IntegerType(width), 1 << width - 1
    if -half <= value < 2 * half:
        return construct.unchecked_integer(value - 2 * half if value >= half else value, value_type)
    return IntegerAttr(value, value_type)


def location_of(op: Operation) -> Location | None:
    """Where the user wrote the op, or what it was generated from; failing that, the op around it."""
    current: Operation | None = op
    while current is not None:
        location: object = current.location
        if isinstance(location, Location):
            return location
        current = current.parent_op()
    return None


def located[OpT: Operation](op: OpT, origin: Operation | Location | None) -> OpT:
    """Make errors about a generated op point at what the user wrote."""
    location = origin.location if isinstance(origin, Operation) else origin
    if location is not None:
        # A plain record in place of xDSL's location attribute, which costs more to build than the op itself.
        op.location = cast(Any, location)
    return op


def error_at(op: Operation, message: str, *notes: Note) -> AiekitError:
    return AiekitError(message, location_of(op), notes)


def note_at(op: Operation, message: str) -> Note:
    return Note(message, location_of(op))


def constant_of(value: SSAValue) -> int | None:
    """The value of an integer `arith.constant`. Signless values read as signed."""
    if isinstance(value, OpResult) and value.op.name == "arith.constant":
        attribute: Attribute = value.op.properties["value"]
        if isinstance(attribute, IntegerAttr):
            return attribute.value.data
    return None


@cache
def is_terminator(op_class: type[Operation]) -> bool:
    return op_class.has_trait(IsTerminator, value_if_unregistered=False)


def erase(op: Operation) -> None:
    """Remove an op whose results have no uses left."""
    op.detach()
    op.drop_all_references()


def replace(op: Operation, ops: Iterable[Operation] = (), values: Iterable[SSAValue] = ()) -> None:
    """Put ops in an op's place, and values in its results'. Those with no line of their own point at its line."""
    ops = list(ops)
    for each in ops:
        if each.location is UNKNOWN_LOC:
            each.location = op.location
    construct.insert_before(ops, op)
    for result, value in zip(op.results, values):
        result.replace_all_uses_with(value)
    erase(op)


def ops_of[OpT: Operation](block: Block, kind: type[OpT]) -> list[OpT]:
    """The block's own ops of one class, in order."""
    found = []
    op = block.first_op
    while op is not None:
        if isinstance(op, kind):
            found.append(op)
        op = op._next_op
    return found


def ancestor[OpT: Operation](op: Operation, kind: type[OpT]) -> OpT | None:
    """The nearest op of a class around this one."""
    parent = op.parent_op()
    while parent is not None and not isinstance(parent, kind):
        parent = parent.parent_op()
    return parent


def walk(root: Operation, prune: tuple[type[Operation], ...] = ()) -> Iterator[Operation]:
    """The ops below `root` in text order, without entering ops of the `prune` classes.

    Several times faster than xDSL's walk, and the op just yielded may be erased.
    """
    pending: list[Operation | None] = []
    op: Operation | None = root
    while True:
        if op is None:
            if not pending:
                return
            op = pending.pop()
            continue
        following = None if op is root else op._next_op
        if op is not root:
            yield op
        if op.regions and (op is root or (op.parent is not None and not isinstance(op, prune))):
            pending.append(following)
            pending += reversed([block.first_op for region in op.regions for block in region.blocks])
            following = None
        op = following
