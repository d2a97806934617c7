"""A build as the simulator needs it: binaries that load tags for the cores' programs, and their names and lines."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from aiekit.commands import Command, ControlPacket, LoadPdi
from aiekit.diagnostics import AiekitError
from aiekit.dialects.base import error_at
from aiekit.driver.build import Build
from aiekit.driver.collector import collector_paused
from aiekit.files import read_bytes
from aiekit.sim.arguments import Array
from aiekit.sim.controller import Controller
from aiekit.sim.legend import Legend
from aiekit.sim.programs import Programs
from aiekit.sim.transactions import Binary, read_packets, read_transaction, run_transactions

File = str | os.PathLike[str]


class Binaries:
    """What the compiler emits for one sequence, and what it knows of names and lines."""

    def __init__(
        self,
        build: Build,
        device: str | None,
        sequence: str | None,
        programs: Programs,
        foreign: Mapping[str, bytes | File | None],
    ) -> None:
        self._design = design = build.design
        self._device = design.device(device)
        self._name, self._sequence_name = self._device.sym_name, sequence
        self._foreign = {
            kind: Binary(f"<{kind}>", given)
            if isinstance(given, bytes)
            else Binary(os.fspath(given), read_bytes(Path(given)))
            for kind, given in foreign.items()
            if given is not None
        }
        self.hardware = self._device.hardware
        if not self.hardware.is_npu:
            raise error_at(self._device, f"the simulator models npu1 and npu2, not {self.hardware.name}")
        build.physical_module()
        tags = cache(programs.add)
        self._build = build.with_programs(lambda owner, core: tags(owner)[core.position])
        self.sequence = design.sequence(self._device, sequence) if sequence or build.sequences(self._name) else None
        self._commands = self._build.commands(self._name, sequence) if self.sequence else []
        self._loads = [command for command in self._commands if isinstance(command, LoadPdi)]
        self._devices = design.devices
        for name in self._devices if self._foreign else {self._name, *(load.device for load in self._loads)}:
            if name in self._devices:
                tags(self._devices[name])
        programs.check_kernels()
        self.legend = cache(self._legend)

    def _legend(self, name: str | None) -> Legend:
        fifos = self._design.array.fifos.get(name or "")
        names = (fifos.fifo_of_symbol, fifos.fifo_of_channel) if fifos else ({}, {})
        return Legend(self._devices.get(name or ""), *names)

    def with_packets(self, arrays: list[Array | None]) -> list[Array | None]:
        """The arguments, and after them the control packets that the sequence sends, as the runtime supplies them."""
        commands = self._build.control.sequence(self.sequence) if self.sequence else []
        if self.sequence and ControlPacket in map(type, commands):
            from aiekit.control.packets.delivery import encode_packets

            count = len(self.sequence.block.args)
            packets = np.frombuffer(encode_packets(commands, self._device).data, np.uint32)
            return [*(arrays + [None] * count)[:count], packets, *arrays[count + 1 :]]
        return arrays

    def source_commands(self) -> Iterator[Command]:
        """The compiler's own commands in the order that they run, if it is those that are run."""
        if self._foreign:
            return
        yield from self._build.control.configuration(self._device)
        loaded = None
        for command in self._commands:
            yield command
            if isinstance(command, LoadPdi) and command.id != loaded and command.device in self._devices:
                loaded = command.id
                yield from self._build.control.configuration(self._devices[command.device])

    @cached_property
    def total_commands(self) -> int:
        return sum(1 for _ in self.source_commands())

    def _device_of(self, load: LoadPdi) -> str | None:
        """Devices are numbered from 1 in text order. A load that names none has the number 0."""
        if load.id > len(self._devices):
            raise AiekitError(
                f"this loads configuration {load.id}, but the design has {len(self._devices)}", load.location
            )
        return [None, *self._devices][load.id]

    def _transaction(self, name: str) -> list[Command]:
        given = self._foreign.get("configuration") if name == self._name else None
        return read_transaction(given or Binary(f"{name}_config.bin", self._build.configuration(name)), self.hardware)

    def _packets(self, name: str) -> list[Command]:
        from aiekit.control.packets.delivery import encode_packets
        from aiekit.control.packets.whole_writes import as_packets

        device = self._devices[name]
        stream = encode_packets(as_packets(self._build.control.configuration(device), device), device)
        return read_packets(stream, f"{name}_ctrlpkt.bin", self.hardware)

    @collector_paused()
    def feeder(self, via: str) -> Callable[[Controller], None]:
        """Emit and decode what a route needs. Gives the function that runs it."""
        if via == "cert":
            from aiekit.cert.targets import target_named
            from aiekit.sim.firmware import Firmware

            elf = self._foreign.get("cert_elf") or Binary(
                "cert.elf", self._build.cert_elf(self._name, self._sequence_name)
            )
            loads = [] if self._foreign else [load.device for load in self._loads]
            target = self._design.options.cert_target
            return Firmware(elf, target_named(target) if target else None, self._name, loads).run
        sequence: list[Command] = []
        if "insts" in self._foreign:
            sequence = read_transaction(self._foreign["insts"], self.hardware)
        elif self.sequence:
            insts = Binary("insts.bin", self._build.insts(self._name, self._sequence_name))
            sequence = read_transaction(insts, self.hardware, self._design.options.fold_ddr_addr_offset)
        configuration = self._packets if via == "ctrlpkt" else self._transaction
        return lambda controller: run_transactions(controller, self._name, configuration, sequence, self._device_of)
