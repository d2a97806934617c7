"""The control overlay, and the other flows that stand for something simpler."""

import re

import pytest
from support import device_text, error_of, lowered, opt

OVERLAY = "aie-generate-column-control-overlay"
TILES = "%shim = aie.tile(0, 0) %a = aie.tile(0, 3) %b = aie.tile(2, 2)"


def packet_flows(text):
    ends = r"<%\w*tile_(\d_\d), (\w+ : \d)>"
    return re.findall(rf"packet_flow\((\d+)\) \{{\s+aie.packet_source{ends}\s+aie.packet_dest{ends}", text)


def test_controller_ids_go_by_row_unless_stated():
    stated = "%c = aie.tile(1, 2) {controller_id = #aie.packet_info<pkt_type = 0, pkt_id = 3>}"
    text = opt(device_text(f"{TILES} {stated}"), "aie-assign-tile-controller-ids")
    assert re.findall(r"pkt_id = (\d+)", text) == ["15", "29", "27", "3"]


def test_ids_unique_in_the_device_run_out_after_four_columns():
    flag = "aie-assign-tile-controller-ids=column-wise-unique-ids=false"
    assert re.findall(r"pkt_id = (\d+)", opt(device_text(TILES, "npu1"), flag)) == ["15", "29", "17"]
    assert "too many tiles" in error_of(lowered, device_text(TILES), flag).message


@pytest.mark.parametrize(
    ("senders", "tiles"), [("shim-only", ["0_0"]), ("all-tiles", ["0_0", "0_3", "2_2"]), ("disable", [])]
)
def test_tokens_go_to_the_foot_of_their_column(senders, tiles):
    flows = packet_flows(opt(device_text(TILES), f"{OVERLAY}=route-shim-to-tct={senders}"))
    assert [flow[1:] for flow in flows] == [(tile, "TileControl : 0", tile[0] + "_0", "South : 0") for tile in tiles]


def test_control_packets_reach_the_columns_between():
    text = opt(device_text(TILES), f"{OVERLAY}=route-shim-to-tile-ctrl=true", "aie-create-pathfinder-flows")
    reached = {tile: port for _, _, port, tile, _ in packet_flows(text) if port.startswith("DMA")}
    assert sorted(reached) == [f"{col}_{row}" for col, rows in enumerate((4, 4, 3)) for row in range(rows)]
    assert (reached["1_2"], reached["1_3"]) == ("DMA : 0", "DMA : 1")
    assert "@ctrlpkt_col1_mm2s_chan1(" in text


def test_a_circuit_on_the_control_channel_is_named():
    text = device_text(f"{TILES}\naie.flow(%shim, DMA : 1, %a, DMA : 0)")
    assert error_of(lowered, text, f"{OVERLAY}=route-shim-to-tile-ctrl=true").notes[0].location.line == 2


def test_the_standalone_overlay_has_the_tiles_of_all_that_take_part():
    text = """aie.device(npu2) @a { aie.tile(0, 2) }
    aie.device(npu2) @b { aie.tile(1, 1) }
    aie.device(npu2) @c { aie.tile(5, 5) } {needs_ctrl_pkt_overlay = false}"""
    output = opt(text, f"{OVERLAY}=route-shim-to-tile-ctrl=true emit-standalone-overlay=true")
    a, b, c, overlay = (sorted(packet_flows(device)) for device in output.split("aie.device")[1:])
    assert a == b == overlay != c == []
    assert re.findall(r"has_ctrl_pkt_overlay = (\w+)", output) == ["true", "true", "false", "true"]


@pytest.mark.parametrize("first", ["route-circuit=false", "route-packet=false"])
def test_circuits_routed_apart_from_the_overlay_may_cross_the_tiles_that_it_reaches(first):
    text = device_text("%a = aie.tile(0, 2) %b = aie.tile(2, 2) aie.flow(%a, DMA : 0, %b, DMA : 0)")
    overlay = f"{OVERLAY}=route-shim-to-tile-ctrl=true emit-standalone-overlay=true"
    output = opt(text, overlay, f"aie-create-pathfinder-flows={first}", "aie-create-pathfinder-flows")
    assert "aie.flow(" not in output and "aie.connect<West : 0, East : 0>" in output


CORES = "%a = aie.tile(0, 3) %b = aie.tile(1, 3) %c = aie.tile(1, 2) %d = aie.tile(1, 4)"


def test_cascade_flows_set_each_tiles_directions():
    text = opt(device_text(f"{CORES} aie.cascade_flow(%a, %b) aie.cascade_flow(%b, %c)"), "aie-lower-cascade-flows")
    expected = ["%tile_0_3, North, East", "%tile_1_3, West, South", "%tile_1_2, North, South"]
    assert re.findall(r"cascade\w*\((.*)\)", text) == expected


@pytest.mark.parametrize(
    ("flows", "complaint"),
    [
        ("aie.cascade_flow(%b, %a)", "south or east"),
        ("aie.cascade_flow(%a, %c)", "adjacent"),
        ("aie.cascade_flow(%a, %b) aie.cascade_flow(%d, %b)", "only one cascade input"),
        ("%m = aie.tile(1, 1) aie.cascade_flow(%c, %m)", "has no cascade"),
        ("aie.configure_cascade(%a, East, South)", "North or the West"),
    ],
)
def test_impossible_cascades_are_refused(flows, complaint):
    assert complaint in error_of(lowered, device_text(f"{CORES} {flows}"), "aie-lower-cascade-flows").message


def test_a_multicast_is_a_flow_for_each_destination():
    body = "aiex.multicast(%a, DMA : 1) { aiex.multi_dest<%b, DMA : 0> aiex.multi_dest<%c, Core : 0> }"
    text = opt(device_text(f"{CORES} {body}"), "aie-lower-multicast")
    assert re.findall(r"flow\(%tile_0_3, DMA : 1, (.*)\)", text) == ["%tile_1_3, DMA : 0", "%tile_1_2, Core : 0"]
    assert "aiex" not in text


def test_a_packet_broadcast_is_a_flow_for_each_id():
    ids = "aiex.bp_id(3) { aiex.bp_dest<%b, DMA : 0> } aiex.bp_id(4) { aiex.bp_dest<%c, DMA : 1> }"
    text = opt(device_text(f"{CORES} aiex.broadcast_packet(%a, DMA : 0) {{ {ids} }}"), "aie-lower-broadcast-packet")
    assert sorted(packet_flows(text)) == [
        ("3", "0_3", "DMA : 0", "1_3", "DMA : 0"),
        ("4", "0_3", "DMA : 0", "1_2", "DMA : 1"),
    ]
