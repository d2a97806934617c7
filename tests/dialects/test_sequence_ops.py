"""The text of the ops of runtime sequences, in each generation of their syntax."""

import pytest
from support import error_of, line_with, opt, read
from support.sequences import HOST, commands, copy, design, task

from aiekit.dialects.printer import print_module

RTP = '%core = aie.tile(0, 2)\n%rtp = aie.buffer(%core) {address = 1024 : i32, sym_name = "rtp"} : memref<4xi32>'
WORDS = "".join(f"%c{n} = arith.constant {n} : i32\n" for n in range(4))

GENERATIONS = [
    ("aiex.npu.write32 {address = 0 : ui32, value = 2 : ui32}", "aiex.npu.write32(%c0, %c2) : i32, i32"),
    (
        '"aiex.npu.write32"() <{address = 0 : ui32, value = 2 : ui32}> : () -> ()',
        "aiex.npu.write32(%c0, %c2) : i32, i32",
    ),
    (
        "aiex.npu.maskwrite32 {address = 1 : ui32, buffer = @rtp, mask = 3 : ui32, value = 2 : ui32}",
        "aiex.npu.maskwrite32(%c1, %c2, %c3) {buffer = @rtp} : i32, i32, i32",
    ),
    ("aiex.npu.rtp_write(@rtp, 1, 3)", "aiex.npu.rtp_write(@rtp, 1, %c3) : i32"),
    (
        "aiex.npu.sync {channel = 1 : i32, column = 2 : i32, column_num = 1 : i32,"
        " direction = 0 : i32, row = 0 : i32, row_num = 1 : i32}",
        "aiex.npu.sync(%c2, %c0, %c0, %c1, %c1, %c1) : i32, i32, i32, i32, i32, i32",
    ),
    (
        "aiex.npu.address_patch {addr = 8 : ui32, arg_idx = 1 : i32, arg_plus = 2 : i32}",
        f"aiex.npu.address_patch(%c2 : i32) buffer %b : {HOST} {{addr = 8 : ui32}}",
    ),
    (
        "aiex.npu.push_queue(0, 0, S2MM : 1) {bd_id = 3 : i32, issue_token = true, repeat_count = 2 : i32}",
        "aiex.npu.push_queue(0, 0, S2MM : 1) bd_id %c3 repeat %c2 {issue_token = true} : i32, i32",
    ),
    (copy(offset=2, buffer="0, 0, %a"), copy(offset="%c2 : i32")),
]


@pytest.mark.parametrize(("older", "newer"), GENERATIONS)
def test_older_and_newer_syntax_give_the_same_commands(older, newer):
    old = design(f"{older}\n" * 3, before=RTP).replace("aie.runtime_sequence", "aiex.runtime_sequence")
    new = design(WORDS + f"{newer}\n" * 3, before=RTP)
    assert commands(old) == commands(new) == commands(opt(old)) == commands(opt(new)) != []


PRINTED = [
    "aiex.npu.maskpoll(%c0_i32, %c1_i32, %c1_i32) {column = 0 : i32, row = 2 : i32} : i32, i32, i32",
    "aiex.npu.preempt {level = 2 : ui8}",
    "aiex.npu.update_from_scratchpad<mul> {address = 4 : ui32, func_arg = 2 : ui32, state_table_idx = 1 : ui8}",
    "aiex.npu.blockwrite_values(%c0_i32 : i32) values %c1_i32, %c2_i32 : i32, i32",
    "aiex.npu.address_patch(%c2_i32 : i32) addr %c1_i32 : i32 {addr = 8 : ui32, arg_idx = 0 : i32}",
    "%0 = aiex.dma_bd_pool_pop(0, 0) partition [0, 16) : i32",
    "aiex.dma_bd_pool_push(0, 0) bd_id %c1_i32 : i32",
]


@pytest.mark.parametrize("line", PRINTED)
def test_an_op_prints_as_it_was_written_and_survives_the_generic_form(line):
    module = read(design("".join(f"%c{n}_i32 = arith.constant {n} : i32\n" for n in range(3)) + line))
    assert line in print_module(module)
    assert line in opt(print_module(module, generic=True))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (copy(sizes=(1, 1, 64)), "4 sizes"),
        (copy(extra=", burst_length = 96 : i64"), "no burst length of 96"),
        (copy(sizes=(2, 2, 1031, 2), strides=(9, 7, 3, 1)), "at most 1023"),
        ("aiex.npu.dma_wait {symbol = @nowhere}", "@nowhere"),
        (
            "aiex.npu.push_queue(0, 0, MM2S : 0) {bd_id = 16 : i32, issue_token = true, repeat_count = 0 : i32}",
            "0 to 15",
        ),
        ("aiex.npu.create_scratchpad {size = 6 : ui32}", "not 6 bytes"),
        ("aiex.npu.write32 {address = 4 : ui32}", "'value'"),
        ("aiex.configure @nowhere {\n}", "not a device"),
        ("aiex.npu.write_config @main", "must follow the load_pdi"),
        ("aiex.npu.write_teardown @main", "must follow a write_config"),
    ],
)
def test_a_broken_rule_is_reported_at_its_op(line, words):
    text = design(line)
    error = error_of(read, text)
    assert words in error.message
    assert error.location.line - line_with(text, line) in (0, 1)


def test_a_configuration_needs_a_load_that_the_firmware_does_not_skip():
    def writes(*resets):
        body = "".join(f"aiex.npu.load_pdi {{device_ref = @{name}}}\naiex.npu.write_config @main\n" for name in resets)
        return design(body) + "aie.device(npu2) @one {\n}\naie.device(npu2) @two {\n}"

    assert opt(writes("one", "two")).count("write_config") == 2
    assert "firmware skips" in error_of(read, writes("one", "two", "one")).message
    assert "empty device" in error_of(read, writes("main", "one")).message


def test_a_contiguous_transfer_is_canonicalized_to_one_dimension():
    printed = opt(design(copy(sizes=(2, 3, 4, 8), strides=(500, 32, 8, 1), offset=16)), "canonicalize")
    assert "[0, 0, 0, 16][2, 1, 1, 96][500, 0, 0, 1]" in printed


def test_a_block_float_takes_nine_bytes_for_eight_numbers():
    memref = 'memref<8x!aiex.bfp<"v8bfp16ebs8">>'
    text = design(task("t", pattern="offset = 4 len = 4", buffer=f"%a : {memref}"), f"%a : {memref}")
    write, patch, _ = commands(text)
    assert (write.data[0], patch.offset) == (9, 36)
    assert commands(opt(text, "aie-transform-bfp-types")) == commands(text)
    assert "memref<8xi72>" in opt(text, "aie-transform-bfp-types")
