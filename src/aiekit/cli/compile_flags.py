"""The flags that say how to compile, which `compile`, `sim` and `report` share."""

import argparse
from pathlib import Path
from typing import Any

from aiekit.cli.arguments import read_source
from aiekit.driver.build import Build
from aiekit.driver.options import Options

# A flag's name gives its field of Options, and that field's default gives its type.
_FLAGS = {
    "the array": {
        "--placer": "how to place logical tiles: sequential_placer or sa_placer",
        "--sa-seed": "the seed of sa_placer",
        "--cores-per-col": "the most cores that placement puts in a column",
        "--alloc-scheme": "bank-aware or basic-sequential (default: the first that fits)",
        "--dynamic-objFifos": "choose FIFO buffers at run time (the default), or else unroll loops",
        "--packet-sw-objFifos": "carry FIFOs by packet flows",
        "--generate-ctrl-pkt-overlay": "route control packets from the shim to every tile",
    },
    "control code": {
        "--expand-load-pdis": "write each loaded configuration into the instruction stream",
        "--load-pdi-to-ctrl-pkt": "send each loaded configuration as control packets",
        "--fold-ddr-addr-offset": "add 0x80000000 for host arguments 5 and up, as an xclbin needs (the default)",
        "--cert-target": "aie2ps or aie4 (default: aie2ps, or aie4 for a program that preempts)",
    },
    "core programs": {
        "--compile": "build them with Peano (the default), or else take them from an earlier build",
        "--peano": "Peano's folder (default: PEANO_INSTALL_DIR, the llvm-aie package, or PATH)",
        "--tmpdir": "the folder for intermediate files (default: DESIGN.prj)",
        "--opt-level": "Peano's optimisation level, 0 to 3",
        "--nthreads": "how many cores to build at once (default: one per processor)",
        "--verbose": "print the commands that are run and the files that are written",
    },
    "xclbin": {
        "--xclbin-kernel-name": "default: MLIR_AIE",
        "--xclbin-instance-name": "default: MLIRAIE",
        "--xclbin-kernel-id": "default: 0x901",
        "--xclbin-input": "an xclbin to add this design's kernel to",
    },
}
_SHORT_FLAGS = {"--opt-level": ["-O"], "--nthreads": ["-j"], "--verbose": ["-v"]}


def integer(text: str) -> int:
    return int(text, 0)


def add_compile_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("design", help="an MLIR file, or - for standard input")
    parser.add_argument("--device-name", metavar="NAME", help="the aie.device to use")
    parser.add_argument("--sequence-name", metavar="NAME", help="the runtime sequence to use")
    for title, flags in _FLAGS.items():
        group = parser.add_argument_group(title)
        for flag, summary in flags.items():
            field = flag[2:].replace("-", "_").lower()
            default = Options._field_defaults[field]
            form: dict[str, Any] = (
                {"type": integer, "metavar": "N"} if isinstance(default, int) else {"metavar": "TEXT"}
            )
            if isinstance(default, bool):
                form = {"action": argparse.BooleanOptionalAction}
            group.add_argument(*_SHORT_FLAGS.get(flag, ()), flag, dest=field, default=default, help=summary, **form)


def options_of(flags: argparse.Namespace) -> Options:
    options = Options(**{field: getattr(flags, field) for field in Options._fields})
    return options._replace(
        tmpdir=options.tmpdir or f"{'stdin' if flags.design == '-' else Path(flags.design).name}.prj"
    )


def build_of(flags: argparse.Namespace) -> Build:
    return Build.of(read_source(flags.design), options_of(flags))
