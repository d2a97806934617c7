"""The files of `aiekit sim`: arrays in and out as .npz, and kernels as Python."""

import re
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from io import BytesIO
from pathlib import Path

import numpy as np

from aiekit.diagnostics import AiekitError, warn
from aiekit.files import read_bytes
from aiekit.sim.arguments import Array
from aiekit.sim.memories import MAX_HOST_BYTES
from aiekit.sim.programs import Kernels, traceback_notes

_INPUT_NAME = re.compile(r"in(0|[1-9][0-9]{0,2})")


def read_inputs(path: str) -> list[Array | None]:
    """Argument N is the array `inN`. Other names are passed over, so that a file can hold expected outputs too."""
    data = read_bytes(path, limit=MAX_HOST_BYTES)
    if not data.startswith(b"PK"):
        raise AiekitError(f"{path} is not an .npz file: write one with np.savez(file, in0=..., in1=...)")
    try:
        with np.load(BytesIO(data)) as archive:
            names = archive.files
            arrays = {int(match[1]): archive[name] for name in names if (match := _INPUT_NAME.fullmatch(name))}
            # np.load gives the bytes of a member that is not an array.
            inputs = {number: array.copy(order="C") for number, array in arrays.items()}
    except Exception as error:  # zipfile, zlib and NumPy's header parser each have exceptions of their own
        raise AiekitError(f"cannot read the arrays in {path}: {error}") from None
    if not inputs:
        warn(f"{path} has no array named in0, in1 and so on, so every argument is zeros; it has {names}")
    return [inputs.get(number) for number in range(max(inputs, default=-1) + 1)]


def npz(arrays: Mapping[str, Array]) -> bytes:
    """NumPy's format has no bf16, which therefore goes as uint16."""
    from zipfile import ZipFile

    stream = BytesIO()
    with ZipFile(stream, "w") as archive:  # np.savez would take a buffer named "file" for its own parameter
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array.view(np.uint16) if array.dtype.name == "bfloat16" else array)
    return stream.getvalue()


def read_kernels(path: str) -> Kernels:
    """Run a Python file, which may import those beside it, and take its functions by name."""
    loader = SourceFileLoader("aiekit_kernels", path)
    source, module = read_bytes(path), module_from_spec(ModuleSpec(loader.name, loader))
    module.__file__ = path
    sys.modules[module.__name__] = module
    sys.path.append(str(Path(path).resolve().parent))
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        message = f"the kernels in {path} cannot be loaded: {type(error).__name__}: {error}"
        raise AiekitError(message, None, traceback_notes(error)) from None
    return {name: value for name, value in vars(module).items() if callable(value)}
