"""Writes outputs so that a failure leaves no partial file, and earlier outputs untouched."""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from aiekit.diagnostics import AiekitError, Where, read_limited

MAX_BINARY_BYTES = 1 << 30

_NOT_IN_FILE_NAMES = frozenset('/\\:*?"<>|')
_WINDOWS_DEVICE = r"(?i)(con|prn|aux|nul|com\d|lpt\d) *(\..*)?"
_ON_WINDOWS = os.name == "nt"


def inside(folder: str | Path, name: str, location: Where = None) -> Path:
    """The file `name` in `folder`, where the name is made from a symbol and so must not choose another folder."""
    special = name == "-" or not name.strip(". ") or (_ON_WINDOWS and re.fullmatch(_WINDOWS_DEVICE, name))
    if special or not name.isprintable() or _NOT_IN_FILE_NAMES.intersection(name):
        raise AiekitError(f"{name!r} cannot be the name of an output file: rename the symbol it comes from", location)
    return Path(folder, name)


def read_bytes(path: str | Path, location: Where = None, limit: int = MAX_BINARY_BYTES) -> bytes:
    if "\0" in str(path):
        raise AiekitError(f"{str(path)!r} is not the name of a file", location)
    try:
        with open(path, "rb") as stream:
            return read_limited(str(path), stream, limit, location)
    except OSError as error:
        raise AiekitError(f"cannot read {path}: {error.strerror}", location) from None


# Gives the content of a file that another names at some location.
Finder = Callable[[str, Where], bytes]


def search(folders: Sequence[str | Path]) -> Finder:
    def find(name: str, location: Where) -> bytes:
        for path in (Path(folder, name) for folder in folders):
            try:
                if path.is_file():
                    return read_bytes(path, location)
            except OSError as error:
                raise AiekitError(f"cannot read {path}: {error.strerror}", location) from None
        raise AiekitError(f"there is no file '{name}' in {', '.join(map(str, folders))}", location)

    return find


def write_outputs(outputs: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its place first, and move them in only when all are whole. The path `-` is stdout."""
    staged: dict[Path, Path] = {}
    path, token = Path(), os.urandom(4).hex()
    try:
        for path, content in outputs.items():
            data = content.encode(errors="replace") if isinstance(content, str) else content
            if str(path) == "-":
                sys.stdout.flush()
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
            elif path.exists() and not path.is_file():
                path.write_bytes(data)  # A device or a pipe cannot be replaced.
            else:
                path = Path(os.path.realpath(path))
                path.parent.mkdir(parents=True, exist_ok=True)
                temporary = path.with_name(f".{path.name}.{token}.tmp")
                # Two names are one file through a link, or where the file system ignores case.
                if not temporary.exists():
                    staged[path] = temporary
                    temporary.write_bytes(data)
                elif temporary.read_bytes() != data:
                    raise AiekitError(f"more than one output would be written to {path}, under names that differ")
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
