"""The commands issued to Peano, against a stand-in, and the checks on what comes back."""

from pathlib import Path

import pytest
from support import error_of, line_with, read
from support.peano import commands, core_elf, install

from aiekit.control.configuration import configure
from aiekit.cores.memory_map import MemoryMap
from aiekit.cores.peano.build import BuildOptions, build_programs
from aiekit.cores.peano.elf import checked_program, earlier_elf
from aiekit.cores.peano.search import find_peano
from aiekit.hardware.kinds import Tile

DESIGN = """aie.device(npu2) {
  %t = aie.tile(0, 2)
  %u = aie.tile(0, 3)
  %data = aie.buffer(%t) {sym_name = "data", address = 1024 : i32} : memref<8xi32>
  func.func private @kernel(memref<8xi32>)
  aie.core(%t) {
    func.call @kernel(%data) : (memref<8xi32>) -> ()
    aie.end
  } {link_files = ["kernel.o"]}
  aie.core(%u) { aie.end } {elf_file = "given.elf"}
}"""
TILE = Tile(0, 2)


def device_of(text=DESIGN):
    return read(text).body.block.first_op


@pytest.fixture
def home(tmp_path):
    return install(tmp_path / "the peano")


@pytest.fixture
def work(tmp_path):
    folder = tmp_path / "work folder"
    folder.mkdir()
    for name in ("kernel.o", "kernel.ll"):
        (folder / name).touch()
    return folder


def build(home, work, text=DESIGN, **options):
    return build_programs(device_of(text), find_peano(home), BuildOptions(work, **options))


def test_a_core_is_optimised_compiled_and_linked(home, work):
    programs = build(home, work, level=3)
    source, opted, compiled, script = (
        str(work / pattern.format("main_core_0_2"))
        for pattern in ("llvmIR_{}.ll", "opted_{}.ll", "objects_{}.o", "ldScripts_{}.ld.script")
    )
    elf = work / "elfs_main_core_0_2" / "elfs_main_core_0_2.elf"
    opt, llc, link = commands(home)
    assert opt == [
        "opt",
        "-disable-loop-idiom-memset",
        "--passes=default<O1>",
        "-inline-threshold=10",
        "-S",
        source,
        "-o",
        opted,
    ]
    assert llc == ["llc", opted, "-O3", "--march=aie2p", "--function-sections", "--filetype=obj", "-o", compiled]
    assert link.pop(3).startswith(f"-fuse-ld={home / 'bin' / 'ld.lld'}")
    checks = ["-Wl,--gc-sections", "-Wl,--orphan-handling=error"]
    assert link == [
        "clang",
        "-O3",
        "--target=aie2p-none-unknown-elf",
        compiled,
        *checks,
        f"-Wl,-T,{script}",
        "-o",
        str(elf),
    ]
    assert '@"kernel"' in Path(source).read_text()
    assert f'INPUT("{(work / "kernel.o").as_posix()}")' in Path(script).read_text()
    assert {tile: program.segments[0].data.strip() for tile, program in programs.items()} == {TILE: b"core_0_2"}
    device = device_of()
    assert earlier_elf(device, MemoryMap(device).cores[TILE], work) == elf


def test_cores_build_side_by_side_and_merged_kernels_join_before_opt(home, work):
    text = DESIGN.replace('elf_file = "given.elf"', 'link_merge_files = ["kernel.ll"]')
    assert set(build(home, work, text, jobs=2)) == {TILE, Tile(0, 3)}
    assemble, merge, opt, _, _ = [command for command in commands(home) if "core_0_3" in command[-1]]
    assert assemble[:2] == ["opt", str(work / "kernel.ll")]
    assert merge[merge.index("-mlink-bitcode-file") + 2] == assemble[-1]
    assert merge[-1] in opt


def test_a_failing_tool_is_quoted_with_the_core(home, work):
    (home / "llc.fails").write_text("unable to legalize")
    error = error_of(build, home, work)
    assert error.message == "Peano's llc failed on the core of tile (0, 2)"
    assert (error.location.line, error.notes[0].message) == (line_with(DESIGN, "aie.core(%t)"), "unable to legalize")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("kernel.o", "missing.o", "cannot find 'missing.o'"),
        ("kernel.o", "kernel.ll", "link_with_mode"),
        ("(npu2)", '(npu2) @"../up"', "cannot be the name of an output file"),
    ],
)
def test_bad_names_are_refused_before_any_tool_runs(home, work, old, new, complaint):
    assert complaint in error_of(build, home, work, DESIGN.replace(old, new)).message
    assert not (home / "log").exists()


def test_finding_peano(home, tmp_path, monkeypatch):
    monkeypatch.setenv("PEANO_INSTALL_DIR", str(home))
    assert find_peano().tools == home / "bin"
    assert "does not exist" in error_of(find_peano, tmp_path / "nowhere").message
    assert "llvm-aie" in error_of(find_peano(tmp_path).tool, "opt").message


def supplied(tmp_path, data):
    (tmp_path / "core.elf").write_bytes(data)
    memory = MemoryMap(device_of())
    return checked_program(memory, memory.cores[TILE], tmp_path / "core.elf")


def test_an_elf_linked_for_other_addresses_is_refused(tmp_path):
    assert supplied(tmp_path, core_elf((0, b"code"), symbols={"data": 0x70400, "other": 1})).segments[0].data == b"code"
    (note,) = error_of(supplied, tmp_path, core_elf((0, b"code"), symbols={"data": 0x70420})).notes
    assert note.message == "'data' is at 0x70420 in the ELF, and at 0x70400 here"
    assert note.location.line == line_with(DESIGN, "%data =")


def test_a_damaged_symbol_table_is_an_error(tmp_path):
    assert "symbols" in error_of(supplied, tmp_path, core_elf((0, b"code"), symbols={"data": 0x70400})[:-50]).message


def test_too_much_code_names_the_core(tmp_path):
    programs = {TILE: supplied(tmp_path, core_elf((0, bytes(0x4010))))}
    assert "core (0, 2) needs 16400 bytes" in error_of(lambda: list(configure(device_of(), programs))).message
