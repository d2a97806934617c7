"""Give scratchpad parameters their entries, and turn their uses into buffers, locks and controller commands."""

from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from aiekit.array.scratchpad import lower_scratchpad_parameters, parameter_table
from aiekit.files import write_outputs


def run(module: ModuleOp, *, output_params_file: str = "") -> None:
    lower_scratchpad_parameters(module)
    if output_params_file:
        write_outputs({Path(output_params_file): parameter_table(module)})
