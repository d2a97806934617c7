"""The ops that name their own descriptor id: `dma_memcpy_nd`, `writebd` and `push_queue`, and the wait by name."""

from typing import TYPE_CHECKING, Any, NamedTuple

from aiekit.commands import BlockWrite
from aiekit.control.sequence.addresses import address_commands, byte_offset
from aiekit.control.sequence.channels import Channel, Site
from aiekit.control.sequence.ids import check_named_id
from aiekit.control.sequence.ledger import record
from aiekit.control.sequence.shapes import Options, Piece, pieces_of
from aiekit.control.sequence.values import Values, View
from aiekit.diagnostics import warn
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex.fields import PADDING, check_range, refuse_unsupported
from aiekit.dialects.base import AieOp, ancestor, error_at, location_of, note_at, operands_of, walk
from aiekit.hardware import registers
from aiekit.hardware.access_patterns import MOST_RUNS, Loops
from aiekit.hardware.kinds import Direction, Tile

if TYPE_CHECKING:
    from aiekit.control.sequence.interpreter import Run
    from aiekit.dialects.aiex.npu import NpuPushQueueOp
    from aiekit.dialects.aiex.transfers import NpuDmaMemcpyNdOp, NpuDmaWaitOp
    from aiekit.dialects.aiex.writebd import NpuWriteBdOp


class Transfer(NamedTuple):
    """A `dma_memcpy_nd`, which starts `offset` bytes into its view."""

    view: View
    offset: int
    pieces: tuple[Piece, ...]


def transfer_channel(op: NpuDmaMemcpyNdOp, site: Site) -> Channel:
    properties: dict[str, Any] = op.properties
    return site.channel_named(properties["metadata"].root_reference.data, op)


def issues_token(op: NpuDmaMemcpyNdOp, channel: Channel) -> bool:
    """A transfer to the host always does."""
    return channel.direction == Direction.S2MM or op.integer("issue_token") != 0


def transfer_options(op: NpuDmaMemcpyNdOp, channel: Channel) -> Options:
    refuse_unsupported(op)
    op.check_options(channel.site.hardware)
    if any(map(op.integer, PADDING)):
        raise error_at(op, "a shim DMA cannot pad: only a memory tile's can")
    # A stream that is routed by packets goes nowhere without their header.
    routed = channel.packet if channel.direction == Direction.MM2S else None
    packet = routed if op.packet is None else op.packet.data
    return Options(packet, op.integer("burst_length"), op.optional_integer("axcache"))


# What does not change a transfer's descriptors. The sizes and strides count by their values.
_NOT_SHAPE = frozenset(
    ("static_offsets", "static_sizes", "static_strides", "operandSegmentSizes", "id", "metadata", "issue_token")
)


def _pieces(loops: Loops, options: Options, channel: Channel, op: AieOp) -> tuple[Piece, ...]:
    *inner, runs = loops.sizes
    if runs > 1 and not loops.strides[-1] and loops.is_contiguous:
        # Pushes alone repeat a linear run, however often.
        (piece,) = pieces_of(loops._replace(sizes=(*inner, 1)), options, channel, op)
        return (piece._replace(runs=runs),)
    return pieces_of(loops, options, channel, op, may_add_runs=True)


def read_transfer(op: NpuDmaMemcpyNdOp, channel: Channel, values: Values) -> Transfer:
    offsets, sizes, strides = op.lists(lambda value: values.number(value, op))
    (buffer, *_), properties = operands_of(op), op.properties
    key = (
        channel.packet,
        id(buffer.type),
        *sizes,
        *strides,
        *((name, properties[name]) for name in properties.keys() - _NOT_SHAPE),
    )
    pieces: tuple[Piece, ...] | None = None if op.attributes else channel.shapes.get(key)
    if pieces is None:
        options = transfer_options(op, channel)
        pieces = channel.shapes[key] = _pieces(Loops.written(sizes, strides, op.element_bits), options, channel, op)
    offset = byte_offset(sum(map(int.__mul__, offsets, strides)), pieces[0].loops.element_bits, op)
    return Transfer(values.view(buffer, op), offset, pieces)


class SpareIds:
    """Ids for the further descriptors of transfers that are split: those that no op of the sequence names.

    Transfers with one id share their spares, since whatever wait lets one reuse the id covers the spares too.
    """

    def __init__(self) -> None:
        self._taken: dict[tuple[int, Tile], set[int]] = {}
        self._spares: dict[tuple[int, Tile, int], list[int]] = {}
        self._scanned: set[int] = set()

    def _scan(self, sequence: RuntimeSequenceOp, site: Site) -> None:
        self._scanned.add(id(sequence))
        for op in walk(sequence):
            if isinstance(op, AieOp) and op.name == "aiex.npu.dma_memcpy_nd":
                tile, number = site.channel_named(op.text("metadata") or "", op).tile, op.integer("id")
            elif isinstance(op, AieOp) and op.name == "aiex.npu.writebd":
                tile, number = Tile(op.integer("column"), op.integer("row")), op.integer("bd_id")
            else:
                continue
            self._taken.setdefault((id(sequence), tile), set()).add(number)

    def ids(self, op: NpuDmaMemcpyNdOp, channel: Channel, count: int, held: int = 0) -> list[int]:
        """The op's own id and spares, `count` in all. `held` masks those that tasks hold."""
        own, sequence = op.integer("id"), ancestor(op, RuntimeSequenceOp)
        if sequence is not None and id(sequence) not in self._scanned:
            self._scan(sequence, channel.site)
        taken = self._taken.setdefault((id(sequence), channel.tile), {own})
        spares = self._spares.setdefault((id(sequence), channel.tile, own), [])
        usable = channel.free_ids & ~held
        for number in sorted(channel.ids, key=lambda number: number < own):
            if number not in taken and usable >> number & 1 and sum(usable >> n & 1 for n in spares) < count - 1:
                taken.add(number)
                spares.append(number)
        ids = [own, *(number for number in spares if usable >> number & 1)][:count]
        if len(ids) < count:
            message = f"these sizes take {count} descriptors, but tile {channel.tile} has only {len(ids)} to spare"
            raise error_at(op, message)
        return ids


def _spare_ids(scope: object) -> SpareIds:
    return SpareIds()


def _transfer(run: Run, op: NpuDmaMemcpyNdOp) -> None:
    channel, stream, location = transfer_channel(op, run.site), run.stream, location_of(op)
    view, offset, pieces = read_transfer(op, channel, run.values)
    pool, own = stream.pools.of(channel), op.integer("id")
    check_named_id(op, channel, own)
    ids = [own] if len(pieces) == 1 else run.site.scope.memo(_spare_ids).ids(op, channel, len(pieces), pool.held)
    run.charge(3 * len(ids) + 2 * (pieces[0].runs // MOST_RUNS), op)
    holder = pool.writers[own]
    if holder is not None and holder.held and holder.epoch == stream.epoch and pool.pushes[own] is None:
        message = f"this replaces descriptor {own} of tile {channel.tile}, which a task holds and has not yet run"
        warn(message, location, [note_at(holder.op, "that task is here")])
    queue = stream.ledger.queue(channel)
    before = queue.pushed
    for piece, number in zip(pieces, ids):
        pool.forget_released_writer(number)
        stream.write_descriptor(channel, pool, number, piece.bits, location)
        stream.commands += address_commands(op, view, offset + piece.start, channel, number, location)
        token = piece is pieces[-1] and issues_token(op, channel)
        push = stream.push(channel, number, piece.runs, token, location, queue.pushed - before)
        record(push, channel, piece.runs * piece.run_bytes, piece.loops.element_bits)
        pool.lend(number, push)


def _wait(run: Run, op: NpuDmaWaitOp) -> None:
    channel, location = run.site.channel_named(op.text("symbol") or "", op), location_of(op)
    if not run.stream.wait(channel, location):
        message = f"no transfer on {channel.label} has a token left to issue, so this wait may never end"
        hint = ": set issue_token = true on one" if channel.direction == Direction.MM2S else ""
        warn(message + hint, location)


def descriptor_write(op: NpuWriteBdOp, site: Site) -> BlockWrite:
    hardware, tile = site.hardware, op.position
    site.channel_at(tile, Direction.S2MM, 0, op)
    words = op.words(hardware)
    offset = registers.descriptor_offset(hardware.kind(tile), op.integer("bd_id"))
    return BlockWrite(hardware.address(tile, offset), words, location_of(op))


def _write_descriptor(run: Run, op: NpuWriteBdOp) -> None:
    write, channel = descriptor_write(op, run.site), run.site.channel_at(op.position, Direction.S2MM, 0, op)
    bits = int.from_bytes(write.data, "little")
    run.stream.write_descriptor(channel, run.stream.pools.of(channel), op.integer("bd_id"), bits, write.location)


def pushed_channel(op: NpuPushQueueOp, site: Site) -> Channel:
    refuse_unsupported(op)
    return site.channel_at(op.position, op.integer("direction"), op.integer("channel"), op)


def check_push(op: AieOp, channel: Channel, number: int, repeats: int) -> None:
    check_range(op, "the descriptor id", number, channel.limits.descriptors)
    check_range(op, "the repeat count", repeats, MOST_RUNS)


def _push_queue(run: Run, op: NpuPushQueueOp) -> None:
    channel, stream = pushed_channel(op, run.site), run.stream
    repeats, number = run.values.numbers(op.operands, op)
    check_push(op, channel, number, repeats)
    push = stream.push(channel, number, repeats + 1, op.integer("issue_token") != 0, location_of(op))
    stream.pools.of(channel).lend(number, push)
    stream.ledger.queue(channel).is_counted = False


HANDLERS = {
    "aiex.npu.dma_memcpy_nd": _transfer,
    "aiex.npu.dma_wait": _wait,
    "aiex.npu.writebd": _write_descriptor,
    "aiex.npu.push_queue": _push_queue,
}
