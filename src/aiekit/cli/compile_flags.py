"""The flags that say how to compile, which `compile`, `sim` and `report` share."""

import argparse

from aiekit.cli.arguments import read_source
from aiekit.driver.build import Build
from aiekit.driver.options import Options

# A flag's name gives its field of Options, and that field's default gives its type.
_FLAGS = {
    "--placer": "how to place logical tiles: sequential_placer or sa_placer",
    "--sa-seed": "the seed of sa_placer",
    "--cores-per-col": "the most cores that placement puts in a column",
    "--alloc-scheme": "bank-aware or basic-sequential (default: the first that fits)",
    "--dynamic-objFifos": "index FIFO buffers at run time; =false unrolls loops instead",
    "--packet-sw-objFifos": "carry FIFOs by packet flows",
    "--generate-ctrl-pkt-overlay": "route control packets from the shim to every tile",
    "--expand-load-pdis": "write each loaded configuration into the instruction stream",
    "--load-pdi-to-ctrl-pkt": "send each loaded configuration as control packets",
    "--fold-ddr-addr-offset": "add 0x80000000 to offsets of host arguments 5 and up, as the xclbin flow needs",
    "--cert-target": "aie2ps or aie4 (default: aie2ps, or aie4 for a program that preempts)",
}


def add_compile_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("design", help="an MLIR file, or - for standard input")
    parser.add_argument("--device-name", metavar="NAME", help="the aie.device to use")
    parser.add_argument("--sequence-name", metavar="NAME", help="the runtime sequence to use")
    group = parser.add_argument_group("how to compile")
    for flag, summary in _FLAGS.items():
        field = flag[2:].replace("-", "_").lower()
        default = Options._field_defaults[field]
        if isinstance(default, bool):
            add_switch(group, flag, field, default, summary)
        else:
            group.add_argument(
                flag,
                dest=field,
                type=type(default),
                default=default,
                help=summary,
                metavar="N" if isinstance(default, int) else "NAME",
            )


def add_switch(group: argparse._ActionsContainer, flag: str, field: str, default: bool, summary: str) -> None:
    """`--flag`, `--flag=true` or `--flag=false`. It never takes the next word, which may be the design."""
    group.add_argument(flag, dest=field, action="store_true", default=default, help=summary)
    for action, values in (("store_true", ("true", "1")), ("store_false", ("false", "0"))):
        group.add_argument(
            *(f"{flag}={value}" for value in values), dest=field, action=action, default=default, help=argparse.SUPPRESS
        )


def build_of(flags: argparse.Namespace) -> Build:
    options = Options(**{field: getattr(flags, field) for field in Options._fields})
    return Build.of(read_source(flags.design), options)
