"""Routes are judged by `carried`, which follows the printed switch ops and shares no code with the router."""

import random
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import error_of, line_with, lowered, opt

from aiekit.array.routing.rules import cover
from aiekit.diagnostics import AiekitError, collect_warnings
from aiekit.hardware.devices import device_named
from aiekit.hardware.packet_ids import members, tightest_rule

ROUTE = "aie-create-pathfinder-flows"
SIDES = {"North": (0, 1, "South"), "South": (0, -1, "North"), "East": (1, 0, "West"), "West": (-1, 0, "East")}


def design(*lines, device="npu2"):
    body = "\n".join(lines)
    tiles = sorted(set(re.findall(r"%t(\d+)_(\d+)", body)))
    declarations = " ".join(f"%t{col}_{row} = aie.tile({col}, {row})" for col, row in tiles)
    return f"aie.device({device}) {{ {declarations}\n{body}\n}}\n"


def spelled(end):
    return "%t{}_{}, {} : {}".format(*end)


def flow(source, dest, suffix=""):
    return f"aie.flow({spelled(source)}, {spelled(dest)}) {suffix}"


def packets(packet_id, sources, dests, suffix=""):
    ends = [
        f"aie.packet_{kind}<{spelled(end)}>" for kind, ends in (("source", sources), ("dest", dests)) for end in ends
    ]
    return f"aie.packet_flow({packet_id}) {{ {' '.join(ends)} }} {suffix}"


def dma(col, row, channel=0):
    return col, row, "DMA", channel


def boxes(text, kind="switchbox"):
    found = re.findall(rf"(?ms)^    %\w+ = aie\.{kind}\(%\w*tile_(\d+)_(\d+)\) \{{$(.*?)^    \}}", text)
    return {(int(col), int(row)): body for col, row, body in found}


def outputs(body, port, packet_id):
    yield from re.findall(rf"connect<{port}, (\w+ : \d+)>", body)
    for rules in re.findall(rf"(?s)packet_rules\({port}\) \{{(.*?)\}}", body):
        for mask, value, amsel in re.findall(r"rule\((\d+), (\d+), (%\w+)\)", rules):
            if packet_id & int(mask) == int(value):
                yield from re.findall(rf"masterset\((\w+ : \d+),[^)]*{amsel}\b", body)
                break


def carried(text, source, packet_id=0):
    """How often each port gets what a source sends."""
    switches, muxes = boxes(text), boxes(text, "shim_mux")
    col, row, bundle, channel = source
    port = f"{bundle} : {channel}"
    if row == 0 and bundle == "DMA":
        port = next(outputs(muxes[col, 0], port, 0)).replace("North", "South")
    pending, reached = [(col, row, port)], Counter()
    while pending:
        col, row, port = pending.pop()
        for master in outputs(switches.get((col, row), ""), port, packet_id):
            if row == 0 and master.startswith("South"):
                master = next(outputs(muxes.get((col, 0), ""), master.replace("South", "North"), 0), master)
            bundle, channel = master.split(" : ")
            if bundle in SIDES and (row, bundle) != (0, "South"):
                across, up, side = SIDES[bundle]
                pending.append((col + across, row + up, f"{side} : {channel}"))
            else:
                reached[col, row, bundle, int(channel)] += 1
    return reached


def random_flows(rng, device, circuits, packet_flows):
    """Each (source, id) and its destinations. A circuit's id is None."""
    hardware = device_named(device)
    ports = [dma(*tile, channel) for tile in hardware.tiles() for channel in range(hardware.limits(tile).channels)]
    sources, dests = rng.sample(ports, len(ports)), rng.sample(ports, len(ports))
    wanted = {(sources.pop(), None): [dests.pop() for _ in range(rng.randint(1, 2))] for _ in range(circuits)}
    for _ in range(packet_flows):
        wanted[rng.choice(sources[:6]), rng.randrange(8)] = rng.sample(dests[:6], rng.choice((1, 1, 2)))
    return wanted


def lines_of(wanted):
    return [
        line
        for (source, packet_id), dests in wanted.items()
        for line in (
            [flow(source, dest) for dest in dests] if packet_id is None else [packets(packet_id, [source], dests)]
        )
    ]


def assert_delivered(wanted, device="npu2"):
    text = opt(design(*lines_of(wanted), device=device), ROUTE)
    for (source, packet_id), dests in wanted.items():
        assert carried(text, source, packet_id or 0) == Counter(dests)
    return text


@settings(max_examples=30, deadline=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["npu1_2col", "npu1", "npu2", "xcve2302"]),
    st.integers(0, 6),
    st.integers(0, 10),
)
def test_random_flows_arrive_once_and_nowhere_else(seed, device, circuits, packet_flows):
    with collect_warnings():
        assert_delivered(random_flows(random.Random(seed), device, circuits, packet_flows), device)


def test_hundreds_of_packet_flows_share_the_switches():
    rng, cores, wanted = random.Random(1), [(col, row) for col in range(8) for row in range(2, 6)], {}
    for number in range(420):
        source, dest = (dma(*tile, rng.randrange(2)) for tile in rng.sample(cores, 2))
        wanted.setdefault((source, number % 32), set()).add(dest)
    with collect_warnings():
        assert_delivered({key: sorted(dests) for key, dests in wanted.items()})


def test_overlapping_broadcasts_fork_only_where_an_arbiter_has_an_msel_left():
    rng, cores = random.Random(1), [dma(col, row) for col in range(8) for row in range(2, 6)]
    wanted = {(core, n): rng.sample(cores[:n] + cores[n + 1 :], 9) for n, core in enumerate(cores)}
    with collect_warnings():
        assert_delivered(wanted)


def test_a_crowded_array_is_negotiated():
    assert_delivered(random_flows(random.Random(3), "npu1", 30, 0), "npu1")


def test_the_order_of_flows_does_not_change_the_routes():
    lines = lines_of(random_flows(random.Random(1), "npu2", 12, 8))
    assert boxes(opt(design(*lines), ROUTE)) == boxes(opt(design(*reversed(lines)), ROUTE))


def test_routing_twice_changes_nothing():
    text = opt(design(*lines_of(random_flows(random.Random(2), "npu2", 8, 8))), ROUTE)
    again = opt(text, ROUTE)
    assert boxes(again) == boxes(text)
    assert again.count("aie.wire") == text.count("aie.wire")


@pytest.mark.parametrize("senders", [4, 5, 6, 7])
def test_shims_fan_in_to_one_channel_at_the_edge(senders):
    assert_delivered({(dma(col + 1, 0), 11): [dma(0, 1, 1)] for col in range(senders)})


def test_more_senders_of_one_id_than_links_merge():
    assert_delivered({(dma(col, row), 5): [dma(0, 0)] for col in range(8) for row in range(2, 6)})


def test_one_id_bound_for_different_places_never_mixes():
    assert_delivered({(dma(0, 0), 1): [dma(0, 4)], (dma(0, 1), 1): [dma(0, 5)], (dma(0, 2), 1): [dma(0, 4), dma(0, 3)]})


def test_one_source_addresses_all_32_cores():
    cores = [dma(col, row) for col in range(8) for row in range(2, 6)]
    assert_delivered({(dma(3, 0), packet_id): [core] for packet_id, core in enumerate(cores)})


def test_six_channels_of_a_tile_need_more_rules_than_one_port_has():
    assert_delivered({(dma(0, 0), channel): [dma(0, 1, channel)] for channel in range(6)})


def test_unrelated_packet_flows_keep_off_each_others_arbiters():
    wanted = {(dma(0, 1, n), n): [dma(n // 2, 2 + n % 2)] for n in range(6)}
    wanted |= {(dma(n // 2, 2 + n % 2), 8 + n): [dma(0, 1, n)] for n in range(6)}
    with collect_warnings() as warnings:
        text = assert_delivered(wanted)
    assert not warnings
    for body in boxes(text).values():
        arbiters = re.findall(r"amsel<(\d)>", body)
        assert len(arbiters) == len(set(arbiters))


def test_unrelated_packet_flows_that_must_share_a_link_are_warned_of():
    senders = [dma(0, row, channel) for row in (2, 3, 4) for channel in (0, 1)]
    with collect_warnings() as warnings:
        assert_delivered({(sender, n): [dma(0, 1, n)] for n, sender in enumerate(senders)}, "npu2_1col")
    assert "have to share" in warnings[0].message


def test_priority_routes_do_not_depend_on_the_other_flows():
    control = [
        packets(26 + row, [dma(0, 0)], [(0, row, "TileControl", 0)], "{priority_route = true}") for row in (1, 2, 3)
    ]
    others = [flow(dma(0, 0, 1), dma(0, 3)), packets(1, [dma(0, 1)], [dma(0, 2), dma(0, 3, 1)])]

    def overlay(text):
        return {
            tile: sorted(
                re.findall(r"masterset\((\w+ : \d).*is_ctrl_pkt_overlay", body) + re.findall(r"amsel<[45]>.*", body)
            )
            for tile, body in boxes(text).items()
        }

    alone = overlay(opt(design(*control), ROUTE))
    assert alone == overlay(opt(design(*others, *control), ROUTE))
    assert "amsel<5> (3)" in alone[0, 3]


def test_only_the_last_port_keeps_the_header():
    text = opt(design(packets(2, [dma(0, 3)], [dma(0, 0, 1)], "{keep_pkt_header = true}")), ROUTE)
    assert [tile for tile, body in boxes(text).items() if "keep_pkt_header = true" in body] == [(0, 0)]


def test_flows_that_disagree_about_headers_are_warned_of():
    with collect_warnings() as warnings:
        lowered(
            design(
                packets(1, [dma(0, 2)], [dma(0, 0)], "{keep_pkt_header = true}"), packets(2, [dma(0, 3)], [dma(0, 0)])
            ),
            ROUTE,
        )
    assert "will drop the header" in warnings[0].message


def test_a_mask_claims_a_range_of_ids():
    text = opt(design(packets("16, mask = 28", [dma(0, 2)], [dma(0, 4)]), packets(20, [dma(0, 2)], [dma(0, 3)])), ROUTE)
    assert [list(carried(text, dma(0, 2), n)) for n in (16, 19, 20)] == [[dma(0, 4)], [dma(0, 4)], [dma(0, 3)]]


def test_a_flow_takes_its_waypoints():
    source = design(flow(dma(0, 2), dma(0, 4), "via (%t2_3 : South : 5 -> West : 2, %t1_3 : East : 2 -> North : 1)"))
    assert "via (%tile_2_3 : South : 5 -> West : 2, %tile_1_3 : East : 2 -> North : 1)" in opt(source)
    text = opt(source, ROUTE)
    assert "connect<South : 5, West : 2>" in boxes(text)[2, 3]
    assert carried(text, dma(0, 2)) == {dma(0, 4): 1}


def test_fixed_connections_are_routed_around():
    taken = " ".join(f"aie.connect<DMA : 0, North : {channel}>" for channel in range(6))
    text = opt(design(f"aie.switchbox(%t0_2) {{ {taken} }}", flow(dma(0, 2, 1), dma(0, 3))), ROUTE)
    assert carried(text, dma(0, 2, 1)) == {dma(0, 3): 1}
    assert not carried(text, dma(0, 2))


LOOPBACK = """aie.switchbox(%t0_2) {
  %a = aie.amsel<2> (0)
  aie.masterset(DMA : 0, %a)
  aie.packet_rules(DMA : 0) { aie.rule(30, 4, %a) }
}"""


def test_new_packets_join_fixed_rules_and_master_sets():
    text = opt(design(LOOPBACK, packets(1, [dma(0, 2)], [dma(0, 3)]), packets(2, [dma(0, 3)], [dma(0, 2)])), ROUTE)
    assert carried(text, dma(0, 2), 5) == carried(text, dma(0, 3), 2) == {dma(0, 2): 1}
    assert carried(text, dma(0, 2), 1) == {dma(0, 3): 1}


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ([flow(dma(0, 2), dma(0, 4)), flow(dma(0, 3), dma(0, 4))], "two circuit flows"),
        ([flow(dma(0, 2), dma(0, 4)), packets(1, [dma(0, 2)], [dma(0, 3)])], "both a circuit and packets"),
        ([flow(dma(0, 0), (0, 1, "Core", 0))], "no output Core : 0"),
        ([flow(dma(0, 2, 2), dma(0, 3))], "channels 0 to 1"),
        ([flow(dma(0, 0), dma(0, 2)), flow((0, 0, "PLIO", 3), dma(0, 3))], "the same port"),
        ([packets(32, [dma(0, 2)], [dma(0, 3)])], "between 0 and 31"),
        ([LOOPBACK, packets(5, [dma(0, 2)], [dma(0, 3)])], "sends this id elsewhere"),
        ([LOOPBACK, flow(dma(0, 3), dma(0, 2))], "already takes packets"),
        (["aie.shim_mux(%t0_0) { aie.connect<NOC : 1, North : 3> }", flow(dma(0, 0), dma(0, 2))], "already uses"),
        ([flow(dma(0, 2), dma(0, 4), "via (%t0_3 : South : 0 -> DMA : 0)")], "cannot go on"),
    ],
)
def test_impossible_ends_are_refused_at_the_flow(lines, complaint):
    text = design(*lines)
    error = error_of(lowered, text, ROUTE)
    assert complaint in error.message
    assert error.location.line == line_with(text, lines[-1])


def test_a_full_row_of_links_names_its_flows():
    lines = [flow(dma(0, 2 + n // 2, n % 2), dma(0, 1, n)) for n in range(5)]
    error = error_of(lowered, design(*lines, device="npu2_1col"), ROUTE)
    assert "south from row 2 are full: 5 streams need their 4 channels" in error.message
    assert [note.location.line for note in error.notes] == [2, 3, 4, 5, 6]


def test_a_full_link_names_its_flows_and_fixed_connections():
    fixed = "aie.switchbox(%t0_2) { aie.connect<Core : 0, South : 3> }"
    lines = [flow(dma(0, 2 + n // 2, n % 2), dma(0, 1, n)) for n in range(4)]
    error = error_of(lowered, design(fixed, *lines, device="npu2_1col"), ROUTE)
    assert "the link south from tile (0, 2) to (0, 1) is full" in error.message
    assert sorted(note.location.line for note in error.notes) == [2, 3, 4, 5, 6]


def test_a_source_has_rules_for_only_four_ports_of_its_own_tile():
    dests = [dma(1, 1), dma(1, 1, 1), (1, 1, "Core", 0), (1, 1, "Core", 1), (1, 1, "FIFO", 0)]
    with pytest.raises(AiekitError, match="cannot tell its ids apart"):
        lowered(design(*(packets(n, [dma(1, 1)], [dest]) for n, dest in enumerate(dests)), device="xcvc1902"), ROUTE)


def test_one_kind_of_flow_can_be_left_unrouted():
    text = opt(design(flow(dma(0, 2), dma(0, 3)), packets(1, [dma(0, 3)], [dma(0, 2)])), ROUTE + "=route-circuit=false")
    assert "aie.flow(" in text
    assert "aie.connect" not in text
    assert carried(text, dma(0, 3), 1) == {dma(0, 2): 1}


@given(st.dictionaries(st.integers(0, 31), st.integers(0, 3), min_size=1, max_size=12))
def test_rules_give_each_id_its_own_group(group_of):
    labels = sorted(set(group_of.values()))
    rules = cover(tuple(sum(1 << n for n in group_of if group_of[n] == label) for label in labels), 4)
    if rules is None:
        assert len(group_of) > 4
        return
    patterns = [(labels[position], *tightest_rule(ids)) for position, ids in rules]
    assert len(rules) <= 4
    for packet_id, label in group_of.items():
        assert next(group for group, mask, value in patterns if packet_id & mask == value) == label


def test_a_later_rule_may_rely_on_an_earlier_one():
    rules = cover(((1 << 32) - 1 - (1 << 9), 1 << 9), 4)
    assert [members(ids) for _, ids in rules[:1]] == [[9]]
    assert len(rules) == 2


def test_recovery_finds_what_was_routed():
    routed = opt(design(flow(dma(1, 0, 1), dma(2, 3)), packets(9, [(2, 3, "Trace", 1)], [dma(0, 0)])), ROUTE)
    found = opt(re.sub(r"(?s)aie\.packet_flow.*?\}", "", routed), "aie-find-flows")
    assert "aie.flow(%shim_noc_tile_1_0, DMA : 1, %tile_2_3, DMA : 0)" in found
    assert re.search(r"flow\(9\) \{\s+\S+<%tile_2_3, Trace : 1>\s+\S+<%shim_noc_tile_0_0, DMA : 0>", found)


def test_a_shadowed_rule_is_warned_of_and_carries_nothing():
    text = design(
        "aie.switchbox(%t1_2) { %wide = aie.amsel<0> (0) %narrow = aie.amsel<1> (0)",
        "aie.masterset(DMA : 1, %wide) aie.masterset(Core : 0, %narrow)",
        "aie.packet_rules(DMA : 1) { aie.rule(24, 8, %wide)",
        "aie.rule(31, 13, %narrow) } }",
    )
    with collect_warnings() as warnings:
        found = opt(text, "aie-find-flows")
    assert "shadowed" in warnings[0].message
    assert warnings[0].location.line == line_with(text, "aie.rule(31")
    assert re.findall(r"(?s)packet_flow\((\d+)\).*?dest<%\w+, (\w+)", found) == [("8", "DMA"), ("13", "DMA")]


def test_recovery_survives_a_loop():
    text = design(
        "aie.switchbox(%t0_2) { %a = aie.amsel<0> (0) aie.masterset(North : 0, %a)",
        "aie.packet_rules(DMA : 0) { aie.rule(0, 0, %a) } aie.packet_rules(North : 0) { aie.rule(0, 0, %a) } }",
        "aie.switchbox(%t0_3) { aie.connect<South : 0, South : 0> }",
    )
    assert "flow" not in opt(text, "aie-find-flows")


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("aie.connect<South : 0, North : 1>", "no path from South : 0 to North : 1"),
        ("aie.connect<DMA : 0, East : 0>", "no output East : 0"),
        ("aie.connect<DMA : 0, North : 0> aie.connect<DMA : 1, North : 0>", "driven twice"),
        ("%a = aie.amsel<6> (0)", "no arbiter 6"),
        ("%a = aie.amsel<0> (0) %b = aie.amsel<1> (0) aie.masterset(DMA : 0, %a, %b)", "one arbiter"),
        ("aie.masterset(DMA : 0, %t0_1)", "result of an aie.amsel"),
        ("aie.packet_rules(DMA : 0) {} aie.connect<DMA : 0, North : 0>", "also a connection"),
        ("%a = aie.amsel<0> (0) aie.packet_rules(DMA : 0) {" + " aie.rule(31, 1, %a)" * 5 + " }", "only 4"),
        ("%a = aie.amsel<0> (0) aie.packet_rules(DMA : 0) { aie.rule(31, 40, %a) }", "between 0 and 31"),
    ],
)
def test_bad_switch_settings_are_refused(body, complaint):
    assert complaint in error_of(lowered, design(f"aie.switchbox(%t0_1) {{ {body} }}")).message
