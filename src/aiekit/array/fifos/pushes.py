"""FIFOs whose producer core starts each transfer itself, so that a channel is tied to no one ring of descriptors."""

from collections.abc import Collection, Iterator, Mapping

from xdsl.dialects.builtin import UnitAttr

from aiekit.array.fifos.accesses import Access
from aiekit.array.fifos.chains import Chain
from aiekit.array.fifos.engines import EngineWriter
from aiekit.array.fifos.plan import End, Fifo, Queue
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.dma_bd import DMABDOp
from aiekit.dialects.base import error_at, int_attr
from aiekit.hardware.devices import QUEUE_DEPTH, Device
from aiekit.hardware.kinds import Tile

# Far above the tags that a user gives.
FIRST_TAG = 1 << 24


def releasing_cores(accesses: Mapping[CoreOp, list[Access]]) -> dict[End, CoreOp]:
    return {each.end: core for core, found in accesses.items() for each in found if not each.acquires}


def plan_pushes(fifos: Collection[Fifo], accesses: Mapping[CoreOp, list[Access]], hardware: Device) -> None:
    """Give a queue to each producer that asks for one, or that shares its channel."""
    senders: dict[tuple[Tile, int], list[End]] = {}
    for end in (fifo.producer for fifo in fifos if fifo.home is None):
        senders.setdefault((end.tile, -1 - end.channel if end.is_stream else end.channel), []).append(end)
    releasers = releasing_cores(accesses)
    for ends in senders.values():
        if len(ends) == 1 and not ends[0].fifo.op.asks_for_pushes:
            continue
        # An object's lock keeps its task from being pushed again before it has run.
        is_counted = all(end.pool is not None and end.pool.locks for end in ends)
        can_overflow = not is_counted or sum(end.depth for end in ends) > QUEUE_DEPTH
        for end in ends:
            for broken, reason in _rules(end, ends, end in releasers, hardware):
                if broken:
                    raise error_at(end.fifo.op, f"the core cannot push the transfers of {end}: {reason}")
            end.queue = Queue(can_overflow, [])
            releasers[end].processor_bus = UnitAttr()


def _rules(end: End, sharers: list[End], is_released: bool, hardware: Device) -> Iterator[tuple[bool, str]]:
    yield end.is_stream or not hardware.is_core(end.tile), "its producer is not the DMA of a core tile"
    yield hardware.is_aie1, f"the cores of {hardware.name} cannot reach their DMA's registers"
    yield end.fifo.op.initValues is not None, "nothing would send its initial values"
    yield not is_released, "the core never releases an object of it"
    twins = [other for other in sharers if other.fifo.packet == end.fifo.packet]
    yield len(twins) > 1, "another FIFO on its channel has the same packet id"


def write_queue(end: End, chain: Chain, writer: EngineWriter) -> list[DMABDOp]:
    """Each buffer gets a chain of one descriptor, which the configuration does not start."""
    assert end.queue is not None
    for transfer in dict.fromkeys(chain.transfers):
        channel = writer.write(end, Chain([transfer], loops=False))
        channel.core_pushes = UnitAttr()
        (descriptor,) = channel.descriptors
        descriptor.attributes["bd_tag"] = int_attr(FIRST_TAG + writer.channels_written)
        end.queue.descriptors.append(descriptor)
    return end.queue.descriptors
