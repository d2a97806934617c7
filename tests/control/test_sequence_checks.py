"""Descriptor ids, queue depth, and the races that are warned of."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import device_text, error_of, line_with
from support.sequences import DOWN_QUEUE, UP_QUEUE, commands, copy, design, only, task, warnings, written_ids

import aiekit
from aiekit.commands import MaskPoll, Write

WAIT = "aiex.npu.dma_wait {symbol = @down}\n"
TOKEN = "issue_token = true"


def test_a_fifth_unfinished_task_waits_for_room_in_the_queue():
    stream = only(MaskPoll | Write, commands(design("".join(copy(id=n) for n in range(6)))))
    assert [type(command) for command in stream] == [Write] * 4 + [MaskPoll, Write] * 2
    assert stream[4] == MaskPoll(0x1D228, 0, 0x400000)


def test_awaiting_or_freeing_a_task_counts_it_and_those_before_it_as_finished():
    first = "".join(task(f"t{n}", attributes=TOKEN * (n == 3)) for n in range(4))
    later = "".join(task(f"u{n}") for n in range(4))
    for finish, polls in (("", 4), ("aiex.dma_await_task(%t3)\n", 0), ("aiex.dma_free_task(%t1)\n", 2)):
        assert len(only(MaskPoll, commands(design(first + finish + later)))) == polls


def test_reusing_an_id_counts_its_task_as_finished():
    body = (copy(id=1) + copy("down") + WAIT) * 8
    assert not only(MaskPoll, commands(design(body)))
    assert not warnings(design(body))


@pytest.mark.parametrize(
    "drain",
    [
        copy("down", 1, (400, 1, 2, 4), (10, 0, 5, 1)),
        task("d", "down", attributes=f"{TOKEN}, repeat_count = 1999 : i32"),
    ],
)
def test_the_surplus_pushes_of_a_split_transfer_wait_for_the_transfers_after_it(drain):
    text = design(drain + copy(id=15) + WAIT)
    queues = [write.address for write in only(Write, commands(text))]
    assert queues[:7] == [DOWN_QUEUE] * 5 + [UP_QUEUE, DOWN_QUEUE]
    assert not warnings(text)
    assert not warnings(design(drain + WAIT + copy(id=15)))

    text = design(drain + copy("down", id=14) + copy(id=15) + WAIT + WAIT)
    (warning,) = warnings(text)
    assert "more pushes than @down holds" in warning.message
    assert warning.notes[0].location.line == line_with(text, "id = 15")


def test_a_task_that_is_started_after_a_load_has_lost_its_descriptors():
    load = "aiex.npu.load_pdi {id = 1 : i32}\n"
    (warning,) = warnings(design(task("t", start=False) + load + "aiex.dma_start_task(%t)"))
    assert "configure it after the load" in warning.message
    assert not warnings(design(load + task("t")))


def test_a_push_that_is_spelled_out_is_left_alone_but_counted():
    raw = f"%queue = arith.constant {UP_QUEUE} : i32\n%head = arith.constant 9 : i32\n"
    raw += "aiex.npu.write32(%queue, %head) : i32, i32\n" * 5
    assert not only(MaskPoll, commands(design(raw)))
    assert only(MaskPoll, commands(design(raw + copy())))


@given(st.lists(st.integers(0, 20), max_size=40))
def test_a_task_gets_the_lowest_id_that_no_other_holds(choices):
    body, live, expected = "", {}, []
    for number, choice in enumerate(choices):
        if choice < len(live) or len(live) == 16:
            name = sorted(live)[choice % len(live)]
            body += f"aiex.dma_free_task(%{name})\n"
            del live[name]
        else:
            live[f"t{number}"] = min(set(range(16)) - set(live.values()))
            expected.append(live[f"t{number}"])
            body += task(f"t{number}", start=False)
    assert written_ids(commands(design(body))) == expected


def test_freeing_an_awaited_task_does_not_take_its_id_from_the_next_holder():
    body = (
        task("s", attributes=TOKEN) + "aiex.dma_await_task(%s)\n" + task("t") + "aiex.dma_free_task(%s)\n" + task("u")
    )
    assert written_ids(commands(design(body))) == [0, 0, 1]


def test_a_task_avoids_the_id_of_a_transfer_that_is_still_running():
    assert written_ids(commands(design(copy(id=0) + task("t")))) == [0, 1]


def test_running_out_of_ids_lists_their_holders():
    text = design("".join(task(f"t{n}", start=False) for n in range(17)))
    error = error_of(commands, text)
    assert error.location.line == line_with(text, "%t16 =")
    assert [note.location.line for note in error.notes] == [line_with(text, f"%t{n} =") for n in range(16)]


def test_misuses_of_a_task_are_errors():
    free, start, wait = (f"aiex.dma_{verb}_task(%t)\n" for verb in ("free", "start", "await"))
    for body, words in (
        (task("t") + wait, "issues no token"),
        (task("t", attributes=TOKEN) + wait + wait, "wait for ever"),
        (task("t") + free + free, "freed twice"),
        (task("t") + free + task("u") + start, "since been rewritten"),
        (task("t") + free + copy(id=0) + start, "since been rewritten"),
    ):
        assert words in error_of(commands, design(body)).message


def test_one_wait_for_two_tokens_leaves_a_rewrite_and_the_end_uncovered():
    drains = copy("down", 1) + copy("down", 2)
    text = design(drains + WAIT + copy("down", 2, offset=128) + WAIT)
    rewrite, end = warnings(text)
    assert "descriptor 2" in rewrite.message
    assert "outstanding" in end.message
    assert rewrite.location.line == end.location.line == line_with(text, "128]")
    assert not warnings(design(drains + WAIT * 2 + copy("down", 2) + WAIT))


def test_a_wait_that_no_token_answers_is_warned_of():
    (warning,) = warnings(design(copy() + "aiex.npu.dma_wait {symbol = @up}"))
    assert "issue_token" in warning.message


def test_warnings_are_limited():
    assert len(warnings(design(copy() * 100))) == 21


def fifo_warnings(*lengths):
    sends = "".join(copy("inward", n, (1, 1, 1, length)) for n, length in enumerate(lengths))
    text = device_text(f"""%shim = aie.tile(0, 0)
    %core = aie.tile(0, 2)
    aie.objectfifo @inward(%shim, {{%core}}, 2 : i32) : !aie.objectfifo<memref<24xi32>>
    aie.runtime_sequence(%a : memref<4096xi32>) {{
    {sends}
    }}""")
    with aiekit.collect_warnings() as found:
        aiekit.compile(text).insts()
    return [warning.message for warning in found]


def test_transfers_that_end_inside_an_object_are_warned_of():
    (message,) = fifo_warnings(30, 30)
    assert all(part in message for part in ("@inward", "60 elements", "hold 24"))
    assert not fifo_warnings(30, 18)
