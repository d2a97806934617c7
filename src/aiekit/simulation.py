"""`aiekit.simulate`: runs what a build emits on the simulator."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from aiekit.diagnostics import AiekitError
from aiekit.driver.build import Build
from aiekit.driver.collector import collector_paused
from aiekit.driver.simulated import Binaries, File
from aiekit.files import write_outputs
from aiekit.sim.arguments import Arguments, Array, scratchpad_words
from aiekit.sim.controller import Controller
from aiekit.sim.hangs import HangError
from aiekit.sim.machine import Machine
from aiekit.sim.origins import Origins
from aiekit.sim.programs import Kernels, Programs
from aiekit.sim.results import SimulationError, SimulationResult
from aiekit.sim.scheduler import RandomScheduler, Scheduler
from aiekit.sim.timeline import Timeline
from aiekit.sim.watchdog import STEP_LIMIT, Watchdog

__all__ = ["Progress", "SimulationError", "SimulationResult", "simulate"]

ROUTES = ("txn", "cert", "ctrlpkt")
SCHEDULES = ("ahead", "random")

# More than a whole array is made of, so that few of its objects are scanned while they live.
_OBJECTS_PER_COLLECTION = 100_000


class Progress(NamedTuple):
    commands: int
    total_commands: int  # as a transaction counts them, which other formats do only roughly
    moved_bytes: int


def simulate(
    build: Build,
    *arrays: Array | None,
    via: str = "txn",
    kernels: Kernels | None = None,
    skip_kernels: bool = False,
    parameters: Mapping[str, int | float] | None = None,
    device: str | None = None,
    sequence: str | None = None,
    schedule: str = "ahead",
    seed: int = 0,
    step_limit: int = STEP_LIMIT,
    insts: bytes | File | None = None,
    configuration: bytes | File | None = None,
    cert_elf: bytes | File | None = None,
    trace: File | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> SimulationResult:
    """Run a build's sequence on arrays, which are updated in place. The options are the flags of `aiekit sim`.

    `insts`, `configuration` and `cert_elf` are binaries from elsewhere, to run in place of the build's own.
    A run that hangs or faults raises `SimulationError`, whose `result` says how far it got.
    """
    foreign = {"insts": insts, "configuration": configuration, "cert_elf": cert_elf}
    _check_options(build, via, schedule, step_limit, foreign)
    programs = Programs(kernels or {}, skip_kernels)
    with collector_paused():
        binaries = Binaries(build, device, sequence, programs, foreign)
        arguments = Arguments(binaries.sequence or build.design.module, binaries.with_packets(list(arrays)))
    scheduler = RandomScheduler(seed) if schedule == "random" else Scheduler()
    timeline = Timeline(scheduler) if trace else None
    origins = Origins(binaries.source_commands)
    machine = Machine(binaries.hardware, scheduler, arguments.memory, programs, binaries.legend, origins, timeline)

    def report() -> None:
        if progress:
            progress(Progress(controller.commands, binaries.total_commands, machine.moved_bytes))

    watchdog = Watchdog(machine, step_limit, report)
    controller = Controller(machine, watchdog, scratchpad_words(build.design.module, parameters or {}))
    feed, failure = binaries.feeder(via), None
    try:
        with _collecting_seldom():
            feed(controller)
            watchdog.finish()
    except AiekitError as error:
        failure = error
    if trace and timeline:
        write_outputs({Path(trace): timeline.json()})
    deadlock = failure.deadlock if isinstance(failure, HangError) else None
    result = SimulationResult(
        arguments.arrays(), machine.traffic(), deadlock, machine.memories, [*machine.loaded.values()]
    )
    if failure:
        raise SimulationError(failure, result) from failure.__cause__
    return result


def _check_options(build: object, via: str, schedule: str, step_limit: int, foreign: Mapping[str, object]) -> None:
    if not isinstance(build, Build):
        raise TypeError(f"simulate() takes what aiekit.compile returns, not {type(build).__name__}")
    if via not in ROUTES:
        raise AiekitError(f"via is one of {', '.join(ROUTES)}, not '{via}'")
    if schedule not in SCHEDULES:
        raise AiekitError(f"the schedule is {' or '.join(SCHEDULES)}, not '{schedule}'")
    if step_limit < 1:
        raise AiekitError(f"the step limit must be positive, not {step_limit}")
    for name, routes in (("insts", ("txn", "ctrlpkt")), ("configuration", ("txn",)), ("cert_elf", ("cert",))):
        if foreign[name] is not None and via not in routes:
            raise AiekitError(f"--{name.replace('_', '-')} is not run by --via {via}, only by {' and '.join(routes)}")


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Each reconfiguration leaves an array's worth of garbage, so the collector runs even if the caller paused it."""
    thresholds, was_paused = gc.get_threshold(), not gc.isenabled()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    if was_paused:
        # This spares a scan of the IR. It would also keep the garbage of earlier runs from a caller who collects.
        gc.freeze()
        gc.enable()
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        if was_paused:
            gc.disable()
            gc.unfreeze()
