"""Parameters that the host sets for each run. They reach the array through the controller's scratchpad."""

from enum import IntEnum
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import FlatSymbolRefAttrConstr, IntegerType, SymbolNameConstraint, bf16
from xdsl.ir import Attribute, Operation, TypeAttribute
from xdsl.irdl import opt_prop_def, prop_def, result_def, traits_def
from xdsl.traits import SymbolOpInterface

from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex.fields import UI8, UI32, check_range, parse_dictionary, unsigned_attr
from aiekit.dialects.aiex.npu import Addressed
from aiekit.dialects.base import AieOp, I32Attr, ancestor, define_op, error_at, int_attr, note_at, walk
from aiekit.dialects.syntax import parse_keyword

if TYPE_CHECKING:
    from typing import Self

    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope

MOST_PARAMETERS = 32


class StateTableFunc(IntEnum):
    mul = 0
    incr = 1
    decr = 2


class ParameterKind(IntEnum):
    core = 0
    addr = 1


@define_op("aiex.scratchpad_parameter", "$sym_name `:` $type attr-dict")
class ScratchpadParameterOp(AieOp):
    sym_name = prop_def(SymbolNameConstraint())
    type = prop_def(TypeAttribute)
    state_table_idx = opt_prop_def(UI8)
    kind = opt_prop_def(I32Attr)

    traits = traits_def(SymbolOpInterface())


@define_op("aiex.read_scratchpad_parameter", "$parameter `:` type($result) attr-dict")
class ReadScratchpadParameterOp(AieOp):
    parameter = prop_def(FlatSymbolRefAttrConstr)
    buffer = opt_prop_def(FlatSymbolRefAttrConstr)
    result = result_def()

    def check(self, scope: Scope) -> None:
        _check_in_core(self)
        declared_parameter(self, "parameter", scope)
        read = self.result.type
        if read != bf16 and not (isinstance(read, IntegerType) and read.bitwidth <= 32):
            message = (
                f"a parameter cannot be read as {read}: only 30 bits of it reach a core, so use bf16 or an integer"
            )
            raise error_at(self, message)


def declared_parameter(user: AieOp, attribute: str, scope: Scope) -> ScratchpadParameterOp:
    name = user.text(attribute) or ""
    parameter = None if scope.outer is None else scope.outer.symbols.get(name)
    if not isinstance(parameter, ScratchpadParameterOp):
        raise error_at(user, f"@{name} is not an aiex.scratchpad_parameter of the module")
    return parameter


def _check_in_core(op: AieOp) -> None:
    if ancestor(op, CoreOp) is None:
        raise error_at(op, f"'{op.name}' must be inside an aie.core")


@define_op("aiex.wait_scratchpad_parameters")
class WaitScratchpadParametersOp(AieOp):
    """In a core: wait until this run's parameters have arrived."""

    def check(self, scope: Scope) -> None:
        _check_in_core(self)


@define_op("aiex.sync_scratchpad_parameters_from_host", parents=("aie.runtime_sequence",))
class SyncScratchpadParametersFromHostOp(AieOp):
    """In a sequence: where the parameters are sent."""


@define_op("aiex.npu.create_scratchpad")
class NpuCreateScratchpadOp(AieOp):
    size = prop_def(UI32)
    usage_type = opt_prop_def(UI8, default_value=unsigned_attr(0, 8))

    def check(self, scope: Scope) -> None:
        size = self.integer("size")
        if self.integer("usage_type"):
            raise error_at(self, "the firmware only has usage_type 0")
        if size % 4 or not 0 < size <= 4 * MOST_PARAMETERS:
            raise error_at(self, f"a scratchpad holds 1 to {MOST_PARAMETERS} words of 4 bytes, not {size} bytes")
        first = _scratchpad_of(self, scope) or self
        if first is not self:
            raise error_at(self, "a sequence can create only one scratchpad", note_at(first, "the first is here"))


def _first_scratchpads(scope: Scope) -> dict[Operation | None, NpuCreateScratchpadOp]:
    created = [op for op in walk(scope.op, prune=(CoreOp,)) if isinstance(op, NpuCreateScratchpadOp)]
    return {ancestor(op, RuntimeSequenceOp) or op: op for op in reversed(created)}


def _scratchpad_of(op: AieOp, scope: Scope) -> NpuCreateScratchpadOp | None:
    return scope.memo(_first_scratchpads).get(ancestor(op, RuntimeSequenceOp))


@define_op("aiex.npu.update_from_scratchpad", keywords={"func": StateTableFunc})
class NpuUpdateFromScratchpadOp(Addressed):
    state_table_idx = prop_def(UI8)
    func = prop_def(I32Attr, default_value=int_attr(StateTableFunc.incr))
    func_arg = opt_prop_def(UI32, default_value=unsigned_attr(0))
    address = prop_def(UI32)

    @classmethod
    def make(cls, address: int, index: int, function: int, argument: int, **others: Attribute) -> Self:
        properties = {"state_table_idx": unsigned_attr(index, 8), "func": int_attr(function)}
        return cls.create(
            properties={**properties, "func_arg": unsigned_attr(argument), "address": unsigned_attr(address), **others}
        )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        function = StateTableFunc.incr
        if parser.parse_optional_punctuation("<"):
            function = parse_keyword(parser, StateTableFunc)
            parser.parse_punctuation(">")
        return parse_dictionary(cls, parser, func=int_attr(function))

    def print(self, printer: Printer) -> None:
        function = StateTableFunc(self.integer("func"))
        if function is not StateTableFunc.incr:
            printer.print_string(f"<{function.name}>")
        hidden = ("func",) if self.integer("func_arg") else ("func", "func_arg")
        printer.print_op_attributes(self.attributes | self.properties, reserved_attr_names=hidden)

    def check(self, scope: Scope) -> None:
        created = _scratchpad_of(self, scope)
        entries = MOST_PARAMETERS if created is None else min(created.integer("size") // 4, MOST_PARAMETERS)
        check_range(self, "the index into the scratchpad", self.integer("state_table_idx"), entries)
