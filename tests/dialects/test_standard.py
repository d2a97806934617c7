"""Forms that MLIR's own printer writes for the standard ops."""

import pytest
from support import opt


def function(body):
    return f"func.func @f(%arg0: index, %arg1: f32, %arg2: i32, %arg3: bf16) {{\n{body}\nreturn\n}}"


@pytest.mark.parametrize(
    "op",
    [
        "arith.trunci %arg2 overflow<nsw> : i32 to i8",
        "arith.extf %arg3 fastmath<contract> : bf16 to f32",
        "arith.truncf %arg1 downward fastmath<contract> : f32 to bf16",
        "arith.truncf %arg1 to_nearest_even : f32 to bf16",
        "arith.divsi %arg2, %arg2 exact : i32",
        "arith.shrui %arg2, %arg2 : i32",
        "arith.remf %arg1, %arg1 fastmath<fast> : f32",
        "arith.cmpf olt, %arg1, %arg1 fastmath<fast> : f32",
    ],
)
def test_flags_are_read_and_printed(op):
    assert f"%0 = {op}\n" in opt(function(f"%r = {op}"))


def test_a_flag_in_generic_form_survives_printing():
    op = '%r = "arith.truncf"(%arg1) <{roundingmode = 3 : i32}> : (f32) -> bf16'
    assert "arith.truncf %arg1 toward_zero :" in opt(function(op))


@pytest.mark.parametrize(
    "op", ["scf.index_switch %arg0 case 0 { scf.yield } default { }", "scf.execute_region { scf.yield }"]
)
def test_regions_without_results_are_read_back(op):
    text = opt(function(op))
    assert "scf.yield" in text
    assert opt(text) == text
