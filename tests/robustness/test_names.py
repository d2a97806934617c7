"""A symbol's name is only ever a name: in paths, assembly, linker scripts and LLVM IR."""

import re

import pytest
from llvmlite import binding
from support import cli, device_text, error_of, opt, read
from support.designs import adder, two_layers

import aiekit
from aiekit import files

PATHS = ["../up", "/root", "..\\\\up", "C:up", "..", ". .", "a\\0Ab", "a\\00b"]
TEXTS = ["a b", "a; b */ # c", "a\\0A.include b", "a\\22b", "a\\00b", "", "größe", "{0}"]


def renamed(text, old, new):
    return re.sub(rf"@{old}\b", lambda _: f'@"{new}"', text)


@pytest.mark.parametrize("name", PATHS)
@pytest.mark.parametrize("symbol", ["first", "run"])
def test_no_file_is_written_outside_the_output_folder(symbol, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    design, out = tmp_path / "design.mlir", tmp_path / "a" / "b"
    design.write_text(renamed(two_layers(), symbol, name))
    for flag in ("--get-npu-insts", "--get-cdo", "--get-cert"):
        outcome = cli("compile", design, "--no-compile", flag, "--output-dir", out)
        assert outcome.status == 0 or "cannot be the name of an output file" in outcome.stderr
    assert [path for path in tmp_path.rglob("*") if path.is_file() and out not in path.parents] == [design]


@pytest.mark.parametrize("name", ["nul", "AUX.pdi", "com1 .bin"])
def test_windows_devices_are_not_files_there(name, monkeypatch):
    monkeypatch.setattr(files, "_ON_WINDOWS", True)
    assert "cannot be the name" in error_of(files.inside, "out", name).message
    assert files.inside("out", f"my_{name}").name == f"my_{name}"


@pytest.mark.parametrize("name", [name for name in TEXTS if name])
def test_assembly_that_names_any_device_assembles(name, tmp_path):
    build = aiekit.compile(renamed(two_layers(), "first", name)).with_programs(lambda *_: bytes(16))
    files.write_outputs({tmp_path / file: text for file, text in build.cert().items()})
    assert cli("asm", "-t", "aie2ps", "-c", tmp_path / "cert.asm", "-o", tmp_path / "cert.elf").status == 0


def translated(translation, buffer, kernel, tmp_path):
    design = tmp_path / "design.mlir"
    body = f"""%tile = aie.tile(0, 2)
      %data = aie.buffer(%tile) {{address = 1024 : i32, sym_name = "{buffer}"}} : memref<4xi32>
      func.func private @"{kernel}"(memref<4xi32>)
      aie.core(%tile) {{
        func.call @"{kernel}"(%data) : (memref<4xi32>) -> ()
        aie.end
      }}"""
    design.write_text(device_text(body), encoding="utf-8")
    return cli("translate", design, f"--aie-generate-{translation}", "--tilecol=0", "--tilerow=2")


def spelled(name):
    return re.sub(r"\\(..)", lambda escape: chr(int(escape[1], 16)), name)


@pytest.mark.parametrize("name", TEXTS)
def test_llvm_reads_a_name_as_it_was_written(name, tmp_path):
    for names in ((name, "kernel"), ("data", name)):
        outcome = translated("core-ir", *names, tmp_path)
        if not (name and spelled(name).isprintable()):
            assert "cannot be the name of a symbol" in outcome.stderr
            continue
        module = binding.parse_assembly(outcome.stdout.decode())
        assert spelled(name) in [each.name for each in (*module.functions, *module.global_variables)]


@pytest.mark.parametrize("name", TEXTS)
def test_a_linker_script_quotes_a_name_or_refuses_it(name, tmp_path):
    outcome = translated("ldscript", name, "kernel", tmp_path)
    assert f'\n"{name}" = .;\n' in outcome.stdout.decode() or "cannot be written in a linker script" in outcome.stderr


@pytest.mark.parametrize("name", ["main", "__start", "_sp_start_value_DM_stack", "core_0_2"])
def test_a_buffer_cannot_take_the_place_of_the_programs_own_symbols(name, tmp_path):
    assert "rename this buffer" in translated("ldscript", name, "kernel", tmp_path).stderr


def test_letters_that_mlir_prints_as_escapes_are_read_back():
    printed = opt(adder(core_attributes='{link_with = "größe.o"}'))
    assert "gr\\C3\\B6" in printed
    (core,) = (op for op in read(printed).walk() if op.name == "aie.core")
    assert core.text("link_with") == "größe.o"
