"""Prints a module as MLIR does: its value names, sorted dictionaries and predecessor comments."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from io import StringIO
from typing import Any

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    IntegerType,
    MemRefType,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    UnregisteredOp,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.printer import Printer

from aiekit.dialects import catalog
from aiekit.dialects.base import AieOp, is_terminator
from aiekit.dialects.locations import LocationPrinter
from aiekit.dialects.naming import name_values
from aiekit.dialects.standard import SYNTAX
from aiekit.dialects.stencils import Gap, RegionStyle, Stencil, cut_stencil, shape_of

_MOST_LISTED_ELEMENTS = 100
_MOST_SHAPES = 1 << 14
_IDENTIFIER = re.compile(r"[a-zA-Z_][\w$.]*", re.ASCII)
_PLAIN_STRING = re.compile(r"[ !#-\[\]-~]*")


def print_module(module: Operation, *, generic: bool = False, locations: bool = False, aliases: bool = True) -> str:
    places = LocationPrinter(aliases) if locations else None
    printer = _ModulePrinter(name_values(module, suggestions=not generic), generic, places)
    printer.print_ops(module, module.next_op)
    printer.pieces[0] = printer.pieces[0].removeprefix("\n")
    return "".join([*printer.pieces, "\n", *(places.definitions() if places else ())])


def dense_text(attribute: DenseIntOrFPElementsAttr[Any]) -> str:
    """`dense<...>`, without its type."""
    data, element = attribute.data.data, attribute.get_element_type()
    size = element.compile_time_size
    count = len(data) // size
    is_splat = data == data[:size] * count
    if count > _MOST_LISTED_ELEMENTS and not is_splat:
        return f'dense<"0x{data.hex().upper()}">'
    values = element.unpack(data[:size] if is_splat else data, min(count, 1) if is_splat else count)
    texts = _element_texts(values, element)
    for extent in () if is_splat else reversed(attribute.get_shape()):
        texts = [f"[{', '.join(texts[at : at + extent])}]" for at in range(0, len(texts), extent)]
    return f"dense<{''.join(texts)}>"


def _element_texts(values: Sequence[Any], element: Any) -> list[str]:
    if values and isinstance(values[0], float):
        return [_printed(Printer.print_float, value, element) for value in values]
    if type(element) is IntegerType and element.width.data == 1:
        return ["true" if value else "false" for value in values]
    return list(map(str, values))


def _printed(method: Callable[..., None], *arguments: Any) -> str:
    stream = StringIO()
    method(Printer(stream), *arguments)
    return stream.getvalue()


@lru_cache(maxsize=1024)
def _name_text(name: str) -> str:
    return name if _IDENTIFIER.fullmatch(name) else _printed(Printer.print_string_literal, name)


class _Closing:
    """Appends a bracket when its `with` ends, at a fraction of the cost of xDSL's generator."""

    def __init__(self, pieces: list[str], bracket: str) -> None:
        self._pieces = pieces
        self._bracket = bracket

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._pieces.append(self._bracket)


class _ModulePrinter(Printer):
    def __init__(self, names: dict[SSAValue, str], generic: bool, locations: LocationPrinter | None) -> None:
        super().__init__(StringIO(), print_generic_format=generic)
        self.pieces: list[str] = []
        self._names: dict[SSAValue | Block, str] = dict(names.items())
        self._locations = locations
        self._labels: dict[Block, int] = {}
        self._gaps: list[Gap] = []  # of the op that is being printed
        # By the class of the op around them and the indentation. None marks a shape that has no stencil yet.
        self._stencils: dict[tuple[type, int], dict[Hashable, Stencil | None]] = {}
        # By identity, since attributes are shared and slow to hash. Holding each keeps its identity unique.
        self._attribute_texts: dict[int, tuple[Attribute, str]] = {}

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        self.pieces.append(text.replace("\n", "\n" + "  " * self._indent) if "\n" in text else text)

    def _print_new_line(self, indent: int | None = None, print_message: bool = True) -> None:
        self.pieces.append("\n" + "  " * self._indent)

    def print_ssa_value(self, value: SSAValue) -> str:
        return self._print_name(value)

    def print_block_name(self, block: Block) -> str:
        return self._print_name(block)

    def _print_name(self, named: SSAValue | Block) -> str:
        pieces = self.pieces
        self._gaps.append(Gap(len(pieces), len(pieces) + 1, named))
        pieces.append(self._names[named])
        return pieces[-1][1:]

    def print_string_literal(self, string: str | StringAttr) -> None:
        text = string if isinstance(string, str) else string.data
        if _PLAIN_STRING.fullmatch(text):
            self.pieces.append(f'"{text}"')
        else:
            super().print_string_literal(text)

    def delimited(self, start: str, end: str) -> Any:
        self.pieces.append(start)
        return _Closing(self.pieces, end)

    def print_attribute(self, attribute: Attribute) -> None:
        self.pieces.append(self._text(attribute))

    def _text(self, attribute: Attribute) -> str:
        known = self._attribute_texts.get(id(attribute))
        if known is None:
            known = self._attribute_texts[id(attribute)] = (attribute, self._new_text(attribute))
        return known[1]

    def _new_text(self, attribute: Any) -> str:
        """In a list, as in a memref's memory space, MLIR leaves out the default integer type."""
        kind = type(attribute)
        if kind is IntegerAttr and (type_text := self._text(attribute.type)) != "i1":
            return f"{attribute.value.data:d} : {type_text}"
        if kind is DenseIntOrFPElementsAttr:
            return f"{dense_text(attribute)} : {self._text(attribute.type)}"
        if kind is ArrayAttr:
            return f"[{', '.join(self._text(each).removesuffix(' : i64') for each in attribute.data)}]"
        if kind is DenseArrayBase and type(attribute.elt_type) is IntegerType and attribute.data.data:
            values = _element_texts(attribute.get_values(), attribute.elt_type)
            return f"array<{self._text(attribute.elt_type)}: {', '.join(values)}>"
        if kind is SymbolRefAttr and not attribute.nested_references.data:
            return f"@{_name_text(attribute.root_reference.data)}"
        pieces, self.pieces = self.pieces, []
        super().print_attribute(attribute)
        if kind is MemRefType:
            self.pieces[-2] = self.pieces[-2].removesuffix(" : i64")
        text, self.pieces = "".join(self.pieces), pieces
        return text

    def print_attr_dict(self, attr_dict: Mapping[str, Attribute]) -> None:
        entries = [
            _name_text(name) if type(value) is UnitAttr else f"{_name_text(name)} = {self._text(value)}"
            for name, value in sorted(attr_dict.items())
        ]
        self.pieces.append("{" + ", ".join(entries) + "}")

    def print_ops(self, op: Operation | None, end: Operation | None) -> None:
        """Print the ops of a block, from one up to another, each on its own line."""
        pieces, name_of = self.pieces, self._names.__getitem__
        constant = None if self.print_generic_format else "arith.constant"
        stencils = self._stencils.setdefault((type(op and op.parent_op()), self._indent), {})
        line_start = "\n" + "  " * self._indent
        while op is not None and op is not end:
            if not (results := op.results):
                pieces.append(line_start)
            elif len(results) == 1:
                pieces.append(f"{line_start}{name_of(results[0])} = ")
            else:
                pieces.append(f"{line_start}{name_of(results[0]).partition('#')[0]}:{len(results)} = ")
            # Lowered code is mostly constants, and too many of them differ for stencils to pay.
            if op.name == constant and not op.attributes:
                pieces.append(f"{constant} {self._text(op.properties['value'])}")
            elif stencil := stencils.get(shape := shape_of(op)):
                names = [*map(name_of, op._operands), *map(name_of, op._successors)]
                pieces.append(stencil.head.format(*names))
                if stencil.region:
                    self._print_blocks(op.regions[0], stencil.region)
                    pieces.append(stencil.tail.format(*names))
            else:
                start, gaps = len(pieces), self._print_afresh(op)
                if len(stencils) > _MOST_SHAPES:
                    stencils.clear()
                if shape is not None:
                    stencils[shape] = cut_stencil(op, pieces, start, gaps) if shape in stencils else None
            if self._locations:
                pieces.append(f" loc({self._locations.of(op)})")
            op = op._next_op

    def _print_afresh(self, op: Operation) -> list[Gap]:
        """Print the op from its name on."""
        outer, self._gaps = self._gaps, []
        if not isinstance(op, AieOp):
            catalog.op_named(op.name)  # A pass may have made the op without loading our additions to its dialect.
        syntax = SYNTAX.get(op.name)
        print_custom = (syntax and syntax.print) or type(op).print
        if isinstance(op, UnregisteredOp):
            self._print_unregistered(op)
        elif self.print_generic_format or print_custom is Operation.print:
            self.pieces.append(f'"{op.name}"')
            self.print_op_with_default_format(op)
        else:
            self.pieces.append(_short_name(op))
            print_custom(op, self)
        gaps, self._gaps = self._gaps, outer
        return gaps

    def _print_unregistered(self, op: UnregisteredOp) -> None:
        name = op.attributes.pop("op_name__")
        self.print_attribute(name)
        self.print_op_with_default_format(op)
        op.attributes["op_name__"] = name

    def print_region(
        self,
        region: Region,
        print_entry_block_args: bool = True,
        print_empty_block: bool = True,
        print_block_terminators: bool = True,
    ) -> None:
        start, style = len(self.pieces), RegionStyle(print_entry_block_args, print_block_terminators)
        gaps, self._gaps = self._gaps, []
        self._print_blocks(region, style)
        self._gaps = [*gaps, Gap(start, len(self.pieces), style)]

    def _print_blocks(self, region: Region, style: RegionStyle) -> None:
        entry, parent, generic = region.first_block, region.parent, self.print_generic_format
        is_single = entry is region.last_block
        blocks = [entry] if is_single and entry else list(region.blocks)
        for number, block in enumerate(blocks):
            self._labels[block], self._names[block] = number, f"^bb{number}"
        hides_end = not style.terminators or (
            is_single and isinstance(parent, AieOp) and parent.SPEC.implicit_end and not generic
        )
        self.pieces.append("{")
        for block in blocks:
            if block is not entry or (block.args and style.entry_arguments) or (generic and block.is_empty):
                self._print_label(block, block is entry)
            last = block.last_op
            self._indent += 1
            self.print_ops(block.first_op, last if hides_end and last and _is_bare_terminator(last) else None)
            self._indent -= 1
        self.print_string("\n}")

    def _print_label(self, block: Block, is_entry: bool) -> None:
        self.print_string("\n" + self._names[block])
        if block.args:
            with self.in_parens():
                self.print_list(block.args, self.print_block_argument)
        sources = sorted([self._labels[source] for source in block.predecessors() if source in self._labels])
        heading = {0: "no predecessors", 1: "pred: "}.get(len(sources), f"{len(sources)} preds: ")
        listed = ", ".join([f"^bb{source}" for source in sources])
        self.pieces.append(":" if is_entry and not sources else f":  // {heading}{listed}")


def _is_bare_terminator(op: Operation) -> bool:
    return not (op._operands or op.attributes or op._successors) and is_terminator(type(op))


def _short_name(op: Operation) -> str:
    """MLIR leaves out `builtin.` and, directly inside a function, `func.`."""
    if op.name.startswith(("builtin.", "func.")):
        parent = op.parent_op()
        if op.dialect_name() == (parent.dialect_name() if parent else "builtin"):
            return op.name.partition(".")[2]
    return op.name
