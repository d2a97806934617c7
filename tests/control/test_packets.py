from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import device_text, error_of, lowered, opt, read

from aiekit.commands import (
    AddressPatch,
    BlockWrite,
    ControlPacket,
    LoadPdi,
    MaskWrite,
    Preempt,
    Sync,
    Write,
    unpack_words,
)
from aiekit.control.configuration import configure
from aiekit.control.npu_ops import commands_of
from aiekit.control.packets.delivery import deliver
from aiekit.control.packets.outputs import packet_outputs
from aiekit.control.packets.whole_writes import as_packets
from aiekit.control.reloads import expand_loads
from aiekit.control.sequence import Evaluator
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex.loading import ExpandMode
from aiekit.dialects.base import ops_of
from aiekit.dialects.scope import Scope
from aiekit.formats import control_packets

CORE_CONTROL, CHANNEL_CONTROL, MUX = 0x232000, 0x21DE00, 0x1F000
RESET_VALUES = {CORE_CONTROL: 2, CHANNEL_CONTROL: 0, CHANNEL_CONTROL + 4: 0, MUX: 0}

DESIGN = """%shim = aie.tile(0, 0) {controller_id = #aie.packet_info<pkt_type = 0, pkt_id = 15>}
%t = aie.tile(0, 2) {controller_id = #aie.packet_info<pkt_type = 0, pkt_id = 27>}
%b = aie.buffer(%t) {address = 1024 : i32} : memref<6xi32> = dense<7>
aie.core(%t) { aie.end }
"""
CHANNEL = "aie.shim_dma_allocation @ctrlpkt_col0_mm2s_chan0(%shim, MM2S, 0)\n"


def device_of(body, device="npu2"):
    return read(device_text(body, device)).body.block.first_op


def evaluate(sequence):
    return Evaluator(sequence.get_toplevel_object()).evaluate(sequence)


def values(packets):
    return [(packet.address, *unpack_words(packet.data)) for packet in packets]


def history(commands):
    """The values that each register takes in turn."""
    taken = {address: [value] for address, value in RESET_VALUES.items()}
    for command in commands:
        if isinstance(command, Write | MaskWrite):
            mask = getattr(command, "mask", -1)
            taken[command.address].append(taken[command.address][-1] & ~mask | command.value & mask)
        else:
            for n, word in enumerate(values([command])[0][1:]):
                taken[command.address + 4 * n].append(word)
    return taken


def edges(words, bit):
    return sum((before ^ after) >> bit & 1 for before, after in pairwise(words))


registers, nibbles = st.sampled_from(list(RESET_VALUES)), st.integers(0, 15)
writes = st.one_of(
    st.builds(Write, registers, nibbles),
    st.builds(MaskWrite, registers, nibbles, nibbles),
    st.builds(BlockWrite, st.just(CHANNEL_CONTROL), st.binary(min_size=8, max_size=8)),
)


@given(st.lists(writes, max_size=20))
def test_packets_leave_the_same_values_and_move_each_bit_as_often(commands):
    wanted, found = history(commands), history(as_packets(commands, device_of("")))
    for address, words in wanted.items():
        assert found[address][-1] == words[-1]
        assert [edges(found[address], bit) for bit in range(4)] == [edges(words, bit) for bit in range(4)]


def test_a_masked_write_keeps_the_registers_other_fields():
    commands = [MaskWrite(CORE_CONTROL, 1, 1), Write(CHANNEL_CONTROL, 0x500), MaskWrite(CHANNEL_CONTROL, 2, 2)]
    assert values(as_packets(commands, device_of(""))) == [
        (CORE_CONTROL, 3),
        (CHANNEL_CONTROL, 0x500),
        (CHANNEL_CONTROL, 0x502),
    ]


def test_a_reset_pulse_survives():
    device = lowered(device_text(DESIGN), "convert-aie-to-control-packets").body.block.first_op
    packets = commands_of(ops_of(device.block, RuntimeSequenceOp)[0].block, Scope(device))
    assert [words for address, *words in values(packets) if address == CORE_CONTROL] == [[2], [0], [1]]
    assert max(len(packet.data) for packet in packets) == 16


def test_part_of_a_word_is_refused_only_when_the_rest_is_in_use():
    body = "%t = aie.tile(0, 2)\n %a = aie.buffer(%t) {address = 0 : i32} : memref<2xi8> = dense<9>\n"
    device = device_of(body)
    assert values(as_packets(configure(device), device)) == [(0x200000, 0x0909)]
    device = device_of(body + "%b = aie.buffer(%t) {address = 2 : i32, aligned = false} : memref<2xi8>")
    error = error_of(as_packets, configure(device), device)
    assert (error.location.line, error.notes[0].location.line) == (2, 3)


def test_a_masked_write_to_an_unknown_register_is_refused():
    assert "only part of it is known" in error_of(as_packets, [MaskWrite(0x2F0000, 1, 1)], device_of("")).message


def test_without_the_overlay_the_packets_are_the_whole_configuration():
    outputs = packet_outputs(device_of(DESIGN), None, evaluate)
    assert outputs.sequence is None and len(control_packets.decode(outputs.packets.data)) == 2 + 16 + 2 + 1


@pytest.mark.parametrize(("name", "starts"), [("npu1", [0, 24]), ("npu2", [0])])
def test_with_the_overlay_a_dma_sends_the_blocks_as_the_named_passes_have_it(name, starts):
    outputs = packet_outputs(device_of(DESIGN + CHANNEL, name), None, evaluate)
    assert [(c.argument, c.offset) for c in outputs.sequence if isinstance(c, AddressPatch)] == [
        (0, at) for at in starts
    ]
    passes = (
        "convert-aie-to-transaction",
        "aie-txn-to-ctrl-packet",
        "aie-legalize-ctrl-packet",
        "aie-ctrl-packet-to-dma",
    )
    device = lowered(device_text(DESIGN + CHANNEL, name), *passes).body.block.first_op
    assert evaluate(ops_of(device.block, RuntimeSequenceOp)[0]) == outputs.sequence


def test_a_sequence_that_configures_its_device_runs_after_the_packets():
    sequence = "aie.runtime_sequence(%a: memref<8xi32>) { aiex.configure @main { aiex.npu.preempt {level = 1 : ui8} } }"
    outputs = packet_outputs(device_of(DESIGN + CHANNEL + sequence), None, evaluate)
    assert outputs.argument == 1 and outputs.sequence[-2:] == [MaskWrite(CORE_CONTROL, 1, 1), Preempt(1)]
    assert not any(isinstance(command, LoadPdi) for command in outputs.sequence)


def test_packets_are_not_sent_by_a_descriptor_that_they_write():
    commands = deliver([ControlPacket(0x1D000, bytes(32))], device_of(DESIGN + CHANNEL), 0)
    assert commands[0].address == 0x1D020 and commands[-1] == Sync(0, 0, 1, 0)


@pytest.mark.parametrize(("address", "tile"), [(0x2200000, "(1, 2)"), (0x100000, "(0, 1)")])
def test_packets_for_a_tile_with_no_route_are_refused(address, tile):
    error = error_of(deliver, [ControlPacket(address, bytes(4))], device_of(DESIGN + CHANNEL), 0)
    assert f"to tile {tile}" in error.message


def test_a_block_write_that_names_its_tile_becomes_a_packet_for_that_tile():
    body = """memref.global "private" constant @words : memref<2xi32> = dense<[1, 2]>
    aie.runtime_sequence() {
      %0 = memref.get_global @words : memref<2xi32>
      aiex.npu.blockwrite(%0) {address = 256 : ui32, column = 1 : i32, row = 2 : i32} : memref<2xi32>
    }"""
    text = opt(device_text(body), "aie-txn-to-ctrl-packet", "aie-ctrl-packet-infer-tiles")
    assert f"address = {0x2200100} : ui32" in text
    assert "aie.tile(1, 2) {controller_id = #aie.packet_info<pkt_type = 0, pkt_id = 27>}" in text


def mux(name, *channels):
    connections = " ".join(f"aie.connect<DMA : {n}, North : {3 + 4 * n}>" for n in channels)
    return f"aie.device(npu2) @{name} {{ %s = aie.tile(0, 0)\n aie.shim_mux(%s) {{ {connections} }} }}\n"


def test_loads_reset_through_two_empty_devices_in_turn_and_are_renumbered():
    module = read(mux("layer", 0))
    loads = [LoadPdi(1, "layer"), LoadPdi(1, "layer"), LoadPdi(1, "layer", expand_mode=ExpandMode.none)]
    write = MaskWrite(MUX, 0x400, 0xC00)
    assert expand_loads(module, [loads], lambda device: {}, ExpandMode.write32) == [
        [LoadPdi(2, "empty_0"), write, LoadPdi(1, "empty_1"), write, LoadPdi(3, "layer")]
    ]


def test_a_users_device_is_not_taken_for_the_empty_one():
    (commands,) = expand_loads(
        read(mux("empty_0", 0)), [[LoadPdi(1, "empty_0")]], lambda device: {}, ExpandMode.write32
    )
    assert commands[0] == LoadPdi(1, "empty_0_")


def test_packets_after_a_load_keep_what_the_overlay_has_set():
    module, loads = read(mux("layer", 1) + mux("ctrl_pkt_overlay", 0)), [LoadPdi(1, "layer")] * 2
    (commands,) = expand_loads(module, [loads], lambda device: {}, ExpandMode.ctrlpkt)
    assert commands[::2] == [LoadPdi(2, "ctrl_pkt_overlay"), LoadPdi(3, "ctrl_pkt_overlay_copy")]
    assert values(commands[1::2]) == [(MUX, 0x4400)] * 2


def test_the_named_pass_expands_a_load_once_and_needs_the_overlay_for_packets():
    text = mux("layer", 0) + device_text("aie.runtime_sequence() { aiex.npu.load_pdi {device_ref = @layer} }")
    expanded = opt(text, "aie-expand-load-pdi", "aie-expand-load-pdi")
    assert "device_ref = @empty_0, expand_mode = 0" in expanded and expanded.count("maskwrite32") == 1
    assert "@ctrl_pkt_overlay" in error_of(opt, text, "aie-expand-load-pdi=ctrl-pkt=true").message


def test_expansion_stops_at_its_limit():
    body = "%t = aie.tile(0, 1)\n aie.buffer(%t) {address = 0 : i32} : memref<131072xi32> = dense<1>"
    loads = [LoadPdi(1, "main")] * 2048
    assert (
        "1024 MiB" in error_of(expand_loads, read(device_text(body)), [loads], lambda _: {}, ExpandMode.write32).message
    )
