"""Arrays, kernels and files, from Python and from the command line."""

import io
import json
import runpy
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from sim.designs import adder, build, counting, device, failure, loopback, run, send_and_receive, words
from support import cli, error_of, line_with

import aiekit

EXAMPLES = Path(__file__).parents[2] / "examples"
COPY = device(loopback(16), send_and_receive(32))
CALL = f"func.call @scale(%x, %y, %one) : ({words(16)}, {words(16)}, i32) -> ()"
CALLING = device(f"func.func private @scale({words(16)}, {words(16)}, i32)", adder(body=CALL), send_and_receive(32))


@pytest.fixture
def sim(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def command(text, *flags):
        Path("design.mlir").write_text(text)
        return cli("sim", "design.mlir", *flags)

    return command


@pytest.mark.parametrize("name", ["matmul", "softmax"])
def test_the_example_scripts_check_their_results(name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert capsys.readouterr().out


def test_the_deadlock_example_hangs_until_its_fifo_is_deeper():
    text = (EXAMPLES / "deadlock.mlir").read_text()
    assert {wait.actor for wait in failure(text).result.deadlock.cycle} == {"core (0, 2)", "core (0, 3)"}
    assert run(text.replace("{%second}, 2 :", "{%second}, 3 :")).arguments[0][64:66].tolist() == [7, 21]


def test_arrays_match_arguments_by_bytes():
    source, out = np.arange(128, dtype=np.uint8).reshape(2, 64), np.zeros(20, np.float64)
    run(COPY, source, out)
    assert out.tobytes() == source.tobytes() + bytes(32)


def test_an_unranked_argument_is_sized_by_its_furthest_access():
    text = device(loopback(16), send_and_receive(48)).replace("memref<48xi32>", "memref<*xi32>")
    assert run(text, counting(48)).arguments[1].tolist() == counting(48).tolist()


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros(31, np.int32), "of 128 bytes, but its array, int32 of shape (31,), has only 124"),
        (np.zeros(64, np.int32)[::2], "not contiguous"),
        (np.zeros((4, 8), np.int32, order="F"), "not contiguous"),
        (read_only(np.zeros(32, np.int32)), "argument 1, whose array is read-only"),
        (np.zeros(32, object), "Python objects"),
        (np.zeros(32, ">i4"), "big-endian"),
        ([0] * 32, "must be a NumPy array or None, not list"),
    ],
)
def test_an_unfit_array_is_refused(out, message):
    assert message in error_of(run, COPY, read_only(counting(32)), out).message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"via": "pcie"}, "via is one of"),
        ({"schedule": "fast"}, "ahead or random"),
        ({"step_limit": 0}, "must be positive"),
        ({"via": "cert", "insts": b""}, "--insts is not run by --via cert"),
        ({"insts": b"\0\1\4"}, "header is 16 bytes"),
        ({"kernels": {"scale": 3}}, "must be a function"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    assert message in error_of(run, COPY, **options).message


def test_binaries_from_elsewhere_run_in_place_of_the_builds_own():
    text = device(adder(), send_and_receive(32))
    shorter = build(device(adder(), send_and_receive(32, 16, 16)))
    with aiekit.collect_warnings():
        result = run(text, counting(32), insts=shorter.insts(), configuration=shorter.configuration())
    assert result.arguments[1].tolist() == [*(counting(16) + 1), *[0] * 16]


def test_a_kernel_gets_views_and_numbers():
    def scale(x, y, one):
        y[:] = x * (one + 2)

    assert run(CALLING, counting(32), kernels={"scale": scale}).arguments[1].tolist() == (3 * counting(32)).tolist()


def test_a_missing_kernel_shows_what_to_write_unless_it_is_skipped():
    error = error_of(run, CALLING)
    assert error.location.line == line_with(CALLING, "func.func private")
    assert "def scale(arg0, arg1, arg2):" in error.notes[0].message
    assert run(CALLING, skip_kernels=True).traffic[0].bytes == 128


def test_a_kernel_that_raises_is_reported_at_its_call_and_its_own_line():
    def scale(x, y, one):
        y[99] = 0

    error = failure(CALLING, kernels={"scale": scale})
    assert isinstance(error.__cause__, IndexError)
    assert error.diagnostics[0].location.line == line_with(CALLING, CALL)
    assert "y[99] = 0" in str(error)


def test_a_core_that_leaves_its_buffer_is_an_error():
    body = f"memref.store %one, %y[%size] : {words(16)}"
    assert "writes element 16" in str(failure(device(adder(body=body), send_and_receive(32))))


def test_runs_in_a_loop_let_go_of_their_arrays():
    built, arrays = build(device(adder(), send_and_receive(16))), []
    for _ in range(60):
        arrays.append(weakref.ref(aiekit.simulate(built, counting(16)).arguments[0]))
    assert sum(array() is not None for array in arrays) < 30


def test_a_misspelt_buffer_gets_a_suggestion():
    assert "up_cons_buff_0" in error_of(run(COPY).buffer, "up_buff_0").message


def test_progress_is_reported_while_the_sequence_waits():
    reports = []
    run(device(adder(), send_and_receive(64)), progress=reports.append)
    assert reports[-1].commands == reports[-1].total_commands
    assert reports[-1].moved_bytes == 4 * 256


def test_the_command_reads_and_writes_files(sim):
    np.savez("in.npz", in0=counting(32))
    Path("helper_of_kernels.py").write_text("FACTOR = 5\n")
    Path("k.py").write_text("from helper_of_kernels import FACTOR\ndef scale(x, y, one):\n    y[:] = x * FACTOR\n")
    flags = "--inputs in.npz --outputs out.npz --kernels k.py --trace t.json --read down_buff_1"
    outcome = sim(CALLING, *flags.split())
    assert outcome.stdout.decode().splitlines()[1].split() == ["(0,", "0)", "S2MM", "0", "@down", "128", "1"]
    with np.load("out.npz") as saved:
        assert saved["out1"].tolist() == (5 * counting(32)).tolist()
        assert saved["down_buff_1"].tolist() == saved["out1"][16:].tolist()
    spans = [event["name"] for event in json.loads(Path("t.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert (spans.count("scale"), spans.count("@up")) == (2, 3)


def test_bf16_is_saved_as_its_bits(sim):
    assert (
        sim((EXAMPLES / "softmax.mlir").read_text(), "--kernels", EXAMPLES / "softmax.py", "--outputs", "o.npz").status
        == 0
    )
    with np.load("o.npz") as saved:
        assert (saved["out1"].dtype, saved["out1"].shape, saved["out1"][0, 0]) == (np.uint16, (16, 256), 0x3B80)


def test_a_hang_exits_with_1_and_keeps_what_arrived(sim):
    np.savez("in.npz", in0=counting(32))
    outcome = sim(device(loopback(16), send_and_receive(32, sent=16)), "--inputs", "in.npz", "--outputs", "out.npz")
    assert outcome.status == 1 and "error: deadlock" in outcome.stderr
    with np.load("out.npz") as saved:
        assert saved["out1"].tolist() == [*counting(16), *[0] * 16]


def npz(**arrays):
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("flag", "content", "message"),
    [
        ("--inputs", None, "cannot read given"),
        ("--inputs", b"1 2 3", "is not an .npz file"),
        ("--inputs", npz(in0=counting(32))[:-30], "cannot read the arrays"),
        ("--inputs", npz(in0=np.zeros(32, object)), "cannot read the arrays"),
        ("--inputs", npz(in0=counting(8)), "has only 32"),
        ("--kernels", None, "cannot read given"),
        ("--kernels", b"def scale(:", "SyntaxError"),
        ("--kernels", b"\xff\0", "cannot be loaded"),
        ("--kernels", b"import sys\nsys.exit(3)", "SystemExit"),
        ("--kernels", b"x = 1\ny = x / 0", "given:2: y = x / 0"),
        ("--cert-elf", b"MZ", "not a 32-bit little-endian ELF"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_file_is_a_plain_error(sim, flag, content, message):
    if content is not None:
        Path("given").write_bytes(content)
    outcome = sim(COPY, flag, "given")
    assert outcome.status == 1 and message in outcome.stderr
