"""`aiekit.compile` and what it returns."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from aiekit.commands import Command, ControlPacket
from aiekit.diagnostics import Source
from aiekit.dialects.aie.device import CoreOp, DeviceOp
from aiekit.dialects.base import error_at, ops_of
from aiekit.dialects.verifier import verify
from aiekit.driver.collector import collector_paused
from aiekit.driver.design import Control, Design, sequences_of
from aiekit.driver.options import Options
from aiekit.driver.programs import CorePrograms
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

    def __init__(self, design: Design, programs: Callable[[DeviceOp], Programs]) -> None:
        self.design = design
        self.control = Control(design, programs)

    @classmethod
    @collector_paused()
    def of(cls, source: Source, options: Options) -> Build:
        design = Design(source, options)
        return cls(design, CorePrograms(design))

    def with_programs(self, program_of: Callable[[DeviceOp, CoreOp], bytes]) -> Build:
        """The same design, with outputs that load these bytes into each core's program memory."""
        from aiekit.formats.core_elf import Program, Segment

        def programs(device: DeviceOp) -> Programs:
            cores = ops_of(device.block, CoreOp)
            return {core.position: Program([Segment(0, program_of(device, core))]) for core in cores}

        return Build(self.design, programs)

    @property
    def devices(self) -> list[str]:
        """The devices' names, with any that expanding the loads adds."""
        self.control.expanded  # noqa: B018
        return list(self.design.devices)

    def sequences(self, device: str | None = None) -> list[str]:
        return list(sequences_of(self.design.device(device)))

    @collector_paused()
    def commands(self, device: str | None = None, sequence: str | None = None) -> list[Command]:
        """A runtime sequence as the commands of its instruction stream."""
        owner = self.design.device(device)
        op = self.design.sequence(owner, sequence)
        commands = self.control.sequence(op)
        if self.design.options.load_pdi_to_ctrl_pkt or ControlPacket in map(type, commands):
            from aiekit.control.packets.delivery import deliver

            return deliver(commands, owner, len(op.block.args))
        return commands

    @collector_paused()
    def insts(self, device: str | None = None, sequence: str | None = None) -> bytes:
        """A runtime sequence as a transaction binary: `insts.bin`."""
        hardware = self._npu(device).hardware
        return transaction.encode(self.commands(device, sequence), hardware, self.design.options.fold_ddr_addr_offset)

    @collector_paused()
    def configuration(self, device: str | None = None) -> bytes:
        """What sets a device up, as a transaction binary."""
        op = self._npu(device)
        return transaction.encode(self.control.configuration(op), op.hardware)

    @collector_paused()
    def cdo(self, device: str | None = None) -> dict[str, bytes]:
        """What sets a device up, as the three CDO files by name."""
        from aiekit.control.configuration import configuration_parts
        from aiekit.formats import cdo

        op = self._npu(device)
        self.design.array.write_routes()
        parts = configuration_parts(op, self.control.programs(op))
        return {f"{op.sym_name}_aie_cdo_{name}.bin": cdo.encode(part) for name, part in parts._asdict().items()}

    def ctrlpkt(self, device: str | None = None) -> bytes:
        """What sets a device up, as control packets."""
        return self.packet_outputs(device).packets.data

    @collector_paused()
    def packet_outputs(self, device: str | None = None) -> PacketOutputs:
        from aiekit.control.packets.outputs import packet_outputs

        op = self._npu(device)
        self.design.array.write_routes()
        return packet_outputs(op, self.control.programs(op), self.control.as_written)

    @collector_paused()
    def physical_module(self) -> ModuleOp:
        self.design.array.write_cores()
        self.design.array.write_routes()
        return self.design.module

    @collector_paused()
    def physical(self) -> str:
        """The design as MLIR with every resource and route assigned: `input_physical.mlir`."""
        return _printed(self.physical_module())

    @collector_paused()
    def with_addresses(self) -> str:
        """The same before routing: `input_with_addresses.mlir`."""
        design = self.design
        if design.array.has_written_routes:
            design = Design(design.source, design.options)
        design.array.write_cores()
        return _printed(design.module)

    def _npu(self, device: str | None) -> DeviceOp:
        op = self.design.device(device)
        if not op.hardware.is_npu:
            raise error_at(op, f"this output exists only for NPUs, and {op.hardware.name} is not one")
        return op


def _printed(module: ModuleOp) -> str:
    from aiekit.dialects.printer import print_module

    verify(module)
    return print_module(module)
