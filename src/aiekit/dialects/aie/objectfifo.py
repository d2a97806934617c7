"""The objectFIFO: a ring of objects that one tile fills and others drain.

Three generations of attributes say how its objects travel. The op keeps them as written, and its `transport`,
`producer_port` and `consumer_ports` give the one meaning.
"""

from typing import TYPE_CHECKING, Self

from xdsl.dialects.builtin import (
    I32,
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import AnyOf, operand_def, opt_prop_def, prop_def, var_operand_def

from aiekit.dialects.aie.attributes import (
    BDDimLayoutArrayArrayAttr,
    BDDimLayoutArrayAttr,
    BDPadLayoutArrayAttr,
    Dimension,
    format_records,
    parse_records,
)
from aiekit.dialects.aie.objectfifo_rules import check_fifo
from aiekit.dialects.aie.objectfifo_types import (
    EndPort,
    EndPortAttr,
    ObjectFifoType,
    ReleaseStrategyAttr,
    Transport,
    TransportAttr,
)
from aiekit.dialects.aiex.fields import FALSE
from aiekit.dialects.base import AieOp, BoolAttr, I32Attr, define_op, error_at
from aiekit.dialects.syntax import parse_attr_dict, print_attr_dict
from aiekit.hardware.kinds import Bundle

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope

_SHOWN = (
    "sym_name",
    "elemNumber",
    "elemType",
    "consumerElemType",
    "dimensionsToStream",
    "dimensionsFromStreamPerConsumer",
    "initValues",
)
# The values of `aie_stream` that put each end on a core's stream port.
_STREAM_PRODUCER, _STREAM_CONSUMER = (0, 2), (1, 2)


@define_op("aie.objectfifo", parents=("aie.device",))
class ObjectFifoCreateOp(AieOp):
    sym_name = prop_def(StringAttr)
    producerTile = operand_def(IndexType)
    consumerTiles = var_operand_def(IndexType)
    elemNumber = prop_def(AnyOf.get(IntegerAttr, ArrayAttr[IntegerAttr]))
    elemType = prop_def(ObjectFifoType)
    consumerElemType = opt_prop_def(ObjectFifoType)
    dimensionsToStream = prop_def(BDDimLayoutArrayAttr)
    dimensionsFromStreamPerConsumer = prop_def(BDDimLayoutArrayArrayAttr)
    via_DMA = prop_def(BoolAttr, default_value=FALSE)
    plio = prop_def(BoolAttr, default_value=FALSE)
    disable_synchronization = prop_def(BoolAttr, default_value=FALSE)
    repeat_count = opt_prop_def(I32Attr)
    aie_stream = opt_prop_def(I32Attr)
    aie_stream_port = opt_prop_def(I32Attr)
    prod_dma_channel = opt_prop_def(I32Attr)
    cons_dma_channels = opt_prop_def(DenseArrayBase[I32])
    initValues = opt_prop_def(ArrayAttr[DenseIntOrFPElementsAttr])
    padDimensions = opt_prop_def(BDPadLayoutArrayAttr)
    padValue = opt_prop_def(I32Attr)
    iter_count = opt_prop_def(I32Attr)
    transport_attr = opt_prop_def(TransportAttr, prop_name="transport")
    prod_port = opt_prop_def(EndPortAttr)
    cons_ports = opt_prop_def(ArrayAttr[EndPortAttr])
    release_strategy = opt_prop_def(ReleaseStrategyAttr)

    @property
    def fifo_name(self) -> str:
        return self.sym_name.data

    @property
    def depths(self) -> list[int]:
        """One depth for the whole FIFO, or the producer's and then each consumer's."""
        written = self.elemNumber
        return [depth.value.data for depth in (written.data if isinstance(written, ArrayAttr) else (written,))]

    @property
    def memref(self) -> MemRefType:
        return self.elemType.memref

    @property
    def consumer_memref(self) -> MemRefType:
        return (self.consumerElemType or self.elemType).memref

    @property
    def to_stream(self) -> tuple[Dimension, ...]:
        return self.dimensionsToStream.data

    @property
    def from_stream(self) -> tuple[tuple[Dimension, ...], ...]:
        return self.dimensionsFromStreamPerConsumer.data

    @property
    def repeats(self) -> int:
        """How many times the producer sends each object."""
        return self.integer("repeat_count", 1)

    @property
    def asks_for_pushes(self) -> bool:
        return getattr(self.properties.get("release_strategy"), "data", None) == "push_queue"

    @property
    def transport(self) -> Transport:
        if self.transport_attr is not None:
            return self.transport_attr.data
        mode = "dma" if self.integer("via_DMA") else "auto"
        return Transport(mode, "packet" in self.attributes, self.optional_integer("packet_id"))

    @property
    def producer_port(self) -> EndPort:
        if self.optional_integer("aie_stream") in _STREAM_PRODUCER:
            return EndPort(Bundle.Core, self.integer("aie_stream_port"))
        return self.prod_port.data if self.prod_port else EndPort(channel=self.optional_integer("prod_dma_channel"))

    @property
    def consumer_ports(self) -> list[EndPort]:
        if self.optional_integer("aie_stream") in _STREAM_CONSUMER:
            return [EndPort(Bundle.Core, self.integer("aie_stream_port"))]
        if self.cons_ports is not None:
            return [port.data for port in self.cons_ports.data]
        pins = () if self.cons_dma_channels is None else self.cons_dma_channels.get_values()
        ports = [EndPort(channel=pin if pin >= 0 else None) for pin in pins]
        return ports + [EndPort()] * (len(self.operands) - 1 - len(ports))

    @property
    def dma_reason(self) -> str | None:
        """What keeps the FIFO out of shared memory wherever its tiles lie, if its sending side asks for anything."""
        transport = self.transport
        reasons = {
            "several consumers": len(self.operands) > 2,
            "asked for DMA": transport.mode == "dma" or transport.packet,
            "a repeat_count": self.repeat_count is not None,
            "dimensionsToStream": bool(self.to_stream),
            "a separate consumer type": self.consumerElemType is not None,
            "a stream port": any(port.bundle is Bundle.Core for port in (self.producer_port, *self.consumer_ports)),
        }
        return next((reason for reason, applies in reasons.items() if applies), None)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_end(keyword: str) -> tuple[SSAValue, tuple[Dimension, ...]]:
            tile = parser.parse_operand()
            return tile, parse_records(parser, Dimension) if parser.parse_optional_keyword(keyword) else ()

        properties: dict[str, Attribute] = {"sym_name": parser.parse_symbol_name()}
        with parser.in_parens():
            producer, to_stream = parse_end("dimensionsToStream")
            parser.parse_punctuation(",")
            consumers = parser.parse_comma_separated_list(
                parser.Delimiter.BRACES, lambda: parse_end("dimensionsFromStream")
            )
            parser.parse_punctuation(",")
            properties["elemNumber"] = parser.parse_attribute()
        properties["dimensionsToStream"] = BDDimLayoutArrayAttr(to_stream)
        properties["dimensionsFromStreamPerConsumer"] = BDDimLayoutArrayArrayAttr(tuple(d for _, d in consumers))
        attributes = parse_attr_dict(parser, cls, properties)
        parser.parse_punctuation(":")
        properties["elemType"] = parser.parse_type()
        if parser.parse_optional_punctuation("->"):
            properties["consumerElemType"] = parser.parse_type()
        if parser.parse_optional_punctuation("="):
            properties["initValues"] = parser.parse_attribute()
        operands = [producer, *(tile for tile, _ in consumers)]
        return cls.create(operands=operands, properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        def print_end(tile: SSAValue, keyword: str, layout: tuple[Dimension, ...]) -> None:
            printer.print_operand(tile)
            printer.print_string(f" {keyword} {format_records(layout)}" if layout else "")

        printer.print_string(" ")
        printer.print_symbol_name(self.fifo_name)
        with printer.in_parens():
            print_end(self.producerTile, "dimensionsToStream", self.to_stream)
            printer.print_string(", {")
            consumers = zip(self.consumerTiles, self.from_stream, strict=True)
            printer.print_list(consumers, lambda end: print_end(end[0], "dimensionsFromStream", end[1]))
            printer.print_string("}, ")
            printer.print_attribute(self.elemNumber)
        print_attr_dict(printer, self, _SHOWN)
        for separator, attribute in ((":", self.elemType), ("->", self.consumerElemType), ("=", self.initValues)):
            if attribute is not None:
                printer.print_string(f" {separator} ")
                printer.print_attribute(attribute)

    def check(self, scope: Scope) -> None:
        check_fifo(self, scope.hardware)


def fifo_named(user: Operation, name: str, scope: Scope) -> ObjectFifoCreateOp:
    fifo = scope.symbols.get(name)
    if not isinstance(fifo, ObjectFifoCreateOp):
        raise error_at(user, f"this device has no objectFIFO named @{name}")
    return fifo
