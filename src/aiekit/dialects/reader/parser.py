"""xDSL's parser, made to record locations, read older syntax and take linear time."""

import re
from collections import defaultdict
from typing import Any, NoReturn, cast

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue, TypeAttribute
from xdsl.parser import AttrParser, ParserState
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from aiekit.diagnostics import AiekitError, Location, Source
from aiekit.dialects import catalog, construct
from aiekit.dialects.base import AieOp, located
from aiekit.dialects.declarations import check_declaration, complaint
from aiekit.dialects.reader.bounds import BoundedParser
from aiekit.dialects.reader.dense import DenseReader
from aiekit.dialects.reader.lexer import BLANK, FastLexer
from aiekit.dialects.standard import SYNTAX
from aiekit.dialects.standard.forms import terminated

_TYPE = re.compile(r"(?:index|i\d+|b?f16|f32)(?![\w$.])|(?:memref|vector|!aie\.\w+)<(?:[^<>\n#!]|<[^<>\n#!]*+>)*+>")
_LINE_REST = re.compile(rf"([^\n]*[^\n{{])\n{BLANK}")
_LOCATION_PART = re.compile(r'"(?:[^"\\\n]|\\.)*+"|[()]')
_types: dict[str, TypeAttribute] = {"i32": builtin.i32, "i64": builtin.i64, "i1": builtin.i1}
_MOST_CACHED_TYPES = 10_000
# Hints, findings of analyses and descriptions of the target, which are kept as text and change no result.
_HINT_PREFIXES = (
    *("llvm.loop_", "dlti.", "aievec.", "aiex.joint_bound"),
    *("aie.consumed_by", "aie.core_lock_acquires", "aie.trace_buffer", "aie.trace_slice"),
)


class _Catalog(Context):
    def get_optional_attr(self, name: str) -> type[Attribute] | None:
        if name.startswith(_HINT_PREFIXES):
            return builtin.UnregisteredAttr.with_name_and_type(name, False)
        return catalog.attribute_named(name, False) or super().get_optional_attr(name)

    def get_optional_type(self, name: str) -> type[TypeAttribute] | None:
        return cast(Any, catalog.attribute_named(name, True)) or super().get_optional_type(name)

    def get_dialect(self, name: str) -> NoReturn:
        raise ValueError("dense_resource attributes are not supported: write the data as dense<...>")


class DesignParser(BoundedParser):
    def __init__(self, source: Source, allow_unregistered: bool = False) -> None:
        self.source = source
        self.allow_unregistered = allow_unregistered
        self._constants: list[Operation] = []
        self._early_uses = {}
        self._dense = DenseReader(self)
        self.ssa_values = {}
        self.attribute_aliases = {}
        self.blocks = {}
        self.forward_block_references = defaultdict(list)
        self.forward_ssa_references = {}

    def read(self) -> builtin.ModuleOp:
        block = self.read_block()
        self._refuse_undefined()
        for label, spans in self.forward_block_references.items():
            raise AiekitError(f"the module has no block ^{label}", self._location(spans[0].start))
        only = block.first_op
        if only is block.last_op and isinstance(only, builtin.ModuleOp):
            only.detach()
            return only
        return located(builtin.ModuleOp(Region(block)), self._location(0))

    def _refuse_undefined(self) -> None:
        for name in self.forward_ssa_references:
            raise AiekitError(f"%{name} is not defined", self._location(self._early_uses[name][0]))

    def read_block(self) -> Block:
        """All the source's ops. Values that it does not define are left as forward references."""
        lexer = FastLexer(Input(self.source.text, self.source.name))
        try:
            AttrParser.__init__(self, ParserState(lexer), _Catalog(self.allow_unregistered), self.attribute_aliases)
            return self._parse_top_level()
        except AiekitError, MemoryError:
            raise
        except ParseError as error:
            message = error.msg.rstrip("!.")
            if isinstance(cause := error.__context__, ValueError) and str(cause) == error.msg:
                message = complaint(cause) or "this is malformed"
            raise AiekitError(message[:1].lower() + message[1:], self._location(error.span.start)) from None
        except RecursionError:
            raise AiekitError("this is nested too deeply", self._location(lexer.pos)) from None
        except Exception as error:
            # xDSL's constructors reject values with exceptions of any class, and no position.
            if message := complaint(error):
                raise AiekitError(message, self._location(self._statement_start)) from error
            self._refuse_undefined()
            raise AiekitError("the text just before this is malformed", self._location(self.pos)) from error

    def raise_error(self, msg: str, at_position: Any = None, end_position: Any = None) -> NoReturn:
        """What is missing at the end of a statement is reported there, not at the start of the next."""
        line = _LINE_REST.match(self.source.text, self._statement_start)
        if at_position is None and line and line.end() == self.pos:
            at_position = line.end(1)
        super().raise_error(msg, at_position)

    def _location(self, offset: int) -> Location:
        return Location(self.source, min(offset, len(self.source.text)))

    def _parse_top_level(self) -> Block:
        block = Block()
        while (kind := self._current_token.kind) is not MLIRTokenKind.EOF:
            if kind in (MLIRTokenKind.HASH_IDENT, MLIRTokenKind.EXCLAMATION_IDENT):
                self._parse_alias_def()
            else:
                start = self.pos
                self._parse_block_body(block)
                if self.pos == start:
                    self.raise_error("expected an operation")
        return block

    def _parse_block_body(self, block: Block) -> None:
        while self.parse_statement(block):
            pass

    def parse_statement(self, block: Block) -> bool:
        """Append the next op to the block, after any constants that stand for its literals."""
        start = self.pos
        outer = self._constants, self._statement_start
        self._constants, self._statement_start = [], start
        op = self.parse_optional_operation()
        if op is not None:
            location = self._location(start)
            construct.insert((*self._constants, op), block, location=location)
            check_declaration(op)
        self._constants, self._statement_start = outer
        return op is not None

    def parse_operation(self) -> Operation:
        start = self._current_token.span
        names = self._parse_op_result_list()
        token = self._current_token
        is_custom = token.kind is MLIRTokenKind.BARE_IDENT
        name = self._consume_token().text if is_custom else self.parse_str_literal(" as the operation's name")
        op_class = self._op_class(name, token.span, is_custom)
        self._parser_state.dialect_stack.append(op_class.dialect_name())
        op = self._parse_custom(op_class) if is_custom else self._parse_generic(op_class)
        self._parser_state.dialect_stack.pop()
        if name == "aiex.configure":
            names = []  # in 2025 it had a result, which nothing used
        if names and sum(count for _, count in names) != len(op.results):
            self.raise_error(f"'{name}' has {len(op.results)} results here, which is not the number named", start)
        results = iter(op.results)
        for span, count in names:
            self._register_ssa_definition(span.text[1:], [next(results) for _ in range(count)], span)
        return op

    def _op_class(self, name: str, span: Span, is_custom: bool) -> type[Operation]:
        dialects = (self._parser_state.dialect_stack[-1], "builtin", "func")
        for full_name in [name] if "." in name else [f"{dialect}.{name}" for dialect in dialects]:
            if found := catalog.op_named(full_name):
                return found
        if self.allow_unregistered and not is_custom:
            return builtin.UnregisteredOp.with_name(name)
        from aiekit.dialects.reader import unknown

        return unknown.stand_in(name) or self.raise_error(unknown.complaint(name), span)

    def _parse_custom(self, op_class: type[Operation]) -> Operation:
        syntax = SYNTAX.get(op_class.name)
        op = syntax.parse(self) if syntax and syntax.parse else op_class.parse(self)
        self.parse_optional_location()
        if isinstance(op, AieOp) and op.SPEC.implicit_end:
            for region in op.regions:
                terminated(region, cast(type[Operation], catalog.op_named("aie.end")))
        return op

    def _parse_generic(self, op_class: type[Operation]) -> Operation:
        op = self._parse_generic_operation(op_class)
        if upgrade := getattr(op, "upgrade", None):
            upgrade(self)
        return op

    def constant_before(self, value: Attribute) -> SSAValue:
        constant_class = cast(type[Operation], catalog.op_named("arith.constant"))
        result_type = cast(builtin.IntegerAttr[Any], value).get_type()
        self._constants.append(constant_class.create(result_types=[result_type], properties={"value": value}))
        return self._constants[-1].results[0]

    def resolve_operand(self, operand: Any, type: Any) -> Any:
        name = operand.operand_name
        values = self.ssa_values.get(name)
        if values is None:
            self._early_uses.setdefault(name, []).append(operand.span.start)
        elif operand.index < len(values) and values[operand.index].type is type:
            return values[operand.index]
        return super().resolve_operand(operand, type)

    def parse_optional_argument(self, expect_type: bool = True) -> Any:
        argument = super().parse_optional_argument(expect_type)
        if argument is not None and expect_type:
            self.parse_optional_location()
        return argument

    def parse_optional_location(self) -> Any:
        """Skip a `loc(...)`, whose aliases are defined at the end of the file. Diagnostics read it from the text."""
        if not self.parse_optional_keyword("loc"):
            return None
        depth = 0
        if self._current_token.kind is MLIRTokenKind.L_PAREN:
            for part in _LOCATION_PART.finditer(self.source.text, self.pos):
                depth += (part[0] == "(") - (part[0] == ")")
                if not depth:
                    self._resume_from(part.end())
                    return builtin.UNKNOWN_LOC
        self.raise_error("expected a location in parentheses")

    def parse_optional_type(self) -> TypeAttribute | None:
        """Equal spellings give one object, which is quick to make and to compare."""
        match = _TYPE.match(self.source.text, self.pos)
        if match is None:
            return super().parse_optional_type()
        known = _types.get(match[0])
        if known is not None:
            self._resume_from(match.end())
            return known
        parsed = super().parse_optional_type()
        if parsed is not None and len(_types) < _MOST_CACHED_TYPES and not self.allow_unregistered:
            _types[match[0]] = parsed
        return parsed

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> Any:
        start = self.pos
        try:
            return self._dense.parse(type) or super().parse_dense_int_or_fp_elements_attr(type)
        except OverflowError:
            self.raise_error("a value of this dense data is too large for its type", start)
