"""Loops, arithmetic, views and calls in runtime sequences."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import error_of, line_with
from support.sequences import HOST, SHIM, commands, copy, design, only, task, written_ids

import aiekit
from aiekit.commands import AddressPatch, CreateScratchpad, LoadPdi, UpdateFromScratchpad, Write
from aiekit.control.sequence.interpreter import Run

CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(5))


def offsets(stream):
    return [(patch.argument, patch.offset) for patch in only(AddressPatch, stream)]


def test_a_loop_carries_a_task_from_one_trip_to_the_next():
    body = f"""{CONSTANTS}{task("first")}
    %last = scf.for %i = %c1 to %c4 step %c1 iter_args(%previous = %first) -> (index) {{
      %at = affine.apply affine_map<(d) -> (d * 64)>(%i)
      {task("t", pattern="offset = %at len = 64")}
      aiex.dma_free_task(%previous)
      scf.yield %t : index
    }}
    aiex.dma_free_task(%last)"""
    stream = commands(design(body))
    assert written_ids(stream) == [0, 1, 0, 1]
    assert offsets(stream) == [(0, 256 * n) for n in range(4)]


def test_an_unsigned_loop_counts_past_the_sign_bit():
    bounds = "".join(f"%n{n} = arith.constant {n} : i8\n" for n in (1, 126, 130))
    body = f"""{bounds}scf.for %i = %n126 to %n130 step %n1 : i8 {{
      %at = arith.index_castui %i : i8 to index
      {task("t", pattern="offset = %at len = 1")}
    }} {{unsignedCmp}}"""
    assert offsets(commands(design(body))) == [(0, 4 * n) for n in range(126, 130)]


def test_branches_and_sizes_may_depend_on_a_counter():
    body = f"""{CONSTANTS}affine.for %i = 1 to 5 {{
      %odd = index.and %i, %c1
      %is_odd = arith.cmpi ne, %odd, %c0 : index
      scf.if %is_odd {{
        {task("t", pattern="offset = 0 len = %i")}
      }}
    }}"""
    assert [command.data[0] for command in commands(design(body))[::3]] == [1, 3]


OPERATIONS = {
    "addi": lambda a, b: a + b,
    "muli": lambda a, b: a * b,
    "divsi": lambda a, b: int(a / b),
    "floordivsi": lambda a, b: a // b,
    "remui": lambda a, b: a % 2**32 % (b % 2**32),
    "maxui": lambda a, b: max(a % 2**32, b % 2**32),
}
WORDS = st.integers(-(2**31), 2**31 - 1)


@given(st.sampled_from(sorted(OPERATIONS)), WORDS, WORDS.filter(bool))
def test_arithmetic_wraps_at_its_type_s_width(name, a, b):
    body = f"""%x = arith.constant {a} : i32
    %y = arith.constant {b} : i32
    %z = arith.{name} %x, %y : i32
    aiex.npu.write32(%x, %z) : i32, i32"""
    assert commands(design(body)) == [Write(a % 2**32, OPERATIONS[name](a, b) % 2**32)]


def test_a_scalar_argument_is_refused_only_where_it_is_used():
    arguments = f"%n : i32, %a : {HOST}"
    assert offsets(commands(design(task("t"), arguments))) == [(1, 0)]
    text = design(task("t", pattern="offset = 0 len = %n"), arguments)
    error = error_of(commands, text)
    assert "argument 0" in error.message
    assert error.location.line == line_with(text, "len = %n")


def part(name, whole, start):
    strided = f"memref<64xi32, strided<[1], offset: {start}>>"
    return f"""%{name}_view = memref.subview {whole}[{start}] [64] [1] : {HOST} to {strided}
    %{name} = memref.reinterpret_cast %{name}_view to offset: [0], sizes: [64], strides: [1]
      : {strided} to memref<64xi32>
    """


def test_a_view_keeps_its_offset_through_a_cast_to_a_plain_type():
    body = part("p", "%b", 100) + copy(offset=2, sizes=(1, 1, 1, 8), buffer="%p", type="memref<64xi32>")
    assert offsets(commands(design(body))) == [(1, 408)]


def test_a_view_with_gaps_is_refused():
    view = "memref<4x2xi32, strided<[8, 1]>>"
    body = f"%v = memref.subview %a[0, 0] [4, 2] [1, 1] : memref<8x8xi32> to {view}\n" + copy(buffer="%v", type=view)
    assert "not contiguous" in error_of(commands, design(body, "%a : memref<8x8xi32>")).message


def model(callee, *layers):
    """Each layer configures @layer and runs its sequence on parts of the two arguments, swapped."""
    body = "".join(
        f"aiex.configure @layer {{\n{part('x', '%b', start)}{part('y', '%a', 2 * start)}"
        "aiex.run @work(%x, %y) : (memref<64xi32>, memref<64xi32>)\n}\n"
        for start in layers
    )
    return f"""aie.device(npu2) {{ aie.runtime_sequence(%a : {HOST}, %b : {HOST}) {{\n{body}}} }}
    aie.device(npu2) @layer {{ {SHIM}
      aie.runtime_sequence @work(%x : memref<64xi32>, %y : memref<64xi32>) {{\n{callee}\n}}
    }}"""


SEND = task("t", pattern="offset = 1 len = 8", buffer="%x : memref<64xi32>")
PATCH = "%plus = arith.constant 12 : i32\naiex.npu.address_patch(%plus : i32) {addr = 64 : ui32, arg_idx = 1 : i32}\n"
CALLEE = SEND + PATCH + "aiex.dma_free_task(%t)"


def test_a_call_loads_its_device_and_points_patches_at_the_caller_s_buffers():
    stream = commands(model(CALLEE, 10, 20))
    assert only(LoadPdi, stream) == [LoadPdi(2, "layer")] * 2
    assert offsets(stream) == [(1, 44), (0, 92), (1, 84), (0, 172)]


@pytest.mark.parametrize("callee", [CALLEE, SEND, "aiex.npu.load_pdi {device_ref = @layer}\n" + CALLEE])
def test_reusing_a_callee_s_commands_changes_nothing(callee, monkeypatch):
    text = model(callee, 10, 20, 30)
    reused = commands(text)
    monkeypatch.setattr(Run, "REUSES_CALLS", False)
    assert commands(text) == reused


def test_a_load_takes_back_ids_that_were_never_freed():
    assert written_ids(commands(model(SEND, *range(18)))) == [*range(16), 0, 1]


def calling(count, calls, last=""):
    devices = [f"aiex.configure @d{n + 1} {{\naiex.run @sequence() : ()\n}}\n" * calls for n in range(count)] + [last]
    return "".join(
        f"aie.device(npu2) @d{n} {{ aie.runtime_sequence() {{\n{body}}} }}\n" for n, body in enumerate(devices)
    )


def loops(*trips):
    opening = "".join(
        f"%n{n} = arith.constant {count} : index\nscf.for %i{n} = %c0 to %n{n} step %c1 {{\n"
        for n, count in enumerate(trips)
    )
    return design(CONSTANTS + opening + copy() + "}\n" * len(trips))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (calling(2, 1, "aiex.configure @d1 {\naiex.run @sequence() : ()\n}\n"), "never ends"),
        (calling(40, 1), "32 deep"),
        (calling(30, 2), "5,000,000 operations"),
        (loops(2**62), "5,000,000 operations"),
        (loops(1000, 1000, 1000), "5,000,000 operations"),
    ],
    ids=["cycle", "depth", "doubling", "long", "nested"],
)
def test_a_sequence_past_a_limit_is_refused_before_it_is_run(text, words):
    assert words in error_of(commands, text).message


PARAMETERS = f"""aiex.scratchpad_parameter @gain : bf16
aiex.scratchpad_parameter @start : i32
aie.device(npu2) {{ {SHIM}
  %tile = aie.tile(0, 2)
  %kept = aie.buffer(%tile) : memref<bf16>
  aie.core(%tile) {{
    %gain = aiex.read_scratchpad_parameter @gain : bf16
    memref.store %gain, %kept[] : memref<bf16>
    aie.end
  }}
  aie.runtime_sequence(%a : {HOST}) {{
    aiex.npu.load_pdi {{device_ref = @main}}
    {copy(extra=", offset_parameter = @start")}
  }}
}}"""


def test_parameters_reach_cores_after_the_load_and_descriptors_after_their_patch():
    create, load, zero, update, release, _, patch, shift, _ = aiekit.compile(PARAMETERS).commands()
    assert (create, load) == (CreateScratchpad(8), LoadPdi(1, "main"))
    assert (zero.value, update, release.value) == (0, UpdateFromScratchpad(zero.address, 0, 1, 0), 1)
    assert shift == UpdateFromScratchpad(patch.address, 1, 0, 4)


def test_a_parameter_has_one_kind():
    text = PARAMETERS.replace("@gain : bf16\n    memref.store %gain, %kept[] : memref<bf16>", "@start : i32")
    assert "both" in error_of(aiekit.compile, text).message


def test_a_load_by_its_older_attribute_names_the_device_and_keeps_its_id():
    text = design("aiex.npu.load_pdi {ref = @other}") + "aie.device(npu2) @other {\n}"
    assert commands(text) == [LoadPdi(0, "other")]
