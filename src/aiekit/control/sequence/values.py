"""What each value of a runtime sequence is known to be: a number, a place in memory, a task, or nothing yet."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, UnrankedMemRefType
from xdsl.ir import Block, Operation, SSAValue

from aiekit.diagnostics import AiekitError
from aiekit.dialects.aie.dma_bd import unpack_numbers
from aiekit.dialects.aie.memory import BufferOp, type_bits
from aiekit.dialects.base import error_at, note_at, operands_of
from aiekit.dialects.standard.integers import INTEGER_OPS, fold


class View(NamedTuple):
    """A memref: it starts `offset` bytes into a host argument, given by its number, or into a buffer of the array."""

    root: int | BufferOp
    offset: int = 0
    # Where the offsets in its type count from.
    base: int = 0

    @property
    def is_plain_argument(self) -> bool:
        """Whether it differs from a whole host argument only in the word at which it starts."""
        return isinstance(self.root, int) and 0 <= self.offset == self.base < 1 << 47 and self.offset % 4 == 0

    def argument(self, user: Operation) -> int:
        if not isinstance(self.root, int):
            raise error_at(user, "only an argument of the sequence has an address that the host patches in")
        return self.root


class Unknown(NamedTuple):
    """A value that cannot be worked out here, with the op to blame."""

    reason: str
    origin: Operation


class Values:
    """Values by identity. One that nothing has set is worked out from the op that defines it."""

    def __init__(self) -> None:
        self.known: dict[int, Any] = {}

    def bind(self, values: Iterable[SSAValue], meanings: Sequence[Any]) -> None:
        self.known.update(zip(map(id, values), meanings))

    def of(self, value: SSAValue) -> Any:
        known = self.known
        if id(value) not in known:
            self._work_out(value)
        return known[id(value)]

    def _work_out(self, value: SSAValue) -> None:
        """Without recursion, as an unrolled loop can make a long chain of sums."""
        pending = {value: None}
        while pending:
            owner = next(reversed(pending)).owner
            if isinstance(owner, Block):
                self.bind(owner.args, _arguments(owner))
            elif owner.name in RULES and (missing := [each for each in owner.operands if id(each) not in self.known]):
                if missing[0] in pending:
                    raise error_at(owner, "this value depends on itself")
                pending[missing[0]] = None
                continue
            else:
                self.derive(owner)
            pending.popitem()

    def derive(self, op: Operation) -> None:
        """Work out the results of an op that has no effect, from what its operands are now."""
        rule = RULES.get(op.name)
        meaning: Any
        if rule is not None:
            operands = [*map(self.of, operands_of(op))]
            kinds = [*map(type, operands)]
            meaning = operands[kinds.index(Unknown)] if Unknown in kinds else rule(op, operands)
        elif isinstance(op, BufferOp):
            meaning = View(op)
        elif op.name in _ITSELF:
            meaning = op
        else:
            meaning = Unknown(f"it comes from '{op.name}', which cannot be evaluated while compiling", op)
        for result in op.results:
            self.known[id(result)] = meaning

    def number(self, value: SSAValue, user: Operation) -> int:
        number = self.of(value)
        if type(number) is not int:
            raise wrong_value(user, "a constant", number)
        return number

    def numbers(self, values: Iterable[SSAValue], user: Operation) -> list[int]:
        return [self.number(value, user) for value in values]

    def known_number(self, value: SSAValue) -> int | None:
        number = self.of(value)
        return number if type(number) is int else None

    def view(self, value: SSAValue, user: Operation) -> View:
        view = self.known.get(id(value)) or self.of(value)
        if type(view) is not View:
            raise wrong_value(user, "an argument of the sequence, an aie.buffer, or a contiguous part of one", view)
        return view


_ITSELF = ("aie.tile", "aie.logical_tile", "aie.lock")


def wrong_value(user: Operation, wanted: str, found: object) -> AiekitError:
    if isinstance(found, Unknown):
        message = f"'{user.name}' needs {wanted} here, but {found.reason}"
        return error_at(user, message, note_at(found.origin, "the value comes from here"))
    return error_at(user, f"'{user.name}' needs {wanted} here")


def _arguments(block: Block) -> list[View | Unknown]:
    """A block's arguments, when nothing says what they are."""
    owner = block.parent_op()
    assert owner is not None
    if owner.name != "aie.runtime_sequence":
        return [Unknown("it is only known at run time", owner)] * len(block.args)
    return [
        View(number)
        if isinstance(argument.type, MemRefType | UnrankedMemRefType)
        else Unknown(f"it depends on argument {number}, and values given at run time are not supported", owner)
        for number, argument in enumerate(block.args)
    ]


def _integer(op: Operation, operands: list[Any]) -> Any:
    if op.name == "arith.select" and type(operands[0]) is int:
        return operands[1 if operands[0] else 2]
    number = fold(op, operands) if {*map(type, operands)} <= {int} else None
    return Unknown(f"'{op.name}' has no integer result for its operands", op) if number is None else number


def affine_results(op: Operation, name: str, operands: Sequence[Any]) -> tuple[int, ...]:
    """The results of one of the op's affine maps."""
    properties: dict[str, Any] = op.properties
    affine_map = properties[name].data
    if len(operands) != affine_map.num_dims + affine_map.num_symbols or not affine_map.results:
        raise error_at(op, "the operands do not match the affine map")
    if any(type(operand) is not int for operand in operands):
        raise wrong_value(op, "a constant", None)
    try:
        results: tuple[int, ...] = affine_map.eval(operands[: affine_map.num_dims], operands[affine_map.num_dims :])
    except ZeroDivisionError:
        raise error_at(op, "the affine map divides by 0") from None
    return results


def _mixed(op: Operation, operands: list[Any]) -> list[list[int]]:
    """The offsets, sizes and strides of a view."""
    properties: dict[str, Any] = op.properties
    lists = [unpack_numbers(properties[f"static_{name}"].data.data) for name in ("offsets", "sizes", "strides")]
    given = operands[1:]
    if sum(numbers.count(DYNAMIC_INDEX) for numbers in lists) != len(given) or any(type(n) is not int for n in given):
        raise error_at(op, "the offsets, sizes and strides need one number for each dynamic entry")
    remaining = iter(given)
    return [[next(remaining) if number == DYNAMIC_INDEX else number for number in numbers] for numbers in lists]


def _bytes_in(op: Operation, elements: int) -> int:
    memref: Any = op.operands[0].type
    bits = elements * type_bits(memref.element_type, op)
    if bits % 8:
        raise error_at(op, "this view does not start on a byte")
    return bits // 8


def _is_dense(sizes: Sequence[int], strides: Sequence[int]) -> bool:
    covered = 1
    for size, stride in zip(reversed(sizes), reversed(strides)):
        if size > 1 and stride != covered:
            return False
        covered *= size
    return True


def _subview(op: Operation, operands: list[Any]) -> View | Unknown:
    offsets, sizes, steps = _mixed(op, operands)
    source: Any = op.operands[0].type
    strides = source.get_strides()
    if strides is None or None in strides:
        return Unknown("the strides of what this subview cuts are not constant", op)
    if not _is_dense(sizes, [step * stride for step, stride in zip(steps, strides)]):
        return Unknown("this subview is not contiguous", op)
    root, offset, base = operands[0]
    return View(root, offset + _bytes_in(op, sum(map(int.__mul__, offsets, strides))), base)


def _reinterpreted(op: Operation, operands: list[Any]) -> View:
    """An offset of 0 keeps the source's offset, unlike in MLIR: it is how a part of a buffer is given a plain type."""
    root, offset, base = operands[0]
    elements = sum(_mixed(op, operands)[0])
    return View(root, base + _bytes_in(op, elements), base) if elements else View(root, offset, offset)


def _retyped(op: Operation, operands: list[Any]) -> View | Unknown:
    root, offset, _ = operands[0]
    shift = operands[1]
    return View(root, offset + shift, offset + shift) if type(shift) is int else Unknown("its shift is no number", op)


_SAME_PLACE = ("cast", "memory_space_cast", "assume_alignment", "collapse_shape", "expand_shape")
VIEWS: dict[str, Callable[[Operation, list[Any]], Any]] = {
    "memref.subview": _subview,
    "memref.reinterpret_cast": _reinterpreted,
    "memref.view": _retyped,
    **{f"memref.{name}": lambda op, operands: operands[0] for name in _SAME_PLACE},
}
RULES: dict[str, Callable[[Operation, list[Any]], Any]] = {
    **dict.fromkeys(INTEGER_OPS, _integer),
    **VIEWS,
    "affine.apply": lambda op, operands: affine_results(op, "map", operands)[0],
    "affine.min": lambda op, operands: min(affine_results(op, "map", operands)),
    "affine.max": lambda op, operands: max(affine_results(op, "map", operands)),
}
