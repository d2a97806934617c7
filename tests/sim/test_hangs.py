"""What a run says when it cannot end."""

import numpy as np
import pytest
from sim.designs import (
    LONG_LOOP,
    acquire,
    add,
    adder,
    build,
    core,
    counting,
    device,
    engine,
    failure,
    fifo,
    loopback,
    run,
    send_and_receive,
    sequence,
    task,
    words,
)
from support import line_with

import aiekit
from aiekit.commands import MaskPoll
from aiekit.formats import transaction

ROUTES = ["txn", "cert", "ctrlpkt"]
WAIT = "aiex.dma_await_task(%receive)"


@pytest.mark.parametrize("via", ROUTES)
def test_a_transfer_that_ends_inside_an_object_starves_the_fifo(via):
    text, source, out = device(loopback(24), send_and_receive(60)), counting(60), np.zeros(60, np.int32)
    error = failure(text, source, out, via=via)
    assert out.tolist() == [*source[:48], *[0] * 12]
    assert error.diagnostics[0].location.line == line_with(text, WAIT)
    chain = error.result.deadlock.chain
    assert [(wait.stream, wait.tile) for wait in chain[1:]] == [
        ("@down", (0, 0)),
        ("@down", (0, 1)),
        ("@up", (0, 1)),
        ("@up", (0, 0)),
    ]
    assert "48 of the 96 bytes" in chain[3].reason
    assert chain[3].location.line == line_with(text, "aie.objectfifo @up")
    assert chain[4].location.line == line_with(text, "start_task(%send)")
    assert not error.result.deadlock.cycle
    assert "the starved end is @up's MM2S 0 on tile (0, 0)" in str(error)


def test_two_cores_that_wait_for_each_other_are_a_cycle():
    locks = '%ping = aie.lock(%core) {sym_name = "ping"}\n%pong = aie.lock(%core) {sym_name = "pong"}'
    lower = """aie.use_lock(%ping, AcquireGreaterEqual, 1)
aie.use_lock(%pong, Release, 1)
%view = aie.objectfifo.acquire @down(Produce, 1) : !aie.objectfifosubview<memref<4xi32>>
aie.objectfifo.release @down(Produce, 1)"""
    upper = "aie.use_lock(%pong, AcquireGreaterEqual, 1)\naie.use_lock(%ping, Release, 1)"
    receive = sequence(4, task("receive", "down", "out", 4, token=True), WAIT)
    text = device(locks, fifo("down", "core", "shim", 4), core("core", lower), core("above", upper), receive)
    error = failure(text)
    first, second = error.result.deadlock.cycle
    assert (first.actor, first.on, second.on) == ("core (0, 2)", ("core (0, 3)",), ("core (0, 2)",))
    assert first.reason == "waits for core (0, 3) to release a lock (lock ping is 0, and it needs at least 1)"
    assert second.location.line == line_with(text, "%pong, AcquireGreaterEqual")


def test_two_cores_that_only_take_a_lock_do_not_wait_for_each_other():
    take = "aie.use_lock(%token, AcquireGreaterEqual, 1)"
    fill = f"{take}\n{acquire('y', 'down', 'Produce', 4)}\naie.objectfifo.release @down(Produce, 1)"
    receive = sequence(4, task("receive", "down", "out", 4, token=True), WAIT)
    cores = core("core", fill), core("above", take)
    deadlock = failure(
        device("%token = aie.lock(%core)", fifo("down", "core", "shim", 4), *cores, receive)
    ).result.deadlock
    assert not deadlock.cycle
    assert deadlock.chain[-1].reason.endswith("but nothing else in the array releases it")


def with_a_poll(body, address, value, mask):
    constants = [f"%{name} = arith.constant {n} : i32" for name, n in zip("avm", (address, value, mask))]
    poll = sequence(1, *constants, "aiex.npu.maskpoll(%a, %v, %m) : i32, i32, i32")
    return device("%first = aie.lock(%core, 0)\n%second = aie.lock(%core, 1)", core("core", body), poll)


@pytest.mark.parametrize("via", ROUTES)
def test_a_poll_that_asks_for_a_lock_takes_it_once(via):
    take_one_of_the_first = 0x240000 + 0x200 + 4 * 0x7F
    run(with_a_poll(f"{LONG_LOOP}\naie.use_lock(%first, Release, 1)", take_one_of_the_first, 1, 1), via=via)


@pytest.mark.parametrize(("address", "value"), [(0x21F000, 1), (0x232004, 1 << 20)], ids=["lock", "core done"])
def test_a_poll_is_followed_to_the_core_that_could_end_it(address, value):
    body = "aie.use_lock(%second, AcquireGreaterEqual, 1)\naie.use_lock(%first, Release, 1)"
    chain = failure(with_a_poll(body, address, value, value)).result.deadlock.chain
    assert [wait.actor for wait in chain] == ["the sequence", "core (0, 2)"]


def test_a_core_that_ends_too_soon_is_the_starved_end():
    text = device(adder(), send_and_receive(64)).replace("to %forever", "to %c1")
    last = failure(text).result.deadlock.chain[-1]
    assert (last.kind, last.reason) == ("core", "has reached the end of its program")


@pytest.mark.parametrize(("control", "starved"), [(0x1DE00, "S2MM"), (0x1DE10, "MM2S")])
def test_a_channel_that_was_reset_while_it_waited_is_the_starved_end(control, starved):
    reset = f"""%control = arith.constant {0x200000 + control} : i32
%reset = arith.constant 2 : i32
aiex.npu.write32(%control, %reset) : i32, i32
"""
    text = device(adder(), send_and_receive(16).replace("%receive = ", reset + "%receive = "))
    last = failure(text).result.deadlock.chain[-1]
    assert last.actor.endswith(f"{starved} 0 on tile (0, 2)")
    assert last.reason.startswith("lost its task to a reset")


def test_a_wait_for_a_task_that_asked_for_no_token():
    text = device(adder(), send_and_receive(16)).replace(WAIT, "aiex.npu.dma_wait {symbol = @up}")
    assert "whose last task did not ask for one" in str(failure(text))


def slow_core_and_many_pushes():
    slow = f"%many = arith.constant 3000 : index\nscf.for %again = %c0 to %many step %c1 {{\n{add(1, 64)}\n}}"
    sends = [task(f"send{n}", "up", "in", 896, 64, 64 * n) for n in range(14)]
    return device(adder(64, body=slow), sequence(896, task("receive", "down", "out", 896, token=True), *sends, WAIT))


@pytest.mark.parametrize("via", ROUTES)
def test_the_compilers_polls_keep_a_queue_from_overflowing(via):
    assert (
        run(slow_core_and_many_pushes(), counting(896), via=via).arguments[1].tolist() == (counting(896) + 1).tolist()
    )


def test_without_them_a_push_is_dropped():
    text = slow_core_and_many_pushes()
    hardware, commands, _ = transaction.decode(build(text).insts())
    bare = transaction.encode([command for command in commands if not isinstance(command, MaskPoll)], hardware)
    assert "this task is dropped: the queue of @up's MM2S 0 on tile (0, 0) overflows" in str(failure(text, insts=bare))


@pytest.mark.parametrize("via", ROUTES)
def test_a_transfer_that_can_never_finish_is_explained_at_the_end(via):
    text = device(adder(), sequence(64, task("receive", "down", "out", 64), task("send", "up", "in", 64, 32)))
    error = failure(text, via=via)
    assert "the sequence ends with a transfer unfinished" in error.diagnostics[0].message
    assert error.diagnostics[0].location.line == line_with(text, "start_task(%receive)")
    assert "it has 128 of the 256 bytes" in str(error)


def test_a_transfer_that_finishes_only_after_the_end_is_a_warning():
    text = device(adder(), sequence(64, task("receive", "down", "out", 64), task("send", "up", "in", 64)))
    with aiekit.collect_warnings() as warnings:
        run(text)
    assert any("before @down's S2MM 0 on tile (0, 0) has finished" in warning.message for warning in warnings)


DRAIN = acquire("x", "up", "Consume", 16) + "\naie.objectfifo.release @up(Consume, 1)"
SPIN = f"""scf.while : () -> () {{
  %flag = memref.load %x[%c0] : {words(16)}
  %low = arith.cmpi ne, %flag, %one : i32
  scf.condition(%low)
}} do {{
  scf.yield
}}"""


def test_a_core_that_loops_for_ever_reaches_the_step_limit():
    text = device(adder(body=SPIN), send_and_receive(16))
    error = failure(text, step_limit=1_000_000).diagnostics[0]
    assert error.message == "core (0, 2) loops without ever waiting, and has reached the step limit of 1000000"
    assert line_with(text, "scf.while") <= error.location.line <= line_with(text, "scf.yield")


def test_one_long_transfer_that_keeps_moving_does_not():
    result = run(device(adder(), send_and_receive(16_000)), counting(16_000), step_limit=2_000_000)
    assert np.array_equal(result.arguments[1], counting(16_000) + 1)


def test_but_a_host_transfer_that_loops_does():
    endless = task("send", "up", "in", 16).replace("aie.end", "aie.next_bd ^again").replace("{\n", "{\n^again:\n", 1)
    drain = core("core", f"scf.for %n = %c0 to %forever step %c1 {{\n{DRAIN}\n}}")
    text = device(fifo("up", "shim", "core", 16), drain, sequence(16, endless, "aiex.npu.dma_wait {symbol = @up}"))
    assert "the array keeps moving" in str(failure(text, step_limit=2_000_000))


def perpetual_motion():
    """A DMA that sends to itself without end."""
    ball = f"(%ball : {words(4)})"
    dma = engine("above", ("MM2S", ball), ("S2MM", ball), loop=True)
    return f"%ball = aie.buffer(%above) : {words(4)}\naie.flow(%above, DMA : 0, %above, DMA : 0)\n{dma}"


def test_a_part_that_never_rests_does_not_stop_the_others():
    result = run(device(adder(), perpetual_motion(), send_and_receive(64)), counting(64), step_limit=10_000_000)
    assert result.arguments[1].tolist() == (counting(64) + 1).tolist()


def test_nor_does_it_hide_their_deadlock():
    error = failure(device(adder(), perpetual_motion(), send_and_receive(64, sent=32)), step_limit=1_000_000)
    assert error.result.deadlock.chain[-1].stream == "@up"


def test_a_random_schedule_exposes_a_race_that_running_ahead_hides():
    """The sequence overwrites a word that the core sets when it starts, with nothing to order the two."""
    body = f"""memref.store %one, %cell[%c0] : {words(1)}"""
    write = """%zero = arith.constant 0 : i32
%two = arith.constant 2 : i32
aiex.npu.write32(%zero, %two) {buffer = @cell} : i32, i32"""
    built = build(
        device(f'%cell = aie.buffer(%core) {{sym_name = "cell"}} : {words(1)}', core("core", body), sequence(4, write))
    )

    def outcome(**options):
        return aiekit.simulate(built, **options).buffer("cell")[0]

    assert outcome() == 2
    outcomes = [outcome(schedule="random", seed=seed) for seed in range(12)]
    assert set(outcomes) == {1, 2}
    assert outcomes == [outcome(schedule="random", seed=seed) for seed in range(12)]
