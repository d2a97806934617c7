"""The outputs that describe the lowered design in text."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.commands import Command
from aiekit.control.sequence import Evaluator
from aiekit.diagnostics import AiekitError
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import erase, ops_of
from aiekit.dialects.construct import clone, insert_before
from aiekit.dialects.printer import print_module
from aiekit.dialects.verifier import verify
from aiekit.driver.design import Design


def printed(module: ModuleOp) -> str:
    """No evaluator need have seen these runtime sequences, so they are verified here."""
    try:
        verify(module)
    except AiekitError:
        # The evaluator can split transfers that the ops' own rules refuse, so it has the last word.
        verify(module, sequences=False)
        evaluator = Evaluator(module)
        for device in ops_of(module.body.block, DeviceOp):
            for sequence in ops_of(device.block, RuntimeSequenceOp):
                evaluator.evaluate(sequence)
    return print_module(module)


def before_routing(design: Design) -> str:
    if design.array.has_written_routes:
        design = Design(design.source, design.options)
    design.array.write_cores()
    return printed(design.module)


def with_configuration(module: ModuleOp, device: str, commands: list[Command]) -> str:
    from aiekit.passes.configuration import insert_configuration

    # The copy stands in for the device only while the module is printed.
    original = next(op for op in ops_of(module.body.block, DeviceOp) if op.sym_name == device)
    insert_before([copy := clone(original, {})], original)
    module.body.block.detach_op(original)
    try:
        insert_configuration(copy, commands)
        return printed(module)
    finally:
        insert_before([original], copy)
        erase(copy)
