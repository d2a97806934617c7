"""The ops that spell out their own commands: register writes, polls, patches, resets and the scratchpad's."""

from typing import TYPE_CHECKING, Any

from xdsl.ir import Operation

from aiekit.commands import WORD_MASK, BlockWrite, CreateScratchpad, Write, pack_words
from aiekit.control.npu_ops import READERS, absolute_address, patch_of
from aiekit.control.sequence.values import View, wrong_value
from aiekit.dialects.aie.memory import LockOp
from aiekit.dialects.aiex.npu import NpuAddressPatchOp, NpuWriteRTPOp
from aiekit.dialects.base import AieOp, error_at, location_of

if TYPE_CHECKING:
    from aiekit.control.sequence.interpreter import Run
    from aiekit.dialects.aiex.resets import SetLockOp


def _command(run: Run, op: AieOp) -> None:
    op.check(run.site.scope)
    command = READERS[op.name](op, run.site.scope, run.values.number)
    if isinstance(command, CreateScratchpad):
        run.stream.create_scratchpad(command, first=run.sequence is not run.outermost)
    else:
        run.add(command, op)


def _write_parameter(run: Run, op: NpuWriteRTPOp) -> None:
    address = absolute_address(op, op.integer("index"), run.site.scope)
    run.stream.commands.append(Write(address, run.values.number(op.operands[0], op) & WORD_MASK, location_of(op)))


def _write_values(run: Run, op: Operation) -> None:
    address, *words = (run.values.number(operand, op) & WORD_MASK for operand in op.operands)
    run.add(BlockWrite(address, pack_words(*words), location_of(op)), op)


def _patch(run: Run, op: NpuAddressPatchOp) -> None:
    """In a sequence that another runs, an argument's number is that of the buffer that the caller passed for it."""
    op.check(run.site.scope)
    number, arguments = op.integer("arg_idx"), run.sequence.block.args
    view = View(number)
    if op.buffer is not None:
        view = run.values.view(op.buffer, op)
    elif run.sequence is not run.outermost and 0 <= number < len(arguments):
        view = run.values.view(arguments[number], op)
    run.stream.commands.append(patch_of(op, run.values.number, view.argument(op), view.offset))


def _reset(run: Run, op: Any) -> None:
    from aiekit.control.resets import reset_commands

    for command in reset_commands(op, run.site.scope):
        run.add(command, op)


def _set_lock(run: Run, op: SetLockOp) -> None:
    from aiekit.control.resets import lock_write

    op.check(run.site.scope)
    lock = run.values.of(op.operands[0])
    if not isinstance(lock, LockOp):
        raise wrong_value(op, "an aie.lock", lock)
    value = op.value if isinstance(op.value, int) else run.values.number(op.value, op)
    run.stream.commands.append(lock_write(op, lock, value, run.site.hardware))


def _guard(run: Run, op: Any) -> None:
    op.check_value(run.values.number(op.operands[0], op))


def _refuse_sync(run: Run, op: Operation) -> None:
    raise error_at(op, "the module declares no aiex.scratchpad_parameter to send")


HANDLERS = {
    **{name: _command for name in READERS if name != "aiex.npu.load_pdi"},
    "aiex.npu.address_patch": _patch,
    "aiex.npu.rtp_write": _write_parameter,
    "aiex.npu.blockwrite_values": _write_values,
    "aiex.npu.assert_bd_field": _guard,
    "aiex.npu.assert_bd_divisible": _guard,
    "aiex.dma_channel_reset": _reset,
    "aiex.dma_channel_reset_for": _reset,
    "aiex.core_reset": _reset,
    "aiex.set_lock": _set_lock,
    "aiex.sync_scratchpad_parameters_from_host": _refuse_sync,
}
