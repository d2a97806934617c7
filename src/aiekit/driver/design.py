"""A design that has been read and laid out on the array, and the commands that follow from it."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from aiekit.array.pipeline import ArrayOptions, lower_array
from aiekit.control.sequence import Evaluator
from aiekit.diagnostics import AiekitError, Source
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.older import upgrade_design
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import location_of, ops_of
from aiekit.dialects.reader import read_module
from aiekit.dialects.verifier import verify

if TYPE_CHECKING:
    from aiekit.commands import Command
    from aiekit.control.packets.outputs import PacketOutputs
    from aiekit.driver.options import Options
    from aiekit.driver.programs import ProgramSource

T = TypeVar("T")


class Design:
    """The module with every resource of the array assigned."""

    def __init__(self, source: Source, options: Options) -> None:
        if options.expand_load_pdis and options.load_pdi_to_ctrl_pkt:
            raise AiekitError("--expand-load-pdis and --load-pdi-to-ctrl-pkt exclude each other")
        self.source, self.options = source, options
        self.module = read_module(source)
        upgrade_design(self.module)
        verify(self.module, sequences=False)
        if self.module.body.block.is_empty:
            raise AiekitError("there is no aie.device to compile", location_of(self.module))
        self.array = lower_array(
            self.module,
            ArrayOptions(
                placer=options.placer,
                placer_seed=options.sa_seed,
                cores_per_column=options.cores_per_col,
                alloc_scheme=options.alloc_scheme,
                dynamic_fifos=options.dynamic_objfifos,
                packet_switched_fifos=options.packet_sw_objfifos,
                control_overlay=options.generate_ctrl_pkt_overlay,
                standalone_overlay=options.load_pdi_to_ctrl_pkt,
            ),
        )

    @property
    def devices(self) -> dict[str, DeviceOp]:
        return {device.sym_name: device for device in ops_of(self.module.body.block, DeviceOp)}

    def device(self, name: str | None) -> DeviceOp:
        return _choose(self.devices, name, "main", "device", "the design")

    def sequence(self, device: DeviceOp, name: str | None) -> RuntimeSequenceOp:
        return _choose(sequences_of(device), name, None, "sequence", f"@{device.sym_name}")


def sequences_of(device: DeviceOp) -> dict[str, RuntimeSequenceOp]:
    return {op.text("sym_name") or "sequence": op for op in ops_of(device.block, RuntimeSequenceOp)}


def _choose(named: dict[str, T], name: str | None, usual: str | None, noun: str, owner: str) -> T:
    """The one of that name; or with no name, the only one or else the usual one."""
    if not name and len(named) == 1:
        return next(iter(named.values()))
    if (name or usual) in named:
        return named[name or usual or ""]
    listed = ", ".join(f"@{each}" for each in named)
    if not named:
        raise AiekitError(f"{owner} has no {noun}")
    if name:
        raise AiekitError(f"{owner} has no {noun} @{name}, only {listed}")
    raise AiekitError(f"{owner} has several {noun}s ({listed}): choose one with --{noun}-name")


class Control:
    """A design's configurations and sequences as commands, given the programs that its cores are to run."""

    def __init__(self, design: Design, programs: ProgramSource) -> None:
        self.design = design
        self.programs = programs
        self._evaluator = Evaluator(design.module, self.configuration)
        self._configurations: dict[DeviceOp, list[Command]] = {}
        self._packets: dict[DeviceOp, PacketOutputs] = {}
        self._expanded: dict[RuntimeSequenceOp, list[Command]] = {}

    def configuration(self, device: DeviceOp) -> list[Command]:
        from aiekit.control.configuration import configure

        if device not in self._configurations:
            self.design.array.write_routes()
            self._configurations[device] = configure(device, self.programs.available(device))
        return self._configurations[device]

    def packets(self, device: DeviceOp) -> PacketOutputs:
        from aiekit.control.packets.outputs import packet_outputs

        if device not in self._packets:
            self._packets[device] = packet_outputs(device, self.programs.available(device), self.as_written)
        return self._packets[device]

    def as_written(self, sequence: RuntimeSequenceOp) -> list[Command]:
        """The sequence's commands, with its loads left as loads."""
        return self._evaluator.evaluate(sequence)

    def sequence(self, sequence: RuntimeSequenceOp) -> list[Command]:
        """The sequence's commands, with its loads as the options ask. Control packets are still among them."""
        self.expand_loads()
        return self._expanded.get(sequence) or self.as_written(sequence)

    def expand_loads(self) -> None:
        """Expand every sequence's loads, if the options ask for that. This adds devices to the module."""
        options = self.design.options
        if self._expanded or not (options.expand_load_pdis or options.load_pdi_to_ctrl_pkt):
            return
        from aiekit.control.reloads import expand_loads
        from aiekit.dialects.aiex.loading import ExpandMode

        sequences = [op for device in self.design.devices.values() for op in sequences_of(device).values()]
        commands = [self.as_written(op) for op in sequences]
        self.design.array.write_routes()
        mode = ExpandMode.ctrlpkt if options.load_pdi_to_ctrl_pkt else ExpandMode.write32
        self._expanded = dict(zip(sequences, expand_loads(self.design.module, commands, self.programs.available, mode)))
