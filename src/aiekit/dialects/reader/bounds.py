"""Bounds on what a little text can stand for, so that no later step overflows the stack or fills the memory."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

from xdsl.dialects.builtin import UNKNOWN_LOC, IntegerType, ShapedType
from xdsl.ir import Attribute, TypeAttribute
from xdsl.ir.affine import AffineBinaryOpExpr, AffineExpr

from aiekit.dialects.reader.tokens import QuickParser

MAX_ATTRIBUTE_NESTING = 32
MAX_ALIAS_GROWTH = 1 << 20  # characters that an alias gains from the aliases that it uses
MAX_AFFINE_DEPTH = 100
MAX_INTEGER_BITS = 4096
MAX_RANK = 24


class _Extent(NamedTuple):
    depth: int
    characters: int


class BoundedParser(QuickParser):
    _attribute_depth = _deepest = _growth = 0

    @cached_property
    def _alias_extents(self) -> dict[str, _Extent]:
        return {}

    def _reach(self, depth: int) -> None:
        if depth > MAX_ATTRIBUTE_NESTING:
            self.raise_error(f"attributes and types are nested more than {MAX_ATTRIBUTE_NESTING} deep")
        if depth > self._deepest:
            self._deepest = depth

    def _nested[T](self, parse: Callable[[], T]) -> T:
        self._attribute_depth += 1
        self._reach(self._attribute_depth)
        parsed = parse()
        self._attribute_depth -= 1
        return parsed

    def parse_optional_attribute(self) -> Attribute | None:
        return self._nested(super().parse_optional_attribute)

    def parse_optional_type(self) -> TypeAttribute | None:
        start, parsed = self.pos, self._nested(super().parse_optional_type)
        if isinstance(parsed, IntegerType) and parsed.bitwidth > MAX_INTEGER_BITS:
            self.raise_error(f"an integer type may have at most {MAX_INTEGER_BITS} bits", start)
        if isinstance(parsed, ShapedType):
            if parsed.get_num_dims() > MAX_RANK:
                self.raise_error(f"a shape may have at most {MAX_RANK} dimensions", start)
            if max(parsed.get_shape(), default=0) >= 1 << 63:
                self.raise_error("a dimension must fit in 63 bits", start)
        return parsed

    def _parse_alias_def(self) -> None:
        name = self._current_token.span
        self._deepest = self._growth = 0
        super()._parse_alias_def()  # type: ignore[no-untyped-call]
        if self._growth > MAX_ALIAS_GROWTH:
            self.raise_error(f"the aliases in this one stand for more than {MAX_ALIAS_GROWTH >> 20} MiB of text", name)
        if self.attribute_aliases[name.text] is not UNKNOWN_LOC:
            self._alias_extents[name.text] = _Extent(self._deepest - 1, self._growth + self.pos - name.start)

    def _parse_extended_type_or_attribute(self, attr_or_dialect_name: str, is_type: Any) -> Any:
        if extent := self._alias_extents.get("#!"[is_type] + attr_or_dialect_name):
            self._reach(self._attribute_depth + extent.depth)
            self._growth += extent.characters
        return super()._parse_extended_type_or_attribute(attr_or_dialect_name, is_type)

    def _affine[T](self, parse: Callable[[], T], expressions_of: Callable[[T], Iterable[AffineExpr]]) -> T:
        start = self.pos
        try:
            parsed = parse()
        except ZeroDivisionError:
            self.raise_error("this affine expression divides by zero", start)
        except NotImplementedError:
            self.raise_error("an affine expression may multiply and divide only by constants", start)
        level = list(expressions_of(parsed))
        for _ in range(MAX_AFFINE_DEPTH):
            level = [side for each in level if isinstance(each, AffineBinaryOpExpr) for side in (each.lhs, each.rhs)]
            if not level:
                return parsed
        self.raise_error(f"this affine expression is more than {MAX_AFFINE_DEPTH} operations deep", start)

    def parse_affine_map(self) -> Any:
        return self._affine(super().parse_affine_map, lambda parsed: parsed.results)

    def parse_affine_map_of_ssa_ids(self) -> Any:
        return self._affine(super().parse_affine_map_of_ssa_ids, lambda parsed: parsed[0].results)

    def parse_affine_set(self) -> Any:
        return self._affine(
            super().parse_affine_set,
            lambda parsed: (side for each in parsed.constraints for side in (each.lhs, each.rhs)),
        )
