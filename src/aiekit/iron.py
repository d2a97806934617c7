"""Makes IRON's JIT compile with aiekit."""

import shutil
import sysconfig
from importlib import import_module

from aiekit.diagnostics import AiekitError


def use_in_iron() -> None:
    """From now on, in this process, IRON runs `aiekit-compile` where it would run `aiecc`.

    IRON's cache key holds that program's time stamp, so designs that aiecc built are built again.
    """
    program = shutil.which("aiekit-compile", path=sysconfig.get_path("scripts")) or shutil.which("aiekit-compile")
    if program is None:
        raise AiekitError("the program aiekit-compile was not found: install aiekit with pip")
    try:
        config = import_module("aie.utils.config")
    except ImportError as error:
        raise AiekitError(f"IRON, the Python package of MLIR-AIE, cannot be imported: {error}") from None
    if not hasattr(config, "aiecc_path"):
        raise AiekitError("this IRON does not run aiecc as a program: save the design's MLIR and use 'aiekit compile'")
    vars(config)["aiecc_path"] = lambda: program
