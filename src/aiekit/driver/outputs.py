"""The files that `aiekit compile` can write, under aiecc's names."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from aiekit.diagnostics import AiekitError, Where
from aiekit.dialects.base import error_at, location_of
from aiekit.driver.build import Build
from aiekit.files import inside

Content = str | bytes


class Item(NamedTuple):
    """One file of an output. The names fill in its `{0}` and `{1}`."""

    names: tuple[str, ...]
    content: Content | None


class Selection(NamedTuple):
    """A build, narrowed by `--device-name` and `--sequence-name`."""

    build: Build
    device: str | None
    sequence: str | None

    def devices(self) -> list[str]:
        names = self.build.devices
        return [self.build.design.device(self.device).sym_name] if self.device else names

    def sequences(self) -> list[tuple[str, str]]:
        build = self.build
        pairs = [(device, name) for device in self.devices() for name in build.sequences(device)]
        found = [pair for pair in pairs if self.sequence in (None, pair[1])]
        if not found:
            owner = build.design.device(self.device) if self.device else build.design.module
            raise error_at(owner, "there is no runtime sequence" + (f" @{self.sequence}" if self.sequence else " here"))
        return found


Maker = Callable[[Selection], Iterable[Item]]


def _once(make: Callable[[Build], Content]) -> Maker:
    return lambda chosen: [Item((), make(chosen.build))]


def _each_device(make: Callable[[Build, str], Content | None]) -> Maker:
    return lambda chosen: (Item((device,), make(chosen.build, device)) for device in chosen.devices())


def _each_sequence(make: Callable[[Build, str, str], Content]) -> Maker:
    return lambda chosen: (Item(names, make(chosen.build, *names)) for names in chosen.sequences())


def _xclbins(chosen: Selection) -> Iterator[Item]:
    return (Item((device,), chosen.build.xclbin(device, chosen.sequence)) for device in chosen.devices())


def _cdos(chosen: Selection) -> Iterator[Item]:
    return (
        Item((device, name), data) for device in chosen.devices() for name, data in chosen.build.cdo(device).items()
    )


def _core_elfs(chosen: Selection) -> Iterator[Item]:
    for device in chosen.devices():
        for (col, row), data in chosen.build.core_elfs(device).items():
            yield Item((f"{device}_core_{col}_{row}",), data)


def _cert(chosen: Selection) -> Iterator[Item]:
    return (Item((name,), text) for name, text in chosen.build.cert(chosen.device, chosen.sequence).items())


class Output(NamedTuple):
    file_name: str
    make: Maker
    summary: str


# In the order of making: the text before routing must come before anything that routes.
OUTPUTS = {
    "input-with-addresses": Output(
        "input_with_addresses.mlir", _once(Build.with_addresses), "the design before routing"
    ),
    "input-physical": Output("input_physical.mlir", _once(Build.physical), "the routed design"),
    "scratchpad-parameters": Output("params.txt", _once(Build.scratchpad_parameters), "the run-time parameters"),
    "core-elfs": Output("elfs_{0}/elfs_{0}.elf", _core_elfs, "each core's program"),
    "xclbin": Output("aie.xclbin", _xclbins, "the PDI with its kernel, for XRT"),
    "full-elf": Output(
        "aie.elf",
        lambda chosen: [Item((), chosen.build.full_elf(chosen.device, chosen.sequence))],
        "all sequences and PDIs, for XRT",
    ),
    "pdi": Output("{0}.pdi", _each_device(Build.pdi), "each configuration as a firmware image"),
    "npu-insts": Output("insts_{0}.bin", _each_sequence(Build.insts), "each runtime sequence's instruction stream"),
    "elf": Output("design.elf", _each_sequence(Build.elf), "the instruction stream as an ELF"),
    "cdo": Output("cdo_{0}/{1}", _cdos, "each configuration as three CDO files"),
    "txn": Output("{0}_transaction.mlir", _each_device(Build.transaction_mlir), "each configuration as a sequence"),
    "ctrlpkt": Output("{0}_ctrlpkt.bin", _each_device(Build.ctrlpkt), "each configuration as control packets"),
    "ctrlpkt-dma-seq": Output(
        "{0}_ctrlpkt_dma_seq.bin", _each_device(Build.ctrlpkt_insts), "the stream that sends them"
    ),
    "ctrlpkt-elf": Output("{0}_ctrlpkt.elf", _each_device(Build.ctrlpkt_elf), "that stream and the packets"),
    "cert": Output("{0}", _cert, "CERT assembly, in cert.asm and a file for each section"),
    "cert-elf": Output(
        "cert.elf",
        lambda chosen: [Item((), chosen.build.cert_elf(chosen.device, chosen.sequence))],
        "the same, assembled",
    ),
}


class Request(NamedTuple):
    """An output, and where it goes. The folder is taken as it is; `{0}` and `{1}` count only in the name."""

    kind: str
    folder: Path
    name: str


def make_files(chosen: Selection, requests: Iterable[Request]) -> Mapping[Path, Content]:
    files: dict[Path, Content] = {}
    order = list(OUTPUTS)
    for request in sorted(dict.fromkeys(requests), key=lambda request: order.index(request.kind)):
        for names, content in OUTPUTS[request.kind].make(chosen):
            path = request.folder / _filled(request.name, names, _named_op(chosen.build, names))
            if content is not None and files.setdefault(path, content) != content:
                hint = "put {0} in its name, or choose with --device-name and --sequence-name"
                raise AiekitError(f"more than one output would be written to {path}: {hint}")
    return files


def _named_op(build: Build, names: tuple[str, ...]) -> Where:
    """Where the device or sequence that names a file is."""
    design = build.design
    device = design.devices.get(names[0]) if names else None
    sequence = design.sequences_of(device).get(names[-1]) if device else None
    return location_of(sequence or device or design.module)


def _filled(template: str, names: tuple[str, ...], location: Where) -> str:
    """With no `{1}`, a `{0}` stands for all the names."""
    names = names if "{1}" in template else ("_".join(names),)
    for index, name in enumerate(names):
        if name and f"{{{index}}}" in template:
            template = template.replace(f"{{{index}}}", inside("", name, location).name)
    return template
