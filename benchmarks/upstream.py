"""What aiecc does for each output, as runs of aie-opt and aie-translate. No core is compiled, and aiecc is not started.

All the passes go in one process, which favours MLIR-AIE: aiecc also copies the module between its stages.
"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.timing import Command, Step


def on_device(*passes: str) -> str:
    return f"aie.device({','.join(passes)})"


def pipeline(*stages: str) -> str:
    return f"--pass-pipeline=builtin.module({','.join(stages)})"


_PREPARE = (
    on_device("aie-place-tiles", "aie-insert-trace-flows", "aie-trace-to-config"),
    on_device("aie-trace-pack-reg-writes", "aie-inline-trace-config"),
    *("canonicalize", "cse", "canonicalize", "loop-invariant-code-motion", "canonicalize", "lower-affine"),
    *("aie-canonicalize-device", "aie-lower-scratchpad-parameters"),
)
_ARRAY = (
    on_device("aie-objectFifo-stateful-transform", "aie-objectFifo-unroll{default-dynamic=true}"),
    on_device("aie-assign-lock-ids", "aie-assign-bd-ids", "aie-lower-cascade-flows", "aie-lower-broadcast-packet"),
    on_device("aie-lower-multicast", "aie-assign-tile-controller-ids"),
    "aie-generate-column-control-overlay{route-shim-to-tile-ctrl=false}",
    on_device("aie-assign-buffer-addresses", "aie-assign-core-link-files", "aie-vector-transfer-lowering"),
    "aie-scf-to-control-flow",
    on_device("aie-create-pathfinder-flows"),
)
_SEQUENCES = (
    "aie-materialize-runtime-sequences",
    on_device("aie-materialize-bd-chains", "aie-substitute-shim-dma-allocations", "aie-unroll-runtime-sequence-loops"),
    on_device("canonicalize", "aie-decompose-large-dma-bd", "aie-lower-dynamic-bd-pool", "canonicalize"),
    on_device("aie-assign-runtime-sequence-bd-ids", "aie-dma-tasks-to-npu", "aie-lower-dma-channel-reset"),
    on_device("aie-dma-to-npu", "aie-lower-set-lock", "aie-lower-core-reset"),
)
_CERT = (on_device("convert-aie-to-transaction"), "aie-npu-to-cert", on_device("cert-legalize-pages"))
_PACKETS = (on_device("convert-aie-to-transaction", "aie-txn-to-ctrl-packet", "aie-legalize-ctrl-packet"),)

# For each of aiekit's --get flags: the passes after routing, and the flags of aie-translate.
_OUTPUTS: dict[str, tuple[Sequence[str], Sequence[str]]] = {
    "npu-insts": (_SEQUENCES, ["--aie-npu-to-binary"]),
    "cert": ((*_SEQUENCES, *_CERT), ["--aie-cert-to-asm"]),
    "ctrlpkt": (_PACKETS, ["--aie-ctrlpkt-to-bin", "--aie-sequence-name=configure"]),
}


def compile_steps(design: str, output: str, result: str) -> list[Step]:
    passes, flags = _OUTPUTS[output]
    return [
        Command("aie-opt", design, pipeline(*_PREPARE, *_ARRAY, *passes), "-o", "theirs.mlir"),
        partial(_number_loads, "theirs.mlir", "numbered.mlir"),
        Command("aie-translate", "numbered.mlir", "--aie-device-name=main", *flags, "-o", result),
    ]


def _number_loads(source: str, target: str, folder: Path) -> None:
    """aiecc itself, not a pass, gives each load the position of its device in the module."""
    with open(folder / source) as lines:
        devices = [match[1] for line in lines if (match := re.match(r"\s*aie\.device\(\w+\) (@\w+)?", line))]
    with open(folder / source) as lines, open(folder / target, "w") as numbered:
        for line in lines:
            if load := re.search(r"load_pdi \{device_ref = (@\w+)", line):
                line = line.replace(load[0], f"{load[0]}, id = {devices.index(load[1]) + 1} : i32")
            numbered.write(line)
