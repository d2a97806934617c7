"""Gathers all that the page shows. An output that the design cannot give is replaced by the reason."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from aiekit.cert import isa
from aiekit.commands import Command
from aiekit.diagnostics import AiekitError, Diagnostic, Note, Where, collect_warnings, warn
from aiekit.dialects.aie.device import DeviceOp
from aiekit.driver.build import Build
from aiekit.driver.cert import compile_cert
from aiekit.report.cert_pages import page_runs
from aiekit.report.citations import Citations
from aiekit.report.connections import channel_name, connections_of
from aiekit.report.streams import Decoder, share
from aiekit.report.tiles import Tiles, Written, written_registers
from aiekit.sim.legend import Legend
from aiekit.sim.results import Deadlock, SimulationError, SimulationResult

# Of each device. Every CERT program repeats the configuration, so their cost is not linear in the design.
MOST_PROGRAMS = 32

Data = dict[str, Any]
Run = SimulationResult | SimulationError
# By the name of the sequence, or None for the configuration.
Streams = dict[str | None, list[Command] | AiekitError]


def _attempt[T](make: Callable[[], T]) -> T | AiekitError:
    try:
        return make()
    except AiekitError as error:
        return error


class Survey:
    def __init__(self, build: Build, run: Run | None, chosen_sequence: str | None) -> None:
        self._build, self._chosen_sequence = build, chosen_sequence
        self._failure = run if isinstance(run, SimulationError) else None
        self._result = run.result if isinstance(run, SimulationError) else run
        self.cite = Citations()
        self._decoder = Decoder(self.cite)
        deadlock = self._result.deadlock if self._result else None
        waits = deadlock.waits if deadlock else []
        self._stuck: set[Where] = {wait.location for wait in waits if wait.kind == "sequence" and wait.location}

    def missing_programs(self) -> list[Diagnostic]:
        """Warnings of cores with no program. They concern only the page's own configurations, so they stay on it."""
        self._build.design.array.write_routes()
        with collect_warnings() as warnings:
            for device in self._build.design.devices.values():
                _attempt(partial(self._build.control.programs.available, device))
        return warnings

    def data(self) -> Data:
        self._build.design.array.write_routes()
        # This may add devices. If it fails, so does each sequence, which then tells why.
        _attempt(self._build.control.expand_loads)
        devices = list(self._build.design.devices.values())
        streams = {device: self._streams(device) for device in devices}
        most = share([len(each) for found in streams.values() for each in found.values() if isinstance(each, list)])
        written = written_registers(self._sequences_as_written(streams))
        return {
            "devices": [
                self._array(device, written[device.sym_name]) | self._control(device, streams[device], most)
                for device in devices
            ],
            "run": self._result and self._run(self._result),
            "pageBytes": isa.PAGE_BYTES,
            "meanings": self._decoder.meanings.items,
            "texts": self._decoder.texts.items,
        }

    def _streams(self, device: DeviceOp) -> Streams:
        streams: Streams = {}
        for name in self._build.design.sequences_of(device):
            streams[name] = commands = _attempt(partial(self._build.commands, device.sym_name, name))
            if isinstance(commands, AiekitError):
                reasons = [Note(reason.message, reason.location) for reason in commands.diagnostics]
                warn(f"the report has no commands for @{name} of @{device.sym_name}", None, reasons)
        if device.hardware.is_npu:
            streams[None] = _attempt(partial(self._build.control.configuration, device))
        return streams

    def _sequences_as_written(self, streams: dict[DeviceOp, Streams]) -> Iterator[tuple[str, list[Command]]]:
        for device, found in streams.items():
            for name, op in self._build.design.sequences_of(device).items():
                if isinstance(found[name], list):
                    yield device.sym_name, self._build.control.as_written(op)

    def _array(self, device: DeviceOp, written: Written) -> Data:
        hardware, fifos = device.hardware, self._build.design.array.fifos.get(device.sym_name)
        plans, owners, channels = (fifos.fifos, fifos.fifo_of_symbol, fifos.fifo_of_channel) if fifos else ({}, {}, {})
        legend = Legend(device, owners, channels)
        traffic = self._result.traffic if self._result and device.sym_name in self._result.devices else []
        row_tiles = [tile for tile in hardware.tiles() if tile.col == min(hardware.noc_columns)]
        return {
            "name": device.sym_name,
            "part": hardware.name,
            "columns": hardware.columns,
            "rows": [{"kind": hardware.kind(tile).name, **hardware.limits(tile)._asdict()} for tile in row_tiles],
            "tiles": Tiles(device, owners, legend, written, traffic, self.cite).used(),
            "connections": connections_of(device, plans, legend, self.cite),
        }

    def _control(self, device: DeviceOp, streams: Streams, most: int) -> Data:
        def decoded(commands: list[Command] | AiekitError) -> Data:
            if isinstance(commands, AiekitError):
                raise commands
            return self._decoder.stream(commands, device.hardware, most, self._stuck)

        def paged(number: int, name: str | None) -> Data:
            if number >= MOST_PROGRAMS and name != self._chosen_sequence:
                return {}
            return {"runs": page_runs(compile_cert(self._build.control, device, name), self.cite)}

        programs: list[str | None] = [*self._build.design.sequences_of(device)] or [None]
        return {
            "streams": [self._part(name, partial(decoded, commands)) for name, commands in streams.items()],
            "programs": [self._part(name, partial(paged, n, name)) for n, name in enumerate(programs)],
        }

    def _part(self, sequence: str | None, make: Callable[[], Data]) -> Data:
        part = _attempt(make)
        return {"sequence": sequence} | ({"errors": self.cite.remarks(part)} if isinstance(part, AiekitError) else part)

    def _run(self, result: SimulationResult) -> Data:
        return {
            "devices": result.devices,
            "errors": self.cite.remarks(self._failure) if self._failure else [],
            "traffic": [
                (tile, channel_name(direction, channel), *rest) for tile, direction, channel, *rest in result.traffic
            ],
            "deadlock": result.deadlock and self._deadlock(result.deadlock),
        }

    def _deadlock(self, deadlock: Deadlock) -> Data:
        numbers = {wait: number for number, wait in enumerate(deadlock.waits)}
        return {
            "waits": [(*wait[:-1], self.cite(wait.location)) for wait in deadlock.waits],
            "chain": [numbers[wait] for wait in deadlock.chain],
            "cycle": len(deadlock.cycle),
        }
