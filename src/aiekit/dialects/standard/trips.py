"""How often a counted loop runs."""

from typing import Any

from xdsl.ir import Operation
from xdsl.ir.affine import AffineConstantExpr

from aiekit.dialects.base import constant_of


def trip_count(loop: Operation) -> int | None:
    """Of an `scf.for` or `affine.for` whose bounds are signed constants."""
    settings: dict[str, Any] = {**loop.attributes, **loop.properties}
    bounds: list[int | None] = [None] * 3
    if loop.name == "scf.for" and "unsignedCmp" not in settings:
        bounds = [constant_of(operand) for operand in loop.operands[:3]]
    elif loop.name == "affine.for":
        ends = (settings[name].data.results for name in ("lowerBoundMap", "upperBoundMap"))
        bounds = [end[0].value if len(end) == 1 and isinstance(end[0], AffineConstantExpr) else None for end in ends]
        bounds.append(settings["step"].value.data)
    lower, upper, step = bounds
    if lower is None or upper is None or step is None or step <= 0:
        return None
    return max(0, -((lower - upper) // step))
