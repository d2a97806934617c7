"""Parameters that the host sets for each run. Few designs have any, so their lowering loads only when one does."""

from typing import TYPE_CHECKING, cast

from xdsl.dialects.builtin import ModuleOp

from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.base import ops_of

if TYPE_CHECKING:
    from aiekit.dialects.aiex.scratchpad import ScratchpadParameterOp


def declared_parameters(module: ModuleOp) -> list[ScratchpadParameterOp]:
    return [cast("ScratchpadParameterOp", op) for op in module.ops if op.name == "aiex.scratchpad_parameter"]


def lower_scratchpad_parameters(module: ModuleOp) -> None:
    if parameters := declared_parameters(module):
        from aiekit.array.scratchpad_lowering import lower_parameters

        lower_parameters(parameters, ops_of(module.body.block, DeviceOp))


def parameter_table(module: ModuleOp) -> str:
    """The `params.txt` by which a host program finds each lowered parameter: its name, entry, type and kind."""
    parameters = declared_parameters(module)
    lines = (
        f"{op.text('sym_name')} {op.integer('state_table_idx')} {op.type} {'addr' if op.integer('kind') else 'core'}\n"
        for op in parameters
    )
    return f"{len(parameters)}\n{''.join(lines)}"
