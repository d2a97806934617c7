"""Files as people save them, and places that cannot be read or written."""

import json
import os
import re
import subprocess
import sys

import pytest
from support import cli, error_of
from support.designs import adder

import aiekit
from aiekit import files
from aiekit.formats import hex_text

SAVED = {
    "crlf": lambda text, comment: text.replace("\n", "\r\n").encode(),
    "cr": lambda text, comment: text.replace("\n", "\r").encode(),
    "bom": lambda text, comment: text.encode("utf-8-sig"),
    "tabs": lambda text, comment: re.sub(r"(?<!,) ", "\t", text).encode(),
    "trailing spaces": lambda text, comment: text.replace("\n", "  \n").encode(),
    "no final newline": lambda text, comment: text.rstrip().encode(),
    "latin-1": lambda text, comment: text.replace("\n", f"{comment}\n").encode("latin-1"),
}
ASSEMBLY = "START_JOB 0\n  WRITE_32 0x10, 0x20\n  WRITE_32 0x14, 0x21\nEND_JOB\nEOF\n"
KERNELS = {"xrt-kernels": [{"name": "k", "arguments": [], "instance": [{"id": "i", "ctrl_code_file": "code.asm"}]}]}
ASM = ("asm", "-o", "-", "-f", "disabledump")


def inputs():
    """For each kind: the file, its text, a comment, and a command that prints what it makes of the file."""
    return {
        "mlir": ("in", adder(), " // größe", ("opt", "in")),
        "assembly": ("in", ASSEMBLY, " ; größe", (*ASM, "-t", "aie2ps", "-c", "in")),
        "included": ("code.asm", ASSEMBLY, " ; größe", (*ASM, "-t", "aie2ps", "-c", "top.asm")),
        "json": ("in", json.dumps(KERNELS, indent=2), "", (*ASM, "-t", "aie2ps_config", "-j", "in")),
        "hexadecimal": ("in", hex_text.encode(aiekit.compile(adder()).insts()), "", ("disasm", "in")),
    }


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "design.mlir").write_text(adder())
    return tmp_path


@pytest.mark.parametrize("way", SAVED)
def test_the_way_a_file_is_saved_changes_nothing(way, folder):
    (folder / "top.asm").write_text(".include code.asm\n")
    for kind, (name, text, comment, command) in inputs().items():
        (folder / "code.asm").write_text(ASSEMBLY)
        (folder / name).write_bytes(text.encode())
        plain = cli(*command)
        (folder / name).write_bytes(SAVED[way](text, comment))
        assert (plain.status, cli(*command)) == (0, plain), kind


def test_utf_16_is_named_as_the_cause(folder):
    for kind, (name, text, _, command) in inputs().items():
        (folder / "top.asm").write_text(".include code.asm\n")
        (folder / name).write_text(text, encoding="utf-16")
        outcome = cli(*command)
        assert (outcome.status, "UTF-16" in outcome.stderr) == (1, True), kind


def test_a_character_that_is_not_ascii_is_not_dropped_from_an_operand(folder):
    (folder / "in").write_text(ASSEMBLY.replace("0x20", "\N{MINUS SIGN}1"), encoding="utf-8")
    assert cli(*ASM, "-t", "aie2ps", "-c", "in").stderr.startswith("in:2:3: error: unexpected character U+2212")


def test_an_included_file_may_have_any_name(folder):
    (folder / "größe.asm").write_text(ASSEMBLY)
    (folder / "in").write_text(".include größe.asm\n", encoding="utf-8")
    assert cli(*ASM, "-t", "aie2ps", "-c", "in").stdout.startswith(b"\x7fELF")


@pytest.mark.parametrize("command", ["compile", "sim", "report", "opt", "disasm", "asm -t aie2ps -o out -c"])
@pytest.mark.parametrize("path", [".", "absent"])
def test_a_folder_or_a_missing_file_is_not_an_input(command, path, folder):
    outcome = cli(*command.split(), path)
    assert outcome.status == 1
    assert f"error: cannot read {path}: " in outcome.stderr


def test_a_name_with_a_zero_byte_is_not_a_file():
    assert "not the name of a file" in error_of(files.read_bytes, "core\0.elf").message


def test_an_output_folder_that_cannot_be_made(folder):
    outcome = cli("compile", "design.mlir", "--get-npu-insts", "--output-dir", "design.mlir/out")
    assert (outcome.status, "error: cannot write" in outcome.stderr) == (1, True)


def test_one_blocked_output_leaves_the_others_as_they_were(folder):
    (folder / "input_physical.mlir").write_text("earlier")
    (folder / "insts_main_run.bin").mkdir()
    before = set(folder.iterdir())
    assert cli("compile", "design.mlir", "--get-input-physical", "--get-npu-insts").status == 1
    assert (set(folder.iterdir()), (folder / "input_physical.mlir").read_text()) == (before, "earlier")


def test_two_names_of_one_file_must_get_the_same_content(folder):
    (folder / "sub").mkdir()
    one, other = folder / "out", folder / "sub" / ".." / "out"
    files.write_outputs({one: "same", other: "same"})
    assert "more than one output" in error_of(files.write_outputs, {one: "this", other: "that"}).message
    assert one.read_text() == "same"


def program(*arguments, stdout=subprocess.PIPE, **environment):
    command = [sys.executable, "-m", "aiekit", *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | environment)


def test_a_console_that_lacks_the_letters_of_a_name(folder):
    (folder / "design.mlir").write_text(adder(name='"日本"'), encoding="utf-8")
    done = program("compile", "design.mlir", "--get-npu-insts", "--verbose", PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stdout.strip()) == (0, b"wrote insts_\\u65e5\\u672c_run.bin")


def test_a_closed_pipe_is_no_traceback(folder):
    reader, writer = os.pipe()
    os.close(reader)
    done = program("opt", "design.mlir", stdout=writer)
    os.close(writer)
    assert (done.returncode, b"Traceback" in done.stderr) == (1, False)
