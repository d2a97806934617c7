"""`aiekit.compile` and what it returns. Each output imports what it needs, so that no compile pays for another's."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from aiekit.commands import Command, ControlPacket
from aiekit.diagnostics import Source
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.base import error_at, ops_of
from aiekit.driver.collector import collector_paused
from aiekit.driver.control import Control
from aiekit.driver.design import Design
from aiekit.driver.options import Options
from aiekit.driver.programs import CoreElfs, ProgramSource
from aiekit.formats import transaction

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from aiekit.control.configuration import Programs
    from aiekit.control.packets.outputs import PacketOutputs


def compile(design: str | os.PathLike[str], **options: Any) -> Build:
    """Compile a design, given as a path or as MLIR text. The options are the flags of `aiekit compile`.

    Bad input raises `AiekitError`, here or when an output that it affects is asked for.
    """
    if unknown := options.keys() - Options._fields:
        raise TypeError(f"compile() has no option '{min(unknown)}'; it has {', '.join(Options._fields)}")
    if isinstance(design, str) and ("\n" in design or "aie.device" in design):
        source = Source.from_text("<text>", design)
    else:
        source = Source.read(os.fspath(design))
    return Build.of(source, Options(**options))


class Build:
    """A compiled design. Outputs are made on demand.

    `device` and `sequence` are symbol names. They may be left out where there is one, or a device called `main`.
    """

    def __init__(self, design: Design, programs: ProgramSource | None = None) -> None:
        self.design = design
        self._elfs = CoreElfs(design)
        self.control = Control(design, programs or ProgramSource(self._elfs.programs, self._elfs.advice))

    @classmethod
    @collector_paused()
    def of(cls, source: Source, options: Options) -> Build:
        return cls(Design(source, options))

    def with_programs(self, program_of: Callable[[DeviceOp, CoreOp], bytes]) -> Build:
        """The same design, with outputs that load these bytes into each core's program memory."""
        from aiekit.formats.core_elf import Program, Segment

        def programs(device: DeviceOp) -> Programs:
            cores = ops_of(device.block, CoreOp)
            return {core.position: Program([Segment(0, program_of(device, core))]) for core in cores}

        return Build(self.design, ProgramSource(programs))

    @property
    def devices(self) -> list[str]:
        """The devices' names, with any that expanding the loads adds."""
        self.control.expand_loads()
        return list(self.design.devices)

    def sequences(self, device: str | None = None) -> list[str]:
        return list(self.design.sequences_of(self.design.device(device)))

    @collector_paused()
    def commands(self, device: str | None = None, sequence: str | None = None) -> list[Command]:
        """A runtime sequence as the commands of its instruction stream."""
        owner = self._npu(device)
        op = self.design.sequence(owner, sequence)
        commands = self.control.sequence(op)
        if ControlPacket in map(type, commands):
            from aiekit.control.packets.delivery import deliver

            return deliver(commands, owner, len(op.block.args))
        return commands

    @collector_paused()
    def insts(self, device: str | None = None, sequence: str | None = None) -> bytes:
        """A runtime sequence as a transaction binary: `insts.bin`."""
        return self._encoded(self.commands(device, sequence), device)

    @collector_paused()
    def configuration(self, device: str | None = None) -> bytes:
        """What sets a device up, as a transaction binary."""
        return self._encoded(self.control.configuration(self._npu(device)), device)

    @collector_paused()
    def cdo(self, device: str | None = None) -> dict[str, bytes]:
        """What sets a device up, as the three CDO files by name."""
        from aiekit.control.configuration import cdo_contents
        from aiekit.formats import cdo

        op = self._routed(device)
        return {name: cdo.encode(part) for name, part in cdo_contents(op, self.control.programs.available(op)).items()}

    def ctrlpkt(self, device: str | None = None) -> bytes:
        """What sets a device up, as control packets."""
        return self.packet_outputs(device).packets.data

    def ctrlpkt_insts(self, device: str | None = None) -> bytes | None:
        """The instruction stream that sends those packets, if the design has the control overlay."""
        commands = self.packet_outputs(device).sequence
        return None if commands is None else self._encoded(commands, device)

    def ctrlpkt_elf(self, device: str | None = None) -> bytes | None:
        """That stream and the packets in one ELF."""
        from aiekit.driver.packages import packet_stream
        from aiekit.formats.elf.transaction import transaction_elf

        packets, commands, argument = self.packet_outputs(device)
        if commands is None:
            return None
        fold = self.design.options.fold_ddr_addr_offset
        return transaction_elf(packet_stream(commands, packets.data, self._npu(device), argument, fold))

    @collector_paused()
    def packet_outputs(self, device: str | None = None) -> PacketOutputs:
        return self.control.packets(self._routed(device))

    @collector_paused()
    def cert(self, device: str | None = None, sequence: str | None = None) -> dict[str, str]:
        """A device's configuration and then a sequence, as CERT assembly: `cert.asm` and its sections' files."""
        from aiekit.driver.cert import cert_assembly

        return cert_assembly(self.control, self.design.device(device), sequence)

    @collector_paused()
    def cert_elf(self, device: str | None = None, sequence: str | None = None) -> bytes:
        """The same, assembled."""
        from aiekit.driver.cert import cert_elf

        return cert_elf(self.control, self.design.device(device), sequence)

    def core_elfs(self, device: str | None = None) -> dict[tuple[int, int], bytes]:
        """Each core's program, by column and row."""
        op = self.design.device(device)
        self.control.programs.require(op, "this output")
        return {core.position: self._elfs.contents[core] for core in ops_of(op.block, CoreOp)}

    def pdi(self, device: str | None = None) -> bytes:
        """What sets a device up, programs included, as the image that firmware loads."""
        from aiekit.formats import pdi

        self.control.programs.require(self._npu(device), "a PDI")
        return pdi.encode(list(self.cdo(device).values()))

    def xclbin(self, device: str | None = None, sequence: str | None = None) -> bytes:
        """The PDI with a kernel that takes the arguments of the sequence, or of any of the device's."""
        from aiekit.driver.packages import make_xclbin

        return make_xclbin(self, self._npu(device), sequence)

    @collector_paused()
    def elf(self, device: str | None = None, sequence: str | None = None) -> bytes:
        """A runtime sequence as the ELF that goes with an xclbin."""
        from aiekit.driver.packages import stream_of
        from aiekit.formats.elf.transaction import transaction_elf

        owner = self._npu(device)
        op, fold = self.design.sequence(owner, sequence), self.design.options.fold_ddr_addr_offset
        return transaction_elf(stream_of(self.control.sequence(op), owner, len(op.block.args), fold))

    @collector_paused()
    def full_elf(self, device: str | None = None, sequence: str | None = None) -> bytes:
        """Sequences and PDIs in one ELF, which needs no xclbin. With no names given, it holds them all."""
        from aiekit.driver.packages import make_full_elf

        names = self.devices
        return make_full_elf(self, [self._npu(name).sym_name for name in ([device] if device else names)], sequence)

    @collector_paused()
    def physical_module(self) -> ModuleOp:
        self.design.array.write_cores()
        self.design.array.write_routes()
        return self.design.module

    @collector_paused()
    def physical(self) -> str:
        """The design as MLIR with every resource and route assigned: `input_physical.mlir`."""
        from aiekit.driver.texts import printed

        return printed(self.physical_module())

    @collector_paused()
    def with_addresses(self) -> str:
        """The same before routing: `input_with_addresses.mlir`."""
        from aiekit.driver.texts import before_routing

        return before_routing(self.design)

    @collector_paused()
    def transaction_mlir(self, device: str | None = None) -> str:
        """The routed design, with a device's configuration as the runtime sequence `@configure`."""
        from aiekit.driver.texts import with_configuration

        op = self._npu(device)
        return with_configuration(self.physical_module(), op.sym_name, self.control.configuration(op))

    def scratchpad_parameters(self) -> str:
        """The table from which a host program learns where to put each parameter: `params.txt`."""
        from aiekit.array.scratchpad import parameter_table

        return parameter_table(self.design.module)

    def _encoded(self, commands: list[Command], device: str | None) -> bytes:
        return transaction.encode(commands, self._npu(device).hardware, self.design.options.fold_ddr_addr_offset)

    def _routed(self, device: str | None) -> DeviceOp:
        self.design.array.write_routes()
        return self._npu(device)

    def _npu(self, device: str | None) -> DeviceOp:
        op = self.design.device(device)
        if not op.hardware.is_npu:
            raise error_at(op, f"this output exists only for NPUs, and {op.hardware.name} is not one")
        return op
