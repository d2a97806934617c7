"""Runs one core on the host, with NumPy arrays as its buffers."""

from collections import defaultdict

import numpy as np
from llvmlite import binding
from ml_dtypes import bfloat16

from aiekit.cores.host.core import HostCore
from aiekit.cores.host.program import HostCompiler
from aiekit.cores.host.state import Stop
from aiekit.cores.peano.emitter import peano_ir
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.base import walk
from aiekit.dialects.scope import Scope
from aiekit.hardware.kinds import Tile
from support import read

TILE = Tile(1, 3)
DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "ui8": np.uint8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "index": np.int64,
    "bf16": bfloat16,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
}
CONSTANTS = " ".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 3, 4, 8))


def layout(buffers):
    """Each buffer's address, shape and dtype, from types such as "4x8xi32"."""
    address = 1024
    for name, type_ in buffers.items():
        *shape, element = type_.replace("index", "i64").split("x")
        yield name, address, tuple(map(int, shape)), np.dtype(DTYPES[element])
        address += -(-int(np.prod([*map(int, shape)])) * np.dtype(DTYPES[element]).itemsize // 64) * 64


def design(body, before="", device="npu2", **buffers):
    """A core on TILE with the index constants %c0, %c1, ..., and a buffer for each keyword."""
    lines = [f"aie.device({device}) {{", f"%tile = aie.tile{TILE}"]
    lines += (
        f'%{name} = aie.buffer(%tile) {{sym_name = "{name}", address = {address} : i32}} : memref<{buffers[name]}>'
        for name, address, _, _ in layout(buffers)
    )
    return "\n".join([*lines, before, "aie.core(%tile) {", CONSTANTS, body, "aie.end", "}", "}"])


def cores_of(text):
    return [op for op in walk(read(text)) if isinstance(op, CoreOp)]


def device_ir(core):
    """The IR for Peano, which LLVM must accept."""
    text = peano_ir(Scope(core.parent_op()), core)
    binding.parse_assembly(text).verify()
    return text


class Rig:
    """A core ready to step. `rig["name"]` is a view of a buffer."""

    def __init__(self, body, before="", **buffers):
        self.text = design(body, before, **buffers)
        (self.op,) = cores_of(self.text)
        self.memory = defaultdict(lambda: np.zeros(1 << 16, np.uint8))
        self.locks = defaultdict(lambda: np.zeros(16, np.int32))
        self.program = HostCompiler().program(self.op)
        self.restart()
        self.views = {
            name: np.ndarray(shape, dtype, self.memory[TILE], at) for name, at, shape, dtype in layout(buffers)
        }
        device_ir(self.op)

    def __getitem__(self, name):
        return self.views[name]

    def restart(self):
        self.core = HostCore(self.program, self.memory.__getitem__, self.locks.__getitem__)

    def step(self):
        return self.core.step(1 << 22)

    def run(self, **inputs):
        """From the entry to the end, or to the fault, which is raised."""
        self.restart()
        for name, values in inputs.items():
            self[name][...] = values
        while (stop := self.step()) is Stop.OUT_OF_STEPS:
            pass
        if stop is Stop.FAULT:
            raise self.core.fault()
        assert stop is Stop.DONE
        return self
