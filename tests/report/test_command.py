"""`aiekit report` and `aiekit.html_report`."""

import re

import pytest
from support import cli, error_of
from support.designs import adder, two_layers
from support.report import EXAMPLES, HOSTILE, data_in, page_of

import aiekit
from aiekit.diagnostics import Source
from aiekit.driver.options import Options


def report(tmp_path, design, *flags):
    path = tmp_path / "page.html"
    outcome = cli("report", design, "-o", path, "--no-compile", *flags)
    return outcome, data_in(path.read_text(encoding="utf-8")) if path.exists() else None


def test_a_run_that_finishes_gives_traffic(tmp_path):
    outcome, data = report(tmp_path, EXAMPLES / "matmul.mlir", "--simulate", "--via", "cert")
    assert (outcome.status, data["run"]["errors"]) == (0, [])
    assert [[0, 0], "S2MM 0", "@c", 128 * 128 * 4] in [entry[:4] for entry in data["run"]["traffic"]]


def test_a_deadlock_gives_the_page_and_the_error(tmp_path):
    outcome, data = report(tmp_path, EXAMPLES / "deadlock.mlir", "--simulate")
    deadlock = data["run"]["deadlock"]
    assert outcome.status == 1
    assert "error: deadlock" in outcome.stderr
    cycle = deadlock["chain"][-deadlock["cycle"] :]
    assert [deadlock["waits"][number][0] for number in cycle] == ["core (0, 3)", "core (0, 2)"]


def test_warnings_are_printed_and_listed(tmp_path):
    design = tmp_path / "design.mlir"
    design.write_text(adder().replace("  aie.core", "  %big = aie.buffer(%tile) : memref<5000xi32>\n  aie.core"))
    outcome, data = report(tmp_path, design)
    assert outcome.stderr.count("without regard to banks") == 1
    assert sum("without regard to banks" in message for _, message, *_ in data["messages"]) == 1


def test_cores_without_programs_are_named_on_the_page_alone(tmp_path):
    design = tmp_path / "design.mlir"
    design.write_text(adder())
    outcome, data = report(tmp_path, design)
    assert not outcome.stderr
    assert ["has no program" in message for _, message, *_ in data["messages"]] == [True]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--skip-kernels"], "--skip-kernels has no effect without --simulate"),
        (["--device-name", "other"], "no device @other"),
        (["--sequence-name", "other"], "no sequence @other"),
        (["--simulate", "--inputs", "missing.npz"], "missing.npz"),
    ],
)
def test_a_mistake_leaves_no_page(tmp_path, flags, message):
    outcome, data = report(tmp_path, EXAMPLES / "deadlock.mlir", *flags)
    assert (outcome.status, data) == (1, None)
    assert message in outcome.stderr


def test_the_page_is_the_same_each_time_and_refers_to_nothing_outside():
    page = page_of(two_layers())
    assert page == page_of(two_layers())
    assert re.findall(r"https?://[^\"']*|\b(?:src|href)=|url\(|@import", page) == ["http://www.w3.org/2000/svg"]


def test_a_file_name_stays_text():
    name = HOSTILE.replace("/", "") + "\udcff.mlir"
    build = aiekit.Build.of(Source(name, adder()), Options(compile=False))
    with aiekit.collect_warnings():
        page = aiekit.html_report(build).encode().decode()
    assert "<img" not in page
    assert page.count("</script>") == 2
    assert "&lt;script&gt;&lt;img src=x onerror=alert(1)&gt;&lt;!--{{7*7}}&amp;amp;?.mlir</h1>" in page


def test_wrong_arguments_are_named():
    build = aiekit.compile(adder())
    with pytest.raises(TypeError, match="not str"):
        aiekit.html_report("design.mlir")
    with pytest.raises(TypeError, match="not dict"):
        aiekit.html_report(build, {})
    assert "no device @x" in error_of(aiekit.html_report, build, device="x").message
