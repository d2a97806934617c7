"""Reads MLIR text into xDSL's IR, quickly."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.diagnostics import Source
from aiekit.dialects.reader.parser import DesignParser
from aiekit.dialects.reader.statements import StatementParser

__all__ = ["DesignParser", "read_module"]


def read_module(source: Source, *, allow_unregistered: bool = False) -> ModuleOp:
    """The source as a module whose ops fit their declarations. `verify` checks the rest."""
    return StatementParser(source, allow_unregistered).read()
