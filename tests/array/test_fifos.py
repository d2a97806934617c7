"""The buffers, locks, channels and flows that FIFOs become."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import device_text, error_of, line_with, lowered, opt, read

from aiekit.array.fifos import lower_fifos
from aiekit.diagnostics import collect_warnings
from aiekit.dialects.aie.dma import DMAEngine
from aiekit.dialects.base import location_of
from aiekit.hardware.kinds import Direction, Tile

LOWER = "aie-objectFifo-stateful-transform"
TILES = {"shim": (1, 0), "mem": (1, 1), "a": (1, 2), "b": (1, 3), "c": (1, 5), "west": (0, 2), "far": (3, 4)}
PAD = "padDimensions = #aie<bd_pad_layout_array[<const_pad_before = 2, const_pad_after = 2>]>"


def fifo(name, source, sinks, size=8, depth="2 : i32", attributes="", tail=""):
    consumers = ", ".join(f"%{sink}" for sink in sinks.split(","))
    kind = f"!aie.objectfifo<memref<{size}xi32>>"
    return f"aie.objectfifo @{name}(%{source}, {{{consumers}}}, {depth}) {{{attributes}}} : {kind} {tail}"


def link(inputs, outputs, offsets="[] []"):
    sides = (", ".join(f"@{name}" for name in side.split()) for side in (inputs, outputs))
    return "aie.objectfifo.link [{}] -> [{}]({})".format(*sides, offsets)


def core(tile, name, port, held):
    view = "!aie.objectfifosubview<memref<8xi32>>"
    return f"aie.core(%{tile}) {{ %v = aie.objectfifo.acquire @{name}({port}, {held}) : {view}\n aie.end }}"


def design(*lines, device="npu2", tiles=TILES):
    return device_text("\n".join([*(f"%{name} = aie.tile{place}" for name, place in tiles.items()), *lines]), device)


class Array:
    """A lowered design as plain values. A descriptor is (buffer, offset, length, lock taken, lock given, count)."""

    def __init__(self, *lines, options="", **keywords):
        self.ops = list(lowered(design(*lines, **keywords), f"{LOWER}={options}").body.block.first_op.block.ops)
        self.buffers = {op.text("sym_name"): op.position for op in self.named("aie.buffer")}
        self.locks = {op.text("sym_name"): op.integer("init") for op in self.named("aie.lock")}
        engines = [op for op in self.ops if isinstance(op, DMAEngine)]
        self.channels = {
            (op.position, each.direction.name, each.channel): each for op in engines for each in op.channels
        }

    def named(self, name):
        return [op for op in self.ops if op.name == name]

    def chain(self, tile, direction, channel=0):
        found = []
        for descriptor in self.channels[TILES[tile], direction, channel].descriptors:
            uses = [op for op in descriptor.parent.ops if op.name == "aie.use_lock"]
            locks = [use.lock_op.text("sym_name") for use in uses] + [use.constant_value for use in uses[:1]]
            name = descriptor.buffer.owner.text("sym_name")
            found.append((name, descriptor.element_offset, descriptor.element_count, *locks))
        return found


@pytest.mark.parametrize(("source", "sink", "home"), [("a", "b", "a"), ("west", "a", "west"), ("a", "west", "west")])
def test_neighbours_share_the_memory_that_both_reach(source, sink, home):
    array = Array(fifo("f", source, sink, depth="3 : i32"))
    assert array.buffers == {f"f_buff_{index}": TILES[home] for index in range(3)}
    assert array.locks == {"f_prod_lock_0": 3, "f_cons_lock_0": 0}
    assert not array.channels


@pytest.mark.parametrize("attributes", ["via_DMA = true", "transport = #aie.transport<dma>", "repeat_count = 1 : i32"])
def test_neighbours_use_dma_on_request(attributes):
    array = Array(fifo("f", "a", "b", attributes=attributes))
    assert array.chain("a", "MM2S") == [(f"f_buff_{n}", 0, 8, "f_cons_lock_0", "f_prod_lock_0", 1) for n in (0, 1)]
    assert array.chain("b", "S2MM")[0] == ("f_cons_buff_0", 0, 8, "f_cons_prod_lock_0", "f_cons_cons_lock_0", 1)


def test_later_fifos_and_earlier_consumers_come_first_in_memory():
    array = Array(fifo("f", "a", "c,far", depth="[1, 1, 2]"), fifo("g", "a", "b", depth="1 : i32"))
    assert list(array.buffers) == ["g_buff_0", "f_0_cons_buff_0", "f_1_cons_buff_0", "f_1_cons_buff_1", "f_buff_0"]
    assert len(array.named("aie.flow")) == 2


@pytest.mark.parametrize(
    ("depth", "held", "buffers"), [("5 : i32", 1, 2), ("2 : i32", 3, 4), ("1 : i32", 1, 1), ("[2, 5]", 1, 5)]
)
def test_a_dma_end_is_as_deep_as_its_core_needs_unless_listed(depth, held, buffers):
    array = Array(fifo("f", "shim", "a", depth=depth), core("a", "f", "Consume", held))
    assert len(array.buffers) == array.locks["f_cons_prod_lock_0"] == buffers


def test_a_link_moves_whole_objects_of_its_larger_side():
    array = Array(fifo("up", "shim", "mem", 8), fifo("on", "mem", "a", 32, "3 : i32"), link("up", "on"))
    assert array.chain("mem", "S2MM") == [
        (f"on_buff_{n}", 0, 32, "on_prod_lock_0", "on_cons_lock_0", 1) for n in range(3)
    ]
    assert array.named("aie.shim_dma_allocation")[0].integer("object_bytes") == 128


def test_a_link_on_a_core_tile_loses_no_data_and_skips_no_buffer():
    array = Array(fifo("up", "shim", "a", 32, "3 : i32"), fifo("on", "a", "far", 8), link("up", "on"))
    assert [transfer[:3] for transfer in array.chain("a", "MM2S")] == [(f"up_cons_buff_{n}", 0, 32) for n in range(3)]


def test_a_link_on_a_neighbouring_core_tile_keeps_each_dma_on_its_own_memory():
    array = Array(fifo("near", "a", "west"), fifo("down", "west", "shim"), link("near", "down"))
    assert array.buffers["near_buff_0"] == TILES["a"]
    assert array.buffers[array.chain("west", "MM2S")[0][0]] == TILES["west"]


def test_an_allocated_fifo_shares_the_pool_of_its_link():
    lines = [
        fifo("in", "a", "west"),
        fifo("out", "west", "shim"),
        link("in", "out"),
        "aie.objectfifo.allocate @in(%west)",
    ]
    array = Array(*lines)
    assert list(array.channels) == [(TILES["west"], "MM2S", 0)]
    assert array.chain("west", "MM2S")[0] == ("in_buff_0", 0, 8, "in_cons_lock_0", "in_prod_lock_0", 1)


def test_a_distribute_gives_each_part_its_own_locks():
    parts = [fifo("p", "mem", "a", 8), fifo("q", "mem", "b", 16)]
    array = Array(fifo("w", "shim", "mem", 24, "1 : i32"), *parts, link("w", "p q", "[] [0, 8]"))
    assert [transfer[1:4] for transfer in array.chain("mem", "S2MM")] == [
        (0, 8, "w_cons_prod_lock_0"),
        (8, 16, "w_cons_prod_lock_1"),
    ]
    assert array.chain("mem", "MM2S", 1) == [("w_cons_buff_0", 8, 16, "w_cons_cons_lock_1", "w_cons_prod_lock_1", 1)]


def test_every_input_of_a_repeated_join_fills_its_part_for_all_the_repeats():
    whole = fifo("w", "mem", "shim", 16, "1 : i32", "repeat_count = 3 : i32")
    array = Array(fifo("p", "a", "mem"), fifo("q", "b", "mem"), whole, link("p q", "w", "[0, 8] []"))
    assert [array.chain("mem", "S2MM", channel)[0][-1] for channel in (0, 1)] == [3, 3]
    assert [transfer[1] for transfer in array.chain("mem", "MM2S")] == [0, 8] * 3


def test_repeats_copy_descriptors_unless_there_is_one_buffer():
    array = Array(*(fifo(f"f{n}", "mem", "a", depth=f"{n} : i32", attributes="repeat_count = 3 : i32") for n in (1, 2)))
    assert (len(array.chain("mem", "MM2S")), array.channels[TILES["mem"], "MM2S", 0].integer("repeat_count")) == (1, 2)
    assert [transfer[0] for transfer in array.chain("mem", "MM2S", 1)] == ["f2_buff_0"] * 3 + ["f2_buff_1"] * 3
    assert array.locks["f2_prod_lock_0"] == 6


VALUES = "= [dense<1> : memref<8xi32>, dense<2> : memref<8xi32>]"


def test_initial_values_start_full():
    array = Array(fifo("f", "mem", "a", tail=VALUES))
    assert (array.locks["f_prod_lock_0"], array.locks["f_cons_lock_0"]) == (0, 2)
    assert [op.initial_value.get_values()[0] for op in array.named("aie.buffer") if op.initial_value] == [1, 2]


def test_constants_sent_for_several_iterations_need_no_locks_and_the_chain_ends():
    array = Array(fifo("f", "mem", "a", attributes="iter_count = 4 : i32", tail=VALUES))
    channel = array.channels[TILES["mem"], "MM2S", 0]
    assert array.chain("mem", "MM2S") == [("f_buff_0", 0, 8), ("f_buff_1", 0, 8)]
    assert (channel.integer("repeat_count"), channel.blocks[-1].last_op.name) == (3, "aie.end")


def test_padding_takes_no_memory():
    padded = fifo(
        "on", "mem dimensionsToStream [<size = 8, stride = 1>]", "a", 12, attributes=f"{PAD}, padValue = 7 : i32"
    )
    array = Array(fifo("up", "shim", "mem"), padded, link("up", "on"))
    channel = array.channels[TILES["mem"], "MM2S", 0]
    assert array.chain("mem", "MM2S")[0][:3] == ("up_cons_buff_0", 0, 12)
    assert (channel.integer("pad_value"), channel.descriptors[0].padding) == (7, ((2, 2),))


def test_a_full_memory_tile_overflows_to_its_neighbours_on_a_low_channel():
    small = [fifo(f"s{n}", "mem", sink) for n, sink in enumerate(["a", "b", "c", "far"])]
    array = Array(*small, fifo("big", "mem", "shim", 100_000, "3 : i32"))
    assert [array.buffers[f"big_buff_{n}"] for n in range(3)] == [(1, 1), (0, 1), (2, 1)]
    assert array.chain("mem", "MM2S", 0)[0][0] == "big_buff_0"


@pytest.mark.parametrize("pin", ["prod_dma_channel = 0 : i32", "prod_port = #aie.end_port<DMA : 0>"])
def test_a_pinned_channel_is_kept_from_earlier_fifos(pin):
    array = Array(fifo("free", "a", "c"), fifo("pinned", "a", "far", attributes=pin))
    assert [array.chain("a", "MM2S", channel)[0][0] for channel in (0, 1)] == ["pinned_buff_0", "free_buff_0"]


OWN_BUFFER = '%own = aie.buffer(%a) {sym_name = "f_buff_0"} : memref<8xi32>\n%l = aie.lock(%a) {sym_name = "l"}\n'
OWN_TRANSFER = "aie.use_lock(%l, AcquireGreaterEqual, 1) aie.dma_bd(%own : memref<8xi32>) aie.use_lock(%l, Release, 1)"


@pytest.mark.parametrize(
    "program",
    [
        f"aie.dma_start(MM2S, 0, ^bd, ^end)\n^bd: {OWN_TRANSFER} aie.next_bd ^bd\n^end: aie.end",
        f"aie.dma(MM2S, 0) [{{ {OWN_TRANSFER} }}]\naie.end",
    ],
)
def test_hand_written_channels_and_names_are_left_alone(program):
    array = Array(OWN_BUFFER, f"aie.mem(%a) {{ {program} }}", "%late = aie.tile(2, 2)", fifo("f", "a", "c"))
    assert [array.chain("a", "MM2S", channel)[0][0] for channel in (0, 1)] == ["f_buff_0", "f_buff_0_0"]


def test_a_channel_that_a_flow_uses_is_not_given_out():
    array = Array("aie.flow(%b, Trace : 0, %shim, DMA : 0)", fifo("f", "a", "shim"))
    assert array.named("aie.shim_dma_allocation")[0].channel == 1


@pytest.mark.parametrize(
    "attributes", ["aie_stream = 0 : i32, aie_stream_port = 1 : i32", "prod_port = #aie.end_port<Core : 1>"]
)
def test_a_stream_end_has_no_objects(attributes):
    array = Array(fifo("f", "a", "b", attributes=attributes))
    assert set(array.buffers.values()) == {TILES["b"]}
    assert str(array.named("aie.flow")[0].source_port) == "Core : 1"


def test_packet_ids_follow_those_in_use():
    taken = "aie.packet_flow(0) { aie.packet_source<%b, Trace : 0> aie.packet_dest<%shim, DMA : 1> }"
    array = Array(taken, fifo("f", "shim", "a,c"), fifo("g", "a", "far"), options="packet-sw-objFifos=true")
    assert [(flow.packet_id, len(flow.dests)) for flow in array.named("aie.packet_flow")] == [(0, 1), (1, 2), (2, 1)]
    assert array.named("aie.shim_dma_allocation")[0].packet.data.pkt_id == 1


@pytest.mark.parametrize(
    "attributes",
    ["packet, packet_id = 9 : i8", "transport = #aie.transport<auto, packet = #aie.packet_info<pkt_id = 9>>"],
)
def test_one_fifo_can_ask_for_packets(attributes):
    array = Array(fifo("f", "a", "b", attributes=attributes), fifo("g", "a", "far"))
    assert ([flow.packet_id for flow in array.named("aie.packet_flow")], len(array.named("aie.flow"))) == ([9], 1)


def test_external_buffers_give_the_shim_a_chain_and_binary_locks():
    lines = [f'%e{n} = aie.external_buffer {{sym_name = "e{n}"}} : memref<64xi32>' for n in (0, 1)]
    lines.append("aie.objectfifo.register_external_buffers @f(%noc, {%e0, %e1}) : (memref<64xi32>, memref<64xi32>)")
    array = Array(
        fifo("f", "noc", "a", attributes="plio = true"), *lines, device="xcvc1902", tiles=TILES | {"noc": (2, 0)}
    )
    assert [op.element_count for op in array.channels[(2, 0), "MM2S", 0].descriptors] == [64, 64]
    assert array.chain("a", "S2MM")[1] == ("f_cons_buff_1", 0, 8, "f_cons_lock_1", "f_cons_lock_1", 0)
    assert str(array.named("aie.flow")[0].source_port) == "PLIO : 0"


def test_sequences_are_pointed_at_allocations_and_bindings():
    sequence = "aie.runtime_sequence() { aiex.npu.dma_wait {symbol = @f}\n aiex.dma_channel_reset_for(@f) }"
    text = opt(design(fifo("f", "a", "shim"), sequence), LOWER)
    assert "symbol = @f_shim_alloc" in text
    assert "dma_channel_reset_for(@f_rearm)" in text
    binding = next(op for op in read(text).walk() if op.name == "aie.objectfifo_rearm_binding")
    assert binding.channels == [(TILES["a"], Direction.MM2S, 0)]
    assert [(lock.text("sym_name"), value) for lock, value in binding.lock_values] == [
        ("f_prod_lock_0", 2),
        ("f_cons_lock_0", 0),
    ]


def test_what_is_generated_can_be_traced_to_its_fifo():
    text = design(fifo("f", "shim", "a"))
    device = read(text).body.block.first_op
    fifos = lower_fifos(device)
    assert fifos.fifo_of_symbol["f_cons_prod_lock_0"] == fifos.fifo_of_channel[Tile(1, 0), Direction.MM2S, 0] == "f"
    made = [op for op in device.walk() if op.name not in ("aie.device", "aie.tile") and op is not device.block.last_op]
    assert {location_of(op).line for op in made} == {line_with(text, "@f")}


@pytest.mark.parametrize(
    ("lines", "culprit", "words"),
    [
        ([fifo("f", "a", "c", attributes="prod_dma_channel = 2 : i32")], "@f", "only 0 to 1"),
        ([fifo("f", "a", "c", depth="16 : i32", attributes="repeat_count = 4 : i32")], "@f", "more than a lock counts"),
        ([fifo("f", "a", "b", depth="99 : i32", attributes="disable_synchronization = true")], "@f", "limit is 64"),
        ([fifo("f", "shim", "a", 10**12)], "@f", "more than any descriptor"),
        ([fifo("f", "a", "c", attributes=PAD)], "@f", "needs a memory tile"),
        ([fifo("f", "a", "c", 20_000)], "@f", "20000 words"),
        ([fifo("f", "a", "c", attributes="transport = #aie.transport<shared_mem>")], "@f", "cannot lie in shared"),
        ([fifo("f", "a", "b"), "aie.objectfifo.allocate @f(%far)"], ".allocate", "do not both reach"),
        (
            [fifo("f", "a", "c"), "aie.runtime_sequence() {", "aiex.npu.dma_wait {symbol = @f} }"],
            "dma_wait",
            "no end on a shim",
        ),
        ([fifo("f", "a", "c", depth="[0, 2]"), core("a", "f", "Produce", 1)], ".acquire", "depth of 0"),
        (
            [fifo("f", "c", "a"), fifo("g", "a", "far"), link("f", "g"), core("a", "f", "Consume", 1)],
            ".acquire",
            "to a link",
        ),
        ([fifo("f", "c", "shim"), fifo("g", "shim", "a"), link("f", "g")], ".link", "has no memory"),
        (
            [fifo("w", "c", "mem"), fifo("p", "mem", "a"), fifo("q", "mem", "b"), link("w", "p q", "[] [0, 8]")],
            ".link",
            "must rise",
        ),
        ([fifo("f", "c", "mem"), fifo("g", "mem", "a"), link("f", "g"), link("f", "g")], "@f", "only one link"),
    ],
)
def test_what_cannot_be_built_is_refused_at_the_users_line(lines, culprit, words):
    text = design(*lines)
    error = error_of(lower_fifos, read(text).body.block.first_op)
    assert words in error.message
    assert error.location.line == line_with(text, culprit)


def test_running_out_of_channels_lists_the_holders():
    error = error_of(Array, *(fifo(name, "mem", "a") for name in "fgh"))
    assert "no free input DMA channel for @h" in error.message
    assert [note.message[-2:] for note in error.notes] == ["@f", "@g"]


@pytest.mark.parametrize(("repeats", "depth", "hangs"), [(1, 1, False), (2, 3, True), (2, 4, False)])
def test_liveness_counts_both_halves_of_a_broadcast(repeats, depth, hangs):
    halves = [fifo("w_0", "mem", "a,b", depth=f"{depth} : i32"), fifo("w_1", "shim", "c,far", depth=f"{depth} : i32")]
    text = design(
        *halves, fifo("on", "c", "west"), fifo("back", "a", "c", attributes=f"repeat_count = {repeats} : i32")
    )
    if hangs:
        assert "depth of at least 4" in error_of(opt, text, "aie-objectfifo-liveness").message
    else:
        assert opt(text, "aie-objectfifo-liveness") == opt(text)


@given(st.lists(st.tuples(st.permutations(list(TILES)), st.integers(1, 3), st.integers(1, 3)), min_size=1, max_size=2))
def test_each_flow_joins_channels_of_one_fifo_that_cover_their_own_buffers(choices):
    lines = [
        fifo(f"f{n}x", tiles[0], ",".join(tiles[1 : 1 + sinks]), 8 << n, f"{depth} : i32", "via_DMA = true")
        for n, (tiles, sinks, depth) in enumerate(choices)
    ]
    array = Array(*lines)
    names = {place: name for name, place in TILES.items()}
    assert len(array.named("aie.flow")) == sum(sinks for _, sinks, _ in choices)
    for flow in array.named("aie.flow"):
        ends = ((flow.source, "MM2S", flow.source_port), (flow.dest, "S2MM", flow.dest_port))
        chains = [
            array.chain(names[tile.owner.tile], way, port.channel) for tile, way, port in ends if tile.owner.tile.row
        ]
        assert len({(name[:3], length, len(chain)) for chain in chains for name, _, length, *_ in chain}) == 1
    for (tile, _, _), channel in array.channels.items():
        assert {descriptor.buffer.owner.position for descriptor in channel.descriptors} == {tile}


@pytest.mark.parametrize("offset", [0, 4])
def test_an_offset_that_a_plain_link_ignores_is_warned_of(offset):
    with collect_warnings() as warnings:
        Array(fifo("in", "shim", "mem"), fifo("out", "mem", "a"), link("in", "out", f"[] [{offset}]"))
    assert len(warnings) == bool(offset)
