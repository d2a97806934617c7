"""Goes through a runtime sequence op by op, as the host would, and adds each op's commands to a stream."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from xdsl.ir import Block, Operation
from xdsl.traits import NoMemoryEffect

from aiekit.commands import BlockWrite, Command, LoadPdi, Write
from aiekit.control.sequence import flow, tasks, transfers
from aiekit.control.sequence.calls import MAX_STEPS, Sites, too_long
from aiekit.control.sequence.ids import Tokens
from aiekit.control.sequence.stream import Stream
from aiekit.control.sequence.values import RULES, VIEWS, Values, View, wrong_value
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.memory import LockOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import AieOp, error_at, location_of, ops_of

if TYPE_CHECKING:
    from aiekit.dialects.aiex import loading, npu

# Blocks that are being run at once, counting loops, branches and calls.
MAX_NESTING = 160
# A block write counts as one more operation for each so many bytes.
_BYTES_PER_STEP = 256

Configuration = Callable[[DeviceOp], list[Command]]


class Run:
    def __init__(self, sites: Sites, sequence: RuntimeSequenceOp, configuration: Configuration | None) -> None:
        self.sites = sites
        self.configuration = configuration
        self.sequence = self.outermost = sequence
        self.site = sites.of(sequence.parent_op())
        self.values = Values()
        self.stream = Stream()
        self.tokens = Tokens()
        self.spare_ids = transfers.SpareIds()
        self.steps = 0
        self.nesting = 0

    def execute(self, block: Block) -> None:
        owner, op, steps = block.parent_op(), block.first_op, 1
        assert owner is not None
        if block.next_block is not None:
            raise error_at(owner, "a sequence cannot branch between blocks: use scf.for and scf.if")
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise error_at(owner, f"loops, branches and calls nest more than {MAX_NESTING} deep")
        handler_of = _HANDLERS.get
        while op is not None:
            handler_of(op.name, _other)(self, op)
            op = op.next_op
            steps += 1
        self.nesting -= 1
        self.charge(steps, owner)

    def charge(self, steps: int, op: Operation) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise too_long(op)

    def add(self, command: Command, op: Operation) -> None:
        if isinstance(command, BlockWrite):
            self.charge(len(command.data) // _BYTES_PER_STEP, op)
        self.stream.add(command, self.site)


def _nothing(run: Run, op: Operation) -> None:
    pass


def _derive(run: Run, op: Operation) -> None:
    run.values.derive(op)


def _view(run: Run, op: Operation) -> None:
    run.values.derive(op)
    # MLIR-AIE merges two loads only where no op at all stands between them.
    run.stream.last_load = None


def _other(run: Run, op: Operation) -> None:
    if op.regions or not op.has_trait(NoMemoryEffect, value_if_unregistered=False):
        raise error_at(op, f"'{op.name}' cannot be part of an instruction stream")
    run.values.derive(op)


def _read(run: Run, op: AieOp) -> Any:
    from aiekit.control.npu_ops import READERS

    op.check(run.site.scope)
    return READERS[op.name](op, run.site.scope, run.values.number)


def _command(run: Run, op: AieOp) -> None:
    run.add(_read(run, op), op)


def _create_scratchpad(run: Run, op: AieOp) -> None:
    run.stream.create_scratchpad(_read(run, op), first=run.sequence is not run.outermost)


def _write_parameter(run: Run, op: npu.NpuWriteRTPOp) -> None:
    from aiekit.control.npu_ops import WORD, absolute_address

    address = absolute_address(op, op.integer("index"), run.site.scope)
    run.stream.commands.append(Write(address, run.values.number(op.operands[0], op) & WORD, location_of(op)))


def _write_values(run: Run, op: Operation) -> None:
    address, *words = (run.values.number(operand, op) % (1 << 32) for operand in op.operands)
    run.add(BlockWrite(address, b"".join(word.to_bytes(4, "little") for word in words), location_of(op)), op)


def _patch(run: Run, op: npu.NpuAddressPatchOp) -> None:
    """In a sequence that another runs, an argument's number is that of the buffer that the caller passed for it."""
    from aiekit.control.npu_ops import patch_of

    op.check(run.site.scope)
    number, arguments = op.integer("arg_idx"), run.sequence.block.args
    view = View(number)
    if op.buffer is not None:
        view = run.values.view(op.buffer, op)
    elif run.sequence is not run.outermost and 0 <= number < len(arguments):
        view = run.values.view(arguments[number], op)
    if not isinstance(view.root, int):
        raise error_at(op, "only an argument of the sequence has an address that the host patches in")
    run.stream.commands.append(patch_of(op, run.values.number, view.root, view.offset))


def _pdi_number(run: Run, device: DeviceOp) -> int:
    """aiecc numbers the devices from 1, in text order."""
    module = run.site.scope.outer
    assert module is not None
    return module.memo(_pdi_numbers)[id(device)]


def _pdi_numbers(module: Any) -> dict[int, int]:
    return {id(device): number for number, device in enumerate(ops_of(module.op.regions[0].block, DeviceOp), 1)}


def _load(run: Run, op: loading.NpuLoadPdiOp) -> None:
    from aiekit.dialects.aiex.loading import referenced_device

    command = _read(run, op)
    if op.device_ref is not None:
        command.id = _pdi_number(run, referenced_device(op, "device_ref", run.site.scope))
    run.stream.load(command)


def _configure(run: Run, op: loading.ConfigureOp) -> None:
    from aiekit.dialects.aiex.loading import referenced_device

    device, mode = referenced_device(op, "symbol", run.site.scope), op.optional_integer("expand_mode")
    run.stream.load(LoadPdi(_pdi_number(run, device), device.sym_name, location=location_of(op), expand_mode=mode))
    if (block := op.regions[0].first_block) is not None:
        run.execute(block)


def _call(run: Run, op: loading.RunOp) -> None:
    run.sites.check_calls(run.outermost)
    caller, site = run.sequence, run.site
    run.sequence = callee = run.sites.callee(op, site)
    run.site = run.sites.of(callee.parent_op())
    run.values.bind(callee.block.args, [run.values.of(operand) for operand in op.operands])
    run.execute(callee.block)
    run.sequence, run.site = caller, site


def _write_configuration(run: Run, op: AieOp) -> None:
    from aiekit.control.configuration import configure, teardown
    from aiekit.dialects.aiex.loading import referenced_device

    op.check(run.site.scope)
    device = referenced_device(op, "device_ref", run.site.scope)
    written = (teardown if op.name.endswith("teardown") else run.configuration or configure)(device)
    run.charge(
        len(written) + sum(len(each.data) for each in written if isinstance(each, BlockWrite)) // _BYTES_PER_STEP, op
    )
    run.stream.commands += written


def _reset(run: Run, op: Any) -> None:
    from aiekit.control.resets import reset_commands

    for command in reset_commands(op, run.site.scope):
        run.add(command, op)


def _set_lock(run: Run, op: AieOp) -> None:
    from aiekit.control.resets import lock_write

    op.check(run.site.scope)
    lock = run.values.of(op.operands[0])
    if not isinstance(lock, LockOp):
        raise wrong_value(op, "an aie.lock", lock)
    value = op.integer("value") if len(op.operands) == 1 else run.values.number(op.operands[1], op)
    run.stream.commands.append(lock_write(op, lock, value, run.site.hardware))


def _guard(run: Run, op: Any) -> None:
    op.check_value(run.values.number(op.operands[0], op))


def _refuse_pool(run: Run, op: Operation) -> None:
    raise error_at(op, "descriptor ids that are chosen at run time are not supported")


def _refuse_trace(run: Run, op: Operation) -> None:
    raise error_at(op, "this device has no aie.trace of the name that this starts")


def _named(prefix: str, names: str, handler: Callable[[Run, Any], None]) -> dict[str, Callable[[Run, Any], None]]:
    return {prefix + name: handler for name in names.split()}


_HANDLERS: dict[str, Callable[[Run, Any], None]] = {
    **dict.fromkeys(RULES, _derive),
    **dict.fromkeys(VIEWS, _view),
    **flow.HANDLERS,
    # A constant is read when it is first used.
    **dict.fromkeys(("arith.constant", "memref.get_global", "aie.end", *flow.TERMINATORS), _nothing),
    "aiex.dma_configure_task_for": tasks.configure_for,
    "aiex.dma_configure_task": tasks.configure,
    **_named("aiex.dma_start_bd_", "chain chain_for", tasks.start_chain),
    "aiex.dma_start_task": tasks.start,
    "aiex.dma_await_task": tasks.wait,
    "aiex.dma_free_task": tasks.free,
    "aiex.npu.dma_memcpy_nd": transfers.transfer,
    "aiex.npu.dma_wait": transfers.wait,
    "aiex.npu.writebd": transfers.write_descriptor,
    "aiex.npu.push_queue": transfers.push_queue,
    **_named("aiex.npu.", "write32 maskwrite32 maskpoll blockwrite sync preempt update_from_scratchpad", _command),
    "aiex.control_packet": _command,
    "aiex.npu.create_scratchpad": _create_scratchpad,
    "aiex.npu.rtp_write": _write_parameter,
    "aiex.npu.blockwrite_values": _write_values,
    "aiex.npu.address_patch": _patch,
    "aiex.npu.load_pdi": _load,
    "aiex.configure": _configure,
    "aiex.run": _call,
    **_named("aiex.npu.write_", "config teardown", _write_configuration),
    "aie.trace.host_config": _nothing,
    "aie.trace.start_config": _refuse_trace,
    **_named("aiex.", "dma_channel_reset dma_channel_reset_for core_reset", _reset),
    "aiex.set_lock": _set_lock,
    **_named("aiex.npu.assert_bd_", "field divisible", _guard),
    **_named("aiex.dma_bd_pool_", "pop push", _refuse_pool),
}
