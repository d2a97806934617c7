"""What the subcommands' argument handling shares."""

import argparse
import re
import sys
from collections.abc import Callable
from typing import NoReturn

from aiekit.diagnostics import AiekitError, Source


class ArgumentParser(argparse.ArgumentParser):
    # More help, made only when it is asked for.
    appendix: Callable[[], str] | None = None

    def error(self, message: str) -> NoReturn:
        raise AiekitError(f"{message} (see '{self.prog} --help')")

    def parse_with_open_flags(self, arguments: list[str]) -> tuple[argparse.Namespace, list[tuple[str, str]]]:
        """The declared options, and each other `--flag=value` in order. As in LLVM's tools, one dash does for two."""
        own, others = [], []
        for word in arguments:
            flag, _, value = word.partition("=")
            dash = "-" if re.fullmatch(r"-[a-zA-Z][\w-]+", flag) else ""
            if (dash + flag).startswith("--") and dash + flag not in self._option_string_actions:
                others.append((dash + flag, value))
            else:
                own.append(dash + word)
        return self.parse_args(own), others

    def format_help(self) -> str:
        return super().format_help() + (f"\n{self.appendix()}\n" if self.appendix else "")


def parser(command: str, description: str, example: str) -> ArgumentParser:
    """A parser for `aiekit <command>` whose mistakes are AiekitErrors. `example` is one or more command lines."""
    return ArgumentParser(
        prog=f"aiekit {command}",
        description=description,
        epilog="example:\n" + "\n".join(f"  {line}" for line in example.splitlines()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def read_source(path: str) -> Source:
    """A file, or standard input for `-`."""
    if path != "-":
        return Source.read(path)
    return Source.from_stream("<stdin>", sys.stdin.buffer)
