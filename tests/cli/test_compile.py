"""aiecc's command lines, against a stand-in for Peano."""

import io
import os
import subprocess
import sys
import types
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from support import cli, opt
from support.designs import adder, two_layers
from support.peano import commands, core_elf, install

import aiekit
from aiekit.commands import AddressPatch, BlockWrite, LoadPdi
from aiekit.formats import pdi, transaction, xclbin


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("aiekit.cores.peano.search._candidates", lambda: iter(()))
    Path("aie.mlir").write_text(adder())
    return tmp_path


@pytest.fixture
def peano(folder):
    return install(folder / "peano")


def succeed(*arguments):
    outcome = cli("compile", *arguments)
    assert outcome.status == 0, outcome.stderr
    return outcome


def refusal(*arguments):
    outcome = cli("compile", *arguments)
    assert outcome.status == 1
    return outcome.stderr


def sections(path):
    return {section.name: section.data() for section in ELFFile(io.BytesIO(Path(path).read_bytes())).iter_sections()}


def loads_program(image, name):
    return any(isinstance(write, BlockWrite) and write.data.startswith(name) for write in pdi.decode(image))


def test_the_command_line_of_irons_jit(folder, peano):
    work = folder / "cache {0}"
    work.mkdir()
    (work / "aie.mlir").write_text(adder(core_attributes='{link_with = "kernel.o"}'))
    (work / "kernel.o").touch()
    succeed(
        *(work / "aie.mlir", f"--peano={peano}", "--get-npu-insts", f"--npu-insts-name={folder}/insts.bin"),
        *("--get-xclbin", f"--xclbin-name={folder}/final.xclbin", f"--tmpdir={work}", f"--output-dir={work}"),
        *("--get-input-with-addresses", "--dynamic-objFifos=false", "--cores-per-col", "4"),
    )
    (image,) = xclbin.decode(Path("final.xclbin").read_bytes()).partition.images
    assert image.pdi == (work / "main.pdi").read_bytes()
    assert loads_program(image.pdi, b"core_0_2")
    assert Path("insts.bin").read_bytes() == aiekit.compile(adder()).insts()
    addressed = opt((work / "input_with_addresses.mlir").read_text())
    assert "address = " in addressed and "aie.switchbox" not in addressed


def test_the_command_line_of_mlir_air(peano):
    succeed("aie.mlir", "--peano", peano, "--get-xclbin", "--xclbin-name=first.xclbin")
    succeed(
        *("--peano", peano, "--expand-load-pdis", "--get-txn", "--get-xclbin", "--xclbin-kernel-name=SECOND"),
        *("--xclbin-instance-name=TWO", "--xclbin-kernel-id=0x902", "--xclbin-input=first.xclbin"),
        *("-O", "3", "-j", "0", "aie.mlir"),
    )
    both = xclbin.decode(Path("aie.xclbin").read_bytes())
    assert both.kernels == (("MLIR_AIE", "MLIRAIE", 0x901, 5), ("SECOND", "TWO", 0x902, 5))
    assert [image.kernel_ids for image in both.partition.images] == [(0x901,), (0x902,)]
    assert both.partition.start_columns == tuple(range(8))
    assert "-O3" in commands(peano)[-1]
    assert "aie.runtime_sequence @configure" in opt(Path("main_transaction.mlir").read_text())


def test_the_older_command_line_of_makefiles(peano):
    flags = ["--aie-generate-npu-insts", "--aie-generate-xclbin", "--aie-generate-cdo", "--no-compile-host"]
    flags += ["--no-xchesscc", "--no-xbridge", "-v", "-j1", "aie.mlir"]
    assert b"wrote main.xclbin" in succeed("--peano", peano, *flags).stdout
    built = Path("main.xclbin").read_bytes()
    assert Path("main_run.bin").exists() and Path("aie.mlir.prj/main_aie_cdo_init.bin").exists()

    steps = len(commands(peano))
    Path("main.xclbin").unlink()
    succeed("--no-compile", *flags)
    assert Path("main.xclbin").read_bytes() == built
    assert len(commands(peano)) == steps


@pytest.mark.parametrize("flag", ["--get-pdi", "--get-xclbin", "--get-full-elf", "--get-core-elfs"])
def test_no_package_has_empty_cores(flag):
    message = refusal("aie.mlir", flag, "--get-npu-insts")
    assert "aie.mlir:6:3: error:" in message and "(0, 2)" in message and "Peano" in message
    assert os.listdir() == ["aie.mlir"]


@pytest.mark.parametrize("flag", ["--get-cdo", "--get-txn", "--get-ctrlpkt", "--get-cert", "--get-cert-elf"])
def test_other_configurations_name_the_cores_that_they_leave_empty(flag, peano):
    warnings = succeed("aie.mlir", flag).stderr
    assert warnings.count("warning:") == 1 and "(0, 2)" in warnings
    assert succeed("aie.mlir", flag, "--peano", peano).stderr == ""


def test_a_supplied_elf_must_agree_on_addresses():
    text = adder(core_attributes='{elf_file = "given.elf"}')
    Path("aie.mlir").write_text(text[: text.index("%x =")] + text[text.index("aie.end") :])
    Path("given.elf").write_bytes(core_elf((0, b"my code.")))
    succeed("aie.mlir", "--get-pdi")
    earlier = Path("main.pdi").read_bytes()
    assert loads_program(earlier, b"my code.")
    Path("given.elf").write_bytes(core_elf((0, b"my code."), symbols={"down_buff_0": 0x70004}))
    assert "down_buff_0" in refusal("aie.mlir", "--get-pdi")
    assert Path("main.pdi").read_bytes() == earlier


@pytest.mark.parametrize(
    ("flag", "images"), [("--progress", 3), ("--expand-load-pdis", 5), ("--load-pdi-to-ctrl-pkt", 5)]
)
def test_a_full_elf_holds_every_pdi_that_it_loads(peano, flag, images):
    Path("aie.mlir").write_text(two_layers())
    succeed("aie.mlir", "--peano", peano, "--get-full-elf", flag)
    found = sections("aie.elf")
    assert sum(name.startswith(".pdi.") for name in found) == images
    streams = [transaction.decode(data).commands for name, data in found.items() if name.startswith(".ctrltext")]
    loads = [f".pdi.{command.id}" for stream in streams for command in stream if isinstance(command, LoadPdi)]
    assert len(set(loads)) == 2 and found.keys() >= set(loads)
    assert any(name.startswith(".ctrldata") for name in found) == (flag == "--load-pdi-to-ctrl-pkt")
    assert cli("disasm", "aie.elf").status == 0


def test_the_host_base_is_added_for_an_xclbin_and_not_for_a_full_elf(peano):
    Path("aie.mlir").write_text(adder(arguments=7))
    succeed("aie.mlir", "--peano", peano, "--get-npu-insts", "--get-full-elf", "--get-xclbin", "--get-elf")

    def offset(stream):
        return [
            each.offset for each in transaction.decode(stream, folded=False).commands if isinstance(each, AddressPatch)
        ][-1]

    assert offset(Path("insts_main_run.bin").read_bytes()) == offset(sections("design.elf")[".ctrltext"]) == 1 << 31
    assert offset(sections("aie.elf")[".ctrltext.0"]) == 0
    assert xclbin.decode(Path("aie.xclbin").read_bytes()).kernels[0].buffers == 7
    succeed("aie.mlir", "--get-npu-insts", "-fold-ddr-addr-offset=false")
    assert offset(Path("insts_main_run.bin").read_bytes()) == 0


def test_packets_come_with_their_stream_when_there_is_an_overlay():
    succeed("aie.mlir", "--get-ctrlpkt", "--output-dir", "plain")
    succeed("aie.mlir", "--get-ctrlpkt", "--generate-ctrl-pkt-overlay", "--output-dir", "sent")
    assert os.listdir("plain") == ["main_ctrlpkt.bin"]
    assert sorted(os.listdir("sent")) == ["main_ctrlpkt.bin", "main_ctrlpkt.elf", "main_ctrlpkt_dma_seq.bin"]
    assert sections("sent/main_ctrlpkt.elf")[".ctrldata"] == Path("sent/main_ctrlpkt.bin").read_bytes()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--xchesscc"], "--xchesscc is not supported"),
        (["--get-aiesim"], "aiekit sim"),
        (["host.cpp"], "host program"),
        (["--get=nothing.bin"], "knows no output"),
        (["--get-npu-insts", "--device-name=other"], "no device @other, only @main"),
        (["--get-npu-insts", "--sequence-name=other"], "no runtime sequence @other"),
        (["--expand-load-pdis", "--get-ctrlpkt"], "choose one"),
        (["--get-npu-inst"], "unrecognized"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(flags, words):
    assert words in refusal("aie.mlir", *flags)


def test_flags_that_ask_for_no_work_are_accepted():
    flags = ["--xbridge=false", "--no-aiesim", "--unified", "--host-target", "x86_64", "-I/include", "--no-progress"]
    succeed(*flags, "aie.mlir", "--get", "input_physical.mlir,insts_{0}.bin")
    assert sorted(os.listdir()) == ["aie.mlir", "input_physical.mlir", "insts_main_run.bin"]


def test_outputs_do_not_overwrite_each_other_or_leave_their_folder():
    Path("aie.mlir").write_text(two_layers())
    assert "more than one output" in refusal("aie.mlir", "--get-npu-insts", "--npu-insts-name=insts.bin")
    Path("aie.mlir").write_text(adder('"../../escape"'))
    assert "cannot be the name" in refusal("aie.mlir", "--get-ctrlpkt")
    assert os.listdir() == ["aie.mlir"]


@pytest.mark.parametrize(
    ("flag", "words"), [("--xclbin-kernel-id=0x902", "kernel-name"), ("--xclbin-kernel-name=B", "kernel-id")]
)
def test_kernels_of_one_xclbin_differ_in_name_and_id(peano, flag, words):
    succeed("aie.mlir", "--peano", peano, "--get-xclbin")
    assert words in refusal("aie.mlir", "--no-compile", "--get-xclbin", "--xclbin-input=aie.xclbin", flag)


def test_iron_is_pointed_at_our_program(monkeypatch):
    config = types.ModuleType("aie.utils.config")
    config.aiecc_path = lambda: "aiecc"
    for name, module in (
        ("aie", types.ModuleType("aie")),
        ("aie.utils", types.ModuleType("aie.utils")),
        (config.__name__, config),
    ):
        monkeypatch.setitem(sys.modules, name, module)
    aiekit.use_in_iron()
    subprocess.run([config.aiecc_path(), "aie.mlir", "--get-npu-insts"], check=True)
    assert Path("insts_main_run.bin").read_bytes() == aiekit.compile("aie.mlir").insts()
