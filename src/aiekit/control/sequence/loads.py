"""Loading another configuration, and running its sequence."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from xdsl.ir import Operation

from aiekit.commands import AddressPatch, BlockWrite, Command, LoadPdi
from aiekit.control.sequence.limits import BYTES_PER_STEP
from aiekit.control.sequence.values import View
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex.loading import ConfigureOp, NpuLoadPdiOp, NpuWriteTeardownOp, RunOp, referenced_device
from aiekit.dialects.base import AieOp, error_at, location_of, note_at, ops_of
from aiekit.dialects.scope import Scope

if TYPE_CHECKING:
    from aiekit.control.sequence.interpreter import Run
    from aiekit.dialects.aie.sequence import RuntimeSequenceOp


def pdi_numbers(module: Scope) -> dict[DeviceOp, int]:
    """aiecc numbers the devices from 1, in text order."""
    return {device: number for number, device in enumerate(ops_of(module.op.regions[0].block, DeviceOp), 1)}


def _pdi_number(op: AieOp, attribute: str, scope: Scope) -> int:
    device = referenced_device(op, attribute, scope)
    assert scope.outer is not None
    return scope.outer.memo(pdi_numbers)[device]


def _resident_buffers(module: Scope) -> list[Operation]:
    if all(op.name != "memref.global" for op in module.symbols.values()):
        return []
    return [op for device in module.memo(pdi_numbers) for op in device.block.ops if "resident" in op.properties]


def _check_nothing_resident(op: Operation, scope: Scope) -> None:
    for buffer in scope.outer.memo(_resident_buffers) if scope.outer else ():
        message = "this load resets the array, which loses resident data: use npu.write_teardown and npu.write_config"
        raise error_at(op, message, note_at(buffer, "this buffer is 'resident'"))


def _load(run: Run, op: NpuLoadPdiOp) -> None:
    from aiekit.control.npu_ops import load_of

    if run.stream.commands:
        _check_nothing_resident(op, run.site.scope)
    command = load_of(op)
    if op.device_ref is not None:
        command.id = _pdi_number(op, "device_ref", run.site.scope)
    elif "ref" in op.attributes:
        # The name that some designs of 2025 have. aiecc does not number it, so its id stays as written.
        command.device = referenced_device(op, "ref", run.site.scope).sym_name
    run.stream.load(command)


def _configure(run: Run, op: ConfigureOp) -> None:
    _check_nothing_resident(op, run.site.scope)
    number, mode = _pdi_number(op, "symbol", run.site.scope), op.optional_integer("expand_mode")
    run.stream.load(LoadPdi(number, op.text("symbol"), location=location_of(op), expand_mode=mode))
    if (block := op.regions[0].first_block) is not None:
        run.execute(block)


def _call(run: Run, op: RunOp) -> None:
    calls = run.program.calls
    calls.cost(run.outermost)
    callee, arguments = calls.callee(op), [run.values.of(operand) for operand in op.operands]
    if _stands_alone(run, op, callee, arguments):
        alone = run.program.run_of(callee)
        if alone.stream.leaves_nothing:
            run.charge(alone.steps, op)
            run.stream.commands += _rebased(alone.stream.commands, arguments)
            return
    caller, site = run.sequence, run.site
    run.sequence, run.site = callee, run.program.sites.of(callee.parent_op())
    run.values.bind(callee.block.args, arguments)
    run.execute(callee.block)
    run.sequence, run.site = caller, site


def _stands_alone(run: Run, op: RunOp, callee: RuntimeSequenceOp, arguments: Sequence[Any]) -> bool:
    """Whether the callee has a fresh array to itself, and so gives the commands that it gives on its own.

    A model runs a few sequences hundreds of times, each on other parts of its buffers.
    """
    configure = op.parent_op()
    assert configure is not None
    is_last = configure.next_op is None and configure.parent is run.outermost.block
    return (
        run.REUSES_CALLS
        and op.next_op is None
        and (is_last or isinstance(configure.next_op, ConfigureOp))
        and run.stream.is_fresh
        and run.program.calls.cost(callee).depth == 0
        and all(isinstance(view, View) and view.is_plain_argument for view in arguments)
    )


def _rebased(commands: list[Command], views: Sequence[View]) -> list[Command]:
    """The commands with their patches pointed at the caller's buffers."""
    places: dict[int, Any] = dict(enumerate(views))
    return [
        AddressPatch(command.address, view.root, view.offset + command.offset, command.location)
        if type(command) is AddressPatch and (view := places.get(command.argument))
        else command
        for command in commands
    ]


def _write_configuration(run: Run, op: AieOp) -> None:
    from aiekit.control.configuration import configure, teardown

    op.check(run.site.scope)
    device = referenced_device(op, "device_ref", run.site.scope)
    written = (teardown if isinstance(op, NpuWriteTeardownOp) else run.program.configuration or configure)(device)
    size = sum(len(command.data) for command in written if isinstance(command, BlockWrite))
    run.charge(len(written) + size // BYTES_PER_STEP, op)
    run.stream.catch_up()
    run.stream.commands += written


HANDLERS = {
    "aiex.npu.load_pdi": _load,
    "aiex.configure": _configure,
    "aiex.run": _call,
    "aiex.npu.write_config": _write_configuration,
    "aiex.npu.write_teardown": _write_configuration,
}
