"""Descriptors, queues, tokens and locks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sim.designs import adder, counting, device, engine, failure, loopback, run, send_and_receive, sequence, task, words
from support import line_with

import aiekit
from aiekit.hardware.descriptors import Descriptor
from aiekit.sim.patterns import LONGEST_BLOCK, Cursor, Memory, pattern_of

ROUTES = ["txn", "cert", "ctrlpkt"]
WAIT = "aiex.dma_await_task(%receive)"
THROUGH_MEMORY = "aie.flow(%shim, DMA : 0, %memory, DMA : 0)\naie.flow(%memory, DMA : 0, %shim, DMA : 0)"
FROM_HOST, TO_HOST = "(%shim, MM2S, 0)", "(%shim, S2MM, 0)"


def visited(descriptor):
    """The offsets of a descriptor, counted one word at a time. None is a word of padding."""
    indices = [0, 0, 0, 0]
    part = descriptor._asdict().get
    for _ in range(descriptor.buffer_length):
        places = [index - part(f"d{n}_zero_before", 0) for n, index in enumerate(indices)]
        inside = all(0 <= place < (part(f"d{n}_wrap") or np.inf) for n, place in enumerate(places))
        yield sum(place * part(f"d{n}_stepsize") for n, place in enumerate(places)) if inside else None
        for n in range(4):
            indices[n] += 1
            wrap = part(f"d{n}_wrap")
            if not wrap or indices[n] < part(f"d{n}_zero_before") + wrap + part(f"d{n}_zero_after"):
                break
            indices[n] = 0


@st.composite
def descriptors(draw):
    parts = {f"d{n}_stepsize": draw(st.sampled_from([1, 1, 2, 3, 4, 6, 9])) for n in range(4)}
    for n in range(draw(st.integers(0, 3))):
        parts[f"d{n}_wrap"] = draw(st.integers(1, 4))
        parts |= {f"d{n}_zero_{side}": draw(st.sampled_from([0, 0, 0, 1, 2])) for side in ("before", "after")}
    return Descriptor(buffer_length=draw(st.integers(0, 90)), **parts)


@given(descriptors(), st.integers(1, 40))
def test_blocks_of_any_size_visit_the_words_that_counting_does(descriptor, block):
    memory = Memory(np.arange(2000, dtype=np.uint32))
    cursor = Cursor(memory, 5, descriptor.buffer_length, pattern_of(descriptor, padded=True))
    cursor.pad_value, read = 9999, []
    while cursor.left:
        read += cursor.read(min(block, cursor.left)).tolist()
    assert read == [9999 if offset is None else 5 + offset for offset in visited(descriptor)]


def test_a_pattern_too_long_to_keep_is_computed_in_parts():
    pattern = pattern_of(Descriptor(buffer_length=4 * LONGEST_BLOCK, d0_wrap=512, d1_stepsize=600), padded=False)
    assert pattern.offsets(510, 4).tolist() == [510, 511, 600, 601]
    assert pattern.span == (4 * LONGEST_BLOCK // 512 - 1) * 600 + 512


@pytest.mark.parametrize("via", ROUTES)
def test_dimensions_and_iteration_transpose_each_of_two_matrices(via):
    shape = "sizes = [2, 1, 4, 6] strides = [24, 0, 1, 4]"
    send = task("send", "up", "in", 48, 24, shape=shape, more="repeat_count = 1 : i32")
    source, out = counting(48), np.zeros(48, np.int32)
    run(
        device(loopback(24), sequence(48, task("receive", "down", "out", 48, token=True), send, WAIT)),
        source,
        out,
        via=via,
    )
    assert out.tolist() == source.reshape(2, 6, 4).transpose(0, 2, 1).ravel().tolist()


def test_a_memory_tile_pads_with_its_channels_value():
    padding = "[<const_pad_before = 1, const_pad_after = 0>, <const_pad_before = 0, const_pad_after = 1>]"
    descriptor = f"(%table : {words(4)} offset = 0 len = 9 sizes = [2, 2] strides = [2, 1] pad {padding})"
    text = device(
        THROUGH_MEMORY,
        f"%table = aie.buffer(%memory) : {words(4)} = dense<[1, 2, 3, 4]>",
        engine("memory", ("MM2S", descriptor), attributes="{pad_value = 7 : i32}"),
        sequence(9, task("receive", TO_HOST, "out", 9, token=True), WAIT),
    )
    assert run(text).arguments[1].tolist() == [7, 7, 7, 1, 2, 7, 3, 4, 7]


def test_a_chain_runs_its_descriptors_in_order_for_each_repeat():
    chain = f"""%send = aiex.dma_configure_task_for @up {{
  aie.dma_bd(%in : {words(16)} offset = 12 len = 4)
  aie.next_bd ^second
^second:
  aie.dma_bd(%in : {words(16)} offset = 0 len = 4)
  aie.end
}} {{repeat_count = 1 : i32}}
aiex.dma_start_task(%send)"""
    result = run(
        device(loopback(4), sequence(16, task("receive", "down", "out", 16, token=True), chain, WAIT)), counting(16)
    )
    assert result.arguments[1].tolist() == [13, 14, 15, 16, 1, 2, 3, 4] * 2


def staged(tile, token_route=""):
    """Data goes into a tile's buffer by one task, and out by another."""
    return device(
        f'%stage = aie.buffer(%{tile}) {{sym_name = "stage"}} : {words(16)}',
        THROUGH_MEMORY.replace("%memory", f"%{tile}"),
        token_route,
        sequence(
            16,
            task("send", FROM_HOST, "in", 16),
            task("fill", f"(%{tile}, S2MM, 0)", "stage", 16, token=True),
            "aiex.dma_await_task(%fill)",
            task("drain", f"(%{tile}, MM2S, 0)", "stage", 16),
            task("receive", TO_HOST, "out", 16, token=True),
            WAIT,
        ),
    )


@pytest.mark.parametrize("via", ROUTES)
@pytest.mark.parametrize("tile", ["memory", "core"])
def test_tasks_run_on_other_tiles_and_their_tokens_come_by_packet(tile, via):
    route = (
        f"aie.packet_flow(26) {{\naie.packet_source<%{tile}, TileControl : 0>\naie.packet_dest<%shim, South : 0>\n}}"
    )
    result = run(staged(tile, route), counting(16), via=via)
    assert result.arguments[1].tolist() == result.buffer("stage").tolist() == counting(16).tolist()


def test_a_token_with_no_route_is_explained():
    assert "no packet flow leads from that tile's TileControl" in str(failure(staged("core")))


@pytest.mark.parametrize("via", ROUTES)
def test_a_descriptor_rewritten_while_queued_is_a_warning_at_both_lines(via):
    def copy(buffer, offset, number, name):
        pattern = f"[0, 0, 0, {offset}][1, 1, 1, 64][0, 0, 0, 1]"
        return f"aiex.npu.dma_memcpy_nd(%{buffer}{pattern}) {{id = {number} : i64, metadata = @{name}}} : {words(192)}"

    drains = copy("out", 0, 0, "down"), copy("out", 64, 1, "down"), copy("out", 128, 1, "down")
    sends = [copy("in", 64 * n, 2 + n, "up") for n in range(3)]
    text = device(loopback(64), sequence(192, *drains, *sends, *["aiex.npu.dma_wait {symbol = @down}"] * 3))
    with aiekit.collect_warnings() as warnings:
        result = run(text, counting(192), via=via)
    (warning,) = (warning for warning in warnings if "has queued" in warning.message)
    assert warning.location.line == line_with(text, drains[2])
    assert warning.notes[0].location.line == line_with(text, drains[1])
    assert not result.arguments[1][64:128].any()


def test_a_dma_that_leaves_its_host_buffer_is_an_error_at_its_task():
    text = device(adder(), send_and_receive(32, sent=48))
    error = failure(text)
    assert "@up's MM2S 0 on tile (0, 0) reads byte 128 of argument 0, which has 128 bytes" in str(error)
    assert error.diagnostics[0].location.line == line_with(text, "start_task(%send)")


def test_a_larger_array_makes_that_access_legal():
    result = run(device(adder(), send_and_receive(32, sent=48, received=48)), counting(48), np.zeros(48, np.int32))
    assert result.arguments[1].tolist() == (counting(48) + 1).tolist()


def test_a_dma_that_leaves_its_tile_buffer_is_an_error():
    lengthen = """%address = arith.constant 0x1D000 : i32
%length = arith.constant 20 : i32
%mask = arith.constant 0x3FFF : i32
aiex.npu.maskwrite32(%address, %length, %mask) {column = 0 : i32, row = 2 : i32} : i32, i32, i32
aiex.dma_start_task(%fill)"""
    text = device(
        f'%stage = aie.buffer(%core) {{sym_name = "stage"}} : {words(16)}',
        "aie.flow(%shim, DMA : 0, %core, DMA : 0)",
        sequence(20, task("send", FROM_HOST, "in", 20), task("fill", "(%core, S2MM, 0)", "stage", 16)),
    )
    error = failure(text.replace("aiex.dma_start_task(%fill)", lengthen))
    assert "writes byte 64 of buffer stage, which has 64 bytes" in str(error)


def test_a_descriptor_that_was_never_written_is_an_error():
    push = """%id = arith.constant 5 : i32
%none = arith.constant 0 : i32
aiex.npu.push_queue (0, 0, MM2S:0) bd_id %id repeat %none {issue_token = false} : i32, i32"""
    assert "descriptor 5, which is not marked valid" in str(failure(device(sequence(4, push))))


def test_channels_that_share_a_counting_lock_each_get_their_share():
    def part(channel):
        return f"""aie.dma(MM2S, {channel}) [{{
  aie.use_lock(%full, AcquireGreaterEqual, 1)
  aie.dma_bd(%table : {words(8)} offset = {4 * channel} len = 4)
  aie.use_lock(%spent, Release, 1)
}}]"""

    text = device(
        f"""%table = aie.buffer(%memory) {{sym_name = "table"}} : {words(8)} = dense<[1, 2, 3, 4, 5, 6, 7, 8]>
%full = aie.lock(%memory) {{sym_name = "full", init = 0 : i32}}
%spent = aie.lock(%memory) {{init = 0 : i32}}
aie.flow(%memory, DMA : 0, %shim, DMA : 0)
aie.flow(%memory, DMA : 1, %shim, DMA : 1)
aie.memtile_dma(%memory) {{\n{part(0)}\n{part(1)}\naie.end\n}}""",
        sequence(
            8,
            task("first", TO_HOST, "out", 8, 4, token=True),
            task("receive", "(%shim, S2MM, 1)", "out", 8, 4, 4, token=True),
            "aiex.set_lock(%full, 2)\naiex.dma_await_task(%first)",
            WAIT,
        ),
    )
    assert run(text).arguments[1].tolist() == counting(8).tolist()


@pytest.mark.parametrize("via", ROUTES)
def test_a_channel_reset_drops_the_task_that_was_stuck(via):
    text = device(
        f"""%stale = aie.buffer(%core) {{sym_name = "stale"}} : {words(4)} = dense<9>
%fresh = aie.buffer(%core) {{sym_name = "fresh"}} : {words(4)} = dense<5>
%never = aie.lock(%core) {{init = 0 : i32}}
aie.flow(%core, DMA : 0, %shim, DMA : 0)
aie.mem(%core) {{
  aie.dma(MM2S, 0) [{{
    aie.use_lock(%never, AcquireGreaterEqual, 1)
    aie.dma_bd(%stale : {words(4)})
    aie.use_lock(%never, Release, 1)
  }}]
  aie.end
}}""",
        sequence(
            4,
            "aiex.dma_channel_reset(%core, MM2S, 0)",
            task("drain", "(%core, MM2S, 0)", "fresh", 4),
            task("receive", TO_HOST, "out", 4, token=True),
            WAIT,
        ),
    )
    assert run(text, via=via).arguments[1].tolist() == [5] * 4


@pytest.mark.parametrize("via", ROUTES)
@pytest.mark.parametrize("order", [("down", "up"), ("up", "down")])
def test_transfers_that_are_split_into_many_pushes_feed_each_other(via, order):
    rows, size = 500, 6000
    copies = [
        f"aiex.npu.dma_memcpy_nd(%{'in' if name == 'up' else 'out'}[0, 0, 0, {start}][{rows}, 1, 2, 2][12, 0, 3, 1])"
        f" {{id = {int(name == 'up')} : i64, metadata = @{name}}} : {words(size)}"
        + "\naiex.npu.dma_wait {symbol = @down}"
        * (name == order[1])
        for start in (0, 6)
        for name in order
    ]
    given, taken = counting(size), np.zeros(size, np.int32)
    run(device(loopback(4), sequence(size, *copies)), given, taken, via=via)
    assert np.array_equal(taken, given * (np.arange(size) % 3 < 2))


def test_a_repeat_count_of_many_pushes_does_not_hold_up_its_feed():
    receive = task("receive", "down", "out", 16, token=True, more="repeat_count = 2999 : i32")
    send = task("send", "up", "in", 16, length=8, more="repeat_count = 5999 : i32")
    taken = np.zeros(16, np.int32)
    run(device(loopback(4), sequence(16, receive, send, WAIT)), counting(16), taken)
    assert list(taken) == [*counting(8)] * 2
