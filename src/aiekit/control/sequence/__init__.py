"""Evaluates runtime sequences straight into commands.

A sequence is a program whose every input is known while compiling, so it is simply run: loops, calls and arithmetic
leave nothing behind, and each DMA op becomes its writes at once, with no IR between.
"""

from xdsl.ir import Operation

from aiekit.commands import Command
from aiekit.control.sequence.interpreter import Configuration, Program
from aiekit.control.sequence.limits import MAX_WARNINGS
from aiekit.diagnostics import Diagnostic, collect_warnings, warn
from aiekit.dialects.aie.sequence import RuntimeSequenceOp

__all__ = ["Evaluator"]


class Evaluator:
    """The sequences of a module whose array is lowered. `configuration` gives the writes that configure a device."""

    def __init__(self, module: Operation, configuration: Configuration | None = None) -> None:
        self._program = Program(module, configuration)
        self._warned: set[object] = set()

    def evaluate(self, sequence: RuntimeSequenceOp) -> list[Command]:
        with collect_warnings() as warnings:
            run = self._program.run_of(sequence)
        self._report(warnings)
        return run.stream.commands

    def _report(self, warnings: list[Diagnostic]) -> None:
        """An op in a loop, or in a sequence that others run, is warned of once."""
        for _, message, location, notes in warnings:
            key = location, message
            if key in self._warned:
                continue
            self._warned.add(key)
            if len(self._warned) > MAX_WARNINGS:
                if len(self._warned) == MAX_WARNINGS + 1:
                    warn("further warnings about runtime sequences are not shown", location)
                return
            warn(message, location, notes)
