"""Late-2026 designs are read, checked and printed. What cannot be honoured stops the output that needs it."""

import pytest
from support import device_text, error_of, opt, read

import aiekit
from aiekit.dialects.printer import print_module

ARRAY = """%shim = aie.tile(0, 0)
%t = aie.tile(0, 2)
aie.shim_dma_allocation @out(%shim, S2MM, 0)
aie.shim_dma_allocation @in(%shim, MM2S, 0) {ALLOCATION}
aie.core(%t) { aie.end } {CORE}
aie.runtime_sequence(%x: memref<64xi32>) {
  %id = arith.constant 3 : i32
  %task = aiex.dma_configure_task(%shim, MM2S, 0) {
    aie.dma_bd(%x : memref<64xi32> offset = 0 len = 64 sizes = [8, 8] strides = [1, 8]) DESCRIPTOR
    aie.end
  } {TASK}
  aiex.dma_start_task(%task) {START}
}"""
LOWERING = ("aie-assign-runtime-sequence-bd-ids", "aie-dma-tasks-to-npu")


def design(**parts):
    text = ARRAY
    for name in ("ALLOCATION", "CORE", "DESCRIPTOR", "TASK", "START"):
        text = text.replace(name, parts.get(name.lower(), ""))
    return device_text(text)


@pytest.mark.parametrize(
    ("place", "spelling"),
    [
        ("allocation", "consumed_by = [#aie.consumed_by<output = @out, input_bytes = 1, output_bytes = 4>]"),
        ("core", "lock_acquires = #aie.core_lock_acquires<complete = true, acquires = []>"),
        ("core", "measured_bank_sizes = array<i32: 0, 0, 0, 0>"),
        ("core", "processor_bus"),
        ("task", "alloc = @in"),
    ],
)
def test_notes_that_change_no_instruction_are_kept(place, spelling):
    assert spelling in opt(design(**{place: spelling}))
    assert aiekit.compile(design(**{place: spelling})).insts() == aiekit.compile(design()).insts()


@pytest.mark.parametrize(
    ("place", "spelling", "name"),
    [
        ("descriptor", "bd_id_val %id : i32", "bd_id_val"),
        ("descriptor", "{length_state_table_idx = 0 : ui8, length_unit = 8 : i32}", "length_"),
        ("descriptor", "{out_of_order_tag = 1 : i32}", "out_of_order_tag"),
        ("descriptor", "{pad_value = 1 : i32}", "pad_value"),
        ("task", "out_of_order", "out_of_order"),
        ("start", "repeat_state_table_idx = 0 : ui8", "repeat_state_table_idx"),
    ],
)
def test_what_is_not_implemented_prints_and_is_refused_when_lowered(place, spelling, name):
    text = design(**{place: spelling})
    assert name in opt(text, "canonicalize")
    assert opt(print_module(read(text), generic=True)) == opt(text)
    assert name in error_of(aiekit.compile(text).insts).message
    assert name in error_of(opt, text, *LOWERING).message


def test_a_fifo_out_of_order_that_no_core_drains_is_refused_when_lowered():
    transport = "transport = #aie.transport<dma, packet = #aie.packet_info<>, out_of_order = true>"
    text = device_text(f"""%a = aie.tile(0, 2)
    %b = aie.tile(0, 4)
    aie.objectfifo @f(%a, {{%b}}, 2 : i32) {{{transport}}} : !aie.objectfifo<memref<4xi32>>""")
    assert transport in opt(text)
    assert "out_of_order" in error_of(aiekit.compile, text).message
