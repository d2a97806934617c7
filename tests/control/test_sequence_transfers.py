"""What the descriptors of a runtime sequence move, however they have to be split."""

from math import prod

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import error_of, line_with
from support.sequences import (
    DOWN_QUEUE,
    HOST,
    UP_QUEUE,
    commands,
    copy,
    design,
    only,
    shim_words,
    task,
    visited,
    warnings,
    written_ids,
)

import aiekit
from aiekit.commands import AddressPatch, BlockWrite, MaskWrite, Sync, Write
from aiekit.diagnostics import AiekitError
from aiekit.hardware.descriptors import decode_descriptor
from aiekit.hardware.kinds import TileKind

WIDTHS = {"i8": 8, "bf16": 16, "i32": 32}


def descriptors(stream, kind=TileKind.ShimNOCTile):
    return [decode_descriptor(kind, write.data) for write in only(BlockWrite, stream)]


@st.composite
def patterns(draw):
    """An element type, and sizes and strides in whole words, of which one size may be too large for a descriptor."""
    element = draw(st.sampled_from(sorted(WIDTHS)))
    per_word = 32 // WIDTHS[element]
    sizes = [draw(st.integers(1, 3)) for _ in range(4)]
    large = draw(st.integers(0, 4))
    if large < 4:
        sizes[:large] = [1] * large
        sizes[large] = draw(st.sampled_from([64, 65, 130] if large == 0 else [1023, 1024, 1031, 2062]))
    sizes[3] *= per_word
    strides = [per_word * draw(st.integers(0 if n == 0 else 1, 5000)) for n in range(3)]
    return element, sizes, [*strides, 1], per_word * draw(st.integers(0, 99))


def expected_words(element, sizes, strides, offset):
    per_word = 32 // WIDTHS[element]
    return [(0, each // per_word) for each in visited(sizes, strides, offset)[::per_word]]


@given(patterns(), st.booleans())
def test_a_transfer_visits_its_elements_in_order_and_issues_one_token(pattern, as_task):
    element, sizes, strides, offset = pattern
    memref = f"memref<65536x{element}>"
    if as_task:
        shape = f"offset = {offset} len = {prod(sizes[1:])} sizes = {sizes} strides = {strides}"
        body = task("t", "down", shape, f"issue_token = true, repeat_count = {sizes[0] - 1} : i32", f"%a : {memref}")
    else:
        body = copy("down", 0, sizes, strides, offset, type=memref)
    try:
        stream = commands(design(body, f"%a : {memref}"))
    except AiekitError as error:
        assume("descriptor" not in str(error))
        raise
    assert shim_words(stream) == (expected_words(*pattern), 1)


def test_a_linear_transfer_is_a_descriptor_a_patch_and_a_push():
    write, patch, push, wait = commands(design(copy("down", 3, offset=8) + "aiex.npu.dma_wait {symbol = @down}"))
    assert (write.address, descriptors([write])[0].buffer_length) == (0x1D060, 64)
    assert patch == AddressPatch(0x1D064, 0, 32)
    assert push == Write(DOWN_QUEUE, 0x80000003)
    assert wait == Sync(0, 0, 0, 0)


def test_a_token_is_routed_to_the_tile_s_controller():
    text = design(copy("down")).replace(
        "(0, 0)", "(0, 0) {controller_id = #aie.packet_info<pkt_type = 0, pkt_id = 15>}"
    )
    assert only(MaskWrite, commands(text)) == [MaskWrite(0x1D200, 15 << 8, 0x1F00)]


def test_a_host_offset_keeps_all_64_bits():
    huge = "memref<2000000000xi32>"
    stream = aiekit.compile(design(copy(offset=2**30 + 5, type=huge), f"%a : {huge}")).insts()
    assert (2**32 + 20).to_bytes(8, "little") in stream


def test_the_parts_of_a_split_transfer_avoid_the_ids_of_other_channels():
    body = copy("up", 0, (1, 1, 1031, 2), (0, 0, 3, 1)) + copy("down", 1)
    assert written_ids(commands(design(body))) == [0, 2, 1]


def test_more_runs_than_one_push_holds_take_several_and_only_the_last_has_the_token():
    stream = commands(design(task("t", attributes="issue_token = true, repeat_count = 599 : i32")))
    assert [push.value for push in only(Write, stream)] == [255 << 16, 255 << 16, 1 << 31 | 87 << 16]


def test_a_start_can_replace_the_repeat_count_and_withhold_the_token():
    body = task("t", attributes="issue_token = true", start=False)
    body += "aiex.dma_start_task(%t) {repeat_count = 4 : i32, no_token}\naiex.dma_start_task(%t)"
    assert only(Write, commands(design(body))) == [Write(UP_QUEUE, 4 << 16), Write(UP_QUEUE, 1 << 31)]


def test_a_transfer_takes_the_packet_header_of_its_allocation():
    before = "aie.shim_dma_allocation @packets(%shim, MM2S, 1, <pkt_type = 2, pkt_id = 9>)"
    (descriptor,) = descriptors(commands(design(copy("packets"), before=before)))
    assert (descriptor.enable_packet, descriptor.packet_type, descriptor.packet_id) == (1, 2, 9)


def test_a_chain_runs_its_descriptors_in_the_order_of_its_branches():
    before = f"""aie.bd_chain @both(%x : {HOST}, %y : {HOST}) {{
      aie.dma_bd(%x : {HOST} offset = 4 len = 2)
      aie.next_bd ^second
    ^third:
      aie.dma_bd(%x : {HOST} offset = 0 len = 1)
      aie.end
    ^second:
      aie.dma_bd(%y : {HOST} offset = 9 len = 1)
      aie.next_bd ^third
    }}"""
    body = f"%t = aiex.dma_start_bd_chain_for @both(%b, %a) : ({HOST}, {HOST}) for @up"
    assert shim_words(commands(design(body, before=before)))[0] == [(1, 4), (1, 5), (0, 9), (1, 0)]


def on_tile(pattern, tile="1, 1", channel="MM2S, 0", device="npu2", locks=False, more=""):
    before = f"""%mem = aie.tile({tile})
    %data = aie.buffer(%mem) {{address = 256 : i32}} : {HOST}
    %full = aie.lock(%mem, 2)
    %empty = aie.lock(%mem, 3)
    {more}"""
    body = f"""%one = arith.constant 1 : i32
    %t = aiex.dma_configure_task(%mem, {channel}) {{
      {"aie.use_lock(%full, AcquireGreaterEqual, %one)" * locks}
      aie.dma_bd(%data : {HOST} {pattern})
      {"aie.use_lock(%empty, Release, %one)" * locks}
      aie.end
    }}
    aiex.dma_start_task(%t)"""
    return design(body, before=before, device=device)


@pytest.mark.parametrize("device", ["npu1", "npu2"])
def test_a_memory_tile_sees_its_own_buffers_and_locks_in_its_middle_window(device):
    write, address, _ = commands(on_tile("offset = 4 len = 8", device=device, locks=True))
    (descriptor,) = descriptors([write], TileKind.MemTile)
    assert (descriptor.lock_acq_id, descriptor.lock_acq_value, descriptor.lock_rel_id) == (66, -1, 67)
    assert address == MaskWrite(write.address + 4, (0x80000 + 256 + 16) // 4, 0x7FFFF)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("AcquireGreaterEqual, %one)", "AcquireGreaterEqual, %one, NonBlocking)", "must be blocking"),
        ("constant 1 :", "constant -1 :", "acquired with -1"),
        ("aie.use_lock(%empty, Release, %one)", "", "must release one"),
        ("aie.dma_bd(", "aie.dma_bd_packet(0, 1) aie.dma_bd_packet(0, 2) aie.dma_bd(", "one packet header"),
    ],
)
def test_nothing_around_a_task_s_descriptor_is_dropped(old, new, words):
    assert words in error_of(commands, on_tile("len = 8", locks=True).replace(old, new)).message


def test_a_split_descriptor_takes_its_lock_first_and_gives_it_back_last():
    stream = commands(on_tile("len = 2062 sizes = [1031, 2] strides = [3, 1]", locks=True))
    first, last = descriptors(stream, TileKind.MemTile)
    assert (first.lock_acq_enable, first.lock_rel_value, first.use_next_bd) == (1, 0, 1)
    assert (last.lock_acq_enable, last.lock_rel_value, last.use_next_bd) == (0, 1, 0)


def test_runtime_descriptors_avoid_static_ones_and_mind_the_channel_s_half():
    static = f"""aie.memtile_dma(%mem) {{
      aie.dma_start(S2MM, 1, ^fill, ^end)
    ^fill:
      aie.dma_bd(%data : {HOST}) {{bd_id = 24 : i32}}
      aie.next_bd ^fill
    ^end:
      aie.end
    }}"""
    assert commands(on_tile("len = 8", channel="MM2S, 3", more=static))[-1].value == 25


PADDED = """sizes = [2, 4] strides = [8, 1]
  pad [<const_pad_before = 1, const_pad_after = 0>, <const_pad_before = 1, const_pad_after = 1>]"""


def test_the_length_of_a_padded_descriptor_counts_the_padding():
    (descriptor,) = descriptors(commands(on_tile(f"len = 18 {PADDED}")), TileKind.MemTile)
    assert (descriptor.buffer_length, descriptor.d1_zero_before, descriptor.d0_zero_after) == (18, 1, 1)
    assert "stops short of the 18" in warnings(on_tile(f"len = 8 {PADDED}"))[0].message


@pytest.mark.parametrize(
    ("element", "pattern", "words"),
    [
        ("i8", "offset = 2 len = 8", "offset"),
        ("i8", "offset = 0 len = 6", "whole 4-byte words"),
        ("i32", "offset = -4 len = 8", "outside"),
        ("i32", "len = 9 sizes = [2, 4] strides = [8, 1]", "dimensions move 8"),
        ("i32", "len = 8 sizes = [2, 4] strides = [1048577, 1]", "steps at most 1048576"),
        ("i64", "len = 4 sizes = [4] strides = [2]", "innermost stride of 1"),
        ("i32", "len = 8 sizes = [0, 4] strides = [8, 1]", "at least 1"),
        ("i32", f"len = 18 {PADDED}", "memory tile"),
    ],
)
def test_what_a_descriptor_cannot_hold_is_refused_at_its_line(element, pattern, words):
    memref = f"memref<64x{element}>"
    text = design(task("t", pattern=pattern, buffer=f"%a : {memref}"), f"%a : {memref}")
    error = error_of(commands, text)
    assert words in error.message
    assert error.location.line == line_with(text, "aie.dma_bd")


def test_a_length_past_a_core_tile_s_field_is_not_cut():
    assert "buffer_length" in error_of(commands, on_tile("len = 16384", tile="0, 2")).message


def test_an_attribute_that_is_not_implemented_is_named():
    assert "length_parameter" in error_of(commands, design(copy(extra=", length_parameter = @n"))).message
