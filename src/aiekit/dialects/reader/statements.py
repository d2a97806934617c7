"""Parses each shape of statement once.

Generated MLIR repeats a few statements with other value names, symbols and integers. A statement (a line, or a few
lines around a flat region or a switch's cases) is split at those words. What lies between them is its skeleton. The
second time a skeleton appears it is parsed with a marker in place of each word, which shows where each word lands in
the ops; from then on the ops are stamped out of that template. Whatever does not fit goes to the plain parser, which
also reports every error.
"""

import re
from collections.abc import Callable, Sequence
from operator import itemgetter

from xdsl.ir import Attribute, Block, SSAValue
from xdsl.parser import UnresolvedOperand

from aiekit.diagnostics import AiekitError, Source
from aiekit.dialects.reader.lexer import BLANK
from aiekit.dialects.reader.parser import DesignParser
from aiekit.dialects.reader.templates import Template, marker

_LONGEST_LINE = 1000
_FLAT = rf'[^\n"/{{}}]{{1,{_LONGEST_LINE}}}+|"[^"\n]{{0,{_LONGEST_LINE}}}+"'
_LINE = rf"(?:{_FLAT}|\{{(?:{_FLAT}){{0,32}}+\}}){{1,32}}+"
_FLAT_REGION = rf"\{{\n(?: *+[a-z]{_LINE}\n){{1,8}}+ *+\}}(?:{_LINE})?+"
_CASES = rf'(?:\n *+(?:default|-?\d++): [^\n"/{{}}]{{1,{_LONGEST_LINE}}}+){{1,32}}+\n *+\]'
# What follows must start another statement: an op's text may go on over the end of its line.
_NEXT = r'[}^"]|[a-z_]++\.|%[\w$.-]++(?::\d++)?+ ?[=,]|return\b'
_STATEMENT = re.compile(rf"((?!\^){_LINE}(?:{_FLAT_REGION}|{_CASES})?+)(?=\n|//){BLANK}(?={_NEXT})", re.ASCII)
_WORD = re.compile(r'([%@^\d-][\w$.-]*+|"[\w$.-]*+")', re.ASCII)
_INTEGER = re.compile(r"-?\d+|0x[0-9a-fA-F]+")
_TRAILING_LOCATION = re.compile(r' loc\((?:#\w+|unknown|"[^"\n]*":\d+:\d+)\)$', re.MULTILINE)

_SEEN_ONCE = object()


class _Family:
    """The statements of one skeleton. Words that cannot vary within a template, such as types, choose among them."""

    def __init__(self, count: int, variable: set[int]) -> None:
        self.variable = variable
        fixed = [index for index in range(count) if index not in variable]
        self.fixed_words: Callable[[Sequence[str]], object] = itemgetter(*fixed) if fixed else len
        self.templates: dict[object, object] = {}


class _SharedFamilies:
    """What small sources taught, kept for the next: a JIT compiles many alike. It starts afresh after a megabyte."""

    def __init__(self) -> None:
        self._families: dict[str, object] = {}
        self._characters = 0

    def lend(self, source: Source) -> dict[str, object]:
        families = self._families
        self._characters += len(source.text)
        if self._characters > 1 << 20:
            self._families, self._characters = {}, 0
        return families


_SHARED = _SharedFamilies()


class StatementParser(DesignParser):
    def __init__(self, source: Source, allow_unregistered: bool = False) -> None:
        super().__init__(source, allow_unregistered)
        self._families = {} if allow_unregistered else _SHARED.lend(source)
        self._has_locations = " loc(" in source.text

    def _parse_alias_def(self) -> None:
        # From here on, a statement may mean what it means in no other source.
        self._families = {}
        super()._parse_alias_def()

    def _parse_block_body(self, block: Block) -> None:
        while True:
            self._stamp_statements(block)
            if not self.parse_statement(block):
                return

    def _stamp_statements(self, block: Block) -> None:
        """Stamp statements into the block until one does not fit a template."""
        if self.forward_ssa_references:
            return
        families, text, match_statement, split = self._families, self.source.text, _STATEMENT.match, _WORD.split
        start = position = self.pos
        while match := match_statement(text, position):
            parts = split(_TRAILING_LOCATION.sub("", match[1]) if self._has_locations else match[1])
            skeleton, words = "\0".join(parts[::2]), parts[1::2]
            family = families.get(skeleton)
            template = family.templates.get(family.fixed_words(words)) if type(family) is _Family else None
            if type(template) is not Template:
                template = self._learn(skeleton, parts)
            if template is None or not template.stamp(words, self, block, position):
                break
            position = match.end()
        if position != start:
            self._resume_from(position)

    def _learn(self, skeleton: str, parts: list[str]) -> Template | None:
        """A template for a statement whose shape has now been seen twice."""
        words = parts[1::2]
        family = self._families.get(skeleton)
        if family is None:
            self._families[skeleton] = _SEEN_ONCE
            return None
        if isinstance(family, _Family):
            key = family.fixed_words(words)
            if key not in family.templates:
                family.templates[key] = _SEEN_ONCE
                return None
            if family.templates[key] is not _SEEN_ONCE:
                return None
            template = self._probe(parts, family.variable)
            if template is not None and template.variable != family.variable:
                template = None
        else:
            template = self._widest_template(parts)
            family = self._families[skeleton] = _Family(
                len(words), template.variable if template else set(range(len(words)))
            )
        family.templates[family.fixed_words(words)] = template
        return template

    def _widest_template(self, parts: list[str]) -> Template | None:
        words = parts[1::2]
        names = {index for index, word in enumerate(words) if word[0] in "%@^"}
        literals = [
            index
            for index, word in enumerate(words)
            if (_INTEGER.fullmatch(word) or word[0] == '"') and parts[2 * index].endswith(tuple(" ([,<="))
        ]
        marked = names.union(literals)
        template = self._probe(parts, marked)
        if template is None and literals and (template := self._probe(parts, names)):
            # Some literal must agree with another, or fit a narrow type. Find those that are free.
            marked = names.union(index for index in literals if self._probe(parts, names | {index}))
            template = self._probe(parts, marked)
        if template is not None and template.variable != marked:
            marked = template.variable
            template = self._probe(parts, marked)
        return template if template is not None and template.variable == marked else None

    def _probe(self, parts: list[str], marked: set[int]) -> Template | None:
        """Parse the statement alone, with markers in place of the marked words."""
        pieces = parts.copy()
        originals = {}
        for index in marked:
            word = parts[2 * index + 1]
            pieces[2 * index + 1] = marker(word, index)
            originals[marker(word, index)] = self.ssa_values.get(word[1:], ())
        parser = _ProbeParser(Source(self.source.name, "".join(pieces)), self.allow_unregistered)
        parser.attribute_aliases, parser.originals = self.attribute_aliases, originals
        try:
            block = parser.read_block()
        except AiekitError:
            return None
        return Template.of(block, parser, marked)


class _ProbeParser(DesignParser):
    originals: dict[str, tuple[SSAValue, ...]]

    def type_of(self, operand: UnresolvedOperand) -> Attribute:
        return self.originals[operand.span.text][operand.index].type
