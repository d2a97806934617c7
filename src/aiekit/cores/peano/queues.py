"""A core's pushes and polls of its DMA queues, as accesses to the window in which it sees its tile's registers."""

from typing import TYPE_CHECKING

from xdsl.ir import Operation

from aiekit.cores.llvm.values import I32, POINTER, VOID, Value, integer
from aiekit.dialects.aie.queues import DmaPollForQueueSpaceOp, DmaPushQueueOp
from aiekit.hardware import registers
from aiekit.hardware.devices import QUEUE_DEPTH
from aiekit.hardware.kinds import TileKind

if TYPE_CHECKING:
    from aiekit.cores.peano.emitter import PeanoEmitter

_REGISTER_WINDOW = 0x80000


def _pointer(e: PeanoEmitter, register: registers.Register) -> Value:
    return e.builder.inttoptr(integer(_REGISTER_WINDOW + register.offset, I32), POINTER)


def push(e: PeanoEmitter, op: Operation) -> None:
    assert isinstance(op, DmaPushQueueOp)
    queue = _pointer(e, registers.channel_queue(TileKind.CoreTile, *op.place))
    e.call_named(f"llvm.{e.target.triple}.write.tm", VOID, integer(op.word, I32), queue)


def poll(e: PeanoEmitter, op: Operation) -> None:
    assert isinstance(op, DmaPollForQueueSpaceOp)
    status, again, onward = registers.channel_status(TileKind.CoreTile, *op.place), e.new_block(), e.new_block()
    size = status.fields["Task_Queue_Size"]
    e.builder.branch(again)
    e.start(again)
    word = e.call_named(f"llvm.{e.target.triple}.read.tm", I32, _pointer(e, status))
    waiting = e.builder.and_(word, integer(size.mask, I32))
    e.builder.cbranch(e.builder.icmp_unsigned("==", waiting, integer(size.place(QUEUE_DEPTH), I32)), again, onward)
    e.start(onward)
