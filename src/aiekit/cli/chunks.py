"""`--split-input-file` and `--verify-diagnostics`, for opt and translate."""

import argparse
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from aiekit.cli.arguments import read_source
from aiekit.diagnostics import AiekitError, Diagnostic, Location, Source, collect_warnings, raise_all
from aiekit.files import write_outputs

_SEPARATOR = "// -----"
_EXPECTATION = re.compile(r"expected-(error|warning|remark|note)(-re)?\s*(?:@\s*([+-]\d+|above|below))?\s*\{\{(.*)\}\}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", nargs="?", default="-", help="an MLIR file (default: standard input)")
    parser.add_argument(
        "-o", dest="output", default="-", metavar="FILE", help="where to write (default: standard output)"
    )
    parser.add_argument(
        "--split-input-file", action="store_true", help=f"treat each part between '{_SEPARATOR}' lines alone"
    )
    parser.add_argument(
        "--verify-diagnostics", action="store_true", help="compare diagnostics with 'expected-error {{text}}' comments"
    )
    parser.add_argument("--allow-unregistered-dialect", action="store_true", help="read unknown ops in generic form")
    parser.add_argument("--mlir-disable-threading", action="store_true", help="accepted; aiekit uses one thread")


def process(options: argparse.Namespace, convert: Callable[[Source], str | bytes]) -> None:
    """Convert the input, or each part of it, and write the results."""
    source = read_source(options.input)
    results: list[bytes] = []
    errors: list[AiekitError] = []
    for chunk in _chunks(source) if options.split_input_file else [source]:
        try:
            result = _verified(chunk, convert) if options.verify_diagnostics else convert(chunk)
        except AiekitError as error:
            errors.append(error)
            result = b""
        results.append(result.encode(errors="replace") if isinstance(result, str) else result)
    # As in MLIR, the parts that succeed are still printed; but a file is written only if all do.
    if not errors or (options.output == "-" and any(results)):
        write_outputs({Path(options.output): f"\n{_SEPARATOR}\n".encode().join(results)})
    raise_all(errors)


def _chunks(source: Source) -> Iterator[Source]:
    line = 1
    for text in re.split(rf"(?m)^[ \t]*{_SEPARATOR}.*$", source.text):
        yield Source(source.name, text, line)
        line += text.count("\n")


class _Expectation(NamedTuple):
    severity: str
    line: int
    pattern: str
    written_at: Location


def _expectations(source: Source) -> Iterator[_Expectation]:
    matches = [(match, Location(source, match.start())) for match in _EXPECTATION.finditer(source.text)]
    comment_lines = {location.line for _, location in matches}
    for match, location in matches:
        severity, is_pattern, offset, text = match.groups()
        line = location.line
        if offset in ("above", "below"):
            while line in comment_lines:
                line += 1 if offset == "below" else -1
        elif offset:
            line += int(offset)
        parts = re.split(r"\{\{(.*?)\}\}", text) if is_pattern else [text]
        pattern = "".join(f"(?:{part})" if index % 2 else re.escape(part) for index, part in enumerate(parts))
        try:
            re.compile(pattern)
        except re.error as error:
            raise AiekitError(f"bad regular expression: {error}", location) from None
        yield _Expectation(severity, line, pattern, location)


def _verified(source: Source, convert: Callable[[Source], str | bytes]) -> str | bytes:
    """Convert the source, and fail unless its diagnostics are those that its comments expect."""
    result: str | bytes = b""
    with collect_warnings() as seen:
        try:
            result = convert(source)
        except AiekitError as error:
            seen += error.diagnostics
    notes = [Diagnostic("note", *note) for diagnostic in seen for note in diagnostic.notes]
    unmet = list(_expectations(source))
    problems = []
    for diagnostic in seen + notes:
        line = diagnostic.location.line if isinstance(diagnostic.location, Location) else None
        met = [
            each
            for each in unmet
            if (each.severity, each.line) == (diagnostic.severity, line) and re.search(each.pattern, diagnostic.message)
        ]
        if met:
            unmet.remove(met[0])
        elif diagnostic.severity != "note":
            problems.append(AiekitError(f"unexpected {diagnostic.severity}: {diagnostic.message}", diagnostic.location))
    raise_all(
        problems + [AiekitError(f"the expected {each.severity} was not given", each.written_at) for each in unmet]
    )
    return result
