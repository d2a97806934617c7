"""A core's use of its own tile's DMA queues, whose registers it reaches over its processor bus."""

from typing import TYPE_CHECKING

from xdsl.dialects.builtin import UnitAttr
from xdsl.irdl import opt_prop_def, prop_def

from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aiex.fields import check_range
from aiekit.dialects.base import AieOp, I32Attr, ancestor, define_op, error_at, int_attr, location_of
from aiekit.hardware import registers
from aiekit.hardware.access_patterns import MOST_RUNS
from aiekit.hardware.kinds import Direction, TileKind

if TYPE_CHECKING:
    from aiekit.dialects.scope import Scope

_CHANNEL = "`(` $direction `:` $channel `)`"


class QueueOp(AieOp):
    direction = prop_def(I32Attr)
    channel = prop_def(I32Attr)

    @property
    def place(self) -> tuple[Direction, int]:
        return Direction(self.integer("direction")), self.integer("channel")

    def check(self, scope: Scope) -> None:
        if ancestor(self, CoreOp) is None:
            raise error_at(self, f"{self.name} must be inside an aie.core")
        if scope.hardware.is_aie1:
            raise error_at(self, f"the cores of {scope.hardware.name} cannot reach their DMA's registers")
        check_range(self, "channel", self.integer("channel"), scope.hardware.kind_limits[TileKind.CoreTile].channels)


@define_op("aie.dma_poll_for_queue_space", f"{_CHANNEL} attr-dict", keywords={"direction": Direction})
class DmaPollForQueueSpaceOp(QueueOp):
    """Waits until the queue can take another task."""


@define_op("aie.dma_push_queue", f"{_CHANNEL} (`bd_id` $bd_id^)? attr-dict", keywords={"direction": Direction})
class DmaPushQueueOp(QueueOp):
    """Starts a task. A full queue drops it."""

    bd_id = opt_prop_def(I32Attr)
    bd_tag = opt_prop_def(I32Attr)
    repeat_count = prop_def(I32Attr, default_value=int_attr(0))
    out_of_order = opt_prop_def(UnitAttr)

    @property
    def word(self) -> int:
        """What goes into the queue's register."""
        if self.bd_id is None:
            raise error_at(self, f"no descriptor with the bd_tag {self.integer('bd_tag')} has been given an id")
        first = 0 if self.out_of_order is not None else self.integer("bd_id")
        queue = registers.channel_queue(TileKind.CoreTile, *self.place)
        return queue.pack(location_of(self), Start_BD_ID=first, Repeat_Count=self.integer("repeat_count"))

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if (self.bd_id is None) == (self.bd_tag is None):
            raise error_at(self, "name the descriptor by exactly one of bd_id and bd_tag")
        if self.out_of_order is not None and self.place[0] is not Direction.S2MM:
            raise error_at(self, "only a receiving channel can run its descriptors out of order")
        check_range(self, "bd_id", self.integer("bd_id"), scope.hardware.kind_limits[TileKind.CoreTile].descriptors)
        check_range(self, "repeat_count", self.integer("repeat_count"), MOST_RUNS)
