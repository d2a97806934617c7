"""A device as plain MLIR: cores become functions, buffers globals, and lock and stream ops calls of intrinsics."""

from xdsl.dialects.builtin import (
    FunctionType,
    IndexType,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnregisteredOp,
)
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.traits import is_side_effect_free

from aiekit.cores.intrinsics import EXPANSIONS, CoreTarget, Expansion, core_target, new_op
from aiekit.cores.symbols import buffer_name, core_function_name, local_lock_id
from aiekit.dialects.aie.core import QUEUE_OPS, CoreOp
from aiekit.dialects.aie.device import DeviceOp, EndOp
from aiekit.dialects.aie.memory import BufferOp, LockOp
from aiekit.dialects.base import error_at, int_attr, note_at, ops_of, walk
from aiekit.dialects.scope import Scope, symbol_name
from aiekit.hardware.kinds import Tile

_BUFFER_ALIGNMENT = 32
_SCOPED_OPS = ("memref.global", "func.func")


def _positions(device: DeviceOp) -> dict[Operation | Block, int]:
    return {op: at for at, op in enumerate(device.block.ops)}


def _insert_before(op: Operation, *new: Operation) -> None:
    assert op.parent is not None
    op.parent.insert_ops_before(new, op)


def localize_locks(device: DeviceOp) -> None:
    """In each core, put the id by which it knows a lock in the place of the lock."""
    order = _positions(device)
    for core in ops_of(device.block, CoreOp):
        uses: dict[LockOp, list[tuple[Operation, int]]] = {}
        for op in walk(core):
            for at, operand in enumerate(op.operands):
                if isinstance(operand.owner, LockOp):
                    uses.setdefault(operand.owner, []).append((op, at))
        first = core.body.blocks[0].first_op
        assert first is not None
        for lock in sorted(uses, key=lambda lock: (-order.get(lock.tile.owner, 0), order.get(lock, 0))):
            number = IntegerAttr(local_lock_id(device.hardware, core, lock, uses[lock][0][0]), IndexType())
            constant = new_op("arith.constant", lock, [], [number.type], value=number)
            _insert_before(first, constant)
            for user, at in uses[lock]:
                user.operands[at] = constant.results[0]


def _in_default_space(type_: Attribute) -> Attribute:
    return MemRefType(type_.element_type, type_.shape, type_.layout) if isinstance(type_, MemRefType) else type_


def normalize_address_spaces(device: DeviceOp) -> None:
    """A core has one address space."""
    for op in walk(device):
        arguments = (argument for region in op.regions for block in region.blocks for argument in block.args)
        for value in (*op.results, *arguments):
            if (plain := _in_default_space(value.type)) != value.type:
                Rewriter.replace_value_with_new_type(value, plain)
        if op.name == "memref.global":
            op.properties["type"] = _in_default_space(op.properties["type"])
        elif isinstance(signature := op.properties.get("function_type"), FunctionType):
            sides = ([_in_default_space(type_) for type_ in side] for side in (signature.inputs, signature.outputs))
            op.properties["function_type"] = FunctionType.from_lists(*sides)


def lower_to_standard(module: ModuleOp, device: DeviceOp, column: int, row: int) -> None:
    """Replace the module's devices by the code of one of them: all its cores, or those in a column or row (not -1)."""

    def is_chosen(tile: Tile) -> bool:
        return column in (-1, tile.col) and row in (-1, tile.row)

    target = core_target(device.hardware.architecture, device)
    localize_locks(device)
    order = _positions(device)
    cores = [core for core in ops_of(device.block, CoreOp) if is_chosen(core.position)]
    kept = [op for name in _SCOPED_OPS for op in device.block.ops if op.name == name]
    for holder in (*kept, *cores):
        for op in list(walk(holder)):
            _lower_op(op, target, order)
    head = [_global_of(buffer, is_chosen(buffer.position)) for buffer in reversed(ops_of(device.block, BufferOp))]
    head += _declarations(target, device, {*map(symbol_name, (*module.ops, *kept))})
    for op in kept:
        op.detach()
    block = module.body.block
    assert block.first_op is not None
    _insert_before(block.first_op, *head)
    _insert_before(device, *kept, *map(_function_of, reversed(cores)))
    module.attributes["llvm.target_triple"] = StringAttr(target.triple)
    if "dlti.dl_spec" in device.attributes:
        module.attributes["dlti.dl_spec"] = device.attributes["dlti.dl_spec"]
    for each in ops_of(block, DeviceOp):
        block.erase_op(each, safe_erase=False)
    Scope(module).refuse_repeated_symbols()


def _lower_op(op: Operation, target: CoreTarget, order: dict[Operation | Block, int]) -> None:
    for at in sorted(range(len(op.operands)), key=lambda at: order.get(op.operands[at].owner, 0)):
        op.operands[at] = _local(op.operands[at], op, order)
    if op.name in EXPANSIONS:
        expansion = Expansion(op, target)
        Rewriter.replace_op(op, expansion.ops, expansion.results)
    elif isinstance(op, EndOp):
        Rewriter.replace_op(op, new_op("func.return", op))
    elif isinstance(op, UnregisteredOp) and op.op_name.data.startswith("aievec"):
        raise error_at(op, f"{op.op_name.data} is not supported: use the vector dialect, or an external kernel")
    elif op.name in QUEUE_OPS:
        raise error_at(op, f"{op.name} has no form in the standard dialects: use translate --aie-generate-core-ir")
    elif op.name.startswith(("aie.", "aiex.")) and not op.successors:
        raise error_at(op, f"{op.name} must be lowered before the cores are")


def _local(value: SSAValue, user: Operation, device_ops: dict[Operation | Block, int]) -> SSAValue:
    """A value of the device made anew before its user, which is leaving the device."""
    if not isinstance(value, OpResult) or value.op not in device_ops:
        return value
    owner = value.op
    if isinstance(owner, BufferOp):
        made = new_op("memref.get_global", owner, [], [value.type], name=SymbolRefAttr(buffer_name(owner)))
        alignment = int_attr(_BUFFER_ALIGNMENT)
        _insert_before(
            user, made, new_op("memref.assume_alignment", owner, made.results, [value.type], alignment=alignment)
        )
        return made.results[0]
    if owner.regions or owner.name.startswith("aie") or not is_side_effect_free(owner):
        raise error_at(user, f"a core cannot use the result of {owner.name}", note_at(owner, "which is here"))
    copy = owner.clone({operand: _local(operand, user, device_ops) for operand in owner.operands})
    _insert_before(user, copy)
    return copy.results[value.index]


def _global_of(buffer: BufferOp, initialised: bool) -> Operation:
    """Only the core that owns a buffer carries its initial value."""
    name, type_ = StringAttr(buffer_name(buffer)), buffer.result.type
    made = new_op("memref.global", buffer, sym_name=name, sym_visibility=StringAttr("public"), type=type_)
    if initialised and buffer.initial_value is not None:
        made.properties["initial_value"] = buffer.initial_value
    return made


def _declarations(target: CoreTarget, origin: Operation, declared: set[str | None]) -> list[Operation]:
    return [
        _function(
            origin, name, FunctionType.from_lists(parameters, results), Region(), sym_visibility=StringAttr("private")
        )
        for name, parameters, results in target.intrinsics.values()
        if name not in declared
    ]


def _function_of(core: CoreOp) -> Operation:
    body = Region()
    core.body.move_blocks(body)
    return _function(core, core_function_name(core), FunctionType.from_lists([], []), body)


def _function(origin: Operation, name: str, signature: FunctionType, body: Region, **more: Attribute) -> Operation:
    return new_op("func.func", origin, [], [], [body], sym_name=StringAttr(name), function_type=signature, **more)
