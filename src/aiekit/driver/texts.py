"""The outputs that describe the lowered design in text."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.commands import Command
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import ops_of, walk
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

    copy = module.clone()
    insert_configuration(next(op for op in ops_of(copy.body.block, DeviceOp) if op.sym_name == device), commands)
    return printed(copy)


def parameter_table(module: ModuleOp) -> str:
    from aiekit.dialects.aiex.scratchpad import ParameterKind, ScratchpadParameterOp

    parameters = [op for op in walk(module, prune=(RuntimeSequenceOp,)) if isinstance(op, ScratchpadParameterOp)]
    rows = (
        f"{op.sym_name.data} {op.integer('state_table_idx')} {op.type} {ParameterKind(op.integer('kind')).name.lower()}\n"
        for op in parameters
    )
    return f"{len(parameters)}\n{''.join(rows)}"
