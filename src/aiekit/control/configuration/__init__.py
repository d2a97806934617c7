"""A routed device as the register writes that set it up, starting from a reset array.

The order is that of AMD's driver: programs, locks, buffers, DMAs, switches, and last the cores' enable bits.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from xdsl.ir import Operation

from aiekit.commands import BlockWrite, Command, MaskWrite, Write
from aiekit.control.configuration import cores, dma, memory, switches
from aiekit.control.configuration.cores import Programs, elf_programs
from aiekit.diagnostics import warn
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.memory import BufferOp, LockOp
from aiekit.dialects.aie.tiles import TileOp
from aiekit.dialects.base import error_at, location_of, ops_of, walk

__all__ = ["Programs", "cdo_contents", "configure", "elf_programs", "teardown"]

_FLOWS = ("aie.flow", "aie.packet_flow")
# Ops that have no registers of their own, each with the pass that turns it into ops that do.
_LOWERED_BY = {
    **dict.fromkeys(_FLOWS, "--aie-create-pathfinder-flows"),
    "aie.objectfifo": "--aie-objectFifo-stateful-transform",
    "aie.cascade_flow": "--aie-lower-cascade-flows",
}


class _Parts(NamedTuple):
    """The three parts, named as their CDO files are."""

    elfs: list[Command]
    init: list[Command]
    enable: list[Command]


def _parts(device: DeviceOp, programs: Programs | None = None, *, overlay: bool = True) -> _Parts:
    hardware = device.hardware
    if not hardware.is_npu:
        raise error_at(device, f"only an NPU's configuration can be written, and {hardware.name} is not one")
    _warn_of_unlowered(device)
    running = cores.cores_in_tile_order(device)
    storage = list(_storage(device))
    init = [
        *cores.restart(running, hardware),
        *memory.lock_values((op for op in storage if isinstance(op, LockOp)), hardware),
        *memory.buffer_contents((op for op in storage if isinstance(op, BufferOp)), hardware),
        *dma.programs(device),
        *switches.settings(device, overlay),
    ]
    return _Parts([*cores.load(running, programs or {}, hardware)], init, [*cores.enable(running, hardware)])


def configure(device: DeviceOp, programs: Programs | None = None, *, overlay: bool = True) -> list[Command]:
    """The whole configuration, as a transaction has it.

    A core that `programs` leaves out is reset and enabled with whatever its program memory holds.
    Without `overlay`, the switch settings of the control packet overlay are taken to be there already.
    """
    parts = _parts(device, programs, overlay=overlay)
    return _join_blocks(_unmasked(command) for part in parts for command in part)


def cdo_contents(
    device: DeviceOp, programs: Programs | None = None, *, unified: bool = False, enable: bool = True
) -> dict[str, list[Command]]:
    """The commands of each CDO file, by the file's name, in the order that they load."""
    parts = _parts(device, programs)._asdict()
    if not enable:
        del parts["enable"]
    if unified:
        return {f"{device.sym_name}_aie_cdo.bin": [command for part in parts.values() for command in part]}
    return {f"{device.sym_name}_aie_cdo_{name}.bin": part for name, part in parts.items()}


def teardown(device: DeviceOp) -> list[Command]:
    """What stops a configured device, so that another can be written with no reset of the array between."""
    return [
        *cores.disable(cores.cores_in_tile_order(device), device.hardware),
        *dma.channel_resets(device),
        *switches.disconnections(device),
    ]


def _warn_of_unlowered(device: DeviceOp) -> None:
    present = {op.name: op for op in device.block.ops}
    for name, lowering in _LOWERED_BY.items():
        # Flows may stay in the text beside the switch settings that carry them.
        if name in present and not (name in _FLOWS and "aie.switchbox" in present):
            warn(f"{name} is left out of the configuration: run {lowering} first", location_of(present[name]))


def _storage(device: DeviceOp) -> Iterator[Operation]:
    """Locks and buffers in text order. Some lie inside DMAs or cores, and only those are searched."""
    holders = set()
    for tile in ops_of(device.block, TileOp):
        for use in tile.result.uses:
            op: Operation | None = use.operation
            if type(op) in (LockOp, BufferOp):
                while op is not None and op.parent is not device.block:
                    op = op.parent_op()
                holders.add(op)
    for op in device.block.ops:
        if op in holders:
            yield from walk(op) if op.regions else (op,)


def _unmasked(command: Command) -> Command:
    """In a transaction, AMD's driver takes an empty mask for no mask."""
    if isinstance(command, MaskWrite) and not command.mask:
        return Write(command.address, command.value, command.location)
    return command


def _join_blocks(commands: Iterable[Command]) -> list[Command]:
    """Make one block write of those that follow each other in the list and in memory."""
    runs: list[list[Command]] = []
    end = None
    for command in commands:
        if isinstance(command, BlockWrite) and command.address == end:
            runs[-1].append(command)
        else:
            runs.append([command])
        end = command.address + len(command.data) if isinstance(command, BlockWrite) else None
    return [run[0] if len(run) == 1 else _joined([c for c in run if isinstance(c, BlockWrite)]) for run in runs]


def _joined(blocks: list[BlockWrite]) -> BlockWrite:
    return BlockWrite(blocks[0].address, b"".join(block.data for block in blocks), blocks[0].location)
