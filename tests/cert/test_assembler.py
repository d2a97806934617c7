import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cli, error_of, line_with
from support.cert import assembled, finder, pages_of

from aiekit.cert import isa, parser
from aiekit.cert.assembler import assemble_kernels
from aiekit.cert.decoder import decode
from aiekit.cert.encoding import Options
from aiekit.cert.targets import AIE4
from aiekit.commands import pack_words
from aiekit.diagnostics import AiekitError, Source, collect_warnings
from aiekit.formats.elf.reader import read_elf
from aiekit.formats.json_input import Json

IMAGE = "image:\n" + ".long 0x0\n" * 9
SEND = "send:\nUC_DMA_BD 0, 0x1d000, @image, 8, 0, 0\n"


def job(*lines, number=0):
    return "\n".join([f"START_JOB {number}", *lines, "END_JOB\n"])


def payloads(elf):
    return {payload.name: payload for payload in read_elf(elf).payloads}


@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        ("WRITE_32 0x2100004, 7", "0500 0000 04001002 07000000"),
        ("write_32\t0X10, 0xFFFFFFFF ; a comment", "0500 0000 10000000 ffffffff"),
        ("MASK_WRITE_32 0x1, 0x2, 0x3", "0300 0000 01000000 02000000 03000000"),
        ("MASK_POLL_32 1, 2, 3", "1400 0000 01000000 02000000 03000000"),
        ("WAIT_TCTS TILE_2_1, MEM_MM2S_1, 3", "0600 4100 0700 0300"),
        ("LOCAL_BARRIER $lb15, 2", "1100 0f02"),
        ("REMOTE_BARRIER $rb0, 0x5", "1200 0100 05000000"),
        ("READ_32_D $r1, $g0", "0d00 0108"),
        ("MOV $g15, 010", "1000 1700 0a000000"),
        ("WRITE_32_D 3, 1, 2", "0b00 0300 01000000 02000000"),
        ("REL_ACQ_SYNC 0x10, 0x20;touching", "2100 0000 10000000 20000000"),
        ("NOP\n.align 16", "1600 0000 a5a5a5a5"),
    ],
)
def test_encodings(line, encoding):
    (page,) = pages_of(assembled(job(line) + "EOF"))
    assert page.body[8 : page.jobs[0].end] == bytes.fromhex(encoding)


def test_a_page_is_its_header_code_filler_chains_and_then_words():
    text = job("APPLY_OFFSET_57 @image, 1, 2", "uC_DMA_WRITE_DES_SYNC @SEND") + "EOF\n" + IMAGE + SEND
    sections = payloads(assembled(text, dump=False))
    code = "ffff0000 00000000 64000000 00000000 00000000 18000000 0e003000 01000400 09002000 07000000 ff000000 a5a5a5a5"
    assert sections[".ctrltext.0.0"].data == bytes.fromhex(code)
    assert sections[".ctrldata.0.0"].data == pack_words(0x40008, 16, 0x1D000, 0).ljust(8192 - 48, b"\0")
    assert [entry[:3] for entry in sections[".ctrltext.0.0"].relocations] == [(48, "2", 2)]


def test_the_largest_job_fills_a_page():
    assert pages_of(assembled(job(*["NOP"] * 2040) + "EOF"))[0].length == 8192
    assert "8196 bytes" in error_of(assembled, job(*["NOP"] * 2041) + "EOF").message


def test_shared_data_is_stored_once_and_charged_once_for_each_set():
    data = "EOF\nsend:\nUC_DMA_BD 0, 0, @big, 500, 0, 0\nbig:\n" + ".long 1\n" * 500
    first, second = pages_of(assembled("".join(job("UC_DMA_WRITE_DES_SYNC @send", number=n) for n in range(5)) + data))
    assert (len(first.jobs), first.length, first.continues, len(second.jobs)) == (4, 8160, True, 1)
    assert len(first.body.rstrip(b"\0")) < 2100


def test_jobs_that_meet_or_launch_each_other_move_together():
    text = job("LOCAL_BARRIER $lb0, 2", "LAUNCH_JOB 3") + job("NOP", number=1) + job("LOCAL_BARRIER $lb0, 2", number=2)
    (page,) = pages_of(assembled(text + "START_JOB_DEFERRED 3\nEND_JOB\nEOF"))
    assert [each.number for each in page.jobs] == [0, 2, 3, 1]


def test_a_section_has_its_own_pages_and_labels():
    part = job("UC_DMA_WRITE_DES_SYNC @send") + "EOF\n" + SEND + IMAGE
    text = job("LOAD_PDI 9, @part") + 'part:\n.include "part.asm"\n.endl part\n.eop\n' + job("NOP") + "EOF\n"
    pages = pages_of(assembled(text, {"part.asm": part}))
    assert [page.continues for page in pages] == [True, False, False]
    assert pages[0].jobs[0].steps[0].operands == (9, 2)


def test_preemption_uses_the_sections_that_the_program_names():
    scopes = "".join(f"{name}:\n{job('NOP')}EOF\n.endl {name}\n" for name in ("resume", "suspend"))
    text = job("PREEMPT 1, @suspend, @resume") + scopes + "EOF\n"
    assert pages_of(assembled(text, target=AIE4))[0].jobs[0].steps[0].operands == (1, 2, 1)
    assert "aie4" in error_of(assembled, text).message
    assert "built-in" in error_of(assembled, job("PREEMPT 1, @a, @b") + "EOF", target=AIE4).message
    lopsided = text + ".attach_to_group 2\n" + job("NOP") + "EOF"
    assert "as many" in error_of(assembled, lopsided, target=AIE4).message


def test_pads_follow_the_pages_in_order_of_name():
    text = ".setpad b, 2\n.setpad a, blob\n" + job("APPLY_OFFSET_57 @image, 1, 0xFFFF, @b") + "EOF\n" + IMAGE
    elf = assembled(text, {"blob": b"abcd"})
    (page,) = pages_of(elf)
    assert payloads(elf)[".pad.0"].data == b"abcd" + bytes(8)
    assert page.relocations[0].symbol == "control-code-0"
    assert page.body[36:40] == pack_words(8192 + 4)


def test_a_word_that_is_no_number_is_left_to_the_host():
    (page,) = pages_of(assembled(job("WRITE_32 0x40, Count") + "EOF"))
    assert [entry[:3] for entry in page.relocations] == [(16, "count", 3)]


def test_optimizing_drops_patches_and_keeps_their_relocations():
    (page,) = pages_of(assembled(job("APPLY_OFFSET_57 @image, 1, 1") + "EOF\n" + IMAGE, patches=False))
    assert not page.jobs[0].steps and len(page.relocations) == 1


def test_the_dump_gives_each_instruction_its_line_and_annotation():
    note = ".section annotation\nid: 7\nname: first\ndescription: a write"
    text = "; heading\n" + job("  WRITE_32 0x10, 0xAB", "  WRITE_32 0x14, 0x1", note) + "EOF\n"
    entries = json.loads(payloads(assembled(text))[".dump"].data)["debug"]
    assert [(entry["operation"], entry["line"], entry["page_offset"]) for entry in entries] == [
        ("start_job 0", 2, 16),
        ("write_32 0x10, 0xab", 3, 24),
        ("write_32 0x14, 0x1", 4, 36),
        ("end_job", 9, 48),
        ("eof", 10, 52),
    ]
    assert entries[2]["annotation"] == {"id": "7", "name": "first", "description": "a write"}


@pytest.mark.parametrize(
    "line",
    [
        *(
            "WRITE_32 1",
            "WRITE_32 1,2",
            "WRITE_32 1,\t2",
            "WRITE_32 1, -1",
            "WRITE_32 1, 32;",
            "WRITE_32 1, 0x100000000",
        ),
        *("NOP;text", "here: NOP", ".eop", "EOF", "START_JOB 1", "LAUNCH_JOB 9", "LAUNCH_JOB 0x0", "JUMP 1", ".long 1"),
        *("WRITE_32_D 0, $r1, 1", "WAIT_TCTS TILE_0_0, MM2S_0, 1", "WAIT_TCTS 0, TILE_CORE, 1", "WAIT_TCTS 0, 0, 256"),
        *("MOV $r24, 1", "LOCAL_BARRIER $lb16, 1", "UC_DMA_WRITE_DES_SYNC @nothing", "LOAD_PDI 1, @nothing"),
        *("APPLY_OFFSET_57 @image, 2, 0", "APPLY_OFFSET_57 @image, 1, 32768", "APPLY_OFFSET_57 @image, 1, 0, @image"),
        *(".align 3", ".include absent.asm", ".target aie4", ".partition wide", ".endl nothing", ".attach_to_group 1"),
    ],
)
def test_a_line_that_would_be_misread_or_dropped_is_an_error_there(line):
    assert error_of(assembled, job("YIELD", line) + "EOF\n" + IMAGE).location.line == 3


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        ("YIELD\n" + job() + "EOF", "YIELD"),
        (job() + "EOF\n" + IMAGE + ".align 4\n.long 5", ".long 5"),
        (job() + "EOF\n" + IMAGE + "IMAGE:", "IMAGE:"),
        (job() + "start_job 0\nEND_JOB\nEOF", "start_job"),
        (job("LOCAL_BARRIER 0, 2") + ".eop\n" + job("LOCAL_BARRIER 0, 2", number=1) + "EOF", "START_JOB 1"),
        ("START_JOB_DEFERRED 1\nEND_JOB\n" + job("LAUNCH_JOB 1") + "EOF", "DEFERRED"),
        ("\nSTART_JOB 0\nNOP", "START_JOB"),
        ("\n" + job(), "START_JOB"),
    ],
)
def test_bad_structure_is_an_error_at_its_line(text, culprit):
    assert error_of(assembled, text).location.line == line_with(text, culprit)


def test_surplus_operands_are_warned_of():
    with collect_warnings() as warnings:
        assembled(job("WRITE_32 1, 2, 3", "WRITE_32 1, 2 ; three") + "EOF")
    assert [warning.location.line for warning in warnings] == [2]


def test_limits(monkeypatch):
    assert "itself" in error_of(assembled, ".include a", {"a": ".include a"}).message
    assert "nest" in error_of(assembled, ".include 0", {str(n): f".include {n + 1}" for n in range(99)}).message
    assert "MiB" in error_of(assembled, ".setpad huge, 0xffffffffff").message
    monkeypatch.setattr(parser, "MOST_INCLUDES", 100)
    doubling = {str(n): f".include {n + 1}\n" * 2 for n in range(40)} | {"40": ""}
    assert "at most" in error_of(assembled, ".include 0", doubling).message


def kernels(source, **instance):
    entry = {
        "name": "k",
        "arguments": [{"type": "char *"}],
        "instance": [{"id": "i", "ctrl_code_file": "a", **instance}],
    }
    buffers = {
        "in": {"xrt_id": 0, "offset_in_bytes": 16, "control_packet_patch_locations": [{"offset": 4, "xrt_id": 3}]},
        "packets": {"xrt_id": 3, "ctrl_pkt_buffer": True, "path": "packets"},
    }
    files = {"a": source, "packets": bytes(16), "patches": json.dumps({"external_buffers": buffers})}
    root = Json.parse(Source("config.json", json.dumps({"xrt-kernels": [entry]})))
    return assemble_kernels(root, finder(files), Options(AIE4))


def test_a_declared_target_merges_a_full_elfs_pages():
    two_pages = job() + ".eop\n" + job() + "EOF\n"
    apart, merged = read_elf(kernels(two_pages)), read_elf(kernels(".target aie4-z\n.partition 3column\n" + two_pages))
    assert (apart.abi, apart.columns, len(apart.kernels[0].instances["i"])) == ((0x46, 3), 4, 5)
    assert (merged.abi, merged.columns, merged.kernels[0].symbol) == ((0x69, 0x21), 3, "_Z1kPc")
    assert [payload.name for payload in merged.kernels[0].instances["i"]] == [".ctrltext.0", ".dump"]


def test_control_packets_take_their_buffers_offsets():
    (image,) = decode(kernels(job("APPLY_OFFSET_57 @image, 1, 3") + "EOF\n" + IMAGE, patch_info_file="patches"))
    assert image.pages[0][0].relocations[0].symbol == image.packets[0].name == ".ctrlpkt-3"
    assert (image.packets[0].data, image.packets[0].relocations) == (pack_words(0, 0, 16, 0), [(0, "0", 9, 0, 0)])


def test_the_command_reads_files_as_people_save_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("part.asm").write_bytes(b"\xef\xbb\xbf; caf\xe9\r\nWRITE_32 0x4, 0x5\r\n")
    Path("main.asm").write_text(job(".include part.asm") + "EOF\n")
    assert cli("asm", "-t", "aie2ps", "-c", "main.asm", "-o", "out.elf", "-f", "fulldump").status == 0
    assert pages_of(Path("out.elf").read_bytes())[0].jobs[0].steps[0].operands == (4, 5)
    assert len(json.loads(Path("debug_map.json").read_text())["debug"]) == 4
    for flags in (("-t", "aie9", "-c", "main.asm"), ("-t", "aie4"), ("-t", "aie4", "-c", "main.asm", "-f", "fast")):
        assert cli("asm", *flags, "-o", "bad.elf").status == 1
    assert not Path("bad.elf").exists()


PROGRAM = (
    ".setpad pad, 4\n"
    + job("APPLY_OFFSET_57 @image, 1, 1, @pad", "UC_DMA_WRITE_DES $r0, @send", "LOCAL_BARRIER $lb0, 1", "LAUNCH_JOB 1")
    + job("LOAD_PDI 1, @part", "WRITE_32 0x1, 0x2", ".align 16", number=1)
    + f"part:\n{job('NOP')}EOF\n.endl part\nEOF\n{SEND}{IMAGE}"
)
WORDS = [*PROGRAM.split(), *isa.BY_NAME, "\n", ",", ";", "0xffffffff", "65535", "@", ".section annotation\n", "\0", "٣"]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 99), st.booleans(), st.sampled_from(WORDS)), min_size=1, max_size=3))
def test_mutated_assembly_gives_only_our_own_error(changes):
    lines = [line.split() for line in PROGRAM.splitlines()]
    for place, inserts, word in changes:
        line = lines[place % len(lines)]
        line[place % len(line) : place % len(line) + (not inserts)] = [word]
    with contextlib.suppress(AiekitError), collect_warnings():
        assert assembled("\n".join(map(" ".join, lines)), dump_data=True).startswith(b"\x7fELF")
