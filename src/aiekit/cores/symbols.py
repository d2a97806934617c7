"""What a core's code names: functions and globals, and the buffers and locks in its reach."""

from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Operation

from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.memory import BufferOp, LockOp
from aiekit.dialects.base import error_at, note_at
from aiekit.dialects.scope import Scope
from aiekit.hardware.devices import Device


def core_function_name(core: CoreOp) -> str:
    return "core_{}_{}".format(*core.position)


def referenced(scope: Scope, op: Operation, field: str, kind: str) -> Operation:
    """The op of some kind that a property of `op` names."""
    reference = op.properties.get(field)
    found = scope.symbols.get(reference.root_reference.data) if isinstance(reference, SymbolRefAttr) else None
    if found is None or found.name != kind:
        raise error_at(op, f"{reference} is not a {kind} of this device")
    return found


def callee_of(scope: Scope, call: Operation) -> Operation:
    return referenced(scope, call, "callee", "func.func")


def has_body(function: Operation) -> bool:
    return function.regions[0].first_block is not None


def buffer_name(buffer: BufferOp) -> str:
    if buffer.sym_name is None:
        raise error_at(buffer, "this buffer has no sym_name yet: run --aie-assign-buffer-addresses first")
    return buffer.sym_name.data


def check_reach(hardware: Device, core: CoreOp, used: BufferOp | LockOp, user: Operation) -> None:
    if not hardware.reaches(core.position, used.position):
        noun = used.name.removeprefix("aie.")
        message = f"the core of tile {core.position} cannot reach a {noun} of tile {used.position}"
        raise error_at(user, message, note_at(used, f"the {noun} is here"))


def local_lock_id(hardware: Device, core: CoreOp, lock: LockOp, user: Operation) -> int:
    """The number by which a core knows a lock."""
    check_reach(hardware, core, lock, user)
    return (hardware.lock_base(core.position, lock.position) or 0) + lock.assigned_id()
