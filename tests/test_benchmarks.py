"""The benchmark must keep running as the tools change. Its figures are not judged here."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import aiekit
from benchmarks import designs
from benchmarks.cases import CASES, INPUTS


def benchmark(*arguments):
    command = [sys.executable, "-m", "benchmarks", "--runs=1", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)


def test_a_row_has_a_figure_under_each_heading():
    done = benchmark("npu-insts: 1 core")
    heading, _, row = done.stdout.splitlines()
    assert heading == "| Task | Input | aiekit (s) | aiekit (MiB) |"
    assert re.fullmatch(r"\| `compile --get-npu-insts` \| 1 core, 2 tasks \| \d+\.\d+ \| \d* \|", row)
    assert done.returncode == 0


def test_missing_tools_fail_the_run(tmp_path):
    done = benchmark("npu-insts: 1 core", f"--upstream={tmp_path}")
    assert "| failed |" in done.stdout
    assert done.returncode == 1


def test_every_input_can_be_made():
    assert {case.input for case in CASES} | {each.source for each in INPUTS.values()} <= {"", *INPUTS}


def test_the_product_design_multiplies():
    random = np.random.default_rng(0)
    a, b = (random.integers(-99, 99, shape, np.int16) for shape in ((128, 64), (64, 256)))
    c = np.zeros((128, 256), np.int32)
    aiekit.simulate(aiekit.compile("\n".join(designs.Product(128, 64, 256).device())), a, b, c)
    assert np.array_equal(c, a.astype(np.int32) @ b)


@pytest.mark.parametrize("design", [designs.filters(2), designs.relays(1)])
def test_the_other_designs_run_to_their_end(design):
    assert aiekit.simulate(aiekit.compile("\n".join(design))).traffic
