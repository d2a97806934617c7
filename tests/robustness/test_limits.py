"""The table of limits is true, and input past a limit is refused where it is written."""

import io
import re
import tracemalloc
from importlib import import_module
from pathlib import Path

import pytest
from support import cli, device_text, error_of, opt, read
from support.designs import adder

import aiekit
from aiekit import files
from aiekit.diagnostics import read_limited
from aiekit.dialects import verifier
from aiekit.dialects.reader import bounds, dense

TABLE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
ROWS = re.findall(r"\| ([\d,]+) ?(MiB|GiB|) \| `([\w.]+)` \|", TABLE)


def test_the_table_gives_each_constants_value():
    assert len(ROWS) == TABLE.count("\n|") - 2
    for number, unit, name in ROWS:
        module, _, constant = name.rpartition(".")
        stated = int(number.replace(",", "")) << {"": 0, "MiB": 20, "GiB": 30}[unit]
        assert getattr(import_module(f"aiekit.{module}"), constant) == stated, name


def test_the_table_has_a_row_for_each_limit():
    package = Path(aiekit.__file__).parent
    constants = {
        ".".join((*path.relative_to(package).with_suffix("").parts, name))
        for path in package.rglob("*.py")
        for name in re.findall(r"(?m)^((?:MAX|MOST|DEEPEST)_\w+) =", path.read_text(encoding="utf-8"))
    }
    assert {name for name in constants if not name.startswith("hardware.")} - {row[2] for row in ROWS} == set()


def tagged(attribute):
    return device_text(f"%tile = aie.tile(0, 2) {{tag = {attribute}}}")


def aliases(count, copies):
    return "#a0 = 1\n" + "".join(f"#a{n + 1} = [{', '.join([f'#a{n}'] * copies)}]\n" for n in range(count))


def long_sum(terms):
    return tagged(f"affine_map<(d0) -> ({' + '.join(['d0 floordiv 3'] * terms)})>")


def sequence(body):
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2))
    return f"aie.runtime_sequence @s() {{\n{constants}{body}\n}}"


WRITE = "aiex.npu.write32 {address = 0x1D204 : ui32, value = 1 : ui32}"


def loop_nest(depth):
    loops = "".join(f"scf.for %i{n} = %c0 to %c2 step %c1 {{\n" for n in range(depth))
    return device_text(sequence(loops + WRITE + "\n}" * depth))


def calls(depth, each):
    bodies = [f"aiex.configure @d{n + 1} {{ aiex.run @s() : () }}\n" * each for n in range(depth)] + [WRITE]
    return "".join(f"aie.device(npu2) @d{n} {{\n{sequence(body)}\n}}\n" for n, body in enumerate(bodies))


PAST_A_LIMIT = {
    "regions": ("module {" * 10_000, "nested more than 64"),
    "arrays": (tagged("[" * 10_000), "nested more than 32"),
    "types": (tagged("tuple<" * 10_000), "nested more than 32"),
    "alias chain": (aliases(2000, 1) + tagged("#a2000"), "nested more than 32"),
    "alias growth": (aliases(20, 10) + tagged("#a20"), "more than 1 MiB of text"),
    "affine sum": (long_sum(500), "more than 100 operations deep"),
    "affine parentheses": (tagged("affine_map<(d0) -> " + "(" * 10_000), "nested too deeply"),
    "decimal digits": (tagged("9" * 10_000), "at most 1250 digits"),
    "hexadecimal digits": (tagged("0x" + "F" * 10_000), "at most 1250 digits"),
    "integer width": (tagged("1 : i99999999999"), "at most 4096 bits"),
    "rank": (tagged(f"memref<{'1x' * 70}i32>"), "at most 24 dimensions"),
    "dimension": (tagged(f"memref<{1 << 63}xi32>"), "63 bits"),
    "splat": (tagged("dense<1> : tensor<1000000000xi32>"), "limit of 256 MiB"),
    "depth": (adder().replace("2 : i32", "2000000000 : i32"), "1024"),
    "repeats": (adder().replace("2 : i32)", "2 : i32) {repeat_count = 2000000000 : i32}"), "256"),
    "loops": (loop_nest(60), "5,000,000"),
    "call depth": (calls(40, 1), "32 deep"),
    "call fan-out": (calls(30, 2), "5,000,000"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(name, tmp_path):
    text, reason = PAST_A_LIMIT[name]
    design = tmp_path / "design.mlir"
    design.write_text(text)
    outcome = cli("compile", design, "--get-npu-insts", "--output-dir", tmp_path)
    assert outcome.status == 1
    assert re.match(rf"{re.escape(str(design))}:\d+:\d+: error: .*{reason}", outcome.stderr)
    assert list(tmp_path.iterdir()) == [design]


def test_input_at_the_limits_prints_and_reads_back():
    for text in (long_sum(bounds.MAX_AFFINE_DEPTH - 2), "module {" * 63 + tagged("[" * 30 + "]" * 30) + "}" * 63):
        printed = opt(text)
        assert opt(printed) == printed


def test_a_chain_of_locations_may_be_of_any_length():
    chain = "".join(f"#l{n + 1} = loc(callsite(#l{n} at #l{n}))\n" for n in range(100))
    assert "aie.tile" in opt(f"#l0 = loc(unknown)\n{chain}" + device_text("aie.tile(0, 2) loc(#l100)"))


def test_a_nest_too_large_to_unroll_is_refused_before_any_of_it_is_made():
    assert "1,000,000" in error_of(opt, loop_nest(60), "aie-unroll-runtime-sequence-loops").message


def test_dense_data_is_counted_over_the_whole_file(monkeypatch):
    monkeypatch.setattr(dense, "MAX_DENSE_BYTES", 1000)
    tables = [f"memref.global @table{n} : memref<{100 + n}xi32> = dense<{n}>" for n in range(4)]
    read(tables[-1])
    assert "dense data is past the limit" in error_of(read, "\n".join(tables)).message


@pytest.mark.parametrize(("element", "value"), [("i1", "true"), ("index", "7"), ("f32", "0x7FC00000")])
def test_a_splat_of_any_type_takes_no_object_for_each_element(element, value):
    def data(count):
        (table,) = read(f"memref.global @table : memref<{count}x{element}> = dense<{value}>").ops
        return table.initial_value.data.data

    one = data(1)
    tracemalloc.start()
    many, (_, peak) = data(1_000_000), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert many == one * 1_000_000
    assert peak < 1.5 * len(many)


def test_devices_are_counted(monkeypatch):
    monkeypatch.setattr(verifier, "MAX_DEVICES", 2)
    assert error_of(read, "\n".join(f"aie.device(npu2) @d{n} {{ }}" for n in range(3))).location.line == 3


def test_a_file_is_read_up_to_its_limit_and_no_further(tmp_path):
    (tmp_path / "data").write_bytes(bytes(3 << 20))
    assert len(files.read_bytes(tmp_path / "data", limit=3 << 20)) == 3 << 20
    assert "limit of 2 MiB" in error_of(files.read_bytes, tmp_path / "data", limit=2 << 20).message
    stream = io.BytesIO(bytes(8 << 20))
    error_of(read_limited, "stream", stream, 1 << 20)
    assert stream.tell() <= 2 << 20


def test_includes_cannot_go_on_for_ever(tmp_path):
    for n in range(70):
        (tmp_path / f"{n}.asm").write_text(f".include {n + 1}.asm\n")
    outcome = cli("asm", "-t", "aie2ps", "-c", tmp_path / "0.asm", "-o", tmp_path / "out.elf")
    assert outcome.stderr.startswith("64.asm:1:1: error:")
