"""Channels that a core drives itself, channels that run out of order, and channels that routes choose."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sim.designs import (
    LONG_LOOP,
    add,
    build,
    core,
    counting,
    device,
    failure,
    fifo,
    run,
    send_and_receive,
    sequence,
    task,
    words,
    worker,
)
from support import error_of, opt, read
from support.cores import cores_of, device_ir

import aiekit

PUSHED = "{release_strategy = #aie.release_strategy<push_queue>}"


def pushing_adder(depth, attributes=PUSHED, objects=12, received=None):
    ends = fifo("up", "shim", "core", 4), fifo("down", "core", "shim", 4, f"[{depth}, {depth}]", attributes)
    parts = "\n".join(ends).replace("] : i32", "]"), worker("core", "up", "down", 4, add(1, 4))
    return device(*parts, send_and_receive(received or 4 * objects, 4 * objects))


@settings(max_examples=6)
@given(st.integers(1, 7), st.booleans())
def test_a_core_that_pushes_each_object_sends_them_in_order(depth, dynamic):
    result = np.zeros(48, np.int32)
    aiekit.simulate(build(pushing_adder(depth), dynamic_objfifos=dynamic), counting(48), result, schedule="random")
    assert np.array_equal(result, counting(48) + 1)


def test_a_channel_that_waits_for_a_slow_core_to_push_is_not_stuck():
    text = pushing_adder(2, objects=1).replace("%amount = ", f"{LONG_LOOP}\n%amount = ")
    assert run(text, counting(4)).arguments[1].tolist() == [2, 3, 4, 5]


def test_a_hang_is_followed_through_the_core_that_would_push():
    chain = failure(pushing_adder(2, objects=1, received=8)).result.deadlock.chain
    assert chain[2].reason == "waits for core (0, 2) to push a task"
    assert chain[-1].stream == "@up"


def test_a_pushed_object_is_repeated():
    result = np.zeros(16, np.int32)
    run(pushing_adder(2, PUSHED.replace("{", "{repeat_count = 2 : i32, "), 2, 16), counting(16), result)
    assert np.array_equal(result, (counting(8) + 1).reshape(2, 4).repeat(2, axis=0).ravel())


@pytest.mark.parametrize(
    ("depth", "release", "polls"), [(4, "", False), (5, "", True), (5, "{assume_queue_space}", False)]
)
def test_a_core_waits_for_room_only_if_its_queue_can_overflow(depth, release, polls):
    text = build(pushing_adder(depth).replace("release @down", f"release {release} @down")).physical()
    assert ("dma_poll_for_queue_space" in text) == polls
    ir = device_ir(cores_of(text)[0])
    assert ("llvm.aie2p.read.tm" in ir, "llvm.aie2p.write.tm" in ir) == (polls, True)


def test_the_named_passes_name_descriptors_by_tag_until_they_have_ids():
    lowered = opt(pushing_adder(2), "aie-objectFifo-stateful-transform")
    assert lowered.count("bd_tag") == 4
    numbered = opt(lowered, "aie-assign-bd-ids")
    assert "bd_tag" not in numbered
    assert "aie.dma_push_queue(MM2S : 0) bd_id 3" in numbered


def test_two_fifos_share_a_sending_channel():
    def shared(number):
        packet = f"transport = #aie.transport<dma, packet = #aie.packet_info<pkt_id = {number}>>"
        return f"{{{packet}, prod_port = #aie.end_port<DMA : 0>}}"

    body = "".join(
        f"""%{name} = aie.objectfifo.acquire @{name}(Produce, 1) : {words(1)}
        %v{name} = arith.constant {value} : i32
        memref.store %v{name}, %{name}[%c0] : {words(1)}
        aie.objectfifo.release @{name}(Produce, 1)
        """
        for name, value in (("a", 5), ("b", 6))
    )
    tasks = [task(f"t{name}", name, out, 1, token=True) for name, out in (("a", "in"), ("b", "out"))]
    host = sequence(1, *tasks, "aiex.dma_await_task(%ta)", "aiex.dma_await_task(%tb)")
    ends = [fifo(name, "core", "shim", 1, attributes=shared(number)) for number, name in enumerate("ab", 3)]
    first, second = np.zeros((2, 1), np.int32)
    run(device(*ends, core("core", body), host), first, second)
    assert (first[0], second[0]) == (5, 6)
    twins = device(*ends, core("core", body), host).replace("pkt_id = 4", "pkt_id = 3")
    assert "same packet id" in error_of(build, twins).message


UNORDERED = "transport = #aie.transport<dma, packet = #aie.packet_info<>, out_of_order = true>"


def test_a_fifo_out_of_order_is_broadcast():
    text = device(
        "%far = aie.tile(1, 4)",
        *(fifo("up", "shim", "above", 1), fifo("down", "core", "shim", 1), fifo("spare", "far", "memory", 1, 12)),
        fifo("a", "above", "core far", 1, attributes=f"{{{UNORDERED}}}"),
        *(worker("above", "up", "a", 1, add(1, 1)), worker("core", "a", "down", 1, add(2, 1))),
        worker("far", "a", "spare", 1, ""),
        send_and_receive(9),
    )
    result = np.zeros(9, np.int32)
    run(text, counting(9), result, schedule="random")
    assert np.array_equal(result, counting(9) + 3)


@pytest.mark.parametrize("seed", range(2))
def test_two_fifos_share_both_their_channels(seed):
    shared = f"{{{UNORDERED}, prod_port = #aie.end_port<DMA : 1>, cons_ports = [#aie.end_port<DMA : 1>]}}"
    copy = f"""%z = aie.objectfifo.acquire @b(Produce, 1) : {words(1)}
    memref.copy %x, %z : {words(1)} to {words(1)}
    aie.objectfifo.release @b(Produce, 1)"""
    product = f"""%z = aie.objectfifo.acquire @b(Consume, 1) : {words(1)}
    %left = memref.load %x[%c0] : {words(1)}
    %right = memref.load %z[%c0] : {words(1)}
    %product = arith.muli %left, %right : i32
    memref.store %product, %y[%c0] : {words(1)}
    aie.objectfifo.release @b(Consume, 1)"""
    text = device(
        *(fifo("up", "shim", "above", 1), fifo("down", "core", "shim", 1)),
        *(fifo(name, "above", "core", 1, attributes=shared) for name in "ab"),
        *(worker("above", "up", "a", 1, f"{add(1, 1)}\n{copy}"), worker("core", "a", "down", 1, product)),
        send_and_receive(9),
    )
    result = np.zeros(9, np.int32)
    run(text, counting(9), result, schedule="random", seed=seed)
    assert np.array_equal(result, (counting(9) + 1) * counting(9))


def test_a_shim_cannot_push():
    text = device(fifo("up", "shim", "core", 4, attributes=PUSHED))
    assert "not the DMA of a core tile" in error_of(build, text).message


def sender(body):
    return f"""%b = aie.buffer(%core) : {words(4)} = dense<[1, 2, 3, 4]>
    aie.flow(%core, DMA : 0, %shim, DMA : 0)
    aie.shim_dma_allocation @down(%shim, S2MM, 0)
    aie.mem(%core) {{ aie.dma_start(MM2S, 0, ^bd, ^end) {{core_pushes}}
      ^bd: aie.dma_bd(%b : {words(4)}) {{bd_tag = 9 : i32}}
        aie.next_bd ^end
      ^end: aie.end }}
    {core("core", body)}"""


def test_a_wait_for_room_that_never_comes_is_explained():
    body = """scf.for %i = %c0 to %forever step %c1 {
      aie.dma_poll_for_queue_space(MM2S : 0)
      aie.dma_push_queue(MM2S : 0) {bd_tag = 9 : i32}
    }"""
    receive = task("r", "down", "out", 400, token=True), "aiex.dma_await_task(%r)"
    result = np.zeros(400, np.int32)
    run(device(sender(body), sequence(400, *receive, arguments="out")), result)
    assert np.array_equal(result, np.tile(counting(4), 100))
    unpolled = device(sender(body.replace("aie.dma_poll", "// ")), sequence(400, *receive, arguments="out"))
    assert "overflows" in str(failure(unpolled, result))


@pytest.mark.parametrize(
    ("op", "complaint"),
    [
        ("aie.dma_push_queue(MM2S : 2) bd_id 0", "channel"),
        ("aie.dma_push_queue(MM2S : 0) bd_id 16", "bd_id"),
        ("aie.dma_push_queue(MM2S : 0)", "exactly one"),
        ("aie.dma_push_queue(MM2S : 0) bd_id 0 {out_of_order}", "receiving"),
        ("aie.dma_push_queue(MM2S : 0) bd_id 0 {repeat_count = 256 : i32}", "repeat_count"),
        ("aie.dma_push_queue(MM2S : 0) {bd_tag = 3 : i32}", "bd_tag 3"),
    ],
)
def test_bad_pushes(op, complaint):
    assert complaint in error_of(build, device(sender(op))).message


def test_packets_choose_their_descriptors_on_a_channel_that_runs_out_of_order():
    slots = "\n".join(
        f"""^bd{n}: aie.dma_bd(%b : {words(12)} offset = {4 * n} len = 4) {{bd_id = {n + 5} : i32}}
        aie.use_lock(%full, Release, 1)
        aie.next_bd ^bd{(n + 1) % 3}"""
        for n in range(3)
    )
    array = f"""%b = aie.buffer(%core) : {words(12)}
    %full = aie.lock(%core) {{init = 0 : i32}}
    aie.route_endpoint @up(%shim) DMA
    aie.route_endpoint @down(%shim) DMA
    aie.route_endpoint @merge(%core) DMA
    aie.route_endpoint @drain(%core) DMA
    aie.route from @up to [@merge] {{packet = #aie.packet_info<>, keep_pkt_header}}
    aie.route from @drain to [@down]
    aie.mem(%core) {{ aie.dma_start(S2MM, @merge, ^bd0, ^next, repeat_count = 2) {{out_of_order}}
      {slots}
      ^next: aie.dma_start(MM2S, @drain, ^all, ^end)
      ^all: aie.use_lock(%full, AcquireGreaterEqual, 3)
        aie.dma_bd(%b : {words(12)})
        aie.next_bd ^end
      ^end: aie.end }}"""
    sends = [
        task(f"s{n}", "up", "in", 12, 4, 4 * n).replace(")\naie.end", f") {{out_of_order_id = {slot} : i32}}\naie.end")
        for n, slot in enumerate((7, 5, 6))
    ]
    text = device(array, sequence(12, *sends, task("r", "down", "out", 12, token=True), "aiex.dma_await_task(%r)"))
    result = np.zeros(12, np.int32)
    run(text, counting(12), result)
    assert np.array_equal(result, np.roll(counting(12), -4))
    assert opt(opt(text)) == opt(text)


def test_routes_take_the_channels_that_fifos_leave():
    relay = f"""%m = aie.logical_tile<MemTile>(0, ?)
    %b = aie.buffer(%m) : {words(8)}
    aie.route_endpoint @up(%shim) DMA {{channelIndex = 0 : i32}}
    aie.route_endpoint @down(%shim) DMA
    aie.route_endpoint @fill(%m) DMA
    aie.route_endpoint @drain(%m) DMA
    aie.route from @up to [@fill]
    aie.route from [@drain] to [@down]
    {fifo("other", "shim", "memory", 4)}"""
    steps = [
        task("send", "up", "in", 8),
        task("fill", "fill", "b", 8, token=False),
        task("drain", "drain", "b", 8),
        task("r", "down", "out", 8, token=True),
        "aiex.dma_await_task(%r)",
    ]
    text = device(relay, sequence(8, *steps))
    physical = build(text).physical()
    assert "@other_shim_alloc(%shim_noc_tile_0_0, MM2S, 1)" in physical
    assert "aiex.dma_configure_task(%mem_tile_0_1, S2MM, 1)" in physical
    result = np.zeros(8, np.int32)
    run(text, counting(8), result)
    assert np.array_equal(result, counting(8))


ENDS = "".join(f"aie.route_endpoint @{name}(%{tile}) DMA\n" for name, tile in zip("abcd", ["shim", *["core"] * 3]))


@pytest.mark.parametrize(
    ("routes", "complaint"),
    [
        ("aie.route from @a to [@z]", "no aie.route_endpoint @z"),
        ("aie.route from [@a, @b] to [@c]", "several sources"),
        ("aie.route from @a to [@b]\naie.route from @a to [@c]", "can share @a"),
        ("aie.route from @a to [@b] {packet = #aie.packet_info<pkt_id = 32>}", "packet id"),
        ("aie.route from @a to [@b, @c, @d]", "no free S2MM channel for @d"),
        ("aie.mem(%core) { aie.dma_start(S2MM, @b, ^end, ^end)\n^end: aie.end }", "no aie.route has @b"),
        ("aie.mem(%above) { aie.dma_start(S2MM, @b, ^end, ^end)\n^end: aie.end }", "not a DMA channel of this tile"),
    ],
)
def test_bad_routes(routes, complaint):
    assert complaint in error_of(build, device(ENDS + routes)).message


def test_the_receivers_of_a_broadcast_agree_on_an_id():
    def engine(tile, direction, *descriptors):
        blocks = "".join(
            f"^b{n}: aie.dma_bd(%{tile}_b : {words(4)}) {{{each}}}\naie.next_bd ^b{n + 1}\n"
            for n, each in enumerate(descriptors)
        )
        return f"""%{tile}_b = aie.buffer(%{tile}) : {words(4)}
        aie.{"memtile_dma" if tile == "memory" else "mem"}(%{tile}) {{
        aie.dma_start({direction}, 0, ^b0, ^b{len(descriptors)})\n{blocks}^b{len(descriptors)}: aie.end }}"""

    tag = "bd_tag = 7 : i32"
    receivers = engine("core", "S2MM", "bd_id = 0 : i32", tag), engine("above", "S2MM", tag)
    text = opt(device(*receivers, engine("memory", "MM2S", "out_of_order_tag = 7 : i32")), "aie-assign-bd-ids")
    assert (text.count("{bd_id = 1 : i32}"), text.count("out_of_order_id = 1 : i32")) == (2, 1)
    assert read(text)
