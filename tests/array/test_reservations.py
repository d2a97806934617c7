"""A stack that the user places, room for a program's data, and resident buffers."""

import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import device_text, error_of, lowered, opt, read

import aiekit
from aiekit.cores.memory_map import MemoryMap
from aiekit.cores.scripts import linker_script
from aiekit.hardware.kinds import Tile

OWN_MEMORY = 0x70000


def design(core="", *buffers):
    declared = (f"%b{n} = aie.buffer(%t) {{{more}}} : memref<{size}xi8>" for n, (size, more) in enumerate(buffers))
    return device_text("\n".join(["%t = aie.tile(0, 2)", *declared, f"aie.core(%t) {{ aie.end }} {{{core}}}"]))


def memory_map(text):
    return MemoryMap(lowered(text, "aie-assign-buffer-addresses").body.block.first_op)


@given(
    st.sampled_from(["stack_bank = 1", "stack_bank = 3", "stack_address = 15872", "stack_address = 0"]),
    st.sampled_from([0, 100, 4096]),
    st.lists(st.integers(1, 4000), max_size=6),
)
def test_the_stack_the_programs_data_and_the_buffers_never_overlap(stack, data, sizes):
    memory = memory_map(design(f"{stack} : i32, data_size = {data} : i32", *((size, "") for size in sizes)))
    script = linker_script(memory, Tile(0, 2))
    (start,) = re.findall(r"\. = (\w+);\n_sp_start", script)
    origin, length = (int(each, 16) for each in re.search(r"data .* = (\w+), LENGTH = (\w+)", script).groups())
    buffers = [each[1:3] for each in memory.buffers_seen(Tile(0, 2)) if not each.op.is_reservation]
    spans = sorted([(int(start, 16), 1024), (origin, length), *buffers])
    assert all(at + size <= following for (at, size), (following, _) in pairwise(spans))
    assert length == data or not data
    place, number = int(start, 16) - OWN_MEMORY, int(stack.split()[-1])
    assert number == (place // 16384 if "bank" in stack else place)
    assert "core_data" not in script


def test_laying_out_twice_changes_nothing():
    once = opt(design("stack_bank = 2 : i32, data_size = 64 : i32", (100, "")), "aie-assign-buffer-addresses")
    assert "stack_address = 32768" in once
    assert opt(once, "aie-assign-buffer-addresses") == once


def test_room_in_a_bank_becomes_a_region_of_the_linker():
    script = linker_script(memory_map(design("", (256, "bank_reserved, mem_bank = 1 : i32"))), Tile(0, 2))
    assert "bank1 (!RX) : ORIGIN = 0x74000, LENGTH = 256" in script
    assert "*(.aie.bank1*) } > bank1" in script


def test_a_measured_stack_is_kept_clear():
    assert "address = 2048" in opt(design("measured_stack_size = 2000 : i32", (8, "")), "aie-assign-buffer-addresses")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (design("stack_address = 32 : i32"), "multiple of 64"),
        (design("stack_address = 65000 : i32"), "does not lie within"),
        (design("stack_bank = 1 : i32, stack_address = 0 : i32"), "within bank 1"),
        (design("stack_bank = 4 : i32"), "banks 0 to 3"),
        (design("stack_address = 4096 : i32", (64, "address = 4608 : i32")), "overlaps the stack"),
        (design("data_size = 65000 : i32"), "needs"),
        (design("data_size = 128 : i32", (64, "core_data")), "data_size is 128"),
        (design("", (64, "core_data"), (64, "core_data")), "already keeps room"),
        (design("", (64, "bank_reserved")), "needs a mem_bank"),
        (design("", (64, "resident = @w")), "memref.global"),
    ],
)
def test_what_does_not_fit(text, complaint):
    assert complaint in error_of(aiekit.compile, text).message


def residents(second_address, sequence=""):
    devices = (
        f"""aie.device(npu2) @{name} {{ %t = aie.tile(0, 1)
        %b = aie.buffer(%t) {{address = {address} : i32, resident = @w}} : memref<4xi32> }}"""
        for name, address in (("a", 0), ("b", second_address))
    )
    main = f"aie.device(npu2) {{ aie.runtime_sequence() {{ {sequence} }} }}"
    return "\n".join(['memref.global "private" @w : memref<4xi32>', *devices, main])


def test_resident_data_stays_in_one_place():
    assert aiekit.compile(residents(0)).configuration("b")
    assert "one address" in error_of(aiekit.compile, residents(64)).message


def test_a_load_that_would_lose_resident_data_is_refused():
    loads = "aiex.npu.load_pdi {device_ref = @a}\naiex.npu.load_pdi {device_ref = @b}"
    assert read(residents(0, loads))
    assert "resident" in error_of(aiekit.compile(residents(0, loads)).insts).message
