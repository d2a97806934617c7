"""The types of objectFIFOs, and the attributes with which late-2026 designs say how their objects travel."""

from enum import IntEnum
from typing import ClassVar, NamedTuple

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Data, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from aiekit.dialects.aie.attributes import NO_PACKET_ID, PacketInfo, parse_record
from aiekit.hardware.kinds import Bundle


class FifoPort(IntEnum):
    Produce = 0
    Consume = 1


@irdl_attr_definition
class ObjectFifoType(ParametrizedAttribute, TypeAttribute):
    name = "aie.objectfifo"

    memref: MemRefType


@irdl_attr_definition
class ObjectFifoSubviewType(ParametrizedAttribute, TypeAttribute):
    name = "aie.objectfifosubview"

    memref: MemRefType


def _one_of(parser: AttrParser, *words: str) -> str:
    for word in words:
        if parser.parse_optional_keyword(word):
            return word
    parser.raise_error(f"expected one of {', '.join(words)}")


class _Choice(Data[str]):
    WORDS: ClassVar[tuple[str, ...]]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return _one_of(parser, *cls.WORDS)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_attr_definition
class ReleaseStrategyAttr(_Choice):
    name = "aie.release_strategy"
    WORDS = ("cycle_buffers", "push_queue")


@irdl_attr_definition
class LinkModeAttr(_Choice):
    name = "aie.link_mode"
    WORDS = ("space", "time")


class EndPort(NamedTuple):
    """What drives one end of a FIFO: a DMA channel (None leaves the choice to us) or a core's stream port."""

    bundle: Bundle = Bundle.DMA
    channel: int | None = None


@irdl_attr_definition
class EndPortAttr(Data[EndPort]):
    name = "aie.end_port"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> EndPort:
        with parser.in_angle_brackets():
            bundle = Bundle[_one_of(parser, "DMA", "Core")]
            pinned = parser.parse_optional_punctuation(":")
            return EndPort(bundle, parser.parse_integer(allow_negative=False) if pinned else None)

    def print_parameter(self, printer: Printer) -> None:
        bundle, channel = self.data
        printer.print_string(f"<{bundle.name}>" if channel is None else f"<{bundle.name} : {channel}>")


class Transport(NamedTuple):
    """The path that objects take: `auto`, `dma` or `shared_mem`, and in packets or over a circuit."""

    mode: str = "auto"
    packet: bool = False
    packet_id: int | None = None
    packet_type: int = 0
    out_of_order: bool = False


@irdl_attr_definition
class TransportAttr(Data[Transport]):
    name = "aie.transport"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Transport:
        with parser.in_angle_brackets():
            transport = Transport(_one_of(parser, "auto", "dma", "shared_mem"))
            while parser.parse_optional_punctuation(","):
                key = _one_of(parser, "packet", "out_of_order")
                parser.parse_punctuation("=")
                if key == "out_of_order":
                    transport = transport._replace(out_of_order=parser.parse_boolean())
                else:
                    kind, number = parse_record(parser, PacketInfo)
                    packet_id = None if number == NO_PACKET_ID else number
                    transport = transport._replace(packet=True, packet_id=packet_id, packet_type=kind)
            return transport

    def print_parameter(self, printer: Printer) -> None:
        mode, packet, packet_id, packet_type, out_of_order = self.data
        fields = [f"pkt_type = {packet_type}"] * bool(packet_type) + [f"pkt_id = {packet_id}"] * (packet_id is not None)
        parts = [mode] + [f"packet = #aie.packet_info<{', '.join(fields)}>"] * packet
        printer.print_string(f"<{', '.join(parts + ['out_of_order = true'] * out_of_order)}>")
