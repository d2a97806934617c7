"""What the subcommands' argument handling shares."""

import argparse
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from aiekit.diagnostics import AiekitError, Source


class ArgumentParser(argparse.ArgumentParser):
    # More help, made only when it is asked for.
    appendix: Callable[[], str] | None = None

    def error(self, message: str) -> NoReturn:
        raise AiekitError(f"{message} (see '{self.prog} --help')")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        return super().parse_known_args([word for given in args for word in self._respelled(given)], namespace)

    def _respelled(self, word: str) -> list[str]:
        """As in LLVM's tools, one dash does for two, and a switch takes `=true` or `=false`."""
        flag, equals, value = word.partition("=")
        if len(flag) > 2 and f"-{flag}" in self._option_string_actions:
            flag, word = f"-{flag}", f"-{word}"
        action = self._option_string_actions.get(flag)
        if action is None or action.nargs != 0 or not equals or value.lower() not in ("true", "1", "false", "0"):
            return [word]
        if value.lower() in ("true", "1"):
            return [flag]
        opposite = f"--{flag[5:]}" if flag.startswith("--no-") else f"--no-{flag[2:]}"
        return [opposite] if opposite in action.option_strings else []

    def parse_with_open_flags(self, arguments: list[str]) -> tuple[argparse.Namespace, list[tuple[str, str]]]:
        """The declared options, and each other `--flag=value` in order."""
        own, others = [], []
        for word in arguments:
            flag, _, value = word.partition("=")
            dash = "-" if re.fullmatch(r"-[a-zA-Z][\w-]+", flag) else ""
            if (dash + flag).startswith("--") and dash + flag not in self._option_string_actions:
                others.append((dash + flag, value))
            else:
                own.append(dash + word)
        return self.parse_args(own), others

    def format_help(self, formatter: argparse.HelpFormatter | None = None) -> str:
        return super().format_help(formatter) + (f"\n{self.appendix()}\n" if self.appendix else "")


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
