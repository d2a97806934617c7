"""The commands that follow from a design."""

from typing import TYPE_CHECKING

from aiekit.control.sequence import Evaluator

if TYPE_CHECKING:
    from aiekit.commands import Command
    from aiekit.control.packets.outputs import PacketOutputs
    from aiekit.dialects.aie.device import DeviceOp
    from aiekit.dialects.aie.sequence import RuntimeSequenceOp
    from aiekit.driver.design import Design
    from aiekit.driver.programs import ProgramSource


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

        sequences = [op for device in self.design.devices.values() for op in self.design.sequences_of(device).values()]
        commands = [self.as_written(op) for op in sequences]
        self.design.array.write_routes()
        mode = ExpandMode.ctrlpkt if options.load_pdi_to_ctrl_pkt else ExpandMode.write32
        self._expanded = dict(zip(sequences, expand_loads(self.design.module, commands, self.programs.available, mode)))
        del self.design.devices
