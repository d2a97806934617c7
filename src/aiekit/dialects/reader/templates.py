"""The ops of one statement, with holes for its words, and the stamping of copies.

Stamping fills in xDSL's objects field by field, several times faster than their constructors.
"""

import re
from collections.abc import Sequence
from typing import Any

from xdsl.ir import Block, Operation, OpResult, Region, SSAValue, SSAValues
from xdsl.ir.core import _Operand

from aiekit.diagnostics import Location, Source
from aiekit.dialects.reader.holes import FIRST_MARKER, Hole, Holes
from aiekit.dialects.reader.parser import DesignParser

_LABEL = re.compile(r"\^(?:\d+|[a-zA-Z_][\w$.-]*)")

_new = object.__new__
_new_tuple = tuple.__new__


def marker(word: str, index: int) -> str:
    """What stands for the statement's index-th word in a probe."""
    if word[0] not in '%@^"':
        return str(FIRST_MARKER + index)
    return f"{word[0]}m{FIRST_MARKER + index}" + ('"' if word[0] == '"' else "")


class _UnfitError(Exception):
    """The statement has something that templates do not cover."""


class _OpPlan:
    """How to make one op. Operands and filled holes are indices into the list that `stamp` gathers."""

    def __init__(self, op: Operation, slots: dict[SSAValue, int], holes: Holes) -> None:
        blocks = [block for region in op.regions for block in region.blocks]
        self.nested = op.parent_op() is not None
        if len(op.results) > 1 or len(op.regions) > 1 or len(blocks) != len(op.regions):
            raise _UnfitError
        if blocks and (blocks[0].args or self.nested):
            raise _UnfitError
        self.kind = type(op)
        self.has_body = bool(blocks)
        self.properties, self.attributes = op.properties, op.attributes
        self.property_holes = [
            (key, slot) for key, value in op.properties.items() if (slot := holes.slot(value)) is not None
        ]
        self.attribute_holes = [
            (key, slot) for key, value in op.attributes.items() if (slot := holes.slot(value)) is not None
        ]
        location: Any = op.location
        self.line, self.column = (location.line - 1, location.column - 1) if isinstance(location, Location) else (-1, 0)
        if self.line >= 0 and location.source.text[location.offset - self.column : location.offset].strip():
            raise _UnfitError
        if not slots.keys() >= set(op.operands):
            raise _UnfitError
        self.operands = [slots[operand] for operand in op.operands]
        self.result = (op.results[0].type, holes.slot(op.results[0].type)) if op.results else None
        if op.results:
            slots[op.results[0]] = len(slots)


class Template:
    __slots__ = ("defined", "holes", "labels", "plans", "used", "variable")

    def __init__(self, block: Block, parser: DesignParser, marked: set[int]) -> None:
        words = {marker("%", index)[1:]: index for index in marked}
        holes = Holes(marked, parser.source.text)
        slots: dict[SSAValue, int] = {}
        # (word, type, the type's hole) for each value from outside.
        self.used: list[tuple[int, Any, int | None]] = []
        for name, references in parser.forward_ssa_references.items():
            if name not in words or list(references) != [0]:
                raise _UnfitError
            slots[references[0]] = len(slots)
            self.used.append((words[name], references[0].type, holes.slot(references[0].type)))
        # The words that name the last op's successors.
        self.labels = [words.get(label, -1) for label in parser.blocks]
        successors = [successor for op in block.walk() for successor in op.successors]
        if -1 in self.labels or successors != [known for known, _ in parser.blocks.values()]:
            raise _UnfitError
        if successors and (block.last_op is None or list(block.last_op.successors) != successors):
            raise _UnfitError
        self.plans = [_OpPlan(op, slots, holes) for op in block.walk()]
        # (word, value) for the result, if it is named.
        self.defined: tuple[int, int] | None = None
        for name, values in parser.ssa_values.items():
            if name not in words or self.defined or len(values) != 1:
                raise _UnfitError
            self.defined = (words[name], slots[values[0]])
        self.holes: list[Hole] = holes.found
        self.variable = holes.words | {word for word, _, _ in self.used} | {*self.labels, *(self.defined or ())[:1]}

    @classmethod
    def of(cls, block: Block, parser: DesignParser, marked: set[int]) -> Template | None:
        try:
            return cls(block, parser, marked) if block.first_op else None
        except _UnfitError:
            return None

    def stamp(self, words: Sequence[str], parser: DesignParser, block: Any, start: int) -> bool:
        """Append the statement's ops to the block; or change nothing and say that the plain parser must read it."""
        scope = parser.ssa_values
        try:
            filled = [hole(words) for hole in self.holes]
            values = []
            for word, wanted, slot in self.used:
                value: Any = scope[words[word][1:]][0]
                if slot is not None:
                    wanted = filled[slot]
                if words[word][0] != "%" or (value._type is not wanted and value._type != wanted):
                    return False
                values.append(value)
        except KeyError, ValueError:
            return False
        if self.defined:
            name = words[self.defined[0]]
            if name[0] != "%" or name[1:] in scope or not (name[1:].isdigit() or name[1:2] > "9"):
                return False
        if self.labels and not all(_LABEL.fullmatch(words[word]) for word in self.labels):
            return False
        self._build(filled, values, block, parser.source, start)
        if self.labels:
            block.last_op.successors = [parser.block_named(words[word][1:], start) for word in self.labels]
        if self.defined:
            value = values[self.defined[1]]
            scope[name[1:]] = (value,)
            value.written_name = name[1:]
        return True

    def _build(self, filled: list[Any], values: list[Any], block: Any, source: Source, start: int) -> None:
        location = _new_tuple(Location, (source, start))
        line = 0
        body: Any = None
        for plan in self.plans:
            op: Any = _new(plan.kind)
            op.properties = properties = plan.properties.copy()
            for key, slot in plan.property_holes:
                properties[key] = filled[slot]
            op.attributes = attributes = plan.attributes.copy()
            for key, slot in plan.attribute_holes:
                attributes[key] = filled[slot]
            if plan.line > line:
                while line < plan.line:
                    start = source.text.index("\n", start) + 1
                    line += 1
                op.location = location = _new_tuple(Location, (source, start + plan.column))
            else:
                op.location = location if plan.line >= 0 else body.parent.parent.location

            op.parent = parent = body if plan.nested else block
            op._next_op = None
            op._prev_op = previous = parent._last_op
            parent._last_op = op
            if previous is None:
                parent._first_op = op
            else:
                previous._next_op = op

            if plan.operands:
                op._operands = operands = _new_tuple(SSAValues, [values[slot] for slot in plan.operands])
                uses = []
                for index, value in enumerate(operands):
                    first = value.first_use
                    value.first_use = use = _Operand(op, index, None, first)
                    if first is not None:
                        first._prev_use = use
                    uses.append(use)
                op._operand_uses = tuple(uses)
            if plan.result:
                result: Any = _new(OpResult)
                result._type = plan.result[0] if plan.result[1] is None else filled[plan.result[1]]
                result.op = op
                result.index = 0
                result.first_use = None
                op.results = _new_tuple(SSAValues, (result,))
                values.append(result)
            if plan.has_body:
                body = _new(Block)
                body._args = ()
                body._first_op = body._last_op = None
                body.parent = region = _new(Region)
                region._first_block = region._last_block = body
                region.parent = op
                op.regions = (region,)
