"""The files that `aiekit compile` can write, under aiecc's names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from aiekit.diagnostics import AiekitError
from aiekit.driver.build import Build
from aiekit.files import inside

# (what stands for `{0}` in the file's name, the contents)
Items = Iterator[tuple[str, str | bytes]]


class Selection(NamedTuple):
    """A build, narrowed by `--device-name` and `--sequence-name`."""

    build: Build
    device: str | None
    sequence: str | None

    def devices(self) -> list[str]:
        names = self.build.devices
        return [self.build.design.device(self.device).sym_name] if self.device else names

    def sequences(self) -> list[tuple[str, str]]:
        found = [
            (device, sequence)
            for device in self.devices()
            for sequence in self.build.sequences(device)
            if self.sequence in (None, sequence)
        ]
        if self.sequence and not found:
            raise AiekitError(
                f"the design has no sequence @{self.sequence}" + (f" in @{self.device}" if self.device else "")
            )
        return found


class Output(NamedTuple):
    file_name: str
    make: Callable[[Selection], Items]
    summary: str


def _insts(chosen: Selection) -> Items:
    for device, sequence in chosen.sequences():
        yield f"{device}_{sequence}", chosen.build.insts(device, sequence)


def _ctrlpkt(chosen: Selection) -> Items:
    return ((device, chosen.build.ctrlpkt(device)) for device in chosen.devices())


OUTPUTS = {
    "input-with-addresses": Output(
        "input_with_addresses.mlir",
        lambda chosen: iter([("", chosen.build.with_addresses())]),
        "the design before routing",
    ),
    "input-physical": Output(
        "input_physical.mlir", lambda chosen: iter([("", chosen.build.physical())]), "the routed design"
    ),
    "npu-insts": Output("insts_{0}.bin", _insts, "each runtime sequence's instruction stream"),
    "ctrlpkt": Output("{0}_ctrlpkt.bin", _ctrlpkt, "each configuration as control packets"),
}


def make_files(
    chosen: Selection, wanted: Sequence[str], names: Mapping[str, str], folder: Path
) -> dict[Path, str | bytes]:
    """The wanted outputs by path. `names` replaces outputs' file names, and may hold paths."""
    files: dict[Path, str | bytes] = {}
    for kind, output in OUTPUTS.items():
        for key, content in output.make(chosen) if kind in wanted else ():
            template = names.get(kind, output.file_name)
            if "{0}" in template:
                inside(folder, key)
            path = folder / template.replace("{0}", key)
            if path in files:
                hint = "put {0} in its name, or choose with --device-name and --sequence-name"
                raise AiekitError(f"more than one output would be written to {path}: {hint}")
            files[path] = content
    return files
