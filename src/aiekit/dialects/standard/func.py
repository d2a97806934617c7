"""Indirect calls, which xDSL lacks, and direct ones checked against an index: xDSL scans all symbols for each."""

from typing import Self

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, FlatSymbolRefAttrConstr, FunctionType
from xdsl.irdl import operand_def, prop_def, result_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from aiekit.dialects.base import AieOp, define_op, error_at, note_at
from aiekit.dialects.declarations import run_verifier
from aiekit.dialects.scope import Scope
from aiekit.dialects.standard import RULES, SYNTAX, Syntax


@define_op("func.constant", "attr-dict $value `:` type($result)")
class ConstantOp(AieOp):
    value = prop_def(FlatSymbolRefAttrConstr)
    result = result_def(FunctionType)


@define_op("func.call_indirect")
class CallIndirectOp(AieOp):
    callee = operand_def(FunctionType)
    arguments = var_operand_def()
    res = var_result_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = [parser.parse_unresolved_operand(), *parser.parse_op_args_list()]
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        values = parser.resolve_operands(operands, [signature, *signature.inputs], parser.pos)
        return cls.create(operands=values, result_types=signature.outputs.data, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.callee)
        printer.print_operands(self.arguments)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.callee.type)


def _check_call(op: func.CallOp, scope: Scope) -> None:
    callee = scope.symbols.get(op.callee.root_reference.data)
    if not isinstance(callee, func.FuncOp):
        raise error_at(op, f"no function {op.callee} is declared in this {scope.op.name}")
    signature = callee.function_type
    if (op.operand_types, op.result_types) != (signature.inputs.data, signature.outputs.data):
        raise error_at(
            op, f"this call does not fit {op.callee}, which is {signature}", note_at(callee, "declared here")
        )


def _check_function(op: func.FuncOp, scope: Scope) -> None:
    """Left until the whole text is read, when every value that the body uses has its definition."""
    run_verifier(op, func.FuncOp.verify_)
    for name, types in (("arg_attrs", op.function_type.inputs), ("res_attrs", op.function_type.outputs)):
        listed = op.properties.get(name)
        if isinstance(listed, ArrayAttr) and len(listed) != len(types):
            raise error_at(op, f"{name} has {len(listed)} entries for {len(types)} types")


def _print_function(op: func.FuncOp, printer: Printer) -> None:
    if op.body.blocks:
        op.print(printer)
        return
    printer.print_string(f" {op.sym_visibility.data} " if op.sym_visibility else " ")
    printer.print_symbol_name(op.sym_name)
    if op.function_type.outputs.data:
        printer.print_attribute(op.function_type)
    else:
        with printer.in_parens():
            printer.print_list(op.function_type.inputs, printer.print_attribute)
    printer.print_op_attributes(op.attributes, print_keyword=True)


RULES["func.func"] = _check_function
RULES["func.call"] = _check_call
SYNTAX["func.func"] = Syntax(print=_print_function)
