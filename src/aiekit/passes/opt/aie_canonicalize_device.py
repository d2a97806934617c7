"""Wrap a design that has no aie.device in one for the xcvc1902."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.array.tiles import ensure_device


def run(module: ModuleOp) -> None:
    ensure_device(module)
