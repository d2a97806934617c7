import pytest
from support import device_text, error_of, line_with, opt, read

from aiekit.array.pipeline import ArrayOptions, lower_array
from aiekit.diagnostics import collect_warnings
from aiekit.dialects.printer import print_module

COPY = device_text("""%shim = aie.logical_tile<ShimNOCTile>(?, ?)
    %idle = aie.tile(3, 3)
    %first = aie.logical_tile<CoreTile>(?, ?)
    %second = aie.logical_tile<CoreTile>(?, ?)
    aie.objectfifo @feed(%shim, {%first, %second}, 2 : i32) : !aie.objectfifo<memref<16xi32>>
    aie.core(%first) {
      %view = aie.objectfifo.acquire @feed(Consume, 1) : !aie.objectfifosubview<memref<16xi32>>
      aie.objectfifo.release @feed(Consume, 1)
      aie.end
    }""")


def physical(text, **options):
    array = lower_array(read(text), ArrayOptions(**options))
    for _ in range(2):
        array.write_cores()
        array.write_routes()
    return opt(print_module(array.module))


def test_a_design_is_placed_allocated_and_routed():
    text = physical(COPY)
    for made in ("aie.tile(0, 3)", "address = 16384", "bd_id = 1", "aie.switchbox", "aie.use_lock", "controller_id"):
        assert made in text
    for gone in ("logical_tile", "aie.objectfifo", "aie.tile(3, 3)"):
        assert gone not in text


def test_cores_and_routes_are_written_only_on_request():
    text = print_module(lower_array(read(COPY), ArrayOptions()).module)
    assert "aie.objectfifo.acquire" in text
    assert "aie.switchbox" not in text


@pytest.mark.parametrize(
    ("option", "sign"),
    [
        ({"cores_per_column": 1}, "aie.tile(1, 2)"),
        ({"alloc_scheme": "basic-sequential"}, "address = 1088"),
        ({"packet_switched_fifos": True}, "MM2S, 0, <pkt_type"),
        ({"control_overlay": True, "cores_per_column": 1}, "@ctrlpkt_col0_mm2s_chan0"),
        ({"standalone_overlay": True, "cores_per_column": 1}, "@ctrl_pkt_overlay"),
    ],
)
def test_each_option_reaches_its_stage(option, sign):
    assert sign in physical(COPY, **option)
    assert sign not in physical(COPY)


def test_two_ops_for_one_tile_are_merged_unless_they_disagree():
    body = """%a = aie.tile(0, 2) {{allocation_scheme = "bank-aware"}}
        %b = aie.tile(0, 2) {}
        aie.lock(%a)
        aie.lock(%b)"""
    assert physical(device_text(body.format(""))).count("aie.tile(0, 2)") == 1
    assert error_of(physical, device_text(body.format('{allocation_scheme = "basic-sequential"}'))).location.line == 2


def test_a_ring_that_repeats_itself_takes_one_descriptor():
    body = """%t = aie.tile(0, 2)
        %b = aie.buffer(%t) : memref<8xi32>
        aie.mem(%t) {
          aie.dma_start(S2MM, 0, ^one, ^end)
        ^one:
          aie.dma_bd(%b : memref<8xi32>)
          aie.next_bd ^two
        ^two:
          aie.dma_bd(%b : memref<8xi32>)
          aie.next_bd ^one
        ^end:
          aie.end
        }"""
    assert physical(device_text(body)).count("aie.dma_bd") == 1


def test_rules_are_judged_again_once_tiles_have_places():
    text = device_text("""%far = aie.logical_tile<CoreTile>(3, ?)
        %near = aie.logical_tile<CoreTile>(0, ?)
        %lock = aie.lock(%far)
        aie.core(%near) {
          aie.use_lock(%lock, Release, 1)
          aie.end
        }""")
    error = error_of(physical, text)
    assert "cannot reach" in error.message
    assert error.location.line == line_with(text, "%lock =")


def test_a_fifo_too_large_for_any_descriptor_is_refused():
    text = COPY.replace("16xi32", f"{10**30}xi32")
    assert error_of(physical, text).location.line == line_with(text, "aie.objectfifo @feed")


def test_a_design_without_a_device_gets_the_first_one():
    assert "aie.device(xcvc1902)" in opt("%t = aie.tile(7, 8)", "aie-canonicalize-device")


TWO_TILES = "%shim = aie.tile(0, 0)\n%t = aie.tile(0, 2)\n%u = aie.tile(0, 3)\n"
FEED = "aie.objectfifo @feed(%shim, {%t}, 2 : i32) : !aie.objectfifo<memref<16xi32>>"


def test_a_fifo_keeps_off_the_channel_of_a_multicast():
    multicast = "aiex.multicast(%shim, DMA : 0) { aiex.multi_dest<%u, DMA : 0> }\n"
    assert "MM2S, 1)" in physical(device_text(TWO_TILES + multicast + FEED))


def test_compile_gives_out_packet_ids_below_the_highest_in_use_and_the_named_pass_does_not():
    flow = "aie.packet_flow(31) { aie.packet_source<%t, DMA : 0> aie.packet_dest<%u, DMA : 0> }\n"
    text = device_text(TWO_TILES + flow + FEED)
    assert "MM2S, 0, <pkt_type = 0, pkt_id = 0>" in physical(text, packet_switched_fifos=True)
    assert "run out" in error_of(opt, text, "aie-objectFifo-stateful-transform=packet-sw-objFifos=true").message


@pytest.mark.parametrize("place", ["{}", "aie.mem(%t) {{ {} aie.end }}"])
def test_an_op_that_nothing_runs_is_warned_of(place):
    values = "%b = aie.buffer(%t) : memref<i32>\n%c = arith.constant 1 : i32\n"
    text = device_text(TWO_TILES + values + place.format("memref.store %c, %b[] : memref<i32>"))
    with collect_warnings() as warnings:
        physical(text)
    assert [(each.location.line, each.message[:12]) for each in warnings] == [(6, "nothing runs")]


@pytest.mark.parametrize("holder", ["aie.core(%t) {{ {} aie.end }}", "aie.runtime_sequence() {{ {} }}"])
@pytest.mark.parametrize(
    "op",
    [
        "aie.flow(%t, DMA : 0, %u, DMA : 0)",
        "aie.cascade_flow(%u, %t)",
        "aie.mem(%u) { aie.end }",
        "aie.switchbox(%u) {}",
    ],
)
def test_part_of_the_array_cannot_hide_inside_a_program(holder, op):
    assert "directly inside" in error_of(read, device_text(TWO_TILES + holder.format(op))).message
