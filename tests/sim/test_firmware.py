"""CERT programs written by hand: jobs, barriers, registers, sections and several controllers."""

import pytest
from sim.designs import build, device, sequence, words
from support import cli

import aiekit

CELL = 0x201000  # of tile (0, 2)
DESIGN = device(f'%cells = aie.buffer(%core) {{sym_name = "cells", address = 4096 : i32}} : {words(4)}', sequence(1))


@pytest.fixture
def cells(tmp_path):
    def run(*code):
        (tmp_path / "in.asm").write_text("\n".join([*code, "EOF", ""]))
        outcome = cli("asm", "-t", "aie2ps", "-c", tmp_path / "in.asm", "-o", tmp_path / "out.elf")
        assert outcome.status == 0, outcome.stderr
        return aiekit.simulate(build(DESIGN), via="cert", cert_elf=tmp_path / "out.elf").buffer("cells").tolist()

    return run


def job(number, *lines, opener="START_JOB"):
    return "\n".join([f"{opener} {number}", *lines, "END_JOB"])


def write(cell, value):
    return f"WRITE_32 {CELL + 4 * cell:#x}, {value}"


def test_a_job_keeps_the_controller_until_it_yields_or_blocks(cells):
    first = job(0, write(0, 1), "YIELD", write(1, 1), f"POLL_32 {CELL + 12:#x}, 9", write(2, 1))
    second = job(1, write(0, 2), write(1, 2), "YIELD", write(2, 2), write(3, 9))
    assert cells(first, second) == [2, 1, 1, 9]


def test_a_local_barrier_holds_a_job_until_its_partner_comes(cells):
    assert cells(job(0, "LOCAL_BARRIER $lb0, 2", write(0, 1)), job(1, write(0, 2), "LOCAL_BARRIER $lb0, 2"))[0] == 1


def test_a_deferred_job_runs_after_its_launcher(cells):
    assert cells(job(0, "LAUNCH_JOB 1", write(0, 1)), job(1, write(0, 2), opener="START_JOB_DEFERRED"))[0] == 2


def test_the_first_registers_are_a_jobs_own_and_the_rest_are_shared(cells):
    first = job(0, write(0, 40), f"READ_32 $r8, {CELL:#x}", "ADD $r8, 2", "MOV $r0, 7")
    second = job(1, f"WRITE_32_D 2, {CELL + 4:#x}, 8", "ADD $r0, 1", f"WRITE_32_D 2, {CELL + 8:#x}, 0")
    assert cells(first, second)[:3] == [40, 42, 1]


def test_controllers_meet_at_a_remote_barrier(cells):
    first = job(0, "REMOTE_BARRIER $rb0, 3", write(0, 1))
    second = job(0, "YIELD", "YIELD", write(0, 2), write(1, 2), "REMOTE_BARRIER $rb0, 3")
    assert cells(first, "EOF", ".attach_to_group 1", second)[:2] == [1, 2]


def test_a_barrier_that_is_never_met_is_explained(cells):
    with pytest.raises(
        aiekit.SimulationError, match="job 4 of controller 0 waits at local barrier 1, which only 1 of 2"
    ):
        cells(job(4, "LOCAL_BARRIER $lb1, 2"))


def test_a_page_cannot_wait_for_a_later_one(cells):
    with pytest.raises(aiekit.SimulationError, match=r"deadlock: .* offset 0x1000 of tile \(0, 2\)"):
        cells(job(0, f"POLL_32 {CELL:#x}, 1"), ".eop", job(1, write(0, 1)))


def test_a_load_of_the_last_id_is_skipped(cells):
    count = job(0, f"READ_32 $r0, {CELL:#x}", "ADD $r0, 1", f"WRITE_32_D 2, {CELL:#x}, 0")
    loads = [job(n, f"LOAD_PDI {number}, @count") + "\n.eop" for n, number in enumerate([1, 1, 2, 1])]
    assert cells(*loads, "count:", count, "EOF", ".endl count")[0] == 3


def test_a_lock_is_released_and_acquired_through_its_request_addresses(cells):
    release_two, take_one, value = 0x240008, 0x240000 + 0x200 + 4 * 0x7F, 0x21F000
    program = job(
        0, f"REL_ACQ_SYNC {release_two:#x}, {take_one:#x}", f"READ_32 $r0, {value:#x}", f"WRITE_32_D 2, {CELL:#x}, 0"
    )
    assert cells(program)[0] == 1


def test_a_write_outside_the_array_gives_its_place_in_the_elf(cells):
    with pytest.raises(aiekit.SimulationError, match=r"page 0: byte 0x18: error: npu2 has no tile \(9, 0\)"):
        cells(job(0, "WRITE_32 0x12000000, 1"))
