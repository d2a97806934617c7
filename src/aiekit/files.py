"""Writes outputs so that a failure leaves no partial file, and earlier outputs untouched."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from aiekit.diagnostics import AiekitError, Where

_NOT_IN_FILE_NAMES = frozenset('/\\:*?"<>|')


def inside(folder: str | Path, name: str, location: Where = None) -> Path:
    """The file `name` in `folder`, where the name is made from a symbol and so must not choose another folder."""
    if name in ("", ".", "..") or not name.isprintable() or _NOT_IN_FILE_NAMES.intersection(name):
        raise AiekitError(f"{name!r} cannot be the name of an output file: rename the symbol it comes from", location)
    return Path(folder, name)


def read_bytes(path: str | Path, location: Where = None) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise AiekitError(f"cannot read {path}: {error.strerror}", location) from None


def write_outputs(outputs: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its place first, and move them in only when all are whole. The path `-` is stdout."""
    staged: dict[Path, Path] = {}
    path = Path()
    try:
        for path, content in outputs.items():
            data = content.encode() if isinstance(content, str) else content
            if str(path) == "-":
                sys.stdout.flush()
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
            elif path.exists() and not path.is_file():
                path.write_bytes(data)  # A device or a pipe cannot be replaced.
            else:
                path = path.resolve()
                path.parent.mkdir(parents=True, exist_ok=True)
                staged[path] = path.with_name(f".{path.name}.{os.getpid()}.tmp")
                staged[path].write_bytes(data)
        for path in list(staged):
            staged[path].replace(path)
            del staged[path]
    except BrokenPipeError:
        raise
    except OSError as error:
        raise AiekitError(f"cannot write {path}: {error.strerror}") from None
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                temporary.unlink()
