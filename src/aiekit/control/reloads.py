"""Replacing the load of a device's PDI by that device's own writes, which saves the firmware a large image.

A load is still needed to reset the array: that of an empty device, or of the overlay that carries control packets.
Firmware skips a load that repeats the one before, so there are two of each, used in turn.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp, StringAttr

from aiekit.array.overlay import OVERLAY_DEVICE
from aiekit.commands import Command, LoadPdi
from aiekit.control.configuration import Programs, configure
from aiekit.control.packets.whole_writes import as_packets
from aiekit.control.sequence.loads import pdi_numbers
from aiekit.diagnostics import AiekitError
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex.loading import ExpandMode
from aiekit.dialects.base import located, ops_of
from aiekit.dialects.scope import Scope

MOST_EXPANDED_BYTES = 1 << 30
_BYTES_A_COMMAND = 28


class LoadExpander:
    """Expands a module's loads, given in text order, and adds to the module the devices that they then name."""

    def __init__(self, module: ModuleOp, programs: Callable[[DeviceOp], Programs], default: ExpandMode) -> None:
        self.block = module.body.block
        self.programs = programs
        self.default = default
        self.devices = {device.sym_name: device for device in ops_of(self.block, DeviceOp)}
        self.turn = 1
        self.size = 0
        self._configurations: dict[tuple[DeviceOp, bool], tuple[list[Command], int]] = {}

    def expand(self, load: LoadPdi) -> list[Command] | None:
        """The load that resets the array, then the configuration; None for a load that stays as it is."""
        self.turn ^= 1
        mode = self.default if load.expand_mode is None else load.expand_mode
        if load.device is None or mode == ExpandMode.none:
            return None
        if mode not in tuple(ExpandMode):
            raise AiekitError(f"expand_mode is 0 (none), 1 (write32) or 2 (ctrlpkt), not {mode}", load.location)
        if load.device not in self.devices:
            raise AiekitError(f"@{load.device} is not a device", load.location)
        device, by_packets = self.devices[load.device], mode == ExpandMode.ctrlpkt
        if by_packets:
            reset = LoadPdi(0, self._overlay(load), location=load.location, expand_mode=ExpandMode.none)
        else:
            reset = replace(load, device=self._empty(device), expand_mode=ExpandMode.none)
        if (device, by_packets) not in self._configurations:
            writes = configure(device, self.programs(device), overlay=not by_packets)
            if by_packets:
                writes = [*as_packets(writes, device, before=configure(self.devices[OVERLAY_DEVICE]))]
            size = sum(_BYTES_A_COMMAND + len(getattr(write, "data", b"")) for write in writes)
            self._configurations[device, by_packets] = writes, size
        writes, size = self._configurations[device, by_packets]
        self.size += size
        if self.size > MOST_EXPANDED_BYTES:
            raise AiekitError(f"expanding these loads gives more than {MOST_EXPANDED_BYTES >> 20} MiB", load.location)
        return [reset, *writes]

    def expand_all(self, commands: Iterable[Command]) -> list[Command]:
        expanded: list[Command] = []
        for command in commands:
            replacement = self.expand(command) if isinstance(command, LoadPdi) else None
            expanded += replacement or (command,)
        return expanded

    def _empty(self, like: DeviceOp) -> str:
        name = f"empty_{self.turn}"
        # A user's device of that name will do only if it is empty too.
        while name in self.devices and self.devices[name].block.first_op is not self.devices[name].block.last_op:
            name += "_"
        if name not in self.devices:
            self.devices[name] = located(DeviceOp.make(like.hardware, name), like)
            assert self.block.first_op is not None
            self.block.insert_op_before(self.devices[name], self.block.first_op)
        return name

    def _overlay(self, load: LoadPdi) -> str:
        if OVERLAY_DEVICE not in self.devices:
            hint = "--aie-generate-column-control-overlay makes one with emit-standalone-overlay=true"
            raise AiekitError(f"loading by control packets needs the device @{OVERLAY_DEVICE}: {hint}", load.location)
        name = f"{OVERLAY_DEVICE}_copy" if self.turn else OVERLAY_DEVICE
        if name not in self.devices:
            self.devices[name] = copy = self.devices[OVERLAY_DEVICE].clone()
            copy.properties["sym_name"] = StringAttr(name)
            self.block.insert_op_after(copy, self.devices[OVERLAY_DEVICE])
        return name


def expand_loads(
    module: ModuleOp, sequences: Iterable[list[Command]], programs: Callable[[DeviceOp], Programs], default: ExpandMode
) -> list[list[Command]]:
    """Every sequence of the module, in text order, with its loads expanded.

    Devices are added to the module, so each load that names one is given that device's new number.
    """
    expander = LoadExpander(module, programs, default)
    expanded = [expander.expand_all(commands) for commands in sequences]
    numbers = {device.sym_name: number for device, number in pdi_numbers(Scope(module)).items()}
    return [
        [replace(c, id=numbers[c.device]) if isinstance(c, LoadPdi) and c.device in numbers else c for c in commands]
        for commands in expanded
    ]
