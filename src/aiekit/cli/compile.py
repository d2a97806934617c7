"""`aiekit compile`: a design to the files that aiecc writes."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from aiekit.cli.aiecc_flags import OLDER_OUTPUTS, without_foreign_flags
from aiekit.cli.arguments import parser
from aiekit.cli.compile_flags import add_compile_flags, build_of, options_of
from aiekit.diagnostics import AiekitError
from aiekit.driver.outputs import OUTPUTS, Request, Selection, make_files
from aiekit.files import write_outputs

_RENAMEABLE = ("npu-insts", "elf", "pdi", "txn", "xclbin", "full-elf", "ctrlpkt", "ctrlpkt-dma-seq", "ctrlpkt-elf")
# What `--get` calls the outputs whose file names it does not use.
_GET_NAMES = {"elfs_{0}.elf": "core-elfs", "cdo_{0}": "cdo", "cert.asm": "cert"}


def main(arguments: list[str]) -> None:
    flags = _parser().parse_args(list(without_foreign_flags(arguments)))
    requests = list(_requests(flags, _wanted(flags)))
    chosen = Selection(build_of(flags), flags.device_name or None, flags.sequence_name or None)
    if not requests:
        for device in chosen.devices():
            for sequence in chosen.build.sequences(device):
                chosen.build.commands(device, sequence)
    files = make_files(chosen, requests)
    write_outputs(files)
    for path in files if flags.verbose else ():
        print(f"wrote {path}")


def _parser() -> argparse.ArgumentParser:
    flags = parser(
        "compile",
        "Compile a design. The flags are aiecc's, in its current or its older spelling.\n"
        "With no --get flag, the cores' programs are built.",
        "aiekit compile design.mlir --get-npu-insts --get-cert --output-dir build\n"
        "aiekit compile design.mlir --peano DIR --get-xclbin --get-npu-insts --npu-insts-name insts.bin",
    )
    add_compile_flags(flags)
    group = flags.add_argument_group("what to write")
    group.add_argument("--output-dir", type=Path, default=Path(), metavar="DIR", help="default: the current folder")
    for kind, output in OUTPUTS.items():
        summary = output.summary + ("" if kind == "cert" else f" ({output.file_name})")
        group.add_argument(f"--get-{kind}", action="store_true", dest=kind, help=summary)
    group.add_argument("-g", "--get", action="append", default=[], metavar="FILE", help="outputs by their file names")
    group.add_argument("--dump-intermediates", action="store_true", help="also write both MLIR outputs to --tmpdir")
    for kind in _RENAMEABLE:
        group.add_argument(f"--{kind}-name", dest=f"{kind}-name", metavar="FILE")
    for flag in OLDER_OUTPUTS:
        group.add_argument(flag, action="store_true", dest=flag, help=argparse.SUPPRESS)
    return flags


def _wanted(flags: argparse.Namespace) -> dict[str, str]:
    """The outputs asked for, each with its file name."""
    given = vars(flags)
    wanted = {kind: output.file_name for kind, output in OUTPUTS.items() if given[kind]}
    by_file = {
        output.file_name: kind for kind, output in OUTPUTS.items() if kind not in _GET_NAMES.values()
    } | _GET_NAMES
    for name in (name for listed in flags.get for name in listed.split(",")):
        if name not in by_file:
            raise AiekitError(f"--get knows no output '{name}', only {', '.join(by_file)}")
        wanted[by_file[name]] = OUTPUTS[by_file[name]].file_name
    wanted |= {kind: name or OUTPUTS[kind].file_name for flag, (kind, name) in OLDER_OUTPUTS.items() if given[flag]}
    if not wanted and flags.compile:
        wanted["core-elfs"] = OUTPUTS["core-elfs"].file_name
    if "ctrlpkt" in wanted:
        _add_packet_outputs(flags, wanted)
    return {kind: given.get(f"{kind}-name") or name for kind, name in wanted.items()}


def _add_packet_outputs(flags: argparse.Namespace, wanted: dict[str, str]) -> None:
    if flags.expand_load_pdis or ("full-elf" in wanted and not flags.load_pdi_to_ctrl_pkt):
        other = "--expand-load-pdis" if flags.expand_load_pdis else "--get-full-elf without --load-pdi-to-ctrl-pkt"
        raise AiekitError(f"--get-ctrlpkt and {other} configure the array in different ways: choose one")
    if "full-elf" in wanted:
        del wanted["ctrlpkt"]  # The full ELF holds the packets.
        return
    wanted |= {kind: OUTPUTS[kind].file_name for kind in ("ctrlpkt-dma-seq", "ctrlpkt-elf")}
    if "elf" in wanted and (flags.generate_ctrl_pkt_overlay or flags.load_pdi_to_ctrl_pkt or vars(flags)["elf-name"]):
        vars(flags)["ctrlpkt-elf-name"] = vars(flags)["elf-name"] or wanted["elf"]
        del wanted["elf"]


def _requests(flags: argparse.Namespace, wanted: dict[str, str]) -> Iterator[Request]:
    work = Path(options_of(flags).tmpdir)
    for kind, name in wanted.items():
        yield Request(kind, work if kind == "cdo" and vars(flags)["--aie-generate-cdo"] else flags.output_dir, name)
    # Scripts, and IRON's JIT, look for these in the work folder.
    extras = ["pdi"] * ("xclbin" in wanted) + ["input-with-addresses", "input-physical"] * flags.dump_intermediates
    yield from (Request(kind, work, OUTPUTS[kind].file_name) for kind in extras)
