"""The entry point: picks the subcommand, and turns an AiekitError into exit status 1."""

import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import cast

from aiekit.diagnostics import AiekitError, each_warning_once

COMMANDS = {
    "compile": "compile a design to instruction streams, configurations, CERT and packages",
    "sim": "compile a design and run it on the simulator",
    "report": "describe a design in one HTML page",
    "opt": "run named passes over MLIR, as aie-opt does",
    "translate": "turn MLIR into a binary or text format, as aie-translate does",
    "asm": "assemble CERT control code or a transaction into an ELF, as aiebu-asm does",
    "disasm": "print a binary that aiekit writes as MLIR or assembly",
}

_USAGE = "\n".join(
    [
        "usage: aiekit COMMAND [ARGUMENTS]",
        "\nA compiler and simulator for AMD AI Engine NPUs.\n\ncommands:",
        *(f"  {name:11}{summary}" for name, summary in COMMANDS.items()),
        "\nexample:\n  aiekit compile design.mlir --get-npu-insts --output-dir build",
        "\n'aiekit COMMAND --help' describes a command, and 'aiekit --version' prints the version.",
    ]
)


def main(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    command = arguments[0] if arguments else ""
    try:
        if command in COMMANDS:
            with each_warning_once():
                import_module(f"aiekit.cli.{command}").main(arguments[1:])
        elif command in ("-h", "--help", "help"):
            print(_USAGE)
        elif command == "--version":
            from importlib.metadata import version

            print("aiekit", version("aiekit"))
        else:
            raise AiekitError((f"there is no command '{command}'" if command else "name a command") + f"\n{_USAGE}")
    except AiekitError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def run_compile() -> None:
    """The `aiekit-compile` program, for tools that take the path of one program in place of aiecc's."""
    run("compile")


def run(*command: str) -> None:
    """The `aiekit` program."""
    # The IR is millions of objects that all live to the end: neither collecting nor freeing them gains anything.
    gc.disable()
    # A console or a pipe on Windows may have an encoding that lacks the letters of a name.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    arguments = [*command, *sys.argv[1:]]
    if arguments[:1] != ["asm"] and COMMANDS.keys() & arguments[:1]:
        from aiekit.cli.startup import tune_libraries

        tune_libraries()
    try:
        status = main(arguments)
        sys.stdout.flush()
    except MemoryError:
        print("aiekit: error: out of memory", file=sys.stderr)
        status = 1
    except BrokenPipeError:
        status = 1
    except OSError as error:
        print(f"aiekit: error: {error}", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        status = 130
    if arguments[:1] in (["sim"], ["report"]):
        # A user's kernels may have files to close, so Python's own shutdown runs.
        gc.freeze()
        sys.exit(status)
    sys.stderr.flush()
    os._exit(status)
