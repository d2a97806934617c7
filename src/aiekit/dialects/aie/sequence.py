"""Programs for the NPU's controller, and the descriptor chains that they can start. Both read like functions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import opt_prop_def, prop_def, region_def, traits_def
from xdsl.traits import NoTerminator, SymbolOpInterface

from aiekit.dialects.base import AieOp, BoolAttr, define_op, error_at

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

DEFAULT_NAME = "sequence"


class _FunctionLike(AieOp):
    body = region_def()

    @property
    def block(self) -> Block:
        return self.regions[0].blocks[0]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_optional_symbol_name() or StringAttr(DEFAULT_NAME)
        arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_argument)
        dictionary = parser.parse_optional_attr_dict_with_keyword()
        attributes = dict(dictionary.data) if dictionary else {}
        properties = {key: attributes.pop(key) for key in cls.get_irdl_definition().properties if key in attributes}
        op = cls.create(
            properties={"sym_name": name, **properties}, attributes=attributes, regions=[parser.parse_region(arguments)]
        )
        op.upgrade(parser)
        return op

    def upgrade(self, parser: Parser) -> None:
        self.properties.setdefault("sym_name", StringAttr(DEFAULT_NAME))
        for region in self.regions:
            if not region.blocks:
                region.add_block(Block())

    def print(self, printer: Printer) -> None:
        name = self.text("sym_name") or DEFAULT_NAME
        if name != DEFAULT_NAME:
            printer.print_string(" ")
            printer.print_symbol_name(name)
        with printer.in_parens():
            printer.print_list(self.block.args, printer.print_block_argument)
        printer.print_op_attributes(
            self.attributes | self.properties, reserved_attr_names=("sym_name",), print_keyword=True
        )
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False, print_empty_block=False)


@define_op("aie.runtime_sequence", parents=("aie.device",))
class RuntimeSequenceOp(_FunctionLike):
    sym_name = prop_def(StringAttr)
    emit_parameter_sync_preamble = opt_prop_def(BoolAttr)

    traits = traits_def(NoTerminator(), SymbolOpInterface())

    @classmethod
    def make(cls, name: str, argument_types: Sequence[Attribute] = ()) -> Self:
        return cls.create(properties={"sym_name": StringAttr(name)}, regions=[Region(Block(arg_types=argument_types))])


@define_op("aie.bd_chain")
class BDChainOp(_FunctionLike):
    sym_name = prop_def(StringAttr)

    traits = traits_def(SymbolOpInterface())


def check_arguments(call: Operation, arguments: Sequence[SSAValue], callee: RuntimeSequenceOp | BDChainOp) -> None:
    name, parameters = callee.text("sym_name"), callee.block.args
    if len(arguments) != len(parameters):
        raise error_at(call, f"@{name} takes {len(parameters)} arguments, not {len(arguments)}")
    for number, (argument, parameter) in enumerate(zip(arguments, parameters)):
        if argument.type != parameter.type:
            raise error_at(call, f"argument {number} of @{name} is a {parameter.type}, not a {argument.type}")


ALIASES = {"aiex.runtime_sequence": RuntimeSequenceOp}
