import re

import pytest
from support import error_of, line_with, lowered, opt

from aiekit.diagnostics import collect_warnings
from aiekit.dialects.base import constant_of, walk

INSERT = "aie-insert-trace-flows"
STEPS = (INSERT, "aie-trace-to-config", "aie-trace-pack-reg-writes", "aie-inline-trace-config")
BROADCASTS = "aie.trace.start broadcast = 15 aie.trace.stop broadcast = 14"


def trace(name, tile, body=""):
    return f"aie.trace @{name}(%{tile}) {{ {body}\n{BROADCASTS} }}"


def design(*lines, host=""):
    starts = " ".join(f"aie.trace.start_config @{name}" for name in re.findall(r"aie.trace @(\w+)", " ".join(lines)))
    body = "\n".join(lines)
    return f"""aie.device(npu2) {{
%shim = aie.tile(0, 0) %memory = aie.tile(0, 1) %core = aie.tile(0, 2) %other = aie.tile(1, 2)
{body}
aie.runtime_sequence(%a: memref<8xi16>, %b: memref<100xi32>) {{
  aie.trace.host_config {{buffer_size = 4096 : i32{host}}}
  {starts}
}} }}"""


def writes(text):
    """The (column, row, offset, value) of each plain write, in order."""
    ops = [op for op in walk(lowered(text, *STEPS)) if op.name == "aiex.npu.write32"]
    return [(op.integer("column"), op.integer("row"), *map(constant_of, op.operands)) for op in ops]


def test_a_core_trace_comes_to_these_writes():
    body = """aie.trace.mode "Event-PC" aie.trace.event<"lock_stall"> aie.trace.event<CoreEventAIE2P::INSTR_VECTOR>
    aie.trace.port<1> port = DMA channel = 1 direction = S2MM"""
    assert writes(design(trace("t", "core", body))) == [
        (0, 2, 0x340D4, 1),  # packet id
        (0, 2, 0x340D0, 121 << 24 | 122 << 16 | 1),  # stop, start, mode
        (0, 2, 0x3FF00, (32 | 2) << 8),  # the watched port
        (0, 2, 0x340E0, 37 << 8 | 26),  # the events
        (0, 2, 0x34000, 122 << 8),  # the timer resets at the start
        (0, 0, 0x1D20C, -(1 << 31) + 15),  # descriptor 15 on S2MM channel 1
        (0, 0, 0x34000, 127 << 8),
        (0, 0, 0x3404C, 127),  # start
        (0, 0, 0x34008, 127),
        (0, 0, 0x34048, 126),  # stop
        (0, 0, 0x34008, 126),
    ]


def test_the_third_combo_event_leaves_the_inputs_of_the_first_alone():
    body = """aie.trace.combo_event<0> <"ACTIVE"> AND_NOT <"LOCK_STALL">
    aie.trace.combo_event<1> <"INSTR_LOAD"> OR <"INSTR_STORE">
    aie.trace.combo_event<2> <"COMBO_EVENT_0"> OR <"COMBO_EVENT_1">"""
    inputs, control = writes(design(trace("t", "core", body)))[:2]
    assert inputs[2:] == (0x34400, 39 << 24 | 38 << 16 | 26 << 8 | 28)
    assert control[2:] == (0x34404, 2 << 16 | 2 << 8 | 1)


def test_the_collecting_shim_starts_on_its_own_event():
    assert (0, 0, 0x340D0, 126 << 24 | 127 << 16) in writes(design(trace("t", "shim")))


def test_packet_ids_follow_the_tiles_and_avoid_stated_ones():
    stated = trace("m", "core", "aie.trace.packet id = 2 type = mem")
    text = opt(design(trace("o", "other"), stated, trace("c", "core"), trace("l2", "memory")), INSERT)
    flows = re.findall(r"packet_flow\((\d)\) \{\s+aie.packet_source<%\w*tile_(.*)>", text)
    assert flows == [("4", "1_2, Trace : 0"), ("2", "0_2, Trace : 1"), ("3", "0_2, Trace : 0"), ("1", "0_1, Trace : 0")]


@pytest.mark.parametrize(("host", "argument", "offset"), [("", 2, 0), (", reuse_output_buffer = true", 1, 400)])
def test_the_trace_goes_to_a_new_buffer_or_after_the_last(host, argument, offset):
    module = lowered(design(trace("t", "core"), host=host), INSERT)
    (patch,) = (op for op in walk(module) if op.name == "aiex.npu.address_patch")
    assert (patch.integer("arg_idx"), constant_of(patch.arg_plus)) == (argument, offset)
    assert len(patch.parent.args) == argument + 1


def dests(*lines, options=""):
    text = opt(design(*lines), INSERT + options)
    return re.findall(r"packet_dest<%shim_noc_tile_(\d)_0, DMA : (\d)>", text)


def test_traces_take_a_free_channel():
    both = [f"aie.flow(%core, DMA : {channel}, %shim, DMA : {channel})" for channel in (1, 0)]
    traces = trace("a", "core"), trace("b", "other")
    assert dests(*traces, options="=distribute-channels=true") == [("0", "1"), ("0", "0")]
    assert dests(*traces, both[0]) == [("0", "0")] * 2
    assert dests(*traces, *both, "aie.core(%other) { aie.end }", options="=lateral-routing=true") == [("2", "1")] * 2
    assert len(error_of(dests, *traces, *both).notes) == 2


def test_a_broadcast_that_nothing_signals_is_warned_of():
    with collect_warnings() as warnings:
        lowered(design(trace("a", "core"), trace("b", "other").replace("15", "12")), INSERT)
    assert "only broadcast 15" in warnings[0].message


@pytest.mark.parametrize(
    ("tile", "line", "complaint"),
    [
        ("core", 'aie.trace.event<"LOCK_STAL">', "did you mean LOCK_STALL"),
        ("core", "aie.trace.event<CoreEventAIE2P::NOTHING>", "has no event NOTHING"),
        ("core", "aie.trace.event<CoreEventAIE2::TRUE>", "not an event of a core tile of npu2"),
        ("core", "aie.trace.packet id = 0 type = core", "between 1 and 31"),
        ("core", 'aie.trace.combo_event<2> <"TRUE"> OR <"NONE">', "always combines"),
        ("core", 'aie.trace.edge_event<0> event = <"COMBO_EVENT_1"> trigger = BOTH', "plain event"),
        ("core", "aie.trace.start broadcast = 16", "no event 'BROADCAST_16'"),
        ("memory", "aie.trace.port<0> port = East channel = 0 direction = MM2S", "no input East : 0"),
        ("memory", 'aie.trace.mode "Event-PC"', "only mode"),
        ("memory", "aie.trace.packet type = mem", "memory module"),
    ],
)
def test_bad_settings_are_refused_at_their_line(tile, line, complaint):
    text = design(trace("t", tile, f"\n{line}"))
    error = error_of(lowered, text, *STEPS)
    assert complaint in error.message
    assert error.location.line == line_with(text, line)


def test_a_unit_has_one_trace():
    assert "has one trace unit" in error_of(lowered, design(trace("a", "core"), trace("b", "core")), INSERT).message


@pytest.mark.parametrize("steps", range(len(STEPS) + 1))
def test_each_stage_reads_back(steps):
    body = """aie.trace.event<"TRUE"> label = "always" aie.trace.port<5> port = TileControl channel = 0 direction = MM2S
    aie.trace.edge_event<1> event = <CoreEventAIE2P::ACTIVE> trigger = FALLING"""
    text = opt(design(trace("t", "core", body)), *STEPS[:steps])
    assert opt(text, *STEPS[steps:]) == opt(design(trace("t", "core", body)), *STEPS)
