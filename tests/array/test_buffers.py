import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import device_text, error_of, line_with, lowered

from aiekit.array.sorting import sorted_as_gcc
from aiekit.diagnostics import AiekitError, collect_warnings
from aiekit.dialects.aie.memory import BufferOp
from aiekit.dialects.base import walk

SCHEMES = ["", "bank-aware", "basic-sequential"]


def design(buffers, device="npu1", stack=1024, row=2, tile_attributes=""):
    """Each buffer is a size in bytes, or a size and its attributes."""
    lines = [f"%t = aie.tile(0, {row}) {tile_attributes}"]
    for index, buffer in enumerate(buffers):
        size, extra = buffer if isinstance(buffer, tuple) else (buffer, "")
        lines.append(
            f'%b{index} = aie.buffer(%t) {{sym_name = "b{index}"{extra and ", " + extra}}} : memref<{size}xi8>'
        )
    if row > 1:
        lines.append(f"aie.core(%t) {{ aie.end }} {{stack_size = {stack} : i32}}")
    return device_text("\n".join(lines), device)


def allocated(text, scheme=""):
    module = lowered(
        text, f"aie-assign-buffer-addresses=alloc-scheme={scheme}" if scheme else "aie-assign-buffer-addresses"
    )
    return [op for op in walk(module) if isinstance(op, BufferOp)]


def addresses(text, scheme=""):
    return [buffer.integer("address") for buffer in allocated(text, scheme)]


def test_bank_aware_deals_largest_first_to_the_banks_in_turn():
    assert addresses(design([64, 512, 128, 256, 32])) == [0xC000, 1024, 0x8000, 0x4000, 1536]


def test_sequential_packs_largest_first_around_pinned_buffers():
    text = design([(100, "address = 2048 : i32"), 1000, 600, 40])
    assert addresses(text, "basic-sequential") == [2048, 1024, 2176, 2784]


def test_a_named_bank_is_filled_after_its_pinned_buffers():
    text = design([(64, "mem_bank = 1 : i32"), (64, "address = 16448 : i32"), (4, "mem_bank = 0 : i32")])
    assert addresses(text) == [16512, 16448, 1024]


def test_a_buffer_larger_than_a_bank_falls_back_to_packing_with_a_warning():
    with collect_warnings() as warnings:
        assert addresses(design([20000, 64])) == [1024, 21024]
    assert ["'b0'" in warning.message for warning in warnings] == [True]
    assert "no bank" in error_of(addresses, design([20000, 64]), "bank-aware").message


def test_a_tile_overrides_the_scheme():
    text = design([64, 32], tile_attributes='{allocation_scheme = "basic-sequential"}')
    assert addresses(text, "bank-aware") == [1024, 1088]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_npu2_core_buffers_are_aligned_for_the_widest_vectors(scheme):
    found = addresses(design([96] * 6, "npu2", stack=1056), scheme)
    assert all(address % 64 == 0 and address >= 1056 for address in found)


def test_a_pinned_npu2_buffer_that_vectors_cannot_use_gets_a_warning():
    with collect_warnings() as warnings:
        assert addresses(design([(64, "address = 1056 : i32")], "npu2")) == [1056]
    assert "64 bytes" in warnings[0].message


def test_unaligned_buffers_follow_at_once():
    assert addresses(design([10, (3, "aligned = false"), 2]), "basic-sequential") == [1024, 1034, 1056]


def test_banks_under_a_large_stack_or_pinned_buffer_are_not_reused():
    text = design([(20000, "address = 20480 : i32"), 64, 32], stack=20000)
    assert addresses(text, "bank-aware") == [20480, 40480, 0xC000]


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ((64, "address = 2080 : i32"), "overlaps buffer 'b0'"),
        ((64, "address = 0 : i32"), "overlaps the stack"),
        ((64, "address = 4100 : i32"), "aligned to 32"),
        ((64, "address = 65504 : i32"), "outside"),
        ((64, "address = 4096 : i32, mem_bank = 2 : i32"), "is in bank 0"),
        ((64, "mem_bank = 4 : i32"), "banks 0 to 3"),
        ((15000, "mem_bank = 0 : i32"), "bank 0 of tile (0, 2) has no room"),
    ],
)
def test_bad_pins_are_refused_at_the_buffer(second, words):
    text = design([(64, "address = 2048 : i32"), second])
    error = error_of(addresses, text)
    assert words in error.message
    assert error.location.line == line_with(text, "%b1")


def test_running_out_of_memory_lists_what_holds_it():
    error = error_of(addresses, design([40000, 30000]))
    assert "65536" in error.message
    assert [note.message for note in error.notes] == [
        "the stack takes 1024 bytes",
        "buffer 'b0' takes 40000 bytes",
        "buffer 'b1' takes 30000 bytes",
    ]


def test_anonymous_buffers_get_names_that_are_free():
    body = """%t = aie.tile(0, 2)
        %a = aie.buffer(%t) : memref<4xi32>
        %b = aie.buffer(%t) {sym_name = "_anonymous0"} : memref<4xi32>"""
    assert [buffer.text("sym_name") for buffer in allocated(device_text(body))] == ["_anonymous1", "_anonymous0"]


def test_only_initialised_buffers_may_be_declared_in_a_core():
    body = "%t = aie.tile(0, 2)\naie.core(%t) {{\n%b = aie.buffer(%t) : memref<2xi32> {}\naie.end }}"
    assert addresses(device_text(body.format("= dense<[1, 2]>"))) == [1024]
    assert error_of(addresses, device_text(body.format(""))).location.line == 3


def test_an_unknown_scheme_is_refused():
    assert "best-fit" in error_of(addresses, design([4]), "best-fit").message


@given(
    st.lists(st.integers(1, 9000), min_size=1, max_size=24),
    st.sampled_from(SCHEMES),
    st.sampled_from([("npu1", 2, 32), ("npu2", 2, 64), ("npu2", 1, 4)]),
    st.integers(1, 20000),
)
def test_buffers_never_overlap_each_other_or_the_stack(sizes, scheme, target, stack):
    device, row, alignment = target
    floor, capacity = (stack, 0x10000) if row == 2 else (0, 0x80000)
    try:
        with collect_warnings():
            found = addresses(design(sizes, device, stack, row), scheme)
    except AiekitError:
        assert scheme == "bank-aware" or floor + sum(size + alignment for size in sizes) > capacity
        return
    spans = [(0, floor), *sorted((start, start + size) for start, size in zip(found, sizes)), (capacity, capacity)]
    assert all(low[1] <= high[0] for low, high in itertools.pairwise(spans))
    assert all(address % alignment == 0 for address in found)


@given(st.lists(st.integers(0, 5), max_size=80))
def test_the_sort_orders_by_key_and_is_stable_while_short(keys):
    order = sorted_as_gcc(range(len(keys)), keys.__getitem__)
    assert sorted(order) == list(range(len(keys)))
    assert [keys[index] for index in order] == sorted(keys)
    assert len(keys) > 16 or order == sorted(range(len(keys)), key=keys.__getitem__)


def test_the_sort_shuffles_many_equal_keys_as_gcc_does():
    assert sorted_as_gcc(range(17), lambda _: 0) == [8, *range(16, 8, -1), 0, *range(7, 0, -1)]
