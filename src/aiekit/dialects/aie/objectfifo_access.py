"""How a core takes objects from a FIFO and gives them back."""

from typing import TYPE_CHECKING, Self

from xdsl.dialects.builtin import MemRefType, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, OpResult
from xdsl.irdl import AnyOf, operand_def, opt_prop_def, prop_def, result_def, var_result_def

from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.objectfifo import ObjectFifoCreateOp, fifo_named
from aiekit.dialects.aie.objectfifo_types import FifoPort, ObjectFifoSubviewType
from aiekit.dialects.base import AieOp, I32Attr, ancestor, define_op, error_at, int_attr, note_at
from aiekit.dialects.syntax import parse_optional_keyword

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope


class FifoAccessOp(AieOp):
    """An acquire or a release. Without a port, the core's own end of the FIFO is meant."""

    port = opt_prop_def(I32Attr)
    objFifo_name = prop_def(SymbolRefAttr)
    size = prop_def(I32Attr)

    @property
    def fifo_name(self) -> str:
        return self.objFifo_name.root_reference.data

    @property
    def count(self) -> int:
        return self.size.value.data

    def port_in(self, core: CoreOp, fifo: ObjectFifoCreateOp) -> FifoPort:
        if self.port is not None:
            return FifoPort(self.port.value.data)
        return FifoPort.Produce if core.operands[0] is fifo.producerTile else FifoPort.Consume

    @classmethod
    def _parse_head(cls, parser: Parser) -> tuple[dict[str, Attribute], dict[str, Attribute]]:
        """`{...} @name(port, count)` as properties and attributes."""
        attributes = parser.parse_optional_attr_dict()
        properties: dict[str, Attribute] = {"objFifo_name": SymbolRefAttr(parser.parse_symbol_name())}
        parser.parse_punctuation("(")
        port = parse_optional_keyword(parser, FifoPort)
        if port is not None:
            properties["port"] = int_attr(port)
        if port is None or parser.parse_optional_punctuation(","):
            properties["size"] = int_attr(parser.parse_integer(allow_boolean=False))
        parser.parse_punctuation(")")
        return properties, attributes

    def _print_head(self, printer: Printer) -> None:
        printer.print_op_attributes(
            self.attributes | self.properties, reserved_attr_names=("port", "objFifo_name", "size")
        )
        printer.print_string(" ")
        printer.print_attribute(self.objFifo_name)
        port = "" if self.port is None else f"{FifoPort(self.port.value.data).name}, "
        printer.print_string(f"({port}{self.count})")

    def _check_end(self, scope: Scope) -> tuple[ObjectFifoCreateOp, FifoPort]:
        core = ancestor(self, CoreOp)
        if core is None:
            raise error_at(self, f"{self.name} must be written inside an aie.core")
        fifo = fifo_named(self, self.fifo_name, scope)
        if self.count < 1:
            raise error_at(self, f"{self.name} needs a count of at least 1, not {self.count}")
        if self.integer("port") not in FifoPort.__members__.values():
            raise error_at(self, "the port must be Produce or Consume")
        tile, port = core.operands[0], self.port_in(core, fifo)
        if self.port is None and tile is fifo.producerTile and tile in fifo.consumerTiles:
            raise error_at(self, f"this core is at both ends of @{self.fifo_name}: say Produce or Consume")
        if tile not in (fifo.consumerTiles if port else (fifo.producerTile,)):
            role = "a consumer" if port else "the producer"
            message = f"this core's tile is not {role} of @{self.fifo_name}"
            raise error_at(core, message, note_at(self, "it uses that end here"), note_at(fifo, "the FIFO is here"))
        return fifo, port


@define_op("aie.objectfifo.acquire")
class ObjectFifoAcquireOp(FifoAccessOp):
    """Gives one subview of the objects or, in late-2026 designs, each object itself."""

    objects = var_result_def(AnyOf.get(ObjectFifoSubviewType, MemRefType))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties, attributes = cls._parse_head(parser)
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        properties.setdefault("size", int_attr(len(types)))
        return cls.create(result_types=types, properties=properties, attributes=attributes)

    def upgrade(self, parser: Parser) -> None:
        self.properties.setdefault("size", int_attr(len(self.results)))

    def print(self, printer: Printer) -> None:
        self._print_head(printer)
        printer.print_string(" : ")
        printer.print_list(self.result_types, printer.print_attribute)

    def check(self, scope: Scope) -> None:
        fifo, port = self._check_end(scope)
        types = self.result_types
        if len(types) == 1 and isinstance(types[0], ObjectFifoSubviewType):
            types = (types[0].memref,)
        elif len(types) != self.count:
            raise error_at(self, f"this acquires {self.count} objects but has {len(types)} results")
        held = fifo.consumer_memref if port else fifo.memref
        for given in types:
            if given is not held and given != held:
                raise error_at(self, f"the objects at this end of @{self.fifo_name} are {held}, not {given}")


@define_op("aie.objectfifo.release")
class ObjectFifoReleaseOp(FifoAccessOp):
    # Skips the wait for room, if the core pushes the FIFO's transfers.
    assume_queue_space = opt_prop_def(UnitAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties, attributes = cls._parse_head(parser)
        if "assume_queue_space" in attributes:
            properties["assume_queue_space"] = attributes.pop("assume_queue_space")
        return cls.create(properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        self._print_head(printer)

    def check(self, scope: Scope) -> None:
        self._check_end(scope)


@define_op(
    "aie.objectfifo.subview.access",
    "$subview `[` $index `]` attr-dict `:` qualified(type($subview)) `->` type($output)",
)
class ObjectFifoSubviewAccessOp(AieOp):
    subview = operand_def(ObjectFifoSubviewType)
    index = prop_def(I32Attr)
    output = result_def(MemRefType)

    def check(self, scope: Scope) -> None:
        subview, index = self.subview, self.index.value.data
        if not (isinstance(subview, OpResult) and isinstance(subview.op, ObjectFifoAcquireOp)):
            raise error_at(self, "a subview must come straight from its acquire, not through a loop or a branch")
        if not 0 <= index < subview.op.count:
            message = f"object {index} is not among the {subview.op.count} acquired"
            raise error_at(self, message, note_at(subview.op, "they are acquired here"))
        if isinstance(subview.type, ObjectFifoSubviewType) and self.output.type != subview.type.memref:
            raise error_at(self, f"the subview's objects are {subview.type.memref}, not {self.output.type}")
