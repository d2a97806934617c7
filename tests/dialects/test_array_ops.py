"""Tiles, cores, buffers, locks and DMAs: their syntax, old and new, their rules and their simpler forms."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import device_text, error_of, line_with, opt, read

from aiekit.dialects.aie.attributes import Dimension
from aiekit.dialects.aie.dma_bd import DMABDOp, is_contiguous
from aiekit.dialects.base import walk

TILES = """%shim = aie.tile(1, 0)
%mem = aie.tile(1, 1)
%west = aie.tile(0, 1)
%core = aie.tile(1, 2)
%above = aie.tile(1, 3)
%far = aie.tile(3, 5)
%host = aie.external_buffer : memref<4096xi32>
%words = aie.buffer(%core) : memref<1024xi32>
%bytes = aie.buffer(%core) : memref<64xi8>
%large = aie.buffer(%mem) : memref<4096xi32>
%beside = aie.buffer(%west) : memref<8xi32>
%overhead = aie.buffer(%above) : memref<8xi32>
%own = aie.lock(%core, 0)
%next = aie.lock(%above, 0)
"""
ENGINES = {"core": "aie.mem", "mem": "aie.memtile_dma", "shim": "aie.shim_dma"}


def ring(tile, *descriptors, channel="MM2S, 0", start=""):
    blocks = (f"^bd{n}:\n{text}\naie.next_bd ^bd{(n + 1) % len(descriptors)}" for n, text in enumerate(descriptors))
    body = "\n".join([f"aie.dma_start({channel}, ^bd0, ^end) {start}", *blocks, "^end:\naie.end"])
    return f"{ENGINES[tile]}(%{tile}) {{\n{body}\n}}"


def design(body, device="npu2"):
    return device_text(TILES + body, device)


def descriptors(text):
    return [op for op in walk(read(text)) if isinstance(op, DMABDOp)]


def test_values_are_named_after_their_tiles():
    text = opt(design(ring("core", "aie.dma_bd(%words : memref<1024xi32>)")))
    for name in ("shim_noc_tile_1_0", "mem_tile_1_1", "tile_1_2", "buffer_1_2", "lock_1_3", "mem_1_2"):
        assert f"%{name} = " in text
    assert opt(text) == text


def test_the_syntax_of_2025_is_read_into_the_current_ops():
    old = """aie.use_lock(%own, AcquireGreaterEqual, 1)
        aie.dma_bd(%words : memref<1024xi32>, 4, 32, [<size = 4, stride = 16>, <size = 8, stride = 1>])
        aie.use_lock(%own, "Release", 2)"""
    text = opt(design(ring("core", old), "npu1_4col"))
    assert "aie.device(npu1)" in text
    assert "offset = 4 len = 32 sizes = [4, 8] strides = [16, 1])" in text
    assert "aie.use_lock(%lock_1_2, Release, %c2_i32)" in text


def test_an_old_shim_allocation_gets_a_tile_and_loses_its_global():
    text = opt(device_text('memref.global "public" @in : memref<8xi32>\naie.shim_dma_allocation @in(MM2S, 1, 2)'))
    assert "aie.shim_dma_allocation @in(%shim_noc_tile_2_0, MM2S, 1)" in text
    assert "memref.global" not in text


def test_the_old_generic_descriptor_is_read():
    layout = "#aie<bd_dim_layout_array[<size = 8, stride = 2>]>"
    old = (
        f'"aie.dma_bd"(%words) <{{dimensions = {layout}, len = 8 : i32, offset = 4 : i32}}> : (memref<1024xi32>) -> ()'
    )
    assert descriptors(design(ring("core", old)))[0].pattern == (4, 8, (8,), (2,))


@pytest.mark.parametrize("offset", [0, 2**31, 2**32 + 64])
def test_a_large_offset_keeps_all_its_bits(offset):
    lines = [f"aie.dma_bd(%host : memref<4096xi32> offset = {n} len = 4)" for n in (1, 2, 3, offset)]
    text = design(ring("shim", *lines))
    assert descriptors(text)[-1].element_offset == offset
    assert f"offset = {offset} " in opt(text)


PAD = "pad [<const_pad_before = 2, const_pad_after = 2>]"


@pytest.mark.parametrize(
    ("tile", "descriptor", "words"),
    [
        ("core", "%bytes : memref<64xi8> len = 6)", "multiple of 4"),
        ("core", "%bytes : memref<64xi8> offset = 2 len = 4)", "must start"),
        ("core", "%bytes : memref<64xi8> len = 8 sizes = [8] strides = [2])", "innermost stride"),
        ("core", "%overhead : memref<8xi32>)", "own tile's buffers"),
        ("core", "%words : memref<1024xi32> len = 16384)", "at most 16383"),
        ("core", "%words : memref<1024xi32> sizes = [2, 2, 2, 2] strides = [8, 4, 2, 1])", "3 dimensions"),
        ("core", "%words : memref<1024xi32> sizes = [2, 2] strides = [1])", "2 sizes but 1"),
        ("core", "%words : memref<1024xi32> sizes = [2, 2] strides = [0, 1])", "positive"),
        ("core", "%words : memref<1024xi32> sizes = [3, 8] strides = [512, 1])", "reach element 1031"),
        ("core", "%words : memref<1024xi32> sizes = [2, 300] strides = [512, 1])", "counts to 255"),
        ("core", "%words : memref<1024xi32>) {bd_id = 16 : i32}", "0 to 15"),
        ("core", "%words : memref<1024xi32>) {burst_length = 64 : i32}", "burst_length"),
        ("core", "%words : memref<1024xi32>) {packet = #aie.packet_info<pkt_type = 0, pkt_id = 32>}", "packet id"),
        ("core", "%words : memref<1024xi32>) {out_of_order_id = 64 : i32}", "out_of_order_id"),
        ("core", f"%words : memref<1024xi32> len = 8 sizes = [4] strides = [1] {PAD})", "memory tile"),
        ("mem", f"%large : memref<4096xi32> len = 6 sizes = [4] strides = [1] {PAD})", "padded data has 8"),
        (
            "mem",
            "%large : memref<4096xi32>) {iteration = #aie.bd_iteration<size = 2, stride = 4, current = 2>}",
            "step 2",
        ),
    ],
)
def test_a_descriptor_that_the_tile_cannot_run_is_refused(tile, descriptor, words):
    text = design(ring(tile, f"aie.dma_bd({descriptor}"))
    error = error_of(read, text)
    assert words in error.message
    assert error.location.line == line_with(text, "aie.dma_bd")


WORDS = "aie.dma_bd(%words : memref<1024xi32>)"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("aie.tile(8, 0)", "no column 8"),
        ("aie.logical_tile<MemTile>(0, 2)", "is a core tile"),
        ("aie.logical_tile<ShimPLTile>(?, ?)", "no shim PL tile"),
        ("aie.core(%mem) { aie.end }", "needs a core tile"),
        ("aie.core(%core) { aie.end }\naie.core(%core) { aie.end }", "only one core"),
        ("aie.core(%core) { aie.end } {stack_size = 0 : i32}", "stack_size"),
        ("aie.core(%core) { aie.end } {stack_bank = 4 : i32}", "banks 0 to 3"),
        ('aie.core(%core) { aie.event(0) aie.end } {elf_file = "a.elf"}', "elf_file"),
        ("aie.core(%far) { aie.use_lock(%own, Release, 1) aie.end }", "cannot reach"),
        ("aie.core(%core) { %v = aie.get_cascade() : i32 aie.end }", "512 bits"),
        ("aie.buffer(%shim) : memref<4xi32>", "needs a core tile or memory tile"),
        ("aie.buffer(%core) : memref<?xi32>", "static shape"),
        ("aie.lock(%core, 16)", "0 to 15"),
        ("aie.use_lock(%own, Release, 1)", "only by a core"),
        ("aie.shim_dma_allocation @in(%mem, MM2S, 0)", "shim tile"),
        (ring("core", WORDS, channel="MM2S, 2"), "channels 0 to 1"),
        (ring("core", WORDS, start="{pad_value = 1 : i32}"), "pad_value"),
        (ring("core", f"{WORDS}\n{WORDS}"), "one aie.dma_bd"),
        (ring("core", *[WORDS] * 17), "17 descriptors"),
        (ring("core", f"aie.use_lock(%next, Release, 1)\n{WORDS}"), "own tile's locks"),
        (ring("mem", "aie.dma_bd(%beside : memref<8xi32>)", channel="MM2S, 4"), "only its own"),
    ],
)
def test_what_the_array_lacks_is_refused(body, words):
    assert words in error_of(read, design(body)).message


def test_only_a_contiguous_shim_transfer_is_made_linear():
    pattern = "len = 2048 sizes = [2, 1024] strides = [{}, 1])"
    shim = f"aie.dma_bd(%host : memref<4096xi32> {pattern.format(1024)}"
    assert "memref<4096xi32> len = 2048)" in opt(design(ring("shim", shim)), "canonicalize")
    memory = "aie.dma_bd(%large : memref<4096xi32> len = 32 sizes = [2, 16] strides = [16, 1])"
    assert "sizes = [2, 16]" in opt(design(ring("mem", memory)), "canonicalize")


@given(st.lists(st.integers(0, 2), min_size=1, max_size=4), st.integers(1, 3), st.lists(st.integers(0, 2), max_size=2))
def test_a_folded_ring_runs_the_same_transfers(period, repeats, tail):
    offsets = period * repeats + tail
    lines = (f"aie.dma_bd(%words : memref<1024xi32> offset = {offset} len = 4)" for offset in offsets)
    folded = [op.element_offset for op in descriptors(opt(design(ring("core", *lines)), "canonicalize"))]
    assert folded * len(offsets) == offsets * len(folded)
    assert tail or len(set(period)) < len(period) or folded == period


@given(st.lists(st.tuples(st.integers(1, 3), st.sampled_from([1, 2, 3, 4, 6])), min_size=1, max_size=3))
def test_a_contiguous_pattern_visits_consecutive_elements(pairs):
    visited = [0]
    for size, stride in pairs:
        visited = [start + step * stride for start in visited for step in range(size)]
    consecutive = visited == list(range(len(visited)))
    assert is_contiguous([Dimension(*pair) for pair in pairs]) == (consecutive and pairs[-1][1] == 1)
