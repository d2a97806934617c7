"""Reads a device's FIFO ops into ends and links, and settles which FIFOs share memory and how deep each end is."""

from collections.abc import Iterable

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Operation

from aiekit.array.fifos.plan import Delegate, End, Fifo, Link
from aiekit.diagnostics import warn
from aiekit.dialects.aie.objectfifo import ObjectFifoCreateOp
from aiekit.dialects.aie.objectfifo_links import (
    ObjectFifoAllocateOp,
    ObjectFifoLinkOp,
    ObjectFifoRegisterExternalBuffersOp,
)
from aiekit.dialects.aie.tiles import TileOp, tile_of
from aiekit.dialects.base import error_at, location_of, note_at
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Direction, Tile


def read_fifos(ops: list[Operation]) -> dict[str, Fifo]:
    """The FIFOs by name, in text order."""
    fifos = {op.fifo_name: _read_fifo(op) for op in ops if isinstance(op, ObjectFifoCreateOp)}
    linked: dict[str, ObjectFifoLinkOp] = {}
    for op in ops:
        if isinstance(op, ObjectFifoLinkOp):
            for name in op.input_names + op.output_names:
                if name in linked:
                    notes = (note_at(link, "it is linked here") for link in (linked[name], op))
                    raise error_at(fifos[name].op, f"@{name} can be in only one link", *notes)
                linked[name] = op
            _read_link(op, fifos)
        elif isinstance(op, ObjectFifoAllocateOp):
            fifo = fifos[op.fifo_name]
            if fifo.delegate is not None:
                notes = (note_at(other, "it is allocated here") for other in (fifo.delegate.op, op))
                raise error_at(fifo.op, f"@{fifo.name} is allocated twice", *notes)
            fifo.delegate = Delegate(tile_of(op.delegateTile), op)
        elif isinstance(op, ObjectFifoRegisterExternalBuffersOp):
            for end in fifos[op.fifo_name].ends:
                if end.tile == tile_of(op.tile):
                    end.external += op.externalBuffers
    return fifos


def _read_fifo(op: ObjectFifoCreateOp) -> Fifo:
    fifo = Fifo(op)
    if not all(isinstance(tile.owner, TileOp) for tile in op.operands):
        raise error_at(op, f"a tile of @{fifo.name} has no place yet: run --aie-place-tiles first")
    producer, *consumers = map(tile_of, op.operands)
    fifo.ends.append(End(fifo, fifo.name, producer, Direction.MM2S, op.memref, op.to_stream, op.producer_port))
    for index, (tile, layout, port) in enumerate(zip(consumers, op.from_stream, op.consumer_ports, strict=True)):
        name = f"{fifo.name}_{index}_cons" if len(consumers) > 1 else f"{fifo.name}_cons"
        fifo.ends.append(End(fifo, name, tile, Direction.S2MM, op.consumer_memref, layout, port))
    # Before `aie.objectfifo.allocate`, this attribute chose the producer's (0) or the consumer's (1) memory.
    side = op.optional_integer("via_shared_mem")
    if side is not None:
        fifo.delegate = Delegate(fifo.ends[side].tile, op)
    return fifo


def _read_link(op: ObjectFifoLinkOp, fifos: dict[str, Fifo]) -> None:
    outputs = [fifos[name].producer for name in op.output_names]
    inputs = [fifos[name].consumer_on(outputs[0].tile) for name in op.input_names]
    if not (op.is_join or op.is_distribute) and any(each.value.data for each in (*op.src_offsets, *op.dst_offsets)):
        warn("a link of one FIFO to one passes whole objects on, so its offset is ignored", location_of(op))
    sent = outputs[0].fifo.op
    # Padding is added on the way out, so it needs no room.
    grows = inputs[0].length < outputs[0].length and sent.padDimensions is None
    output_owns = op.is_join or (not op.is_distribute and (sent.initValues is not None or grows))
    link = Link(op, inputs, outputs, outputs[0] if output_owns else inputs[0])
    for end in inputs + outputs:
        if end.is_stream:
            raise error_at(op, f"{end} cannot be linked at the end that is a core's stream port")
        if end.produces and end is not link.owner and end.fifo.op.initValues is not None:
            raise error_at(
                end.fifo.op, f"{end} is a part of a distribute, so it has no objects of its own to initialize"
            )
        end.link = link


def check_parts(fifos: Iterable[Fifo], lenient: bool) -> None:
    """Each part of a join or distribute must lie in its object."""
    for end in (end for fifo in fifos for end in fifo.ends):
        link = end.link
        if link is None or link.owner is not end or not link.pieces:
            continue
        if any(offset < 0 or size < 1 for offset, size in link.op.parts(end.length)):
            message = f"the offsets must rise, and lie within the {end.length} elements of {end}"
            if not lenient:
                raise error_at(link.op, message)
            warn(message, location_of(link.op))


def choose_transport(fifos: Iterable[Fifo], hardware: Device) -> None:
    """Give a home to each FIFO that can do without DMA, and a depth to each end."""
    for fifo in fifos:
        _check_shim_link(fifo.producer, hardware)
        common = _common_memory(fifo, hardware)
        link = fifo.producer.link or fifo.ends[1].link
        fifo.home = _linked_home(fifo, link, hardware) if common and link else common
        if fifo.home is None and fifo.op.transport.mode == "shared_mem":
            reason = fifo.op.dma_reason or "no memory that its ends can share as they are placed and linked"
            raise error_at(fifo.op, f"@{fifo.name} cannot lie in shared memory, because it has {reason}")
        for end, depth in zip(fifo.ends, _depths(fifo, common is not None), strict=True):
            end.depth = depth


def _check_shim_link(end: End, hardware: Device) -> None:
    link = end.link
    if (
        link is not None
        and hardware.is_shim(end.tile)
        and not (end.external and end.external == link.inputs[0].external)
    ):
        raise error_at(link.op, "a shim tile has no memory, so FIFOs linked there need the same external buffers")


def both_reach(fifo: Fifo, tile: Tile, hardware: Device) -> bool:
    return all(hardware.reaches(end.tile, tile) for end in fifo.ends)


def _common_memory(fifo: Fifo, hardware: Device) -> Tile | None:
    """The end's tile whose memory both ends reach, the producer's if either will do."""
    if len(fifo.ends) > 2 or fifo.ends[1].layout:
        return None
    tile = next((end.tile for end in fifo.ends if both_reach(fifo, end.tile, hardware)), None)
    return None if tile is None or fifo.op.dma_reason else tile


def _linked_home(fifo: Fifo, link: Link, hardware: Device) -> Tile | None:
    """A linked FIFO shares memory only on request, and then in the link's pool, which a DMA may also have to reach."""
    wanted = fifo.delegate is not None and both_reach(fifo, fifo.delegate.tile, hardware)
    fits = not link.pieces and link.inputs[0].memref == link.outputs[0].memref
    return link.owner.tile if wanted and fits and both_reach(fifo, link.owner.tile, hardware) else None


def _depths(fifo: Fifo, adjacent: bool) -> list[int]:
    """A core's end is as deep as the core needs, except where MLIR-AIE keeps the depth that was written."""
    written = fifo.op.depths
    if fifo.home is not None:
        return [written[0]] * 2
    listed = isinstance(fifo.op.elemNumber, ArrayAttr)
    kept = [listed or adjacent or fifo.op.initValues is not None, *(listed and not end.layout for end in fifo.ends[1:])]
    return [
        depth if keep else _needed_depth(depth, end.most_acquired)
        for end, depth, keep in zip(fifo.ends, written if listed else written * len(kept), kept, strict=True)
    ]


def _needed_depth(written: int, most_acquired: int) -> int:
    """What the core holds at once, and one more for the DMA to work on meanwhile."""
    if not written or not most_acquired or written == most_acquired == 1:
        return written
    return most_acquired + 1
