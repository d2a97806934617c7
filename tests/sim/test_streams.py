"""Circuits, packets, back pressure, control packets and cascades."""

import numpy as np
import pytest
from sim.designs import LONG_LOOP, acquire, core, counting, device, engine, failure, fifo, run, sequence, task, words

from aiekit.formats.control_packets import with_parity

WAIT = "aiex.dma_await_task(%receive)"
RECEIVE = "(%shim, S2MM, 0)"


def packet_flow(number, source, *dests):
    lines = [f"aie.packet_source<{source}>", *(f"aie.packet_dest<{dest}>" for dest in dests)]
    return f"aie.packet_flow({number}) {{\n" + "\n".join(lines) + "\n}"


def packet(number):
    return f"{{packet = #aie.packet_info<pkt_type = 0, pkt_id = {number}>}}"


def sent_as_packet(text, number):
    return text.replace(")\naie.end", f") {packet(number)}\naie.end")


def unheard(size):
    """The host sends so many words toward a channel that never starts."""
    send = task("send", "(%shim, MM2S, 0)", "in", size, token=True)
    return device("aie.flow(%shim, DMA : 0, %core, DMA : 0)", sequence(size, send, "aiex.dma_await_task(%send)"))


def test_a_short_transfer_fits_in_the_buffers_of_its_route():
    assert [entry.bytes for entry in run(unheard(16)).traffic] == [64]


def test_a_long_one_is_held_back_by_them():
    error = failure(unheard(1024))
    assert "cannot send, because S2MM 0 on tile (0, 2) takes no more" in str(error)
    assert error.result.deadlock.chain[-1].reason == "was never started"
    assert 64 <= error.result.traffic[0].bytes <= 256


def test_the_slowest_receiver_holds_up_a_broadcast():
    take = f"""scf.for %n = %c0 to %forever step %c1 {{
{acquire("x", "up", "Consume", 256)}
aie.objectfifo.release @up(Consume, 1)
}}"""
    send = task("send", "up", "in", 1024, token=True)
    text = device(
        fifo("up", "shim", "core above", 256),
        core("core", take),
        core("above", ""),
        sequence(1024, send, "aiex.dma_await_task(%send)"),
    )
    error = failure(text)
    assert "holds up all 2 receivers of the broadcast" in str(error)
    assert [wait.tile for wait in error.result.deadlock.chain[1:3]] == [(0, 0), (0, 3)]


def table(tile, value, size, number):
    """A tile that sends one packet."""
    dma = engine(tile, ("MM2S", f"(%{tile}_table : {words(size)}) {packet(number)}"))
    return f"%{tile}_table = aie.buffer(%{tile}) : {words(size)} = dense<{value}>\n{dma}"


@pytest.mark.parametrize("seed", range(4))
def test_packets_that_merge_stay_whole(seed):
    text = device(
        packet_flow(1, "%core, DMA : 0", "%shim, DMA : 0"),
        packet_flow(2, "%above, DMA : 0", "%shim, DMA : 0"),
        table("core", 1, 300, 1),
        table("above", 2, 300, 2),
        sequence(600, task("receive", RECEIVE, "out", 600, token=True), WAIT),
    )
    halves = run(text, schedule="random", seed=seed).arguments[1].reshape(2, 300)
    assert sorted(map(set, halves.tolist()), key=min) == [{1}, {2}]


def test_a_kept_header_names_its_source_and_id():
    flow = packet_flow(5, "%core, DMA : 0", "%shim, DMA : 0") + " {keep_pkt_header = true}"
    text = device(flow, table("core", 8, 2, 5), sequence(3, task("receive", RECEIVE, "out", 3, token=True), WAIT))
    assert run(text).arguments[1].view(np.uint32).tolist() == [with_parity(2 << 16 | 5), 8, 8]


def test_packet_ids_choose_the_receiver():
    text = device(
        packet_flow(1, "%shim, DMA : 0", "%core, DMA : 0"),
        packet_flow(2, "%shim, DMA : 0", "%above, DMA : 0"),
        *(f'%{tile}_in = aie.buffer(%{tile}) {{sym_name = "{tile}_in"}} : {words(4)}' for tile in ("core", "above")),
        sequence(
            8,
            *(task(f"{tile}_fill", f"(%{tile}, S2MM, 0)", f"{tile}_in", 4) for tile in ("core", "above")),
            sent_as_packet(task("first", "(%shim, MM2S, 0)", "in", 8, 4), 2),
            sent_as_packet(task("second", "(%shim, MM2S, 0)", "in", 8, 4, 4), 1),
        ),
    )
    result = run(text, counting(8))
    assert (result.buffer("above_in").tolist(), result.buffer("core_in").tolist()) == ([1, 2, 3, 4], [5, 6, 7, 8])


def test_a_packet_that_no_rule_matches_is_explained():
    text = device(
        packet_flow(1, "%shim, DMA : 0", "%core, DMA : 0"),
        sequence(
            8, sent_as_packet(task("send", "(%shim, MM2S, 0)", "in", 8, token=True), 6), "aiex.dma_await_task(%send)"
        ),
    )
    assert "leads packets with id 6 anywhere" in str(failure(text))


def test_control_packets_write_and_read_a_tile_while_it_runs():
    text = device(
        f'%cell = aie.buffer(%core) {{sym_name = "cell", address = 4096 : i32}} : {words(2)}',
        packet_flow(1, "%shim, DMA : 0", "%core, TileControl : 0"),
        packet_flow(2, "%core, TileControl : 0", "%shim, DMA : 0"),
        sequence(
            4,
            task("receive", RECEIVE, "out", 4, 1, token=True),
            sent_as_packet(task("write", "(%shim, MM2S, 0)", "in", 4, 3), 1),
            sent_as_packet(task("read", "(%shim, MM2S, 0)", "in", 4, 1, 3), 1),
            WAIT,
        ),
    )
    packets = np.array([with_parity(1 << 20 | 4096), 11, 22, with_parity(2 << 24 | 1 << 22 | 4100)], np.uint32)
    result = run(text, packets)
    assert (result.buffer("cell").tolist(), result.arguments[1][0]) == ([11, 22], 22)


def test_a_lock_that_a_control_packet_will_set_is_no_deadlock():
    packet = [with_parity(1), with_parity(0x1F000), 1]
    puts = [
        f"%w{n} = arith.constant {word} : i32\naie.put_stream(%one : i32, %w{n} : i32)" for n, word in enumerate(packet)
    ]
    waiter = f"""aie.use_lock(%go, AcquireGreaterEqual, 1)
{acquire("y", "down", "Produce", 1)}
memref.store %one, %y[%c0] : {words(1)}
aie.objectfifo.release @down(Produce, 1)"""
    text = device(
        "%go = aie.lock(%core, 0)",
        packet_flow(1, "%above, Core : 0", "%core, TileControl : 0"),
        fifo("down", "core", "shim", 1),
        core("above", "\n".join([LONG_LOOP, *puts])),
        core("core", waiter),
        sequence(1, task("receive", "down", "out", 1, token=True), WAIT),
    )
    assert run(text).arguments[1] == 1


def test_a_core_reads_and_writes_streams():
    double = "%zero = arith.constant 0 : i32" + "".join(
        f"""
%x{n} = aie.get_stream(%zero : i32) : i32
%y{n} = arith.addi %x{n}, %x{n} : i32
aie.put_stream(%zero : i32, %y{n} : i32)"""
        for n in range(5)
    )
    text = device(
        "aie.flow(%shim, DMA : 0, %core, Core : 0)\naie.flow(%core, Core : 0, %shim, DMA : 0)",
        core("core", double),
        sequence(5, task("send", "(%shim, MM2S, 0)", "in", 5), task("receive", RECEIVE, "out", 5, token=True), WAIT),
    )
    assert run(text, counting(5)).arguments[1].tolist() == (2 * counting(5)).tolist()


def cascade(flow):
    put = """%v = arith.constant dense<3> : vector<16xi32>
%c9 = arith.constant 9 : index
scf.for %n = %c0 to %c9 step %c1 {
  aie.put_cascade(%v : vector<16xi32>)
}"""
    get = f"""%c9 = arith.constant 9 : index
scf.for %n = %c0 to %c9 step %c1 {{
{acquire("y", "down", "Produce", 16)}
  %v = aie.get_cascade() : vector<16xi32>
  vector.store %v, %y[%c0] : {words(16)}, vector<16xi32>
  aie.objectfifo.release @down(Produce, 1)
}}"""
    receive = sequence(144, task("receive", "down", "out", 144, token=True), WAIT)
    return device(
        "%west = aie.tile(0, 4)\n%east = aie.tile(1, 4)",
        flow,
        fifo("down", "east", "shim", 16),
        core("west", put),
        core("east", get),
        receive,
    )


@pytest.mark.parametrize("via", ["txn", "cert", "ctrlpkt"])
def test_a_cascade_joins_neighbours(via):
    assert run(cascade("aie.cascade_flow(%west, %east)"), via=via).arguments[1].tolist() == [3] * 144


def test_a_cascade_that_was_not_configured_is_explained():
    assert "waits for a value on the cascade from tile (1, 5), which runs no core" in str(failure(cascade("")))
