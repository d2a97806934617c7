"""The text of an op, with gaps for the names of its values and blocks and for its region.

Generated code repeats a few ops that differ only in those. An op's text follows from its class, its attributes and its
types, so the printer works it out the slow way until it has seen a shape twice, and from then on fills in a stencil.
"""

from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

_type_of = attrgetter("_type")


class RegionStyle(NamedTuple):
    entry_arguments: bool
    terminators: bool


class Gap(NamedTuple):
    """The pieces of the output that hold a name or a region."""

    start: int
    end: int
    content: SSAValue | Block | RegionStyle


class Stencil(NamedTuple):
    """Format strings over the names of the op's operands and successors, for the text before and after its region."""

    head: str
    region: RegionStyle | None = None
    tail: str = ""


def shape_of(op: Operation) -> Hashable | None:
    """What decides the op's text; or None where its regions may have a say.

    Attributes go by identity, since they are shared and slow to hash.
    """
    if op.regions:
        entry = op.regions[0].first_block
        if len(op.regions) > 1 or entry is None or entry.args:
            return None
    properties, attributes = op.properties, op.attributes
    return (
        type(op),
        len(properties),
        len(op._operands),
        len(op._successors),
        *properties,
        *attributes,
        *map(id, properties.values()),
        *map(id, attributes.values()),
        *map(id, map(_type_of, op._operands + op.results)),
    )


def cut_stencil(op: Operation, pieces: list[str], start: int, gaps: Sequence[Gap]) -> Stencil | None:
    """The stencil of the op that the pieces from `start` on print, if each gap can stand for only one thing."""
    named = (*op._operands, *op._successors)
    places: dict[object, int] = {each: place for place, each in enumerate(named)}
    if len(places) < len(named):
        return None
    texts, style = [""], None
    for gap in gaps:
        texts[-1] += _literal(pieces[start : gap.start])
        start = gap.end
        if isinstance(gap.content, RegionStyle):
            style = gap.content
            texts.append("")
        elif gap.content in places:
            texts[-1] += f"{{{places[gap.content]}}}"
        else:
            return None
    texts[-1] += _literal(pieces[start:])
    return Stencil(texts[0], style, "".join(texts[1:])) if len(texts) == 1 + len(op.regions) else None


def _literal(pieces: list[str]) -> str:
    return "".join(pieces).replace("{", "{{").replace("}", "}}")
