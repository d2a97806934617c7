"""Linker scripts and the other listings of a core's memory."""

import ast
import re

import pytest
from support import cli, error_of, read

from aiekit.cores.memory_map import MemoryMap
from aiekit.cores.scripts import linker_script
from aiekit.hardware.kinds import Tile

DESIGN = """aie.device(npu2) {
  %left = aie.tile(0, 2)
  %here = aie.tile(1, 2)
  %above = aie.tile(1, 3)
  %far = aie.tile(3, 3)
  %a = aie.buffer(%here) {sym_name = "own", address = 4096 : i32} : memref<64xi32>
  %b = aie.buffer(%here) {sym_name = "table", address = 49152 : i32} : memref<2xi32> = dense<[1, 2]>
  %c = aie.buffer(%left) {sym_name = "west", address = 1024 : i32} : memref<8xi8>
  %d = aie.buffer(%above) {sym_name = "north", address = 2048 : i32} : memref<8xbf16>
  %e = aie.buffer(%far) {sym_name = "unseen", address = 0 : i32} : memref<8xi8>
  aie.core(%here) { aie.end } {stack_size = 2048 : i32, link_files = ["kernel.o"]}
  aie.core(%far) { aie.end } {elf_file = "built.elf"}
}"""


@pytest.fixture
def translate(tmp_path):
    (tmp_path / "design.mlir").write_text(DESIGN)
    return lambda name, *flags: cli("translate", f"--aie-generate-{name}", *flags, tmp_path / "design.mlir")


def script_of(text):
    return linker_script(MemoryMap(read(text).body.block.first_op), Tile(1, 2))


def test_the_linker_script_places_buffers_stack_and_data(translate):
    script = translate("ldscript", "--tilecol=1", "--tilerow=2").stdout.decode()
    placed = {name: int(address, 16) for address, name in re.findall(r"\. = (\w+);\n(\w+) = \.;", script)}
    assert placed == {
        "_sp_start_value_DM_stack": 0x70000,
        "west": 0x50400,
        "north": 0x60800,
        "own": 0x71000,
        "table": 0x7C000,
    }
    assert "ORIGIN = 0x71100, LENGTH = 0xAF00" in script
    assert ". += 0x800; /* stack */" in script
    assert script.endswith("INPUT(kernel.o)\nPROVIDE(main = core_1_2);\n")


def test_users_text_stays_text_in_a_linker_script():
    script = script_of(DESIGN.replace('"own"', '"x = 0; y"').replace('"west"', '"ALIGN"').replace("kernel.o", "a b).o"))
    assert {'"x = 0; y" = .;', '"ALIGN" = .;', 'INPUT("a b).o")'} <= set(script.splitlines())
    assert "cannot be written" in error_of(script_of, DESIGN.replace("kernel.o", r"a\22) INPUT(\22b")).message


def test_a_buffer_with_no_address_is_an_error():
    assert "no address" in error_of(script_of, DESIGN.replace(", address = 4096 : i32", "")).message


def test_the_chess_script_overlays_initialised_buffers(translate):
    lines = translate("bcf", "--tilecol=1", "--tilerow=2").stdout.decode().splitlines()
    assert {"_overlay table 0x7C000 // 8 bytes", "_symbol north 0x60800 16", "_include _file kernel.o"} <= set(lines)


def test_listings(translate):
    assert (
        b"// Tile(1, 3)\n// Memory map: name base_address num_bytes\n_symbol own 0x41000 256\n"
        in translate("mmap").stdout
    )
    assert ast.literal_eval(translate("corelist").stdout.decode()) == [(1, 2, None), (3, 3, "built.elf")]
    assert translate("target-arch").stdout == b"AIE2p\n"
    assert b'define void @"core_1_2"' in translate("core-ir", "--tilecol=1", "--tilerow=2").stdout


@pytest.mark.parametrize("name", ["ldscript", "bcf", "core-ir"])
def test_a_missing_tile_is_an_error(translate, name):
    outcome = translate(name, "--tilecol=5", "--tilerow=5")
    assert (outcome.status, "(5, 5)" in outcome.stderr) == (1, True)
