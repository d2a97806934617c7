"""Prints a module as MLIR does: its value names, sorted dictionaries and predecessor comments."""

from collections.abc import Mapping, Sequence
from io import StringIO
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, DenseIntOrFPElementsAttr, IntegerType, MemRefType, UnregisteredOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.printer import Printer

from aiekit.dialects import catalog
from aiekit.dialects.base import AieOp, is_terminator, location_of
from aiekit.dialects.naming import name_values
from aiekit.dialects.standard import SYNTAX

_MOST_LISTED_ELEMENTS = 100


def print_module(module: Operation, *, generic: bool = False, locations: bool = False) -> str:
    printer = _ModulePrinter(name_values(module, suggestions=not generic), generic, locations)
    printer.print_op(module)
    return "".join(printer.pieces) + "\n"


def dense_text(attribute: DenseIntOrFPElementsAttr[Any]) -> str:
    """`dense<...>`, without its type."""
    data, element = attribute.data.data, attribute.get_element_type()
    size = element.compile_time_size
    count = len(data) // size
    is_splat = data == data[:size] * count
    if count > _MOST_LISTED_ELEMENTS and not is_splat:
        return f'dense<"0x{data.hex().upper()}">'
    values = element.unpack(data[:size] if is_splat else data, min(count, 1) if is_splat else count)
    texts = [_element_text(value, element) for value in values]
    for extent in () if is_splat else reversed(attribute.get_shape()):
        texts = [f"[{', '.join(texts[at : at + extent])}]" for at in range(0, len(texts), extent)]
    return f"dense<{''.join(texts)}>"


def _element_text(value: Any, element: Any) -> str:
    if isinstance(value, float):
        stream = StringIO()
        Printer(stream).print_float(value, element)
        return stream.getvalue()
    if isinstance(element, IntegerType) and element.bitwidth == 1:
        return "true" if value else "false"
    return str(value)


class _ModulePrinter(Printer):
    def __init__(self, names: dict[SSAValue, str], generic: bool, locations: bool) -> None:
        super().__init__(StringIO(), print_generic_format=generic)
        self.pieces: list[str] = []
        self._names = names
        self._with_locations = locations
        self._labels: dict[Block, int] = {}
        # By identity, since attributes are shared and slow to hash. Holding each keeps its identity unique.
        self._attribute_texts: dict[int, tuple[Attribute, str]] = {}

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        self.pieces.append(text.replace("\n", "\n" + "  " * self._indent) if "\n" in text else text)

    def _print_new_line(self, indent: int | None = None, print_message: bool = True) -> None:
        self.pieces.append("\n" + "  " * self._indent)

    def print_ssa_value(self, value: SSAValue) -> str:
        name = self._names[value]
        self.pieces.append(name)
        return name[1:]

    def print_block_name(self, block: Block) -> str:
        self.pieces.append(f"^bb{self._labels[block]}")
        return self.pieces[-1][1:]

    def print_attribute(self, attribute: Attribute) -> None:
        known = self._attribute_texts.get(id(attribute))
        if known is None:
            start = len(self.pieces)
            if isinstance(attribute, DenseIntOrFPElementsAttr):
                self.pieces.append(dense_text(attribute) + " : ")
                self.print_attribute(attribute.type)
            elif isinstance(attribute, ArrayAttr):
                with self.in_square_brackets():
                    self.print_list(attribute.data, self._print_element)
            else:
                super().print_attribute(attribute)
                if isinstance(attribute, MemRefType) and self.pieces[-2].endswith(" : i64"):
                    self.pieces[-2] = self.pieces[-2].removesuffix(" : i64")
            known = self._attribute_texts[id(attribute)] = (attribute, "".join(self.pieces[start:]))
            del self.pieces[start:]
        self.pieces.append(known[1])

    def _print_element(self, attribute: Attribute) -> None:
        """In a list, as in a memref's memory space, MLIR leaves out the default integer type."""
        self.print_attribute(attribute)
        self.pieces[-1] = self.pieces[-1].removesuffix(" : i64")

    def print_attr_dict(self, attr_dict: Mapping[str, Attribute]) -> None:
        super().print_attr_dict(dict(sorted(attr_dict.items())))

    def print_op(self, op: Operation) -> None:
        if op.results:
            name = self._names[op.results[0]].partition("#")[0]
            self.pieces.append(f"{name}:{len(op.results)} = " if len(op.results) > 1 else f"{name} = ")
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
        if self._with_locations:
            self._print_location(op)

    def _print_unregistered(self, op: UnregisteredOp) -> None:
        name = op.attributes.pop("op_name__")
        self.print_attribute(name)
        self.print_op_with_default_format(op)
        op.attributes["op_name__"] = name

    def _print_location(self, op: Operation) -> None:
        location = location_of(op)
        self.pieces.append(" loc(" if location else " loc(unknown)")
        if location:
            name, place = location.origin() or (location.source.name, f"{location.line}:{location.column}")
            self.print_string_literal(name)
            self.pieces.append(f":{place})")

    def print_region(
        self,
        region: Region,
        print_entry_block_args: bool = True,
        print_empty_block: bool = True,
        print_block_terminators: bool = True,
    ) -> None:
        blocks = list(region.blocks)
        self._labels.update((block, number) for number, block in enumerate(blocks))
        hides_end = (
            isinstance(region.parent, AieOp) and region.parent.SPEC.implicit_end and not self.print_generic_format
        )
        self.pieces.append("{")
        for block in blocks:
            if (
                block is not blocks[0]
                or (block.args and print_entry_block_args)
                or (block.is_empty and self.print_generic_format)
            ):
                self._print_label(block, block is blocks[0])
            ops: Sequence[Operation] = list(block.ops)
            last = block.last_op
            if last and not last.operands and not last.attributes and not last.successors:
                hidden = (hides_end and len(blocks) == 1) or not print_block_terminators
                ops = ops[:-1] if hidden and is_terminator(type(last)) else ops
            self._indent += 1
            line_start = "\n" + "  " * self._indent
            for op in ops:
                self.pieces.append(line_start)
                self.print_op(op)
            self._indent -= 1
        self.print_string("\n}")

    def _print_label(self, block: Block, is_entry: bool) -> None:
        self.print_string(f"\n^bb{self._labels[block]}")
        if block.args:
            with self.in_parens():
                self.print_list(block.args, self.print_block_argument)
        sources = sorted(self._labels[source] for source in block.predecessors() if source in self._labels)
        heading = {0: "no predecessors", 1: "pred: "}.get(len(sources), f"{len(sources)} preds: ")
        listed = ", ".join(f"^bb{source}" for source in sources)
        self.pieces.append(":" if is_entry and not sources else f":  // {heading}{listed}")


def _short_name(op: Operation) -> str:
    """MLIR leaves out `builtin.` and, directly inside a function, `func.`."""
    if op.name.startswith(("builtin.", "func.")):
        parent = op.parent_op()
        if op.dialect_name() == (parent.dialect_name() if parent else "builtin"):
            return op.name.partition(".")[2]
    return op.name
