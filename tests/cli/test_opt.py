import io
import json

import pytest
from support import cli, device_text

DESIGN = device_text('%t = aie.tile(0, 2)\n%b = aie.buffer(%t) {sym_name = "b"} : memref<4xi32>\n%l = aie.lock(%t)')


@pytest.fixture
def design(tmp_path):
    path = tmp_path / "design.mlir"
    path.write_text(DESIGN)
    return path


def test_flags_pipelines_and_standard_input_agree(design, monkeypatch):
    flags = cli("opt", "-aie-assign-lock-ids", design, "--aie-assign-buffer-addresses=alloc-scheme=basic-sequential")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(DESIGN.encode())))
    passes = "aie-assign-lock-ids, aie-assign-buffer-addresses{alloc-scheme=basic-sequential}"
    assert cli("opt", f"--pass-pipeline=builtin.module(aie.device({passes}))") == flags
    assert b"address = 0" in flags.stdout


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--aie-assign-lock-id", "did you mean --aie-assign-lock-ids?"),
        ("--cse=depth=2", "no option 'depth'"),
        ("--pass-pipeline=builtin.module(cse", "does not close"),
        ("--pass-pipeline=cse)", "cannot read"),
    ],
)
def test_a_bad_flag_is_named(design, flag, words):
    outcome = cli("opt", design, flag)
    assert outcome.status == 1
    assert words in outcome.stderr


def test_a_failure_leaves_the_earlier_output(design, tmp_path):
    output = tmp_path / "out.mlir"
    output.write_text("earlier")
    design.write_text(DESIGN + "// -----\n" + DESIGN.replace("(0, 2)", "(0, 99)"))
    outcome = cli("opt", design, "--split-input-file", "-o", output)
    assert outcome.status == 1
    assert outcome.stderr.startswith(f"{design}:6:20: error:")
    assert output.read_text() == "earlier"


@pytest.mark.parametrize(
    ("comment", "status"),
    [
        ("expected-error @+1 {{no row 99}}", 0),
        ("expected-error-re @below {{no row {{9+}}}}", 0),
        ("expected-error @+1 {{no column}}", 1),
        ("expected-warning @+1 {{no row 99}}", 1),
        ("nothing expected", 1),
    ],
)
def test_verify_diagnostics(design, comment, status):
    design.write_text(device_text(f"// {comment}\n%t = aie.tile(0, 99)"))
    assert cli("opt", design, "-verify-diagnostics").status == status


@pytest.mark.parametrize(
    "saved",
    [
        DESIGN.replace("\n", "\r\n").encode(),
        DESIGN.replace(" ", "\t").encode("utf-8-sig"),
        ("// Größe\n" + DESIGN).encode("latin-1"),
        ("// 配列\n" + DESIGN.strip()).encode(),
    ],
)
def test_files_as_people_save_them(design, saved):
    clean = cli("opt", design)
    design.write_bytes(saved)
    assert cli("opt", design) == clean


def test_utf16_is_named_as_the_cause(design):
    design.write_bytes(DESIGN.encode("utf-16"))
    assert "UTF-16" in cli("opt", design).stderr


def test_a_flag_for_work_that_is_not_done_says_so():
    assert "is for sequences as C++" in cli("translate", "--aie-npu-to-cpp").stderr
    assert "is for AIE vector lowering" in cli("opt", "--convert-vector-to-aievec").stderr


def test_shim_allocations_are_listed_as_json(tmp_path):
    design = tmp_path / "design.mlir"
    design.write_text("aie.device(npu2) {\n%t = aie.tile(3, 0)\naie.shim_dma_allocation @out(%t, S2MM, 1)\n}")
    listed = json.loads(cli("translate", "--aie-generate-json", design).stdout)
    assert listed == {"out": {"channelDir": 0, "channelIndex": 1, "col": 3}}
