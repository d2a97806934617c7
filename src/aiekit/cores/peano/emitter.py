"""A core as LLVM IR for Peano: `core_<col>_<row>`, with buffers as external symbols that the linker script places.

The text keeps to what LLVM 19 reads. A memref is passed as a bare pointer. Loads and stores carry no alignment, as in
what aiecc gives Peano, so each is taken to be aligned to its type.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from llvmlite import ir
from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import Attribute, Operation

from aiekit.cores.intrinsics import EXPANSIONS, Expansion, core_target
from aiekit.cores.llvm.control import emit_region
from aiekit.cores.llvm.emitter import Emitter, Rule
from aiekit.cores.llvm.memory import Memory
from aiekit.cores.llvm.rules import STANDARD_RULES
from aiekit.cores.llvm.values import BYTE, POINTER, VOID, Type, UnsupportedError, Value, integer, setting, shape_of
from aiekit.cores.llvm.views import initial_bytes
from aiekit.cores.peano import queues
from aiekit.cores.symbols import (
    buffer_name,
    check_reach,
    core_function_name,
    has_body,
    local_lock_id,
)
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.memory import BufferOp, LockOp
from aiekit.dialects.scope import Scope, symbol_name


def peano_ir(scope: Scope, core: CoreOp) -> str:
    """The LLVM IR of a core of the device whose scope is given."""
    e = PeanoEmitter(scope, core)
    with e.lowering(core):
        e.define(core, e.declare(core_function_name(core), VOID, []), [], [])
    for callee, function in e.called:
        signature = setting(callee, "function_type")
        with e.lowering(callee):
            e.define(callee, function, signature.inputs.data, signature.outputs.data)
    return f"{e.module}\n"


def _lock(e: PeanoEmitter, op: Operation) -> Value:
    assert isinstance(op, LockOp)
    return integer(local_lock_id(e.scope.hardware, e.core, op, e.user))


def _intrinsic(e: PeanoEmitter, op: Operation) -> list[Value]:
    expansion = Expansion(op, e.target)
    try:
        for step in expansion.ops:
            e.emit(step)
        return [e[result] for result in expansion.results]
    finally:
        for step in expansion.ops:
            step.drop_all_references()


def _call(e: PeanoEmitter, op: Operation) -> list[Value]:
    name = setting(op, "callee").root_reference.data
    callee = e.scope.symbols.get(name)  # None for an intrinsic
    if callee is not None and has_body(callee):
        arguments = e.split(e.operands(op), op.operand_types)
    else:
        arguments = [_bare(e, op, at) for at in range(len(op.operands))]
    is_new, returned = name not in e.module.globals, e.part_types(op.result_types)
    function = e.declare(name, _returned(returned), [argument.type for argument in arguments])
    if is_new and callee is not None and has_body(callee):
        e.called.append((callee, function))
    result = e.builder.call(function, arguments)
    parts = [result] if len(returned) == 1 else [e.builder.extract_value(result, at) for at in range(len(returned))]
    return e.assemble(parts, op.result_types)


def _bare(e: PeanoEmitter, call: Operation, position: int) -> Value:
    """An argument as a kernel written in C takes it: of a memref, the address of its first element."""
    operand = call.operands[position]
    if isinstance(operand.type, VectorType) and len(shape_of(operand.type)) > 1:
        raise UnsupportedError("an external kernel takes only vectors of one dimension")
    if not isinstance(operand.type, MemRefType):
        return e[operand]
    memory = Memory(e, operand)
    return memory.address(memory.view.offset, integer(0))


def _returned(parts: Sequence[Type]) -> Type:
    return VOID if not parts else parts[0] if len(parts) == 1 else ir.LiteralStructType(parts)


class PeanoEmitter(Emitter):
    RULES: ClassVar[dict[str, Rule]] = {
        **STANDARD_RULES,
        **dict.fromkeys(EXPANSIONS, _intrinsic),
        "aie.lock": _lock,
        "aie.dma_push_queue": queues.push,
        "aie.dma_poll_for_queue_space": queues.poll,
        "func.call": _call,
    }

    def __init__(self, scope: Scope, core: CoreOp) -> None:
        super().__init__(scope, core)
        self.target = core_target(scope.hardware.architecture, core)
        self.module.triple = self.target.triple
        self.called: list[tuple[Operation, Value]] = []
        self._globals: dict[Operation, Value] = {}

    def define(self, op: Operation, function: Value, inputs: Sequence[Attribute], outputs: Sequence[Attribute]) -> None:
        entry, body = function.append_basic_block("entry"), function.append_basic_block("b")
        self.builder.position_at_end(entry)
        self.builder.branch(body)
        self.start(body)
        parts = self.split(emit_region(self, op.regions[0], self.assemble(function.args, inputs), outputs), outputs)
        if not parts:
            self.builder.ret_void()
            return
        result = parts[0]
        if len(parts) > 1:
            result = ir.Constant(function.ftype.return_type, None)
            for at, part in enumerate(parts):
                result = self.builder.insert_value(result, part, at)
        self.builder.ret(result)

    def storage(self, op: Operation, type_: MemRefType[Any], size: int) -> tuple[Value, Value]:
        if op.name == "memref.alloca":
            with self.builder.goto_entry_block():
                address = self.builder.alloca(ir.ArrayType(BYTE, size))
            address.align = self._alignment(op, size)
        else:
            address = self._globals.get(op) or self._global(op, size)
        # llvmlite would give these a typed pointer, which LLVM no longer has.
        address.type = POINTER
        return address, integer(0)

    def _global(self, op: Operation, size: int) -> Value:
        name, content = symbol_name(op), None
        if isinstance(op, BufferOp):
            check_reach(self.scope.hardware, self.core, op, self.user)
            name = buffer_name(op)
        else:
            content = initial_bytes(op, size)
        name = self.linkable(name)
        if name in self.module.globals or name.startswith("llvm."):
            raise UnsupportedError(f"the name {name} is already in use")
        variable = self._globals[op] = ir.GlobalVariable(self.module, ir.ArrayType(BYTE, size), name)
        variable.global_constant = setting(op, "constant") is not None
        if content is not None:
            variable.initializer = ir.Constant(variable.value_type, bytearray(content) if any(content) else None)
            variable.align = self._alignment(op, size)
            if getattr(setting(op, "sym_visibility"), "data", None) == "private":
                variable.linkage = "private"
        return variable

    def _alignment(self, op: Operation, size: int) -> int:
        """Enough for the widest vector that fits, or what the op asks for."""
        asked = setting(op, "alignment")
        alignment = min(self.target.stack_alignment, 1 << max(size, 1).bit_length() - 1)
        if asked is not None and (asked.value.data.bit_count() != 1 or not 0 < asked.value.data <= 1 << 16):
            raise UnsupportedError("its alignment must be a power of two, up to 65536")
        return alignment if asked is None else max(alignment, int(asked.value.data))
