"""FIFOs whose packets name the descriptor that is to receive them, so that several can share a receiving channel.

Such a channel takes as many packets as its tasks allow. The configuration allows one for each buffer, and the core
allows one more for each object that it releases.
"""

from collections.abc import Collection, Iterator, Mapping

from xdsl.dialects.builtin import UnitAttr

from aiekit.array.fifos.accesses import Access
from aiekit.array.fifos.chains import Chain
from aiekit.array.fifos.engines import EngineWriter
from aiekit.array.fifos.plan import End, Fifo, Queue
from aiekit.array.fifos.pools import MOST_BUFFERS, object_bytes
from aiekit.array.fifos.pushes import FIRST_TAG, releasing_cores
from aiekit.dialects.aie.attributes import PacketInfoAttr
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.dma_bd import DMABDOp
from aiekit.dialects.base import error_at, int_attr
from aiekit.hardware.devices import QUEUE_DEPTH, Device
from aiekit.hardware.kinds import Tile


def plan_receivers(fifos: Collection[Fifo], accesses: Mapping[CoreOp, list[Access]], hardware: Device) -> None:
    releasers = releasing_cores(accesses)
    receivers: dict[tuple[Tile, int], list[End]] = {}
    for number, fifo in enumerate(fifos):
        if fifo.home is None and fifo.op.transport.out_of_order:
            fifo.first_tag = 2 * FIRST_TAG + number * MOST_BUFFERS
            for end in fifo.ends[1:]:
                for broken, reason in _rules(end, end in releasers, hardware):
                    if broken:
                        raise error_at(fifo.op, f"{end} cannot have an 'out_of_order' transport: {reason}")
                receivers.setdefault((end.tile, end.channel), []).append(end)
    for ends in receivers.values():
        if len(ends) > QUEUE_DEPTH:
            message = f"at most {QUEUE_DEPTH} FIFOs can share a receiving channel, as each starts a task on it"
            raise error_at(ends[-1].fifo.op, message, *(end.fifo.note for end in ends[:-1]))
        for end in ends:
            end.queue = Queue(sum(end.depth for end in ends) > QUEUE_DEPTH, [])
            releasers[end].processor_bus = UnitAttr()


def _rules(end: End, is_released: bool, hardware: Device) -> Iterator[tuple[bool, str]]:
    op, sender = end.fifo.op, end.fifo.producer
    yield hardware.is_aie1, f"the channels of {hardware.name} always run in order"
    yield not is_released, f"only a core's releases can make room for more packets, and tile {end.tile} has none"
    yield sender.pool is None or hardware.is_shim(sender.tile), "its producer must send from buffers in the array"
    yield op.repeats > 1 or op.iter_count is not None, "it has a repeat_count or an iter_count"
    yield sender.link is not None and bool(sender.link.pieces), "its producer is part of a join or a distribute"
    assert sender.pool is not None
    depths = len(sender.pool.buffers), end.depth
    yield depths[0] != depths[1], "both ends need one depth, not {} and {}: give a list of depths".format(*depths)
    yield object_bytes(sender.pool.owner) != object_bytes(end), "both ends need objects of one size"


def write_receiver(end: End, chain: Chain, writer: EngineWriter) -> None:
    channel = writer.write(end, chain._replace(runs=end.depth, loops=False))
    channel.out_of_order = UnitAttr()
    assert end.fifo.packet is not None
    for descriptor in channel.descriptors:
        descriptor.packet = PacketInfoAttr(end.fifo.packet)
    tag_descriptors(end, channel.descriptors)


def tag_descriptors(end: End, descriptors: list[DMABDOp]) -> None:
    """Each of the producer's buffers goes to the consumers' buffers of the same number."""
    for tag, descriptor in enumerate(descriptors, end.fifo.first_tag):
        descriptor.attributes["out_of_order_tag" if end.produces else "bd_tag"] = int_attr(tag)
