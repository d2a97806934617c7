"""Evaluates runtime sequences straight into commands.

A sequence is a program whose every input is known while compiling, so it is simply run: loops, calls and arithmetic
leave nothing behind, and each DMA op becomes its writes at once, with no IR between.
"""

from xdsl.ir import Operation

from aiekit.commands import Command
from aiekit.control.sequence.calls import Sites
from aiekit.control.sequence.interpreter import Configuration, Run
from aiekit.diagnostics import Diagnostic, collect_warnings, warn
from aiekit.dialects.aie.sequence import RuntimeSequenceOp

__all__ = ["Evaluator"]

MAX_WARNINGS = 20


class Evaluator:
    """The sequences of a module whose array is lowered. `configuration` gives the writes that configure a device."""

    def __init__(self, module: Operation, configuration: Configuration | None = None) -> None:
        self._sites = Sites(module)
        self._configuration = configuration
        self._streams: dict[RuntimeSequenceOp, list[Command]] = {}
        self._warned: set[object] = set()

    def evaluate(self, sequence: RuntimeSequenceOp) -> list[Command]:
        if sequence not in self._streams:
            with collect_warnings() as warnings:
                run = Run(self._sites, sequence, self._configuration)
                run.execute(sequence.block)
                self._streams[sequence] = run.stream.finish()
            self._report(warnings)
        return self._streams[sequence]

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
