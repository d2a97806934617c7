"""Compile a matrix multiplication for npu2, run it on the simulator, and check it against NumPy."""

from pathlib import Path

import numpy as np

import aiekit

random = np.random.default_rng(0)
a = random.integers(-1000, 1000, (128, 64), dtype=np.int16)
b = random.integers(-1000, 1000, (64, 128), dtype=np.int16)
c = np.zeros((128, 128), np.int32)

build = aiekit.compile(Path(__file__).with_suffix(".mlir"))
print(f"compiled: {len(build.insts())} bytes of instructions")

result = aiekit.simulate(build, a, b, c)
print(result.summary())

np.testing.assert_array_equal(c, a.astype(np.int32) @ b.astype(np.int32))
print("C equals NumPy's A @ B")
