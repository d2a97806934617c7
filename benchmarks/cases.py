"""The rows of the table, and the files that they read."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import designs
from benchmarks.timing import Command, Step
from benchmarks.upstream import compile_steps, on_device, pipeline

# Where a case leaves these two files, they must be equal.
OURS, THEIRS = "ours.bin", "theirs.bin"


class Case(NamedTuple):
    """`theirs` is empty where MLIR-AIE's three tools have nothing to compare."""

    task: str
    input: str
    ours: Command
    theirs: Sequence[Step] = ()


class Input(NamedTuple):
    """A file that is made from another, or from nothing, before the first case that reads it."""

    description: str
    step: Step
    source: str = ""


def _write(name: str, design: Callable[[], designs.Text], folder: Path) -> None:
    with open(folder / name, "w") as file:
        file.writelines(f"{piece}\n" for piece in design())


_DESIGNS: dict[str, tuple[str, Callable[[], designs.Text]]] = {
    "tiny.mlir": ("1 core, 2 tasks", partial(designs.filters, 1, columns=1)),
    "product.mlir": ("2048^3 product, 32 cores", designs.Product(2048, 2048, 2048).device),
    "small_product.mlir": ("1024^3 product, 32 cores", designs.Product(1024, 1024, 1024).device),
    "few_tasks.mlir": ("1,600 tasks", partial(designs.filters, 100)),
    "tasks.mlir": ("4,000 tasks", partial(designs.filters, 250)),
    "many_tasks.mlir": ("40,000 tasks", partial(designs.filters, 2500)),
    "few_layers.mlir": ("8 reconfigurations", partial(designs.network, 8)),
    "layers.mlir": ("400 reconfigurations", partial(designs.network, 400)),
    "tables.mlir": ("2 MiB of tables", partial(designs.filters, 1, table_kib=256)),
    "coreless.mlir": ("2 MiB of tables, no core", partial(designs.relays, 256)),
}
INPUTS = {name: Input(text, partial(_write, name, design)) for name, (text, design) in _DESIGNS.items()}


def _derive(name: str, source: str, command: str, *flags: str) -> None:
    INPUTS[name] = Input(INPUTS[source].description, Command("aiekit", command, *flags), source)


def _lower(name: str, source: str, *passes: str) -> None:
    _derive(name, source, "opt", source, pipeline(on_device(*passes)), "-o", name)


_FIFOS = ("aie-objectFifo-stateful-transform", "aie-objectFifo-unroll{default-dynamic=true}")
_IDS = ("aie-assign-lock-ids", "aie-assign-bd-ids")
_TASKS = ("aie-substitute-shim-dma-allocations", "aie-assign-runtime-sequence-bd-ids")
_COMMANDS = ("aie-dma-tasks-to-npu", "aie-dma-to-npu")
_lower("buffers.mlir", "product.mlir", *_FIFOS, *_IDS)
_lower("flows.mlir", "buffers.mlir", "aie-assign-buffer-addresses")
_lower("routed.mlir", "flows.mlir", "aie-create-pathfinder-flows")
_lower("numbered_tasks.mlir", "tasks.mlir", *_FIFOS, *_IDS, *_TASKS)
_lower("commands.mlir", "numbered_tasks.mlir", *_COMMANDS)
_lower("few_commands.mlir", "few_tasks.mlir", *_FIFOS, *_IDS, *_TASKS, *_COMMANDS)
_derive("insts.bin", "tasks.mlir", "compile", "tasks.mlir", "--get-npu-insts", "--npu-insts-name=insts.bin")
_derive("tasks/cert.asm", "tasks.mlir", "compile", "tasks.mlir", "--get-cert", "--output-dir=tasks")
_derive("tables/cert.asm", "tables.mlir", "compile", "tables.mlir", "--get-cert", "--output-dir=tables")
_derive("cert.elf", "tasks/cert.asm", "asm", "-t", "aie2ps", "-c", "tasks/cert.asm", "-o", "cert.elf")


def _compile(design: str, output: str) -> Case:
    """Only instruction streams are compared: aiekit packs CERT pages and control packets in its own way."""
    compared = output == "npu-insts"
    flags = ("--device-name=main", f"--get-{output}", *[f"--npu-insts-name={OURS}"] * compared)
    theirs = compile_steps(design, output, THEIRS if compared else "theirs.out")
    return Case(f"compile --get-{output}", design, Command("aiekit", "compile", design, *flags), theirs)


def _alike(command: str, tool: str, task: str, source: str, *flags: str, compared: bool = False) -> Case:
    """A case for which both sides take the same flags. The last of them comes just before the input's name."""
    ours, theirs = (OURS, THEIRS) if compared else ("ours.out", "theirs.out")
    rival = Command(tool, *flags, source, "-o", theirs)
    return Case(f"{command} {task}", source, Command("aiekit", command, *flags, source, "-o", ours), [rival])


def _opt(flags: str, source: str) -> Case:
    return _alike("opt", "aie-opt", flags, source, *flags.split())


def _translate(flag: str, source: str, *flags: str, compared: bool = False) -> Case:
    return _alike("translate", "aie-translate", flag, source, flag, *flags, compared=compared)


def _asm(target: str, source: str) -> Case:
    return _alike("asm", "aiebu-asm", f"-t {target}", source, "-t", target, "-c")


def _alone(task: str, source: str) -> Case:
    return Case(task, source, Command("aiekit", *task.split(), source))


_REPEATED = Command("python", str(Path(__file__).with_name("repeated.py")), "tiny.mlir", OURS, times_itself=True)

CASES = [
    *(_compile(f"{name}.mlir", "npu-insts") for name in ("tiny", "product", "tasks", "many_tasks", "layers")),
    *(_compile(f"{name}.mlir", "cert") for name in ("product", "few_tasks", "few_layers", "tables")),
    *(_compile(f"{name}.mlir", "ctrlpkt") for name in ("product", "tables")),
    Case("aiekit.compile(text).insts(), again", "tiny.mlir", _REPEATED, _compile("tiny.mlir", "npu-insts").theirs),
    _opt("--aie-objectFifo-stateful-transform", "tiny.mlir"),
    _opt("--aie-objectFifo-stateful-transform", "product.mlir"),
    _opt("--aie-assign-buffer-addresses", "buffers.mlir"),
    _opt("--aie-create-pathfinder-flows", "flows.mlir"),
    _opt("--convert-aie-to-transaction", "routed.mlir"),
    _opt("--aie-localize-locks --aie-standard-lowering", "routed.mlir"),
    _opt("--canonicalize", "tasks.mlir"),
    _opt("--aie-dma-tasks-to-npu", "numbered_tasks.mlir"),
    _opt("--aie-npu-to-cert --cert-legalize-pages", "few_commands.mlir"),
    _translate("--aie-npu-to-binary", "commands.mlir", compared=True),
    _translate("--aie-generate-cdo", "routed.mlir", "--work-dir-path=."),
    _asm("aie2ps", "tasks/cert.asm"),
    _asm("aie2ps", "tables/cert.asm"),
    _asm("aie2txn", "insts.bin"),
    _alone("disasm", "insts.bin")._replace(task="disasm (instruction stream)"),
    _alone("disasm", "cert.elf")._replace(task="disasm (CERT ELF)"),
    *(_alone("sim", f"{name}.mlir") for name in ("tiny", "small_product", "tasks", "few_layers")),
    _alone("report", "product.mlir"),
    _alone("compile --get-xclbin", "coreless.mlir"),
    _alone("compile --get-full-elf", "coreless.mlir"),
]
