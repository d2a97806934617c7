"""xDSL's parser with its most used steps made direct: each of its own goes through five calls to look at a token."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from xdsl.ir import Block, Region, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import KIND_BY_PUNCTUATION_SPELLING, MLIRToken, MLIRTokenKind

from aiekit.dialects.construct import empty_block

MAX_NESTING = 64

_BARE, _PERCENT, _HASH = MLIRTokenKind.BARE_IDENT, MLIRTokenKind.PERCENT_IDENT, MLIRTokenKind.HASH_IDENT


class QuickParser(Parser):
    _depth = 0
    # Where the innermost region, block and statement start, and where each value not yet defined is used.
    _region_start = _block_start = _statement_start = 0
    _early_uses: dict[str, list[int]]

    @property
    def pos(self) -> int:
        return self._parser_state.current_token.span.start

    def _parse_optional_token(self, expected_kind: MLIRTokenKind) -> MLIRToken | None:
        state = self._parser_state
        token = state.current_token
        if token.kind is not expected_kind:
            return None
        state.current_token = state.lexer.lex()
        return token

    def parse_optional_punctuation(self, punctuation: Any) -> Any:
        return punctuation if self._parse_optional_token(KIND_BY_PUNCTUATION_SPELLING[punctuation]) else None

    def parse_punctuation(self, punctuation: Any, context_msg: str = "") -> Any:
        if not self._parse_optional_token(KIND_BY_PUNCTUATION_SPELLING[punctuation]):
            self.raise_error(f"expected '{punctuation}'{context_msg}")
        return punctuation

    def parse_optional_characters(self, text: str) -> str | None:
        state = self._parser_state
        span = state.current_token.span
        if span.input.content[span.start : span.end] != text:
            return None
        state.current_token = state.lexer.lex()
        return text

    def parse_optional_keyword(self, keyword: str) -> str | None:
        return self.parse_optional_characters(keyword) if self._parser_state.current_token.kind is _BARE else None

    def parse_optional_unresolved_operand(self) -> UnresolvedOperand | None:
        token = self._parse_optional_token(_PERCENT)
        if token is None:
            return None
        index = self._parse_optional_token(_HASH)
        if index is not None and not index.text[1:].isdigit():
            self.raise_error("expected a result's number after '#'", index.span)
        return UnresolvedOperand(token.span, int(index.text[1:]) if index else 0)

    def parse_operand(self, type: Any = None, *, msg: str = "expected a value, such as %name") -> Any:
        operand = self.parse_unresolved_operand(msg)
        return self.resolve_operand(operand, self.type_of(operand) if type is None else type)

    def parse_optional_operand(self, type: Any = None) -> Any:
        return self.parse_operand(type) if self._parser_state.current_token.kind is _PERCENT else None

    def parse_identifier(self, *, context_msg: str = "") -> str:
        """MLIR takes a keyword in quotes too, as in `arith.cmpi "eq"`."""
        return self.parse_identifier_or_str_literal(context_msg)

    def parse_dimension_list(self) -> list[int]:
        """xDSL's trips over spaces, as in `memref<16 x f32>`."""
        dimensions: list[int] = []
        while self._current_token.kind in (MLIRTokenKind.INTEGER_LIT, MLIRTokenKind.QUESTION):
            dimensions.append(self.parse_shape_dimension())
            delimiter = self.pos
            if self._parse_optional_shape_delimiter() is None:
                return dimensions
        if dimensions:
            self._resume_from(delimiter)
        return dimensions

    def type_of(self, operand: UnresolvedOperand) -> Any:
        """The type of an operand whose op's syntax does not give it."""
        values = self.ssa_values.get(operand.operand_name, ())
        if operand.index >= len(values):
            self.raise_error(f"{operand.span.text} is not defined above this", operand.span)
        return values[operand.index].type

    def block_named(self, label: str, offset: int) -> Block:
        """The region's block of that label, which may be defined further on."""
        known = self.blocks.get(label)
        if known is None:
            known = self.blocks[label] = (empty_block(), None)
            self.forward_block_references[label].append(Span(offset, offset, self.lexer.input))
        return known[0]

    def parse_optional_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region | None:
        """xDSL's copies the table of values for each region, which is quadratic. This drops the region's own after."""
        brace = self._parse_optional_token(MLIRTokenKind.L_BRACE)
        if brace is None:
            return None
        if self._depth == MAX_NESTING:
            self.raise_error(f"regions are nested more than {MAX_NESTING} deep", brace.span)
        outer = len(self.ssa_values), self.blocks, self.forward_block_references
        self.blocks, self.forward_block_references = {}, defaultdict(list)
        outer_starts = self._region_start, self._block_start
        self._region_start = self._block_start = brace.span.start
        self._depth += 1
        region = Region(self._parse_blocks(arguments))
        self._depth -= 1
        self._region_start, self._block_start = outer_starts
        for label, spans in self.forward_block_references.items():
            self.raise_error(f"this region has no block ^{label}", spans[0])
        count, self.blocks, self.forward_block_references = outer
        while len(self.ssa_values) > count:
            self.ssa_values.popitem()
        return region

    def _parse_blocks(self, arguments: Sequence[Parser.Argument] | None) -> list[Block]:
        blocks = []
        kind = self._parser_state.current_token.kind
        if arguments or (
            kind is not MLIRTokenKind.CARET_IDENT and (kind is not MLIRTokenKind.R_BRACE or arguments is not None)
        ):
            blocks.append(Block(arg_types=[argument.type for argument in arguments or ()]))
            for value, argument in zip(blocks[0].args, arguments or ()):
                self._register_ssa_definition(argument.name.text[1:], (value,), argument.name)
            self._parse_block_body(blocks[0])
        while not self.parse_optional_punctuation("}"):
            if self._parser_state.current_token.kind is not MLIRTokenKind.CARET_IDENT:
                self.raise_error("expected an operation, a block label or '}'")
            blocks.append(self._parse_block())
        return blocks

    def _parse_block(self) -> Block:
        label = self._consume_token().span
        name, self._block_start = label.text[1:], label.start
        block, definition = self.blocks.get(name) or (empty_block(), None)
        if definition is not None:
            self.raise_error(f"this region already has a block {label.text}", label)
        self.blocks[name] = (block, label)
        self.forward_block_references.pop(name, None)
        if self._parser_state.current_token.kind is MLIRTokenKind.L_PAREN:
            self.parse_comma_separated_list(self.Delimiter.PAREN, lambda: self._parse_block_argument(block))
        self.parse_punctuation(":")
        self._parse_block_body(block)
        return block

    def _parse_block_argument(self, block: Block) -> None:
        argument = self.parse_argument()
        value = block.insert_arg(argument.type, len(block.args))
        self._register_ssa_definition(argument.name.text[1:], (value,), argument.name)

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        # Only a module's own ops, and blocks that run out of text order, may use a value above its definition.
        for use in self._early_uses.pop(name, ()):
            is_graph = self._parser_state.dialect_stack[-1] == "builtin" and use < self._statement_start
            if use < self._region_start or (use > self._block_start and not is_graph):
                self.raise_error(f"%{name} is used here before it is defined", use)
        if name in self.ssa_values or name in self.forward_ssa_references:
            super()._register_ssa_definition(name, values, span)
        self.ssa_values[name] = tuple(values)
        for value in values:
            # Not xDSL's name hint, which cannot end in a number as `buffer_1` does.
            value.written_name = name  # type: ignore[attr-defined]
