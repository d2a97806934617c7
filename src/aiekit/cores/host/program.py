"""A core's host code, bound to its own buffers, locks, kernels and source lines.

Most cores of a design are copies of a few. Two whose ops correspond one to one have the same *form*; the first is
emitted, and the others take its code through that correspondence.
"""

from collections.abc import Hashable, Mapping
from hashlib import sha256

from xdsl.ir import Attribute, Block, Operation, SSAValue

from aiekit.cores.host.analysis import overlaps
from aiekit.cores.host.emitter import HostEmitter
from aiekit.cores.host.kernels import Kernel
from aiekit.cores.host.state import Stop, Storage
from aiekit.cores.llvm.values import setting
from aiekit.cores.llvm.views import initial_bytes, storage_bytes
from aiekit.cores.symbols import callee_of, check_reach, local_lock_id, referenced
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.memory import BufferOp, LockOp, UseLockOp
from aiekit.dialects.aie.queues import DmaPushQueueOp
from aiekit.dialects.aie.tiles import TileElement
from aiekit.dialects.base import error_at, location_of, walk
from aiekit.dialects.scope import Scope, symbol_name
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Tile

Lock = tuple[Tile, int]

# The property with which an op names another, and what that must be.
_REFERENCES = {"func.call": ("callee", "func.func"), "memref.get_global": ("name", "memref.global")}
_NOT_IN_FORM = frozenset({"sym_name", "callee", "name", "initial_value"})


class HostCompiler:
    """Makes programs of cores, indexing each device and emitting each form once."""

    def __init__(self) -> None:
        self._scopes: dict[Operation, Scope] = {}
        self._emitted: dict[Hashable, tuple[HostEmitter, str, list[Operation]]] = {}
        self._numbers: dict[Attribute, int] = {}
        self._numbers_by_id: dict[int, tuple[int, Attribute]] = {}

    def program(self, core: CoreOp) -> HostProgram:
        device = core.parent_op()
        assert device is not None
        scope = self._scopes.setdefault(device, Scope(device))
        if scope.hardware.is_aie1:
            raise error_at(
                core, f"the cores of {scope.hardware.name} cannot be simulated, unlike those of AIE2 and later"
            )
        ops = _ops_needed(scope, core)
        form = self._form(scope, ops)
        if form not in self._emitted:
            try:
                emitter = HostEmitter(scope, core, ops)
            except RecursionError:
                raise error_at(core, "this core's regions and calls nest too deep for the simulator") from None
            self._emitted[form] = emitter, str(emitter.module), ops
        emitter, text, originals = self._emitted[form]
        return HostProgram(scope, core, emitter, text, dict(zip(originals, ops)))

    def _form(self, scope: Scope, ops: list[Operation]) -> Hashable:
        """All that the emitted code depends on, with ops, blocks and values numbered as they come."""
        numbers: dict[Operation | Block | SSAValue | None, int] = {}
        form: list[Hashable] = [scope.hardware]
        for op in ops:
            named: list[Operation | Block | SSAValue | None] = [op, *op.results, *op.successors]
            attributes, labels = [*op.result_types], []
            if not isinstance(op, TileElement):
                named += (op.parent, *op.operands, _target(scope, op))
                settings = {**op.attributes, **op.properties}
                labels = [label for label in settings if label not in _NOT_IN_FORM]
                attributes += (settings[label] for label in labels)
            for region in op.regions:
                for block in region.blocks:
                    named += (block, *block.args)
                    attributes += block.arg_types
                named.append(None)
            links = [numbers.setdefault(each, len(numbers)) for each in named]
            form.append((op.name, *labels, *links, None, *map(self._number, attributes)))
        return *form, *((numbers[first], numbers[second]) for first, second in overlaps(ops))

    def _number(self, attribute: Attribute) -> int:
        """The same for equal attributes. Hashing one is slow, and the reader shares most."""
        known = self._numbers_by_id.get(id(attribute))
        if known is None:
            number = self._numbers.setdefault(attribute, len(self._numbers))
            known = self._numbers_by_id[id(attribute)] = number, attribute
        return known[0]


def _target(scope: Scope, op: Operation) -> Operation | None:
    return referenced(scope, op, *_REFERENCES[op.name]) if op.name in _REFERENCES else None


def _ops_needed(scope: Scope, core: CoreOp) -> list[Operation]:
    """The core, its ops, and those of the device that they use: buffers, locks, constants, globals and functions."""
    ops: list[Operation] = [core, *walk(core)]
    seen: set[Operation | Block | None] = {None, *ops}
    for op in ops:
        if not isinstance(op, TileElement):
            for used in (*(operand.owner for operand in op.operands), _target(scope, op)):
                if used not in seen and isinstance(used, Operation):
                    more = [used, *walk(used)]
                    ops += more
                    seen.update(more)
    return ops


class HostProgram:
    """`own` gives this core's op for each op of the core that was emitted."""

    def __init__(
        self, scope: Scope, core: CoreOp, emitted: HostEmitter, text: str, own: Mapping[Operation, Operation]
    ) -> None:
        hardware = scope.hardware
        self.tile, self.location = core.position, location_of(core)
        self.text, self.is_hot, self.words = text, emitted.is_hot, emitted.words
        self.sites = [site._replace(op=own[site.op]) for site in emitted.sites]
        self.buffer_words: dict[int, Storage] = {}
        self.lock_words: dict[int, int] = {}
        for word, original, user in emitted.parameters.values():
            if isinstance(op := own[original], LockOp):
                self.lock_words[word] = local_lock_id(hardware, core, op, own[user])
            else:
                self.buffer_words[word] = _storage(hardware, core, op, own[user])
        # By local id.
        self.reachable_locks: list[Lock | None] = [
            None if owner is None else (owner, number)
            for owner in hardware.memory_windows(self.tile)
            for number in range(hardware.limits(self.tile).locks)
        ]
        callees = {site.op: callee_of(scope, site.op) for site in self.sites if site.stop is Stop.KERNEL}
        self.kernel_at = {call: Kernel(symbol_name(callee) or "", callee) for call, callee in callees.items()}

    @property
    def buffers(self) -> list[Storage]:
        return list(self.buffer_words.values())

    def locks(self, released: bool) -> set[Lock]:
        """The locks that it may release, or else acquire. One that is chosen at run time may be any in its reach."""
        uses = (site.op for site in self.sites if isinstance(site.op, UseLockOp) and site.op.is_release == released)
        owners = {use.lock.owner for use in uses}
        named = {(owner.position, owner.assigned_id()) for owner in owners if isinstance(owner, LockOp)}
        return named if all(isinstance(owner, LockOp) for owner in owners) else {*filter(None, self.reachable_locks)}

    @property
    def pushes(self) -> list[DmaPushQueueOp]:
        return [site.op for site in self.sites if isinstance(site.op, DmaPushQueueOp)]

    @property
    def kernels(self) -> dict[str, Kernel]:
        return {kernel.name: kernel for kernel in self.kernel_at.values()}

    @property
    def tag(self) -> bytes:
        """Equal for two programs only if they do the same."""
        places = [(buffer.tile, buffer.address, buffer.initial) for buffer in self.buffers]
        kernels = [(name, str(setting(kernel.declaration, "function_type"))) for name, kernel in self.kernels.items()]
        stops = [self.kernel_at[site.op].name if site.stop is Stop.KERNEL else int(site.stop) for site in self.sites]
        pushes = [(push.place, push.word) for push in self.pushes]
        return sha256(repr((self.text, self.tile, places, self.lock_words, stops, kernels, pushes)).encode()).digest()


def _storage(hardware: Device, core: CoreOp, op: Operation, user: Operation) -> Storage:
    type_ = op.results[0].type if op.results else setting(op, "type")
    name, size = symbol_name(op) or op.name, storage_bytes(type_, op)
    if isinstance(op, BufferOp):
        check_reach(hardware, core, op, user)
        if not 0 <= op.assigned_address() <= hardware.limits(op.position).memory_bytes - size:
            raise error_at(op, "this buffer does not lie inside the memory of its tile")
        return Storage(name, op.position, op.assigned_address(), size, type_, b"", location_of(op))
    initial = initial_bytes(op, size)
    if initial is None:
        raise error_at(user, f"@{name} is defined in an object file, which the simulator does not read")
    return Storage(name, None, 0, size, type_, initial, location_of(op))
