"""An external kernel written in Python.

Run this file, or give it to the command line: aiekit sim examples/softmax.mlir --kernels examples/softmax.py
"""

from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16

import aiekit


def softmax(scores, weights, temperature):
    """Stands for @softmax. The arrays are views of the tile's memory, so the result is written in place."""
    scaled = scores.astype(np.float32) / temperature
    powers = np.exp(scaled - scaled.max())
    weights[:] = powers / powers.sum()


if __name__ == "__main__":
    scores = np.random.default_rng(0).normal(0, 4, (16, 256)).astype(bfloat16)
    weights = np.zeros_like(scores)

    build = aiekit.compile(Path(__file__).with_suffix(".mlir"))
    aiekit.simulate(build, scores, weights, kernels={"softmax": softmax})

    np.testing.assert_allclose(weights.astype(np.float32).sum(axis=1), 1, atol=0.01)
    np.testing.assert_array_equal(weights.argmax(axis=1), scores.argmax(axis=1))
    print("each row sums to 1, and peaks where its scores do")
