"""The outputs that describe the lowered design in text."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.commands import Command
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.base import erase, ops_of
from aiekit.dialects.construct import clone, insert_before
from aiekit.dialects.printer import print_module
from aiekit.dialects.verifier import verify
from aiekit.driver.design import Design


def printed(module: ModuleOp) -> str:
    """No evaluator sees these runtime sequences, so they are verified here."""
    verify(module)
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
