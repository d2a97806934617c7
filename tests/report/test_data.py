"""What the page is told about a design."""

import io

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st
from support import device_text, line_with
from support.designs import adder, two_layers
from support.report import EXAMPLES, data_of, writes

import aiekit
from aiekit.report import streams, survey
from aiekit.report.connections import Connection
from aiekit.report.tiles import TileUse

MATMUL, DEADLOCK = ((EXAMPLES / f"{name}.mlir").read_text() for name in ("matmul", "deadlock"))


def connections(data, device=0):
    return [Connection(*each) for each in data["devices"][device]["connections"]]


def tile(data, at, device=0):
    return next(TileUse(*each) for each in data["devices"][device]["tiles"] if each[0] == list(at))


def line(data, place):
    return int(data["places"][place][0].removeprefix("line "))


def words(data, row):
    return [data["texts"][text] for text in data["meanings"][row[2]]]


def test_a_broadcast_is_one_connection_through_every_switch_on_its_way():
    data = data_of(MATMUL)
    found = connections(data)
    assert [each.name for each in found] == ["@a", "@b", "@b0", "@b1", "@c0", "@c1", "@c", ""]
    assert [dest[0] for dest in found[0].dests] == [[0, 2], [0, 3]]
    assert found[0].links == [[[0, row], [0, row + 1]] for row in range(3)]
    assert found[0].source[:2] == [[0, 0], "MM2S 0"]
    assert found[1].facts["Linked with"] == "@b0, @b1"
    assert line(data, found[0].place) == line_with(MATMUL, "aie.objectfifo @a(")
    assert found[-1].kind == "control"


def test_neighbours_share_memory_and_use_no_switch():
    shared = connections(data_of(DEADLOCK))[0]
    assert (shared.name, shared.kind, shared.facts["Held on"]) == ("@data", "shared memory", "(0, 2)")


def test_packet_flows_from_one_source_and_cascades_are_told_apart():
    flows = [
        f"aie.packet_flow({n}) {{ aie.packet_source<%a, DMA : 0> aie.packet_dest<{dest}, DMA : 0> }}"
        for n, dest in ((1, "%b"), (6, "%c"))
    ]
    tiles = "%a = aie.tile(0, 2)\n%b = aie.tile(1, 2)\n%c = aie.tile(0, 4)\naie.cascade_flow(%a, %b)\n"
    found = connections(data_of(device_text(tiles + "\n".join(flows))))
    assert [(each.kind, each.facts.get("Packet id"), each.dests[0][0]) for each in found] == [
        ("packet", "1", [1, 2]),
        ("packet", "6", [0, 4]),
        ("cascade", None, [1, 2]),
    ]


def test_fifos_carried_by_packets_keep_their_names():
    found = connections(data_of(adder(), options={"packet_sw_objfifos": True}))
    assert [(each.name, each.kind) for each in found[:2]] == [("@up", "packet"), ("@down", "packet")]


def test_a_design_that_is_already_routed_shows_the_same_routes():
    def routes(design):
        return sorted((each.source, each.dests, each.links) for each in connections(data_of(design)))

    assert routes(aiekit.compile(MATMUL).physical()) == routes(MATMUL)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(2, 5)), min_size=2, max_size=6, unique=True))
def test_links_lead_step_by_step_from_the_source_to_every_end(places):
    body = [f"%t{n} = aie.tile{at}" for n, at in enumerate(places)]
    body += [f"aie.flow(%t0, DMA : 0, %t{n}, DMA : 1)" for n in range(1, len(places))]
    (found,) = connections(data_of(device_text("\n".join(body), "npu1")))
    reached = {places[0]}
    for _ in found.links:
        reached |= {tuple(to) for start, to in found.links if tuple(start) in reached}
    assert sorted(tuple(dest[0]) for dest in found.dests) == sorted(places[1:])
    assert reached >= set(places)
    assert all(abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1 for a, b in found.links)


def test_a_tile_lists_its_stack_buffers_locks_descriptors_and_channels():
    core = tile(data_of(adder()), (0, 2))
    assert core.regions[0][:3] == [0, 1024, ""]
    assert (
        sorted((size, owner) for _, size, _, owner, *_ in core.regions[1:]) == [(64, "@down")] * 2 + [(64, "@up")] * 2
    )
    assert {name: initial for _, name, owner, initial, _ in core.locks if owner == "@up"} == {
        "up_cons_prod_lock_0": 2,
        "up_cons_cons_lock_0": 0,
    }
    assert [each[:5] for each in core.descriptors[:2]] == [
        [0, "S2MM 0", "up_cons_buff_0", 64, 1],
        [1, "S2MM 0", "up_cons_buff_1", 64, 0],
    ]
    assert [each[:2] for each in core.channels] == [["S2MM 0", "@up"], ["MM2S 0", "@down"]]


def test_a_stack_is_shown_where_the_design_puts_it():
    core = tile(data_of(adder(core_attributes="{stack_address = 61440 : i32}")), (0, 2))
    assert [region[:2] for region in core.regions if not region[2]] == [[61440, 1024]]


def test_descriptors_that_a_sequence_writes_count_for_the_device_that_is_loaded():
    data = data_of(two_layers())
    assert [device["name"] for device in data["devices"]] == ["main", "first", "second"]
    assert data["devices"][0]["tiles"] == []
    assert [each[:2] for each in tile(data, (0, 0), device=2).descriptors] == [[0, ""], [1, ""]]
    assert words(data, data["devices"][0]["streams"][0]["rows"][0])[2] == "reset the array and load @first"


def test_commands_are_decoded_at_their_offsets_and_lines():
    text = adder()
    data, binary = data_of(text), aiekit.compile(text).insts()
    run, configuration = data["devices"][0]["streams"]
    opcodes = {"write32": 0, "blockwrite": 1, "maskwrite32": 3, "sync": 0x80, "address_patch": 0x81}
    assert (run["sequence"], run["bytes"], configuration["sequence"]) == ("run", len(binary), None)
    assert [binary[row[1]] for row in run["rows"]] == [opcodes[words(data, row)[0]] for row in run["rows"]]
    assert words(data, run["rows"][0])[2] == "tile (0, 0) DMA_BD0_0: Buffer_Length=16"
    assert line(data, run["rows"][-1][3]) == line_with(text, "dma_await_task")


def test_a_long_stream_keeps_its_ends_and_the_place_where_it_hung(monkeypatch):
    monkeypatch.setattr(streams, "MOST_COMMANDS", 200)
    wait = "aiex.npu.dma_wait {symbol = @out}"
    loop = writes(1000).partition("\n")[2].removesuffix("}").replace("0x21f000", "0x21f0f0")
    text = DEADLOCK.replace(wait, f"{loop}{wait}\n{loop[loop.index('scf.for') :]}")
    data = data_of(text, simulate=True)
    run = data["devices"][0]["streams"][0]
    assert len(run["rows"]) <= 300 < 2000 < run["count"]
    assert (run["rows"][0][0], run["rows"][-1][0]) == (0, run["count"] - 1)
    assert [line(data, row[3]) for row in run["rows"] if words(data, row)[0] == "sync"] == [line_with(text, wait)]


@given(st.lists(st.integers(0, 100_000), max_size=20))
def test_streams_share_the_room_and_none_is_cut_needlessly(lengths):
    most = streams.share(lengths)
    kept = sum(min(length, most) for length in lengths)
    assert min(sum(lengths), streams.MOST_COMMANDS - len(lengths)) <= kept <= streams.MOST_COMMANDS


def test_page_fill_is_that_of_the_assembled_elf():
    text = device_text(writes(3000))
    (_, _, pages), *_ = data_of(text)["devices"][0]["programs"][0]["runs"]
    sections = ELFFile(io.BytesIO(aiekit.compile(text).cert_elf())).iter_sections()
    headers = [section.data()[:16] for section in sections if section.name.startswith(".ctrltext")]
    assert len(pages) > 1
    assert [code + data for code, data, *_ in pages] == [int.from_bytes(each[8:10], "little") for each in headers]


def test_of_very_many_sequences_the_chosen_one_has_its_cert_pages(monkeypatch):
    monkeypatch.setattr(survey, "MOST_PROGRAMS", 1)
    data = data_of(device_text("\n".join(writes(1, name) for name in "abc")), sequence="c")
    assert ["runs" in program for program in data["devices"][0]["programs"]] == [True, False, True]


def test_an_output_that_cannot_be_made_leaves_its_reason():
    text = device_text("aie.runtime_sequence @run() {\naiex.npu.dma_wait {symbol = @missing}\n}")
    data = data_of(text)
    ((severity, message, place, _),) = data["devices"][0]["streams"][0]["errors"]
    assert (severity, "@missing" in message, line(data, place)) == ("error", True, 2)
    assert "no commands for @run" in data["messages"][0][1]


@pytest.mark.parametrize("part", ["xcvc1902", "xcve2802"])
def test_a_device_that_is_no_npu_shows_its_array(part):
    text = device_text("%a = aie.tile(3, 3)\n%b = aie.tile(7, 4)\naie.flow(%a, DMA : 0, %b, DMA : 0)", part)
    data = data_of(text)
    assert len(connections(data)[0].links) == 5
    assert data["devices"][0]["streams"] == []


def test_traffic_reaches_the_channels_of_the_devices_that_ran():
    data = data_of(two_layers() + adder("idle"), simulate=True, device="main")
    moved = [[each[2] for each in tile(data, (0, 2), device).channels] for device in (2, 3)]
    assert data["run"]["devices"] == ["main", "first", "second"]
    assert moved == [[128, 128], [None, None]]


@pytest.mark.parametrize("option", ["expand_load_pdis", "load_pdi_to_ctrl_pkt"])
def test_expanded_loads_show_their_commands_and_the_devices_that_they_add(option):
    text = two_layers()
    data, build = data_of(text, simulate=True, options={option: True}), aiekit.compile(text, **{option: True})
    with aiekit.collect_warnings():
        assert [device["name"] for device in data["devices"]] == build.devices
        assert data["devices"][build.devices.index("main")]["streams"][0]["bytes"] == len(build.insts())


def test_a_line_that_holds_the_whole_design_is_clipped_around_each_op():
    text = " ".join(adder().split()) + "\n"
    data = data_of(text)
    assert all(len(place[1]) < 250 for place in data["places"])
    assert "aie.objectfifo @down" in data["places"][connections(data)[1].place][1]


def test_a_line_names_the_script_that_generated_it():
    data = data_of(device_text('%t = aie.tile(0, 2)\n%b = aie.buffer(%t) : memref<8xi32> loc("make.py":12:4)'))
    assert data["places"][tile(data, (0, 2)).regions[0][-1]][2] == "make.py:12:4"
