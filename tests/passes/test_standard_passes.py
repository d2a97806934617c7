"""The passes of MLIR itself that MLIR-AIE's pipelines name, and the routes as JSON."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cli, device_text, error_of, opt

import aiekit

PIPELINE = (
    "builtin.module(aie.device(aie-place-tiles),canonicalize,cse,lower-affine,aie-canonicalize-device,"
    "aie.device(aie-objectFifo-stateful-transform,aie-assign-lock-ids,aie-assign-bd-ids,aie-assign-buffer-addresses,"
    "aie-vector-transfer-lowering),convert-scf-to-cf,symbol-dce)"
)


def core_text(body):
    return device_text(f"""%t = aie.tile(0, 2)
    %b = aie.buffer(%t) {{sym_name = "b"}} : memref<4x8xi32>
    aie.core(%t) {{ %c0 = arith.constant 0 : index
      %pad = arith.constant 0 : i32
      {body}
      aie.end }}
    aie.runtime_sequence() {{}}""")


def result_of(text):
    return aiekit.simulate(aiekit.compile(text)).buffer("b")


@settings(max_examples=8)
@given(st.sampled_from(["mod", "floordiv", "ceildiv"]), st.integers(-20, 20), st.integers(1, 5))
def test_lowered_affine_ops_compute_the_same(operator, shift, divisor):
    text = core_text(f"""affine.for %i = 0 to 4 {{
      affine.for %j = affine_map<(d0) -> (d0)>(%i) to 8 {{
        %n = affine.apply affine_map<(d0, d1) -> ((d0 * 3 + d1 + {shift}) {operator} {divisor})>(%i, %j)
        %m = affine.min affine_map<(d0) -> (d0, 6)>(%n)
        %v = arith.index_cast %m : index to i32
        affine.if affine_set<(d0) : (6 - d0 >= 0)>(%j) {{
          affine.store %v, %b[%i, %j + 1] : memref<4x8xi32>
        }}
      }}
    }}""")
    lowered = opt(text, "lower-affine")
    assert "affine." not in lowered
    divide = {"mod": lambda n: n % divisor, "floordiv": lambda n: n // divisor, "ceildiv": lambda n: -(-n // divisor)}
    wanted = np.zeros((4, 8), np.int32)
    for i in range(4):
        wanted[i, i + 1 :] = [min(divide[operator](3 * i + j + shift), 6) for j in range(i, 7)]
    assert np.array_equal(result_of(lowered), wanted)


@pytest.mark.parametrize(
    ("attributes", "option", "is_lowered"),
    [
        ("{in_bounds = [true]}", "", True),
        ("{in_bounds = [true]}", "=max-transfer-rank=0", False),
        ("{in_bounds = [false]}", "", False),
        ("{in_bounds = [true], permutation_map = affine_map<(d0, d1) -> (d0)>}", "", False),
    ],
)
def test_only_plain_transfers_become_loads_and_stores(attributes, option, is_lowered):
    text = core_text(f"""%v = vector.transfer_read %b[%c0, %c0], %pad {attributes} : memref<4x8xi32>, vector<4xi32>
    vector.transfer_write %v, %b[%c0, %c0] {attributes} : vector<4xi32>, memref<4x8xi32>""")
    lowered = opt(text, "aie-vector-transfer-lowering" + option)
    assert ("vector.load" in lowered, "vector.store" in lowered, "transfer" not in lowered) == (is_lowered,) * 3


def test_symbols_that_only_dead_symbols_name_are_dropped():
    text = device_text("""func.func private @leaf()
    func.func private @dead_leaf()
    func.func private @dead() { func.call @dead_leaf() : () -> ()
      func.call @dead() : () -> ()
      return }
    func.func private @live() { func.call @leaf() : () -> ()
      return }
    memref.global "private" @dead_table : memref<4xi8>
    memref.global @shared : memref<4xi8>
    %t = aie.tile(0, 2)
    aie.core(%t) { func.call @live() : () -> ()
      aie.end }""")
    kept = opt(text, "symbol-dce")
    assert "dead" not in kept
    assert all(f"@{name}" in kept for name in ("leaf", "live", "shared"))


def test_a_runtime_sequence_is_never_turned_into_branches():
    loop = "%c = arith.constant 2 : index\nscf.for %i = %c to %c step %c {}"
    assert "cf.cond_br" in opt(core_text(loop), "convert-scf-to-cf")
    assert "unroll" in error_of(opt, device_text(f"aie.runtime_sequence() {{ {loop} }}"), "convert-scf-to-cf").message


def test_a_pipeline_in_the_manner_of_aiecc(tmp_path):
    text = core_text("""affine.for %i = 0 to 4 {
      %v = arith.constant dense<7> : vector<4xi32>
      vector.transfer_write %v, %b[%i, %i] {in_bounds = [true]} : vector<4xi32>, memref<4x8xi32>
    }""")
    (tmp_path / "a.mlir").write_text(text)
    lowered = cli("opt", tmp_path / "a.mlir", f"--pass-pipeline={PIPELINE}").stdout.decode()
    assert "cf.br" in lowered
    assert np.array_equal(result_of(lowered), result_of(text))


def test_routes_as_json(tmp_path):
    flows = """%shim = aie.tile(0, 0)
    %near = aie.tile(0, 2)
    %far = aie.tile(0, 3)
    aie.flow(%shim, DMA : 0, %near, DMA : 0)
    aie.flow(%shim, DMA : 0, %far, DMA : 0)
    aie.packet_flow(3) { aie.packet_source<%far, DMA : 0> aie.packet_dest<%near, DMA : 1> }"""
    (tmp_path / "a.mlir").write_text(opt(device_text(flows), "aie-create-pathfinder-flows", "aie-find-flows"))
    found = json.loads(cli("translate", tmp_path / "a.mlir", "--aie-flows-to-json").stdout)
    assert found["total_path_length"] == 4
    assert [(tile, sorted(sides)) for tile, sides in found["route0"][:-1]] == [
        ([0, 0], ["North"]),
        ([0, 1], ["North"]),
        ([0, 2], ["DMA", "North"]),
        ([0, 3], ["DMA"]),
    ]
    assert found["route1"] == [[[0, 3], ["South"]], [[0, 2], ["DMA"]], []]
    assert found["switchbox02"]["northbound"] == 1
