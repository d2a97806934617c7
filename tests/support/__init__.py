"""In-process ways to drive aiekit from a test."""

import contextlib
import io
from typing import NamedTuple

from aiekit.cli.main import main
from aiekit.diagnostics import AiekitError, Source
from aiekit.dialects.printer import print_module
from aiekit.dialects.reader import read_module
from aiekit.dialects.verifier import verify
from aiekit.passes import pipeline


def read(text):
    """The verified module."""
    module = read_module(Source("test.mlir", text))
    verify(module)
    return module


def device_text(body, device="npu2"):
    """A module of one device. The body's first line is the text's first line too."""
    return f"aie.device({device}) {{ {body}\n}}\n"


def lowered(text, *passes):
    """The module after passes, each written as its flag is, such as "name=option=value"."""
    module = read(text)
    pipeline.run_steps([pipeline.step(*flag.split("=", 1)) for flag in passes], module)
    verify(module)
    return module


def opt(text, *passes):
    return print_module(lowered(text, *passes))


def error_of(function, *arguments, **keywords):
    """The first diagnostic of the AiekitError that the call must raise."""
    try:
        function(*arguments, **keywords)
    except AiekitError as error:
        return error.diagnostics[0]
    raise AssertionError("no error was raised")


def line_with(text, fragment):
    """The number of the first line that holds the fragment."""
    return text[: text.index(fragment)].count("\n") + 1


class Outcome(NamedTuple):
    status: int
    stdout: bytes
    stderr: str


def cli(*arguments):
    """Run a command line."""
    stdout, stderr = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, stdout.buffer.getvalue(), stderr.getvalue())
