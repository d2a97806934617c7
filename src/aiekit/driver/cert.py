"""A device's CERT program: its configuration, its sequences, and any `aiex.cert` ops that it holds."""

from collections.abc import Mapping, Sequence
from functools import partial

from xdsl.ir import Operation

from aiekit.cert.compiler import Compiled, Compiler, Configuration, Configurations, compile_commands
from aiekit.cert.program import Job
from aiekit.cert.targets import AIE2PS, AIE4, target_named
from aiekit.commands import Command
from aiekit.diagnostics import raise_all, warn
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.base import location_of, ops_of, walk
from aiekit.driver.control import Control

Sequences = Mapping[Operation, Sequence[Command]]


def cert_assembly(control: Control, device: DeviceOp, sequence: str | None) -> dict[str, str]:
    return compile_cert(control, device, sequence).files()


def cert_elf(control: Control, device: DeviceOp, sequence: str | None) -> bytes:
    return compile_cert(control, device, sequence).elf()


def compile_cert(control: Control, device: DeviceOp, name: str | None) -> Compiled:
    ops = [control.design.sequence(device, name)] if name else list(control.design.sequences_of(device).values())
    if len(ops) > 1:
        message = f"the CERT program runs all {len(ops)} sequences of @{device.sym_name} in turn, on the same arguments"
        warn(f"{message}; choose one with --sequence-name", location_of(ops[1]))
    sequences: Sequences = {op: control.sequence(op) for op in ops}
    configuration, loaded = _configuration(control, device), partial(_loaded, control)
    target = control.design.options.cert_target
    if any(op.name.startswith("aiex.cert.") for op in device.block.ops):
        return _with_written_code(device, configuration, sequences, loaded, target)
    chosen = target_named(target) if target else AIE2PS
    return compile_commands(device.hardware, configuration, [*sequences.values()], loaded, chosen)


def _configuration(control: Control, device: DeviceOp) -> Sequence[Command]:
    """A device that is no NPU has no register tables, so it may hold only control code and what that names."""
    plain = ("aiex.cert.", "aie.runtime_sequence", "aie.tile", "aie.end", "memref.global", "arith.constant")
    if not device.hardware.is_npu and all(op.name.startswith(plain) for op in device.block.ops):
        return ()
    return control.configuration(device)


def _loaded(control: Control, name: str) -> Configuration:
    """Without Peano no command holds the cores' programs, so the device's source text stands for them."""
    device = control.design.devices[name]
    text = _source_text(device) if ops_of(device.block, CoreOp) else ""
    return Configuration(_configuration(control, device), text.encode())


def _source_text(device: DeviceOp) -> str:
    start, following = location_of(device), device.next_op
    if start is None:
        return ""
    # A generated device has the location of what it was made from.
    while following and (location_of(following) or start).offset <= start.offset:
        following = following.next_op
    end = following and location_of(following)
    return start.source.text[start.offset : end.offset if end else None].rstrip("} \t\n")


def _with_written_code(
    device: DeviceOp, configuration: Sequence[Command], sequences: Sequences, loaded: Configurations, target: str
) -> Compiled:
    """A sequence becomes a job that stands where the sequence does, and shares a page with the loose jobs there."""
    from aiekit.passes.cert.reading import Reading

    reading, jobs = Reading(device), dict[Job, Sequence[Command]]()

    def job_of(op: Operation) -> Job | None:
        if op not in sequences:
            return None
        if jobs:
            reading.end_run()
        jobs[job := Job(len(jobs) + 1, [], location_of(op))] = sequences[op]
        return job

    program = reading.read(job_of)
    raise_all(reading.missing)
    preempts = any(op.name == "aiex.cert.preempt" for op in walk(device, prune=tuple(map(type, sequences))))
    chosen = target_named(target) if target else AIE4 if preempts else AIE2PS
    compiler = Compiler(program, device.hardware, configuration, loaded, chosen)
    for job, commands in jobs.items():
        job.body = compiler.job(commands).body
    return compiler.finish(written=True)
