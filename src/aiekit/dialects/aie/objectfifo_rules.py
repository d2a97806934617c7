"""What an objectFIFO may ask for. Each group of rules yields, for every rule, whether it is broken and what to say."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import ArrayAttr

from aiekit.dialects.aie.tiles import SHIM_KINDS, tile_like
from aiekit.dialects.base import error_at
from aiekit.hardware.devices import LARGEST_PACKET_ID, Device
from aiekit.hardware.kinds import Bundle, TileKind

if TYPE_CHECKING:
    from aiekit.dialects.aie.objectfifo import ObjectFifoCreateOp

DEEPEST_FIFO = 1024
# Of one object: more than a host address can span.
_MOST_ELEMENTS = 1 << 48
# A DMA task runs its chain at most this often.
MOST_ITERATIONS = 256

_RANGES = {
    "repeat_count": (1, MOST_ITERATIONS),
    "iter_count": (1, MOST_ITERATIONS),
    "aie_stream": (0, 2),
    "aie_stream_port": (0, 1),
    "packet_id": (0, LARGEST_PACKET_ID),
    "via_shared_mem": (0, 1),
}
_UNSUPPORTED = ("out_of_order", "consumed_by", "memtile_repeat")
# Each newer attribute, and the older ones that say the same thing.
_RESPELLED = {
    "transport": ("packet", "packet_id"),
    "prod_port": ("prod_dma_channel", "aie_stream"),
    "cons_ports": ("cons_dma_channels", "aie_stream"),
}

Rules = Iterator[tuple[object, str]]


def check_fifo(fifo: ObjectFifoCreateOp, hardware: Device) -> None:
    kinds = [tile_like(tile, fifo).kind_on(hardware) for tile in fifo.operands]
    groups = (_attributes(fifo), _counts(fifo), _objects(fifo), _tiles(fifo, kinds, hardware), _ports(fifo, kinds))
    for group in groups:
        for broken, message in group:
            if broken:
                raise error_at(fifo, f"@{fifo.fifo_name}: {message}")


def _attributes(fifo: ObjectFifoCreateOp) -> Rules:
    given = fifo.properties.keys() | fifo.attributes.keys()
    for name in given.intersection(_UNSUPPORTED):
        yield True, f"the '{name}' attribute is not supported"
    for name in sorted(given & _RANGES.keys()):
        least, most = _RANGES[name]
        yield not least <= fifo.integer(name) <= most, f"{name} must be from {least} to {most}"
    for newer in sorted(given & _RESPELLED.keys()):
        yield given.intersection(_RESPELLED[newer]), f"{newer} replaces {' and '.join(_RESPELLED[newer])}: give one"
    transport = fifo.transport
    yield transport.out_of_order and not transport.packet, "'out_of_order' transport needs packets"
    yield (transport.packet_id or 0) > LARGEST_PACKET_ID, "the packet id is too large"
    yield transport.packet_id is not None and not transport.packet, "packet_id needs the 'packet' attribute"
    yield fifo.integer("via_DMA") and transport.mode != "dma", "via_DMA contradicts the transport"


def _counts(fifo: ObjectFifoCreateOp) -> Rules:
    consumers, depths = len(fifo.operands) - 1, fifo.depths
    yield not consumers, "a FIFO needs a consumer"
    yield len(fifo.from_stream) != consumers, "dimensionsFromStreamPerConsumer needs one entry per consumer"
    if isinstance(fifo.elemNumber, ArrayAttr):
        yield len(depths) != consumers + 1, f"{consumers + 1} depths are needed: the producer's, then each consumer's"
    yield not all(0 <= depth <= DEEPEST_FIFO for depth in depths), f"a depth must be from 0 to {DEEPEST_FIFO}"
    if fifo.initValues is not None:
        yield len(fifo.initValues) != depths[0], f"each of the {depths[0]} objects needs an initial value"


def _objects(fifo: ObjectFifoCreateOp) -> Rules:
    sent, received = fifo.memref, fifo.consumer_memref
    yield not (sent.has_static_shape() and received.has_static_shape()), "objects must have a static shape"
    largest = max(sent.element_count(), received.element_count())
    yield largest > _MOST_ELEMENTS, f"an object can have at most {_MOST_ELEMENTS} elements"
    if fifo.consumerElemType is not None:
        yield sent.element_type != received.element_type, "both ends must have the same element type"
        whole, part = sent.element_count(), received.element_count()
        yield not part or whole % part, f"an object of {whole} elements does not split into objects of {part}"
    for values in () if fifo.initValues is None else fifo.initValues.data:
        fits = values.type.element_type == sent.element_type and len(values) == sent.element_count()
        yield not fits, f"an initial value of type {values.type} does not fill a {sent}"


def _tiles(fifo: ObjectFifoCreateOp, kinds: list[TileKind], hardware: Device) -> Rules:
    if kinds[0] in SHIM_KINDS:
        yield fifo.to_stream, "a shim tile takes its layout from the runtime sequence, not from dimensionsToStream"
        yield fifo.repeat_count is not None, "a shim tile takes its repeat_count from the runtime sequence"
        yield fifo.initValues is not None, "a shim tile has no memory for initial values"
    laid_out = any(layout and kind in SHIM_KINDS for kind, layout in zip(kinds[1:], fifo.from_stream, strict=True))
    yield laid_out, "a shim tile takes its layout from the runtime sequence, not from dimensionsFromStream"
    yield fifo.iter_count is not None and TileKind.MemTile not in kinds, "iter_count needs an end on a memory tile"
    if fifo.integer("padValue"):
        yield fifo.padDimensions is None, "padValue needs padDimensions"
        yield not hardware.has_pad_value, f"{hardware.name} pads only with zeros, so padValue must be 0"


def _ports(fifo: ObjectFifoCreateOp, kinds: list[TileKind]) -> Rules:
    yield (fifo.aie_stream is None) != (fifo.aie_stream_port is None), "aie_stream and aie_stream_port go together"
    yield fifo.aie_stream is not None and len(kinds) > 2, "aie_stream allows only one consumer"
    ports = [fifo.producer_port, *fifo.consumer_ports]
    yield len(ports) != len(kinds), "there must be one pinned port or channel per consumer"
    if all(port.bundle is Bundle.DMA for port in ports):
        return
    pins = [
        fifo.integer("prod_dma_channel", -1),
        *(fifo.cons_dma_channels.get_values() if fifo.cons_dma_channels else ()),
    ]
    for index, (port, kind, layout) in enumerate(zip(ports, kinds, (fifo.to_stream, *fifo.from_stream), strict=True)):
        if port.bundle is Bundle.Core:
            yield kind is not TileKind.CoreTile, "only a core has a stream port"
            yield layout, "a stream port cannot change the layout of the data"
            yield index < len(pins) and pins[index] >= 0, "an end on a stream port has no DMA channel to pin"
    yield fifo.aie_stream is not None and fifo.from_stream[0], "aie_stream does not allow dimensionsFromStream"
    if ports[0].bundle is Bundle.Core:
        for name in ("repeat_count", "initValues", "iter_count"):
            yield name in fifo.properties, f"a producer on a stream port has no objects, so it cannot have {name}"
