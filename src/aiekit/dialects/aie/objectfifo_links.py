"""The ops that say where a FIFO's objects lie: shared with other FIFOs, on another tile, or in host memory."""

from itertools import pairwise
from typing import TYPE_CHECKING, Self, cast

from xdsl.dialects.builtin import ArrayAttr, IndexType, MemRefType, SymbolRefAttr, UnitAttr
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, opt_prop_def, prop_def, var_operand_def

from aiekit.dialects.aie.memory import ExternalBufferOp
from aiekit.dialects.aie.objectfifo import ObjectFifoCreateOp, fifo_named
from aiekit.dialects.aie.objectfifo_types import LinkModeAttr
from aiekit.dialects.aie.older import IMPLIED_OFFSETS
from aiekit.dialects.aie.tiles import tile_like
from aiekit.dialects.base import AieOp, I64Attr, define_op, error_at, note_at
from aiekit.dialects.syntax import parse_attr_dict
from aiekit.hardware.kinds import TileKind

if TYPE_CHECKING:
    from xdsl.parser import Parser

    from aiekit.dialects.scope import Scope


@define_op(
    "aie.objectfifo.link",
    "$fifoIns `->` $fifoOuts `(` $src_offsets $dst_offsets `)` attr-dict",
    parents=("aie.device",),
)
class ObjectFifoLinkOp(AieOp):
    """Passes objects on through one tile: whole, joined from parts, or distributed as parts."""

    fifoIns = prop_def(ArrayAttr[SymbolRefAttr])
    fifoOuts = prop_def(ArrayAttr[SymbolRefAttr])
    src_offsets = prop_def(ArrayAttr[I64Attr])
    dst_offsets = prop_def(ArrayAttr[I64Attr])
    mode = opt_prop_def(LinkModeAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = {"fifoIns": parser.parse_attribute()}
        parser.parse_punctuation("->")
        properties["fifoOuts"] = parser.parse_attribute()
        with parser.in_parens():
            first = parser.parse_optional_attribute()
            lists = (ArrayAttr(()),) * 2 if first is None else (first, parser.parse_attribute())
        properties |= zip(("src_offsets", "dst_offsets"), lists)
        attributes = parse_attr_dict(parser, cls, properties)
        if first is None:
            attributes[IMPLIED_OFFSETS] = UnitAttr()
        return cls.create(properties=properties, attributes=attributes)

    @property
    def input_names(self) -> list[str]:
        return [name.root_reference.data for name in self.fifoIns.data]

    @property
    def output_names(self) -> list[str]:
        return [name.root_reference.data for name in self.fifoOuts.data]

    @property
    def is_join(self) -> bool:
        return len(self.fifoIns) > 1

    @property
    def is_distribute(self) -> bool:
        return len(self.fifoOuts) > 1

    def parts(self, length: int) -> list[tuple[int, int]]:
        """The offset and length of each part that a join or distribute makes of an object of `length` elements."""
        offsets = [offset.value.data for offset in (self.src_offsets if self.is_join else self.dst_offsets).data]
        return [(start, end - start) for start, end in pairwise([*offsets, length])]

    def check(self, scope: Scope) -> None:
        if self.mode is not None and self.mode.data == "time":
            raise error_at(self, "a link whose FIFOs take turns in time is not supported: use a join or a distribute")
        inputs = [fifo_named(self, name, scope) for name in self.input_names]
        outputs = [fifo_named(self, name, scope) for name in self.output_names]
        if not inputs or not outputs:
            raise error_at(self, "a link needs at least one FIFO on each side")
        if self.is_join and self.is_distribute:
            raise error_at(self, "a link either joins several FIFOs or distributes to several, not both")
        tile = outputs[0].producerTile
        strays = [fifo for fifo in inputs if tile not in fifo.consumerTiles]
        strays += [fifo for fifo in outputs if fifo.producerTile is not tile]
        if strays:
            message = "linked FIFOs must meet at one tile, which consumes the inputs and produces the outputs"
            raise error_at(self, message, note_at(strays[0], f"@{strays[0].fifo_name} does not"))
        if self.is_join or self.is_distribute:
            if tile_like(tile, self).kind_on(scope.hardware) is not TileKind.MemTile:
                raise error_at(self, "only a memory tile can join or distribute")
            self._check_parts(inputs, outputs, tile)
        elif self.src_offsets.data and self.dst_offsets.data:
            raise error_at(self, "a link of one FIFO to one takes no offsets")

    def _check_parts(self, inputs: list[ObjectFifoCreateOp], outputs: list[ObjectFifoCreateOp], tile: SSAValue) -> None:
        (whole,), pieces = (outputs, inputs) if self.is_join else (inputs, outputs)
        used, unused = (self.src_offsets, self.dst_offsets) if self.is_join else (self.dst_offsets, self.src_offsets)
        if len(used) != len(pieces) or unused.data:
            kind, which = ("join", "first") if self.is_join else ("distribute", "second")
            raise error_at(self, f"this {kind} needs {len(pieces)} offsets in its {which} list, and none in the other")
        if len({fifo.repeats for fifo in outputs}) > 1:
            raise error_at(self, "the FIFOs of a distribute must have the same repeat_count")
        length = (whole.memref if self.is_join else whole.consumer_memref).element_count()
        shortest = min(size for _, size in self.parts(length))
        layout = whole.to_stream if self.is_join else whole.from_stream[whole.consumerTiles.index(tile)]
        furthest = sum((size - 1) * stride for size, stride in layout)
        if layout and furthest >= shortest:
            raise error_at(
                self,
                f"the layout of @{whole.fifo_name} applies to each part, and reaches element {furthest} "
                f"of a part that has {shortest}",
            )


@define_op("aie.objectfifo.allocate", "$objFifo_name `(` $delegateTile `)` attr-dict", parents=("aie.device",))
class ObjectFifoAllocateOp(AieOp):
    """Puts a shared-memory FIFO's objects on a tile that both of its ends reach."""

    objFifo_name = prop_def(SymbolRefAttr)
    delegateTile = operand_def(IndexType)

    @property
    def fifo_name(self) -> str:
        return self.objFifo_name.root_reference.data

    def check(self, scope: Scope) -> None:
        tile_like(self.delegateTile, self)
        reason = fifo_named(self, self.fifo_name, scope).dma_reason
        if reason:
            raise error_at(self, f"@{self.fifo_name} cannot lie in shared memory, because it has {reason}")


@define_op(
    "aie.objectfifo.register_external_buffers",
    "attr-dict $objFifo_name `(` $tile `,` `{` $externalBuffers `}` `)` `:` `(` type($externalBuffers) `)`",
    parents=("aie.device",),
)
class ObjectFifoRegisterExternalBuffersOp(AieOp):
    """Gives a FIFO's shim end fixed host buffers to cycle through, in place of tasks from a runtime sequence."""

    objFifo_name = prop_def(SymbolRefAttr)
    tile = operand_def(IndexType)
    externalBuffers = var_operand_def(MemRefType)

    @property
    def fifo_name(self) -> str:
        return self.objFifo_name.root_reference.data

    def check(self, scope: Scope) -> None:
        if tile_like(self.tile, self).kind_on(scope.hardware) is not TileKind.ShimNOCTile:
            raise error_at(self, "external buffers need a shim tile with a DMA")
        if self.tile not in fifo_named(self, self.fifo_name, scope).operands:
            raise error_at(self, f"this tile is not an end of @{self.fifo_name}")
        if not all(isinstance(buffer.owner, ExternalBufferOp) for buffer in self.externalBuffers):
            raise error_at(self, "each buffer must be an aie.external_buffer")
        if not all(cast(MemRefType, buffer.type).has_static_shape() for buffer in self.externalBuffers):
            raise error_at(self, "each buffer must have a static shape, which gives the length of its transfer")
