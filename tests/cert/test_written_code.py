"""Hand-written `aiex.cert` ops: their text, paging them, their rules, and what they become."""

import re

import pytest
from support import device_text, error_of, line_with, lowered, opt, read
from support.cert import assembled, cert, pages_of, replay, table

import aiekit
from aiekit.cert import isa
from aiekit.cert.decoder import decode
from aiekit.cert.targets import AIE4
from aiekit.diagnostics import collect_warnings
from aiekit.dialects.printer import print_module
from aiekit.passes.translate import aie_cert_to_asm

LEGALIZE, VERIFY = "cert-legalize-pages", "aie-cert-verify"
SECTION = "!section @part { !job(1) { !nop } }\n"


def design(body, device="xcve3858"):
    return device_text(cert(body), device)


def job(number, *steps):
    return f"!job({number}) {{\n" + "".join(f"!{step}\n" for step in steps) + "}\n"


def page(*jobs, placement=None):
    return "!page {\n" + "".join(jobs) + "}" + (f" {{placement = {placement} : i32}}" if placement else "") + "\n"


def group(number, *parts):
    return f"!attach_to_group({number}) {{\n" + "".join(parts) + "}\n"


def push(name):
    return f"uc_dma_write_des_sync(@send_{name})"


def outline(body):
    """The pages after legalizing: for each, its jobs' ids and its instructions' names."""
    with collect_warnings():
        _, *pages = opt(design(body), LEGALIZE).split("aiex.cert.page")
    return [
        " ".join(a or b for a, b in re.findall(r"cert\.job\((\d+)\)|cert\.(?!attach)(\w+)[(\n]", text))
        for text in pages
    ]


INSTRUCTIONS = {
    "write32(4294967295, 1)": "WRITE_32 0xffffffff, 0x00000001",
    "maskwrite32(1, 2, 3)": "MASK_WRITE_32 0x00000001, 0x00000002, 0x00000003",
    "maskpoll32(1, 2, 3)": "MASK_POLL_32 0x00000001, 0x00000002, 0x00000003",
    "poll32(1, 2)": "POLL_32 0x00000001, 0x00000002",
    "apply_offset_57(@a, 1, -1)": "APPLY_OFFSET_57 @a, 1, 65535",
    "uc_dma_write_des_sync(@send_a)": "uC_DMA_WRITE_DES_SYNC @send_a",
    "uc_dma_write_des(2, @send_a)": "UC_DMA_WRITE_DES $r2, @send_a",
    "wait_uc_dma(2)": "WAIT_UC_DMA $r2",
    "read32(9, 16)": "READ_32 $r9, 0x00000010",
    "read32_d(9, 1)": "READ_32_D $r9, $r1",
    "write32_d(16, 1) {value_is_reg}": "WRITE_32_D 2, 0x00000010, 0x00000001",
    "wait_tcts(33, 6, 2)": "WAIT_TCTS 33, 6, 2",
    "local_barrier(3, 1)": "LOCAL_BARRIER $lb3, 1",
    "local_barrier(lb4, 1)": "LOCAL_BARRIER $lb4, 1",
    "remote_barrier(rb0, -1)": "REMOTE_BARRIER $rb0, 4294967295",
    "rel_acq_sync(4, 8)": "REL_ACQ_SYNC 0x00000004, 0x00000008",
    "save_timestamps(7)": "SAVE_TIMESTAMPS 7",
    "save_register(4, 7)": "SAVE_REGISTER 0x00000004, 7",
    "load_pdi(5, @part)": "LOAD_PDI 5, @part",
    "preempt(1, @part, @part)": "PREEMPT 0x0001, @part, @part",
    "nop": "NOP",
}


def translated(text, folder):
    main = aie_cert_to_asm.run(read(text), cert_section_dir=str(folder))
    return main, {path.name: path.read_text() for path in folder.iterdir()}


def test_every_instruction_prints_as_written_and_assembles(tmp_path):
    text = design(table("a", 9) + SECTION + job(1, *INSTRUCTIONS))
    printed = opt(print_module(read(text), generic=True))
    assert all(f"aiex.cert.{op}\n" in printed for op in INSTRUCTIONS)
    main, files = translated(printed, tmp_path)
    assert "\n".join(INSTRUCTIONS.values()) in "\n".join(" ".join(line.split()) for line in main.splitlines())
    assert len(pages_of(assembled(main, files, AIE4))[0].jobs[0].steps) == len(INSTRUCTIONS)


@pytest.mark.parametrize(
    "step", ["!read32(24, 0)", "!local_barrier(lb16, 1)", "%c = arith.constant 1 : i32", "!page {}"]
)
def test_what_cannot_stand_in_a_job_is_refused(step):
    assert error_of(read, design(f"!job(1) {{\n{step}\n}}")).location.line == 2


def test_each_controller_and_section_gets_its_data_and_starts_at_its_main_code(tmp_path):
    loaded = "!section @Part.1 { " + job(1, push("a")) + "}\n!section @bare {}\n"
    code = page(job(1, "load_pdi(1, @Part.1)")) + page(job(2, push("a"), push("A")))
    main, files = translated(design(table("a", 2, 7) + table("A", 2, 8) + loaded + code + group(3, code)), tmp_path)
    assert sorted(files) == ["Part_1.asm", "bare.asm"]
    elf = assembled(main, files)
    assert [effect[2:] for effect in replay(elf)] == [(), (7,), (7,), (7,), (7,), (8,), (8,)]
    assert [len(pages_of(elf, controller)) for controller in (0, 3)] == [4, 3]
    assert pages_of(elf, 3)[0].jobs[0].steps[0].opcode is isa.LOAD_PDI


def test_missing_data_is_an_error_when_translating(tmp_path):
    text = design(job(1, push("nothing")))
    assert error_of(translated, text, tmp_path).location.line == line_with(text, "nothing")


def test_loose_jobs_share_pages_until_two_wait_on_one_channel():
    wait, configuration = "wait_tcts(0, 6, 1)", job(9, "nop")[:-1] + " {cert.configure}\n"
    body = job(1, wait) + group(0, job(2)) + job(3, wait) + page(job(4)) + job(5) + configuration
    assert outline(body) == ["9 nop", "1 wait_tcts 2", "3 wait_tcts", "4", "5"]


def test_a_load_gets_a_page_in_program_order():
    body = page(job(1, "nop"), job(2, "nop", "load_pdi(1, @part)", "write32(0, 0)"), job(3, "nop"))
    assert outline(body) == ["1 nop", "2 nop", "4 load_pdi", "5 write32", "3 nop"]


@pytest.mark.parametrize(
    ("before", "after"),
    [("local_barrier(0, 2)", "local_barrier(0, 2)"), ("apply_offset_57(@a, 1, 0)", push("a"))],
)
def test_a_load_between_steps_that_belong_together_is_an_error(before, after):
    text = design(table("a", 9) + page(job(1, before), job(2, "load_pdi(1, @part)"), job(3, after)))
    assert error_of(opt, text, LEGALIZE).location.line == line_with(text, "job(2)")


def test_a_cut_never_comes_between_a_patch_and_its_push_or_inside_a_registers_life():
    data, sync = table("a", 985) + table("b", 1000), "uc_dma_write_des_sync"
    patched = page(job(1, push("a"), "apply_offset_57(@b, 1, 0)", "nop", push("b")))
    assert outline(data + patched) == [f"1 {sync}", f"2 apply_offset_57 nop {sync}"]
    held = page(job(1, "read32(1, 0)", push("a"), "write32_d(1, 0) {address_is_reg}", push("b")))
    assert outline(data + held) == [f"1 read32 {sync} write32_d", f"2 {sync}"]


def test_data_that_is_pushed_twice_is_charged_once():
    steps = ["local_barrier(0, 1)", push("a"), "nop", push("a"), "local_barrier(0, 1)"]
    assert len(outline(table("a", 2000) + page(job(1, *steps)))) == 1


def test_a_page_that_cannot_be_cut_must_fit_and_one_that_was_implicit_is_remarked_on():
    assert len(outline(table("a", 2032) + job(1, push("a")))) == 1
    assert "8196 bytes" in error_of(outline, table("a", 2033) + job(1, push("a"))).message
    with collect_warnings() as remarks:
        opt(design(table("a", 1200) + job(1, push("a")) + job(2, push("a"))), LEGALIZE)
    assert [remark.severity for remark in remarks] == ["remark"]


def test_ids_on_a_page_differ_modulo_64():
    assert outline(page(job(1), job(65), job(0))) == ["1 2 0"]
    assert [len(text.split()) for text in outline("".join(job(64 * n) for n in range(65)))] == [64, 1]
    assert "65 jobs" in error_of(outline, page(*map(job, range(65)))).message


def test_placed_pages_keep_their_order_among_a_controllers_groups():
    body = page(job(1), placement=2) + group(2, job(2)) + page(job(3), placement=2) + page(job(4), placement=2)
    assert outline(body) == ["1", "2", "3", "4"]
    assert opt(design(body), LEGALIZE).count("attach_to_group(2)") == 3


def test_pushes_in_a_row_merge_unless_their_chains_are_used_again():
    data = "".join(table(name, 1) for name in "abc")
    text = opt(design(data + job(1, push("a"), "nop", push("b"), push("c")) + job(2, push("c"))), LEGALIZE)
    assert re.findall(r"chain @(\w+)", text) == ["send_b", "send_c"]
    assert re.findall(r"bd @(\w), \d+, 1, (\w+)", text) == [("a", "true"), ("b", "false"), ("c", "false")]


@pytest.mark.parametrize(
    ("body", "culprit", "words"),
    [
        (group(32, job(1)), "group(32)", "0 to 31"),
        (job(1, "local_barrier(0, 1)") + job(2, "local_barrier(0, 2)"), "(0, 2)", "share one page"),
        (page(job(1, "wait_tcts(0, 0, 1)"), job(2, "wait_tcts(0, 0, 2)")), "0, 0, 2", "two jobs"),
        (job(1, "preempt(0, @a, @b)") + group(2, job(1)), "group(2)", "preemption points"),
        (job(1, "remote_barrier(0, 3)") + group(1, job(1, "remote_barrier(0, 2)")), "(0, 3)", "disagree"),
        (job(1, "remote_barrier(0, 0)"), "remote", "leaves out"),
        (job(1, "remote_barrier(0, 1)", "remote_barrier(0, 1)"), "remote", "2 times"),
        (job(1, "remote_barrier(0, 5)"), "remote", "has no code"),
        (job(1, "remote_barrier(0, 3)") + group(1, job(1)), "remote", "never reaches"),
        (job(1, "remote_barrier(7, 1)"), "remote", "0 to 6"),
        (page(job(1), job(65)), "job(65)", "modulo 64"),
        (job(1, "uc_dma_write_des(1, @c)", "read32(1, 0)", "wait_uc_dma(1)"), "wait_uc", "no handle"),
        (job(1, "uc_dma_write_des(8, @c)", "wait_uc_dma(8)"), "wait_uc", "r0 to r7"),
    ],
)
def test_rules(body, culprit, words):
    text = design("\n" + body)
    error = error_of(lowered, text, VERIFY)
    assert words in error.message and error.location.line == line_with(text, culprit)


def test_every_rule_is_applied_even_after_one_fails():
    with pytest.raises(aiekit.AiekitError) as caught:
        lowered(design(group(1, job(1, *(f"local_barrier({n}, 1)" for n in range(17)))), "npu2"), VERIFY)
    assert len(caught.value.diagnostics) == 3


def test_compile_takes_written_code_beside_a_sequence():
    sequence = "aie.runtime_sequence @run() {\naiex.npu.write32 {address = 8 : ui32, value = 2 : ui32}\n}\n"
    body = table("a", 5000, 3) + table("b", 8) + job(1, "write32(4, 1)") + sequence
    build = aiekit.compile(design(body + page(job(1, push("a"), "apply_offset_57(@b, 1, 0)", push("b"))), "npu2"))
    elf, files = build.cert_elf(), build.cert()
    assert elf == assembled(files["cert.asm"], files)
    assert [len(each.jobs) for each in pages_of(elf)][-4:] == [2, 1, 1, 1]
    assert [effect[2] for effect in replay(elf)][-5010:-8] == [1, 2, *[3] * 5000]


def test_a_program_that_preempts_is_for_aie4():
    code = job(1, "load_pdi(1, @part)", "preempt(0, @part, @bare)")
    text = design(SECTION + "!section @bare {}\n" + code + group(1, code))
    build = aiekit.compile(text)
    elf, files = build.cert_elf(), build.cert()
    assert decode(elf)[0].target is AIE4 and elf == assembled(files["cert.asm"], files, AIE4)
    assert "aie4" in error_of(aiekit.compile(text, cert_target="aie2ps").cert).message


def test_what_a_restore_would_get_wrong_is_warned_of():
    section = "!section @part { " + job(1, "write32(0x100000, 1)") + "}\n"
    with collect_warnings() as warnings:
        aiekit.compile(design(section + job(1, "preempt(0, @part, @part)", "load_pdi(1, @part)"))).cert()
    assert ["memory tile" in warning.message for warning in warnings] == [False, True]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (job(1, "load_pdi(1, @absent)"), "no aiex.cert.section"),
        (table("a", 2).replace("2, false", "3, false") + job(1, push("a")), "which has 2"),
        (table("a", 2).replace("false", "true") + job(1, push("a")), "another follows"),
        (table("a", 18) + job(1, "apply_offset_57(@a, 2, 0)"), "one descriptor for each label"),
        (SECTION + job(1, "load_pdi(1, @part)") + group(1, job(1)), "as many"),
        (SECTION + "!section @b {}\n" + job(1, "load_pdi(1, @part)", "load_pdi(1, @b)"), "also stands for"),
        (job(1, "remote_barrier(0, 3)"), "has no code"),
    ],
)
def test_compile_refuses_code_that_could_not_run(body, words):
    assert words in error_of(aiekit.compile(design(body)).cert).message
