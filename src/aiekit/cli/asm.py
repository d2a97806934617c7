"""`aiekit asm`: control code to an ELF, with the flags of aiebu-asm."""

import re
from argparse import Namespace
from pathlib import Path

from aiekit.cert.assembler import assemble, assemble_kernels
from aiekit.cert.encoding import Options
from aiekit.cert.targets import TARGETS
from aiekit.cli.arguments import ArgumentParser, parser
from aiekit.diagnostics import AiekitError, Source, warn
from aiekit.files import read_bytes, search, write_outputs
from aiekit.formats.elf import transaction
from aiekit.formats.elf.patches import PacketPatches, read_patches
from aiekit.formats.elf.reader import read_elf
from aiekit.formats.json_input import Json

_CONFIG = "_config"
# For each target: the input that it needs, and the others that it takes.
_INPUTS = {
    **dict.fromkeys(TARGETS, ("code", "json")),
    **{name + _CONFIG: ("json",) for name in (*TARGETS, "aie2")},
    "aie2txn": ("code", "json", "controlpkt", "pmctrl"),
}
_INPUT_FLAGS = {"code": "-c", "json": "-j", "controlpkt": "-p", "pmctrl": "-m"}
_FLAGS = r"disabledump|fulldump|opt_level_[0-4]|legacydpuxclbin|loglevel_(error|warn|info|debug)"


def _parser() -> ArgumentParser:
    flags = parser(
        "asm",
        "Assemble CERT control code, or wrap a transaction, into the ELF that XRT loads.",
        "aiekit asm -t aie2ps -c cert.asm -o cert.elf\n"
        "aiekit asm -t aie2txn -c insts.bin -o insts.elf\n"
        "aiekit asm -t aie2_config -j config.json -o full.elf",
    )
    add = flags.add_argument
    add("-t", "--target", required=True, choices=list(_INPUTS), help="the _config targets make a full ELF from -j")
    add("-o", "--outputelf", required=True, metavar="FILE", help="the ELF to write")
    add("-c", "--asm", "--controlcode", dest="code", metavar="FILE", help="the assembly, or the transaction binary")
    add("-j", "--json", metavar="FILE", help="the kernels of a full ELF, or the places to patch in control packets")
    add("-p", "--controlpkt", metavar="FILE", help="the control packets that a transaction sends")
    add("-m", "--pmctrl", action="append", default=[], metavar="ID:FILE", help="a packet that loads program memory")
    add("-L", "--libpath", action="append", default=[], metavar="DIR", help="seek files here, then beside the input")
    add("-f", "--flag", "-l", "--lib", action="append", default=[], help="disabledump, fulldump or opt_level_1")
    add("-O", "--optimization", type=int, choices=range(5), default=0, help="from 1, leave patches to the host alone")
    add("-r", "--report", action="store_true", help="accepted for aiebu-asm's sake; see 'aiekit disasm'")
    return flags


def main(arguments: list[str]) -> None:
    flags = _parser()
    given = flags.parse_args(arguments)
    needed, *_ = taken = _INPUTS[given.target]
    for name, flag in _INPUT_FLAGS.items():
        if (name == needed) > bool(getattr(given, name)) or (name not in taken and getattr(given, name)):
            flags.error(f"-t {given.target} {'needs' if name == needed else 'does not take'} {flag}")
    given.flag = [*_split(given.flag), f"opt_level_{given.optimization}"]
    for flag in given.flag:
        if not re.fullmatch(_FLAGS, flag):
            flags.error(f"unknown flag '{flag}'")
    if given.report:
        warn("no report is made: 'aiekit disasm' prints what the ELF holds")
    elf = _build(given, [*_split(given.libpath), str(Path(getattr(given, needed)).parent)])
    outputs: dict[Path, str | bytes] = {Path(given.outputelf): elf}
    if "fulldump" in given.flag:
        contents = read_elf(elf)
        groups = [contents.payloads, *(group for kernel in contents.kernels for group in kernel.instances.values())]
        outputs |= {Path("debug_map.json"): p.data for group in groups for p in group if p.name == ".dump"}
    write_outputs(outputs)


def _split(values: list[str]) -> list[str]:
    return [part for value in values for part in value.split(",")]


def _build(given: Namespace, folders: list[str]) -> bytes:
    find = search(folders)
    root = Json.parse(Source.read(given.json)) if given.json else None
    family = given.target.removesuffix(_CONFIG)
    if root and family != given.target:
        if family not in TARGETS:
            return transaction.described_full_elf(root, find)
        return assemble_kernels(root, find, _options(family, given.flag))
    patches = read_patches(root) if root else PacketPatches()
    if family in TARGETS:
        return assemble(Source.read(given.code), find, _options(family, given.flag), patches)
    packets = read_bytes(given.controlpkt) if given.controlpkt else b""
    stream = transaction.Stream(read_bytes(given.code), packets, patches, given.code)
    first = 1 if "legacydpuxclbin" in given.flag else transaction.FIRST_XCLBIN_ARGUMENT
    return transaction.transaction_elf(stream, dict(map(_program_packet, _split(given.pmctrl))), first)


def _options(family: str, flags: list[str]) -> Options:
    dump = next((flag for flag in reversed(flags) if flag.endswith("dump")), "")
    optimized = any(re.fullmatch("opt_level_[1-4]", flag) for flag in flags)
    return Options(TARGETS[family], dump != "disabledump", dump == "fulldump", patches=not optimized)


def _program_packet(pair: str) -> tuple[int, bytes]:
    match = re.fullmatch("([0-9]{1,9}):(.+)", pair)
    if not match:
        raise AiekitError(f"-m takes a decimal id, a colon and a file, not '{pair}'")
    return int(match[1]), read_bytes(match[2])
