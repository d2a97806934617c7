"""A core's host program, running on given memory and locks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from aiekit.cores.host import state
from aiekit.cores.host.jit import machine_code
from aiekit.cores.host.kernels import Kernel, decode, dtype_of, encode
from aiekit.cores.host.program import HostProgram, Lock
from aiekit.cores.host.state import Slot, Stop, Storage
from aiekit.cores.llvm.values import shape_of
from aiekit.diagnostics import AiekitError, Location, Note
from aiekit.dialects.aie.memory import UseLockOp
from aiekit.dialects.aie.queues import DmaPushQueueOp, QueueOp
from aiekit.dialects.base import error_at, location_of
from aiekit.hardware.kinds import Direction, LockAction, Tile

_MOST_CACHED_VIEWS = 4096

Bytes = NDArray[np.uint8]


class HostCore:
    """`memory` and `locks` give a tile's data memory and lock values. The core keeps and changes those very arrays."""

    def __init__(
        self, program: HostProgram, memory: Callable[[Tile], Bytes], locks: Callable[[Tile], NDArray[np.int32]]
    ) -> None:
        self.program = program
        try:
            self._code = machine_code(program.text, program.is_hot)
        except RuntimeError as error:
            message = f"the core of tile {program.tile} cannot be compiled for this host: {error}"
            cause = Note("it may need a library function that this process lacks, as division beyond 64 bits does")
            raise AiekitError(message, program.location, [cause]) from None
        self._run = self._code.step
        self._state = np.zeros(program.words, np.int64)
        self._address = self._state.ctypes.data
        self._bytes = self._state.data.cast("B")
        self._words = self._bytes.cast("q")
        self._stores: list[tuple[Storage, Bytes]] = []
        for word, buffer in program.buffer_words.items():
            # A spare byte gives even an empty allocation an address of its own.
            whole = (
                np.frombuffer(bytearray(buffer.initial) + b"\0", np.uint8)
                if buffer.tile is None
                else memory(buffer.tile)
            )
            self._stores.append((buffer, _part(whole, np.uint8, buffer.address, buffer.size)))
            self._words[word] = whole.ctypes.data + buffer.address
        counts = {tile: number + 1 for tile, number in filter(None, program.reachable_locks)}
        self._locks = {tile: _part(locks(tile), np.int32, 0, count) for tile, count in counts.items()}
        firsts = {tile: values.ctypes.data for tile, values in self._locks.items()}
        for number, lock in enumerate(program.reachable_locks):
            if lock is not None:
                self._words[state.LOCKS + number] = firsts[lock[0]] + 4 * lock[1]
        for word, number in program.lock_words.items():
            self._words[word] = number
        self._changes: dict[int, tuple[Lock, ...]] = {}
        self._views: dict[tuple[int, bytes], NDArray[Any]] = {}
        self._steps = 0
        self._site = program.sites[0]

    def step(self, steps: int) -> Stop:
        """Run until the core needs the simulator, or for about `steps` loop iterations."""
        self._steps = steps
        self._site = site = self.program.sites[self._run(self._address, steps)]
        return site.stop

    @property
    def steps_taken(self) -> int:
        return self._steps - self._words[state.BUDGET]

    @property
    def location(self) -> Location | None:
        return location_of(self._site.op)

    # Locks

    def changed_locks(self) -> tuple[Lock, ...]:
        mask = self._words[state.CHANGED]
        changed = self._changes.get(mask)
        if changed is None:
            reachable = enumerate(self.program.reachable_locks)
            changed = self._changes[mask] = tuple(lock for number, lock in reachable if lock and mask >> number & 1)
        return changed

    @property
    def awaited_lock(self) -> Lock:
        lock = self.program.reachable_locks[self._words[state.DETAILS]]
        assert lock is not None
        return lock

    @property
    def lock_request(self) -> tuple[LockAction, int]:
        assert isinstance(self._site.op, UseLockOp)
        return self._site.op.lock_action, self._words[state.DETAILS + 1]

    # Streams, cascades and aie.debug

    @property
    def transfer_size(self) -> int:
        start, end, _ = self._site.results[0]
        return end - start

    def receive(self, data: bytes) -> None:
        start, end, _ = self._site.results[0]
        self._bytes[start:end] = data

    def sent(self) -> bytes:
        start, end, _ = self._site.arguments[0]
        return self._bytes[start:end].tobytes()

    def debug_value(self) -> Any:
        return self._argument(self._site.arguments[0])

    # DMA queues

    @property
    def queue_request(self) -> tuple[Direction, int, int | None]:
        """The channel, and the word to push. With none, the core waits for room."""
        op = self._site.op
        assert isinstance(op, QueueOp)
        return *op.place, op.word if isinstance(op, DmaPushQueueOp) else None

    # Kernels

    @property
    def kernel(self) -> Kernel:
        return self.program.kernel_at[self._site.op]

    def call_kernel(self, function: Callable[..., Any]) -> None:
        site = self._site
        returned = function(*[self._argument(slot) for slot in site.arguments])
        if not site.results:
            return
        try:
            for slot, value in zip(site.results, returned if len(site.results) > 1 else [returned], strict=True):
                self._bytes[slot.start : slot.end] = encode(value, slot.type, site.op)
        except TypeError, ValueError, OverflowError:
            wanted = ", ".join(str(slot.type) for slot in site.results)
            raise error_at(
                site.op, f"the kernel {self.kernel.name} must return {wanted}, not {returned!r:.200}"
            ) from None

    def skip_kernel(self) -> None:
        for start, end, _ in self._site.results:
            self._bytes[start:end] = bytes(end - start)

    def _argument(self, slot: Slot) -> Any:
        key = slot.start, self._bytes[slot.start : slot.end].tobytes()
        view = self._views.get(key)
        if view is not None:
            return view
        if not isinstance(slot.type, MemRefType):
            return decode(key[1], slot.type, self._site.op)
        if len(self._views) == _MOST_CACHED_VIEWS:
            self._views.clear()
        try:
            view = self._views[key] = self._view(slot)
        except ValueError, OverflowError:
            raise error_at(self._site.op, f"this {slot.type} is too large for a NumPy array") from None
        return view

    def _view(self, slot: Slot) -> NDArray[Any]:
        base, room, offset, *layout = self._words[slot.start // 8 : slot.end // 8]
        rank, dtype = len(layout) // 2, dtype_of(slot.type, self._site.op)
        sizes, strides = layout[:rank], layout[rank:]
        if min(sizes, default=1) <= 0:
            return np.empty([max(size, 0) for size in sizes], dtype)
        spans = [(size - 1) * stride for size, stride in zip(sizes, strides)]
        first, last = offset + sum(span for span in spans if span < 0), offset + sum(span for span in spans if span > 0)
        if first < 0 or (last + 1) * dtype.itemsize > room:
            raise self._outside("passes", slot.type, base, room, first, last + 1 - first)
        buffer, content = self._store_at(base, room)
        start = buffer.size - room + offset * dtype.itemsize
        return np.ndarray(sizes, dtype, content, start, [stride * dtype.itemsize for stride in strides])

    # Faults

    def fault(self) -> AiekitError:
        site = self._site
        if site.accessed is None:
            return error_at(site.op, f"the core of tile {self.program.tile} {site.complaint}")
        verb = "copies" if "copy" in site.op.name else "reads" if site.op.results else "writes"
        return self._outside(verb, site.accessed, *self._words[state.DETAILS : state.DETAILS + 4])

    def _store_at(self, base: int, room: int) -> tuple[Storage, Bytes]:
        """Of the buffers that end there, which are several only if they overlap, the smallest that holds `base`."""
        ending = (
            self._stores[at]
            for at, (word, buffer) in enumerate(self.program.buffer_words.items())
            if self._words[word] + buffer.size == base + room and buffer.size >= room
        )
        return min(ending, key=lambda store: store[0].size)

    def _outside(self, verb: str, type_: Attribute, base: int, room: int, first: int, count: int) -> AiekitError:
        buffer, _ = self._store_at(base, room)
        size = dtype_of(type_, self._site.op).itemsize
        first += (buffer.size - room) // size
        what = f"element {first}" if count == 1 else f"elements {first} to {first + count - 1}"
        message = (
            f"the core of tile {self.program.tile} {verb} {what} of '{buffer.name}', which has {buffer.size // size}"
        )
        counted = ", with its elements counted in row-major order" if len(shape_of(buffer.type)) > 1 else ""
        return error_at(
            self._site.op, message, Note(f"'{buffer.name}' is this {buffer.type}{counted}", buffer.location)
        )


def _part(array: NDArray[Any], dtype: type, start: int, count: int) -> NDArray[Any]:
    """Machine code will write here, so the array must really be what it is taken for."""
    if array.dtype != dtype or array.ndim != 1 or not array.flags.carray or start + count > len(array):
        raise ValueError(f"a core needs a writable contiguous {dtype.__name__} array of at least {start + count}")
    return array[start : start + count]
