"""Inline each aiex.run, and turn each aiex.configure into a load_pdi."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.passes.inlining import Inliner


def run(module: ModuleOp) -> None:
    Inliner(module).flatten_all()
