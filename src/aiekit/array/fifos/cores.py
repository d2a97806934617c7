"""Replaces a core's acquires and releases with lock uses and choices of buffer.

For each end the core keeps two counters: which buffer is the oldest that it has not released, and how many objects it
holds. They live in memory, so any control flow carries them. `counters` then removes those whose values are known.
"""

from collections.abc import Mapping

from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from aiekit.array.fifos.accesses import Access
from aiekit.array.fifos.code import Code
from aiekit.array.fifos.constants import Constants
from aiekit.array.fifos.counters import COUNTER, fold_counters
from aiekit.array.fifos.plan import End, Pool, Queue
from aiekit.array.fifos.unrolling import add_unroll_hints
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.objectfifo_access import ObjectFifoSubviewAccessOp
from aiekit.dialects.aie.objectfifo_types import ObjectFifoSubviewType
from aiekit.dialects.base import erase, int_attr, replace
from aiekit.dialects.construct import insert_before
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import LockAction


def rewrite_core(core: CoreOp, accesses: list[Access], values: Mapping[str, SSAValue], hardware: Device) -> None:
    add_unroll_hints(accesses)
    constant = Constants(core)
    ports: dict[End, _Port] = {}
    kind = _BinaryPort if hardware.is_aie1 else _CountingPort
    setup = Code(core, constant)
    for end in dict.fromkeys(access.end for access in accesses):
        assert end.pool is not None
        ports[end] = kind(end, end.pool, values, setup)
    assert constant.following is not None
    insert_before(setup.ops, constant.following)
    for access in accesses:
        op, port = access.op, ports[access.end]
        code = Code(op, constant)
        if access.acquires:
            port.acquire(code, op.count)
            _replace_objects(op, port, code)
        else:
            port.release(code, op.count, may_wait="assume_queue_space" not in op.properties)
        replace(op, code.ops)
    fold_counters(core)


class _Port:
    """A core's side of a pool."""

    def __init__(self, end: End, pool: Pool, values: Mapping[str, SSAValue], setup: Code) -> None:
        self.end = end
        self.produces = end.produces
        self.buffers = [values[buffer.name] for buffer in pool.buffers]
        self.locks = [values[lock.name] for lock in pool.locks]
        self.units = pool.repeats if end.produces else 1
        self.oldest = setup.counter(COUNTER)
        self.held = setup.counter(COUNTER)

    def acquire(self, code: Code, count: int) -> None:
        """Come to hold at least `count` objects."""
        if self.locks:
            held, then = code.load(self.held), code.branch()
            self.take(then, held, count)
            then.store(code.constant(count), self.held)
            code.when(code.less(held, count), then)

    def release(self, code: Code, count: int, *, may_wait: bool) -> None:
        if self.locks:
            self.give(code, count)
            code.store(code.arithmetic(arith.SubiOp, code.load(self.held), count), self.held)
        if self.end.queue is not None:
            self._push(code, count, self.end.queue, may_wait)
        depth = len(self.buffers)
        if step := count % depth:
            ahead = code.arithmetic(arith.AddiOp, code.load(self.oldest), step)
            wrapped = code.arithmetic(arith.SubiOp, ahead, depth)
            code.store(code.value(arith.SelectOp, [code.less(ahead, depth), ahead, wrapped]), self.oldest)

    def _push(self, code: Code, count: int, queue: Queue, may_wait: bool) -> None:
        """Send each object that is released, or allow as many more to arrive."""
        from aiekit.dialects.aie.queues import DmaPollForQueueSpaceOp, DmaPushQueueOp

        channel = {"direction": int_attr(self.end.direction), "channel": int_attr(self.end.channel)}
        for place in range(count if self.produces else 1):
            if may_wait and queue.can_overflow:
                code.add(DmaPollForQueueSpaceOp.create(properties=channel))
            if not self.produces:
                room = {"bd_id": int_attr(0), "repeat_count": int_attr(count - 1), "out_of_order": UnitAttr()}
                code.add(DmaPushQueueOp.create(properties={**channel, **room}))
                continue
            cases = []
            for descriptor in _rotated(queue.descriptors, place):
                key, case = "bd_id" if descriptor.bd_id is not None else "bd_tag", code.branch()
                task = {key: int_attr(descriptor.integer(key)), "repeat_count": int_attr(self.units - 1)}
                case.add(DmaPushQueueOp.create(properties=channel | task))
                cases.append(case.region())
            code.switch(self.oldest, cases)

    def buffer(self, code: Code, place: int) -> SSAValue:
        """The buffer that lies so many places after the oldest."""
        cases = [code.branch().region(buffer) for buffer in _rotated(self.buffers, place)]
        return code.switch(self.oldest, cases, [self.buffers[0].type]).results[0]

    def take(self, code: Code, held: SSAValue, count: int) -> None:
        raise NotImplementedError

    def give(self, code: Code, count: int) -> None:
        raise NotImplementedError


class _CountingPort(_Port):
    """The locks count the free objects and the full ones."""

    def take(self, code: Code, held: SSAValue, count: int) -> None:
        missing = code.arithmetic(arith.SubiOp, code.constant(count), held)
        if self.units > 1:
            missing = code.arithmetic(arith.MuliOp, missing, self.units)
        code.use_lock(self.locks[not self.produces], LockAction.AcquireGreaterEqual, missing)

    def give(self, code: Code, count: int) -> None:
        code.use_lock(self.locks[self.produces], LockAction.Release, count * self.units)


class _BinaryPort(_Port):
    """Each object has a lock, whose value says whether it is full."""

    def take(self, code: Code, held: SSAValue, count: int) -> None:
        for place in range(count):
            then = code.branch()
            self._use(then, place, LockAction.Acquire, not self.produces)
            code.when(code.less(held, place + 1), then)

    def give(self, code: Code, count: int) -> None:
        for place in range(count):
            self._use(code, place, LockAction.Release, self.produces)

    def _use(self, code: Code, place: int, action: LockAction, full: bool) -> None:
        cases = []
        for lock in _rotated(self.locks, place):
            case = code.branch()
            case.use_lock(lock, action, int(full))
            cases.append(case.region())
        code.switch(self.oldest, cases)


def _rotated[T](ring: list[T], places: int) -> list[T]:
    places %= len(ring)
    return ring[places:] + ring[:places]


def _replace_objects(acquire: Operation, port: _Port, code: Code) -> None:
    """Objects are chosen at the acquire, so they stay the same whatever is released before they are used."""
    objects = list(enumerate(acquire.results))
    if isinstance(acquire.results[0].type, ObjectFifoSubviewType):
        objects = []
        for user in [use.operation for use in acquire.results[0].uses]:
            assert isinstance(user, ObjectFifoSubviewAccessOp)
            objects.append((user.index.value.data, user.output))
    chosen: dict[int, SSAValue] = {}
    for place, result in sorted(objects, key=lambda entry: entry[0]):
        if result.first_use is not None:
            if place not in chosen:
                chosen[place] = port.buffer(code, place)
            result.replace_all_uses_with(chosen[place])
        if result.op is not acquire:
            erase(result.op)
