"""Loading one device after another, resetting cores, and values that the host supplies."""

import numpy as np
import pytest
from sim.designs import (
    add,
    adder,
    build,
    core,
    counting,
    device,
    failure,
    fifo,
    run,
    send_and_receive,
    sequence,
    words,
    worker,
)
from support import error_of, line_with

import aiekit

ROUTES = ["txn", "cert", "ctrlpkt"]


def load_and_run(name, arguments):
    return f"aiex.configure @{name} {{\naiex.run @sequence({arguments}) : ({words(32)}, {words(32)})\n}}"


def model(*stages, sent=None):
    """Each stage loads a device and runs it from one argument into the other."""
    steps = map(load_and_run, stages, ["%in, %out", "%out, %in"] * 3)
    ones = device(adder(amount=1), send_and_receive(32), symbol="ones")
    tens = device(adder(amount=10), send_and_receive(32, sent), symbol="tens").replace("@up", "@tens_up")
    return f"module {{\naie.device(npu2) {{\n{sequence(32, *steps)}\n}}\n{ones}{tens}}}"


@pytest.mark.parametrize("via", ROUTES)
def test_configurations_that_differ_only_in_their_programs_stay_apart(via):
    result = run(model("ones", "tens", "tens", "ones", "tens"), counting(32), via=via)
    assert result.arguments[1].tolist() == (counting(32) + 32).tolist()
    assert result.devices == ["main", "ones", "tens"]
    sent = {entry.name: entry.bytes for entry in result.traffic if entry.tile == (0, 0)}
    assert sent == {"@up": 2 * 128, "@tens_up": 3 * 128, "@down": 5 * 128}


@pytest.mark.parametrize("option", ["expand_load_pdis", "load_pdi_to_ctrl_pkt"])
def test_loads_that_the_sequence_itself_carries_out(option):
    result = aiekit.simulate(build(model("ones", "tens", "ones"), **{option: True}), counting(32))
    assert result.arguments[1].tolist() == (counting(32) + 12).tolist()


def loaded_by_packets(*parts):
    step = load_and_run("work", "%in, %out")
    text = f"aie.device(npu2) {{\n{sequence(32, step)}\n}}\naie.device(npu2) @work {{\n" + "\n".join(parts) + "\n}"
    return build(text, load_pdi_to_ctrl_pkt=True)


def tiles(**places):
    return "\n".join(f"%{name} = aie.tile{place}" for name, place in places.items())


@pytest.mark.parametrize("place", [(1, 2), (1, 5), (4, 3)])
def test_routes_keep_to_the_switches_that_control_packets_can_set(place):
    built = loaded_by_packets(
        tiles(shim=(0, 0), memory=(2, 1), core=place),
        fifo("up", "shim", "memory", 16),
        fifo("on", "memory", "core", 16),
        "aie.objectfifo.link [@up] -> [@on]([] [])",
        fifo("down", "core", "shim", 16),
        worker("core", "on", "down", 16, add(1, 16)),
        send_and_receive(32),
    )
    assert aiekit.simulate(built, counting(32)).arguments[1].tolist() == (counting(32) + 1).tolist()


def test_flows_that_need_more_room_than_control_packets_reach_say_how_to_get_it():
    flows = [f"aie.flow(%west, DMA : {n}, %east, DMA : {n})" for n in range(3)]
    flows += [f"aie.flow(%core, DMA : {n}, %east, DMA : {n + 3})" for n in range(2)]
    parts = [tiles(west=(0, 1), core=(0, 2), east=(1, 1)), *flows, sequence(32)]
    assert "empty aie.switchbox" in error_of(loaded_by_packets, *parts).notes[-1].message
    assert loaded_by_packets(tiles(more=(1, 2)), "aie.switchbox(%more) {}", *parts).insts()


@pytest.mark.parametrize("via", ROUTES)
def test_a_hang_is_told_in_the_names_and_lines_of_the_loaded_device(via):
    text = model("ones", "tens", sent=16)
    starved = failure(text, via=via).result.deadlock.chain[-1]
    assert starved.stream == "@tens_up"
    assert starved.location.line == line_with(text, "for @tens_up") + 4


COUNTER = f'%count = aie.buffer(%core) {{sym_name = "count"}} : {words(1)}'
COUNT = f"""%old = memref.load %count[%c0] : {words(1)}
%new = arith.addi %old, %one : i32
memref.store %new, %count[%c0] : {words(1)}"""


@pytest.mark.parametrize("via", ROUTES)
def test_a_core_that_has_ended_runs_again_after_a_reset_and_an_enable(via):
    enable = """%control = arith.constant 0x32000 : i32
%bit = arith.constant 1 : i32
aiex.npu.maskwrite32(%control, %bit, %bit) {column = 0 : i32, row = 2 : i32} : i32, i32, i32"""

    def count(*steps):
        return run(device(COUNTER, core("core", COUNT), sequence(1, *steps)), via=via).buffer("count")[0]

    assert (count("aiex.core_reset(%core)"), count(enable), count("aiex.core_reset(%core)", enable)) == (1, 1, 2)


def test_a_design_with_no_sequence_runs_its_cores():
    assert run(device(COUNTER, core("core", COUNT))).buffer("count") == 1


@pytest.mark.parametrize("via", ROUTES)
def test_preloaded_tables_arrive_whole(via):
    table = np.random.default_rng(0).integers(0, 1 << 31, 5000, np.int32)
    text = device(
        f'%t = aie.buffer(%memory) {{sym_name = "t"}} : {words(5000)} = dense<"0x{table.tobytes().hex()}">', sequence(1)
    )
    assert run(text, via=via).buffer("t").tolist() == table.tolist()


def with_parameters():
    body = f"%amount = aiex.read_scratchpad_parameter @amount : i32\nmemref.store %amount, %y[%c0] : {words(16)}"
    body += f"\n%first = memref.load %x[%c0] : {words(16)}\nmemref.store %first, %y[%c1] : {words(16)}"
    text = device(adder(body=body), send_and_receive(32, 16, 16))
    text = text.replace(
        "%in : memref<32xi32> offset = 0 len = 16 )",
        "%in : memref<32xi32> offset = 0 len = 16) {offset_parameter = @skip}",
    )
    return f"module {{\naiex.scratchpad_parameter @amount : i32\naiex.scratchpad_parameter @skip : i32\n{text}}}"


def test_scratchpad_parameters_reach_cores_and_descriptors():
    result = run(with_parameters(), counting(32), parameters={"amount": 77, "skip": 5})
    assert result.arguments[1][:2].tolist() == [77, 6]


def test_a_word_of_the_scratchpad_that_has_no_name_is_given_by_its_number():
    create = "aiex.npu.create_scratchpad {size = 8 : ui32}"
    update = "aiex.npu.update_from_scratchpad {state_table_idx = 1 : ui8, buffer = @pair, address = 0 : ui32}"
    text = device(f'%pair = aie.buffer(%core) {{sym_name = "pair"}} : {words(2)}', sequence(1, create, update))
    assert run(text, parameters={"1": 168}).buffer("pair").tolist() == [168, 0]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"other": 1}, "it has amount, skip"),
        ({"amount": 1 << 30}, "do not fit the 30"),
        ({"1": -1}, "holds 32 bits"),
        ({"skip": 0.5}, "cannot hold 0.5"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    assert message in error_of(run, with_parameters(), parameters=parameters).message
