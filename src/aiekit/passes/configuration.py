"""What the passes that write a device's configuration into a runtime sequence share."""

from collections.abc import Iterable
from itertools import chain, count

from xdsl.dialects.builtin import UnitAttr

from aiekit.commands import Command, ControlPacket
from aiekit.control.npu_ops import ops_for
from aiekit.control.packets.outputs import own_configure
from aiekit.control.payloads import Payloads
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import located, replace
from aiekit.dialects.construct import insert
from aiekit.dialects.scope import Scope
from aiekit.formats.control_packets import split


def legal(commands: Iterable[Command]) -> Iterable[Command]:
    """The commands, with long packets cut to size."""
    return (
        part for command in commands for part in (split(command) if isinstance(command, ControlPacket) else (command,))
    )


def insert_configuration(device: DeviceOp, commands: Iterable[Command]) -> None:
    """Put the commands where the device first configures itself, or else in a new sequence, `@configure`."""
    first, site = device.block.first_op, own_configure(device)
    assert first is not None
    if site is None:
        taken = Scope(device).symbols
        name = next(name for name in chain(["configure"], (f"configure{n}" for n in count())) if name not in taken)
        sequence = located(RuntimeSequenceOp.make(name), device)
        if name != "configure":
            sequence.attributes["aie.generated_configure"] = UnitAttr()
        device.block.insert_op_before(sequence, first)
        insert(ops_for(commands, Payloads(sequence, "config_blockwrite_data_", share=False)), sequence.block)
    else:
        body = [block.detach_op(op) for block in site.body.blocks for op in list(block.ops)]
        replace(site, [*ops_for(commands, Payloads(first, "config_blockwrite_data_", share=False)), *body])
