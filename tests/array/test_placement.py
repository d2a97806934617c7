import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import device_text, error_of, line_with, lowered, opt

from aiekit.diagnostics import collect_warnings
from aiekit.dialects.aie.memory import LockOp
from aiekit.dialects.base import walk

KINDS = {"c": "CoreTile", "m": "MemTile", "s": "ShimNOCTile"}
ANNEAL = "placer=sa_placer sa-seed=7"
PLACERS = pytest.mark.parametrize("placer", ["placer=sequential_placer", ANNEAL])


def design(tiles, fifos="", extra="", device="npu1", elements=8):
    """`tiles` is like "c0 c1(2,?) m0", by initial; `fifos` is like "m0>c0,c1 c0>c1". A named lock marks each tile."""
    lines = []
    for name, place in re.findall(r"(\w+)(\(\S+\))?", tiles):
        lines.append(f"%{name} = aie.logical_tile<{KINDS[name[0]]}>{place or '(?, ?)'}")
        lines.append(f'aie.lock(%{name}) {{sym_name = "{name}_mark"}}')
    for index, fifo in enumerate(fifos.split()):
        producer, consumers = fifo.split(">")
        ends = f"%{producer}, {{%{consumers.replace(',', ', %')}}}"
        lines.append(f"aie.objectfifo @f{index}({ends}, 2 : i32) : !aie.objectfifo<memref<{elements}xi32>>")
    return device_text("\n".join([*lines, extra]), device)


def places(text, options="placer=sequential_placer"):
    marks = (op for op in walk(lowered(text, f"aie-place-tiles={options}")) if isinstance(op, LockOp))
    return {mark.text("sym_name").removesuffix("_mark"): mark.position for mark in marks}


def test_cores_fill_columns_around_the_pinned_ones():
    found = places(design("c0 c1 c2(0,3) c3(?,2) c4(2,?) c5"))
    assert found == {"c2": (0, 3), "c3": (0, 2), "c4": (2, 2), "c0": (0, 4), "c1": (0, 5), "c5": (1, 2)}


def test_cores_per_column_spreads_them():
    assert list(places(design("c0 c1 c2"), "cores-per-col=2").values()) == [(0, 2), (0, 3), (1, 2)]
    assert "has 4 cores" in error_of(places, design("c0"), "cores-per-col=5").message


@PLACERS
def test_a_tile_that_already_has_a_program_is_left_alone(placer):
    extra = "%t = aie.tile(0, 2)\naie.core(%t) { aie.end }\naie.core(%c0) { aie.end }"
    assert places(design("c0(?,2)", extra=extra, device="npu1_2col"), placer) == {"c0": (1, 2)}


def test_memory_and_shim_tiles_go_under_their_cores():
    found = places(design("s0 m0 c0(1,2) c1(3,2)", "s0>m0 m0>c0 m0>c1"))
    assert (found["m0"], found["s0"]) == ((2, 1), (2, 0))


def test_shims_share_a_tile_until_its_channels_run_out():
    text = design("s0 s1 s2 c0 c1", "s0>c0 s1>c0 s2>c1")
    assert [places(text)[name].col for name in ("s0", "s1", "s2")] == [0, 0, 1]
    assert [places(text, "merge-logical-tiles=false")[name].col for name in ("s0", "s1", "s2")] == [0, 1, 2]


def test_a_declared_shim_with_no_channels_left_is_passed_over():
    fifo = "aie.objectfifo @{}(%t, {{%c1}}, 2 : i32) : !aie.objectfifo<memref<8xi32>>"
    extra = "\n".join(["%t = aie.tile(0, 0)", fifo.format("a"), fifo.format("b")])
    assert places(design("s0 c0 c1", "s0>c0", extra))["s0"] == (1, 0)


def test_leaving_a_requested_column_is_reported():
    with collect_warnings() as warnings:
        assert places(design("s0(0,?) s1(0,?) c0 c1", "s0>c0 s0>c0 s1>c1"))["s1"] == (1, 0)
    assert "column 0" in warnings[0].message


@PLACERS
def test_a_cascade_runs_south_or_east(placer):
    found = places(design("c0(1,4) c1", extra="aie.cascade_flow(%c0, %c1)"), placer)
    assert found["c1"] in [(1, 3), (2, 4)]


@PLACERS
def test_a_core_lies_where_it_reaches_the_buffers_that_it_uses(placer):
    extra = """%b = aie.buffer(%c0) : memref<i32>
        aie.core(%c1) {
          %v = memref.load %b[] : memref<i32>
          aie.end
        }"""
    assert places(design("c0(2,3) c1", extra=extra), placer)["c1"] in [(2, 2), (2, 4), (3, 3)]


@PLACERS
def test_a_core_with_more_inputs_than_channels_gets_its_producers_as_neighbours(placer):
    found = places(design("c0 c1 c2 c3 c4", "c0>c4 c1>c4 c2>c4 c3>c4"), placer)
    col, row = found.pop("c4")
    assert len({(col, row - 1), (col, row + 1), (col - 1, row)} & set(found.values())) >= 2


def test_too_many_streams_for_a_core_are_listed():
    text = design("s0 s1 c0", "s0>c0 s0>c0 s1>c0")
    error = error_of(places, text)
    assert error.location.line == line_with(text, "%c0 =")
    assert [note.message for note in error.notes] == [f"@f{n} takes an S2MM channel" for n in range(3)]


@PLACERS
def test_too_many_cores_are_refused(placer):
    text = design("c0 c1 c2 c3 c4", device="npu1_1col")
    assert error_of(places, text, placer).location.line == line_with(text, "%c4 =")


def test_annealing_moves_a_cores_own_fifo_to_a_neighbour_when_memory_is_short():
    text = opt(design("c0", "c0>c0 c0>c0", elements=6000), f"aie-place-tiles={ANNEAL}")
    assert text.count("aie.objectfifo.allocate") == 1


def test_annealing_finds_a_place_where_the_first_choice_is_a_dead_end():
    text = design("c0 c1 c2(1,2)", extra="aie.cascade_flow(%c0, %c1)", device="npu1_2col")
    assert "no free core tile" in error_of(places, text).message
    first, second, _ = places(text, ANNEAL).values()
    assert second in [(first.col, first.row - 1), (first.col + 1, first.row)]


def test_annealing_repeats_with_its_seed_and_shortens_a_chain():
    text = design("c0 c1 c2 c3", "c0>c2 c2>c1 c1>c3")
    found = places(text, ANNEAL)
    assert found == places(text, ANNEAL)
    hops = [(found[a], found[b]) for a, b in (("c0", "c2"), ("c2", "c1"), ("c1", "c3"))]
    assert [abs(a.col - b.col) + abs(a.row - b.row) for a, b in hops] == [1, 1, 1]


@given(st.lists(st.integers(1, 4), min_size=1, max_size=6))
def test_pipelines_get_a_core_each_and_no_shim_is_oversubscribed(lengths):
    tiles, fifos = [], []
    for index, length in enumerate(lengths):
        stages = [f"s{index}", *(f"c{index}_{n}" for n in range(length))]
        tiles += stages
        fifos += (f"{a}>{b}" for a, b in zip(stages, stages[1:] + stages[:1]))
    found = places(design(" ".join(tiles), " ".join(fifos), device="npu2"))
    cores = [place for name, place in found.items() if name[0] == "c"]
    shims = [place for name, place in found.items() if name[0] == "s"]
    assert len(set(cores)) == sum(lengths)
    assert all(place.row >= 2 for place in cores)
    assert all(place.row == 0 and shims.count(place) <= 2 for place in shims)


def test_tiles_whose_flows_name_one_channel_are_not_merged():
    flows = "aie.flow(%s0, DMA : 0, %c0, DMA : 0)\naie.flow(%s1, DMA : {}, %c1, DMA : 0)"
    apart, merged = (places(design("s0 s1 c0 c1", extra=flows.format(channel))) for channel in (0, 1))
    assert (apart["s0"], apart["s1"], merged["s1"]) == ((0, 0), (1, 0), (0, 0))
    with collect_warnings() as warnings:
        places(design("s0(0,?) s1(0,?) c0 c1", extra=flows.format(0)))
    assert "already use a DMA channel" in warnings[0].message
