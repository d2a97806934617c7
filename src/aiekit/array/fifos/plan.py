"""The plan of a device's FIFOs, as plain data.

A FIFO has an *end* on each of its tiles. An end works through a *pool*: a ring of buffers and the locks that guard
them. The two ends of a shared-memory FIFO use one pool, and so do all the ends that meet in a link. Any other end has
a pool of its own, which a DMA channel fills or drains.
"""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from aiekit.dialects.base import note_at
from aiekit.hardware.kinds import Bundle, Direction, Tile

if TYPE_CHECKING:
    from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, MemRefType
    from xdsl.ir import Operation, SSAValue

    from aiekit.diagnostics import Note
    from aiekit.dialects.aie.attributes import Dimension, PacketInfo
    from aiekit.dialects.aie.dma_bd import DMABDOp
    from aiekit.dialects.aie.objectfifo import ObjectFifoCreateOp
    from aiekit.dialects.aie.objectfifo_links import ObjectFifoLinkOp
    from aiekit.dialects.aie.objectfifo_types import EndPort


class Buffer(NamedTuple):
    name: str
    tile: Tile
    initial: DenseIntOrFPElementsAttr | None


class Lock(NamedTuple):
    name: str
    initial: int


class Pool:
    """`locks` holds a (free, full) pair of counters for each part of an object or, on AIE1, one lock an object.

    An object counts `repeats` on a counter, so that it is free again only after it has been sent that often.
    """

    def __init__(self, owner: End, tile: Tile, repeats: int) -> None:
        self.owner = owner
        self.tile = tile
        self.repeats = repeats
        self.buffers: list[Buffer] = []
        self.locks: list[Lock] = []
        # The tiles beside a full memory tile that were offered its overflow.
        self.neighbours: list[Tile] = []


class Queue(NamedTuple):
    """Of an end whose core pushes a DMA task when it releases. A producer has a descriptor for each buffer."""

    can_overflow: bool
    descriptors: list[DMABDOp]


class End:
    """One tile's side of a FIFO. `name` starts the names of its buffers and locks."""

    def __init__(
        self,
        fifo: Fifo,
        name: str,
        tile: Tile,
        direction: Direction,
        memref: MemRefType,
        layout: tuple[Dimension, ...],
        port: EndPort,
    ) -> None:
        self.fifo = fifo
        self.name = name
        self.tile = tile
        self.direction = direction
        self.memref = memref
        self.layout = layout
        self.port = port
        self.produces = direction is Direction.MM2S
        self.is_stream = port.bundle is Bundle.Core
        self.depth = 0
        self.channel = 0
        self.most_acquired = 0
        self.queue: Queue | None = None
        self.external: list[SSAValue] = []
        self.link: Link | None = None
        self.pool: Pool | None = None

    @cached_property
    def length(self) -> int:
        """The elements of one object."""
        return self.memref.element_count()

    def __str__(self) -> str:
        return f"@{self.fifo.name}"


class Fifo:
    """`home` is the tile that holds the objects of a shared-memory FIFO, and None for one that uses DMA."""

    def __init__(self, op: ObjectFifoCreateOp) -> None:
        self.op = op
        self.name = op.fifo_name
        self.ends: list[End] = []
        self.delegate: Delegate | None = None
        self.home: Tile | None = None
        self.packet: PacketInfo | None = None
        self.first_tag = 0  # of its receiving descriptors, if its packets name them

    @property
    def producer(self) -> End:
        return self.ends[0]

    @property
    def note(self) -> Note:
        return note_at(self.op, f"@{self.name} is declared here")

    def consumer_on(self, tile: Tile) -> End:
        return next(end for end in self.ends[1:] if end.tile == tile)


class Delegate(NamedTuple):
    """The tile on which the user wants a FIFO's objects, and the op that says so."""

    tile: Tile
    op: Operation


class Link(NamedTuple):
    """The ends that meet on one tile. `owner` is the one whose depth and type the shared pool takes."""

    op: ObjectFifoLinkOp
    inputs: list[End]
    outputs: list[End]
    owner: End

    @property
    def pieces(self) -> list[End]:
        """The ends of a join or distribute that each move one part of an object."""
        return next((side for side in (self.inputs, self.outputs) if len(side) > 1), [])
