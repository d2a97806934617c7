"""Turn cores into functions, buffers into globals, and locks and streams into calls of intrinsics."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.cores.lowering import lower_to_standard
from aiekit.passes.selection import chosen_device


def run(module: ModuleOp, *, device: str = "", tilecol: int = -1, tilerow: int = -1) -> None:
    lower_to_standard(module, chosen_device(module, device), tilecol, tilerow)
