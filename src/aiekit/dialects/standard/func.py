"""Calls checked against an index of the symbols: xDSL scans them all for each call."""

from xdsl.dialects import func
from xdsl.printer import Printer

from aiekit.dialects.base import error_at, note_at
from aiekit.dialects.declarations import run_verifier
from aiekit.dialects.scope import Scope
from aiekit.dialects.standard import RULES, SYNTAX, Syntax


def _check_call(op: func.CallOp, scope: Scope) -> None:
    callee = scope.symbols.get(op.callee.root_reference.data)
    if not isinstance(callee, func.FuncOp):
        raise error_at(op, f"no function {op.callee} is declared in this {scope.op.name}")
    signature = callee.function_type
    if (op.operand_types, op.result_types) != (signature.inputs.data, signature.outputs.data):
        raise error_at(
            op, f"this call does not fit {op.callee}, which is {signature}", note_at(callee, "declared here")
        )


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


# Left until the whole text is read, when every value that the body uses has its definition.
RULES["func.func"] = lambda op, scope: run_verifier(op, func.FuncOp.verify_)
RULES["func.call"] = _check_call
SYNTAX["func.func"] = Syntax(print=_print_function)
