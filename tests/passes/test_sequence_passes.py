"""The named passes over runtime sequences lower them, step by step, to what the evaluator gives at once."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import error_of, lowered, opt
from support.sequences import HOST, SHIM, commands, copy, design, only, shim_words, task

from aiekit.commands import AddressPatch, LoadPdi, MaskPoll
from aiekit.control.npu_ops import commands_of
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import walk
from aiekit.dialects.scope import Scope

PASSES = (
    "aie-materialize-runtime-sequences",
    "aie-materialize-bd-chains",
    "aie-substitute-shim-dma-allocations",
    "aie-unroll-runtime-sequence-loops",
    "canonicalize",
    "aie-decompose-large-dma-bd",
    "aie-lower-dynamic-bd-pool",
    "aie-assign-runtime-sequence-bd-ids",
    "aie-dma-tasks-to-npu",
    "aie-resolve-address-patch-buffers",
    "aie-dma-to-npu",
)


def stepwise(text):
    sequence = next(op for op in walk(lowered(text, *PASSES)) if isinstance(op, RuntimeSequenceOp))
    return commands_of(sequence.block, Scope(sequence.parent_op()))


def assert_same(text):
    def plain(stream):
        return [each.device if isinstance(each, LoadPdi) else each for each in stream if not isinstance(each, MaskPoll)]

    assert plain(stepwise(text)) == plain(commands(text)) != []


SHAPES = [
    "offset = 8 len = 64",
    "offset = 0 len = 24 sizes = [2, 3, 4] strides = [100, 10, 1]",
    "offset = 0 len = 2062 sizes = [1031, 2] strides = [3, 1]",
    "offset = 4 len = 3840 sizes = [2, 1920] strides = [1921, 1]",
    "offset = 4 len = 11520 sizes = [3, 2, 1920] strides = [7, 1921, 1]",
]


@settings(max_examples=12)
@given(
    st.lists(st.tuples(st.sampled_from(SHAPES), st.sampled_from(["up", "down"]), st.booleans()), min_size=1, max_size=6)
)
def test_tasks(tasks):
    body = ""
    for number, (shape, channel, awaited) in enumerate(tasks):
        body += (
            task(f"t{number}", channel, shape, "issue_token = true") + f"aiex.dma_await_task(%t{number})\n" * awaited
        )
    assert_same(design(body))


def test_transfers_and_writes_to_buffers():
    before = '%core = aie.tile(0, 2)\n%rtp = aie.buffer(%core) {address = 64 : i32, sym_name = "rtp"} : memref<4xi32>'
    body = (
        copy("up", 2, (1, 1, 1031, 2), (0, 0, 3, 1), offset=4) + copy("down") + "aiex.npu.dma_wait {symbol = @down}\n"
    )
    body += "aiex.npu.rtp_write(@rtp, 1, 7)\naiex.npu.write32 {address = 2 : ui32, buffer = @rtp, value = 5 : ui32}"
    assert_same(design(body, before=before))


def test_a_loop_whose_inner_bound_is_the_outer_counter():
    body = f"""%c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c4 = arith.constant 4 : i32
    scf.for %i = %c0 to %c4 step %c1 : i32 {{
      scf.for %j = %c0 to %i step %c1 : i32 {{
        {task("t", pattern="offset = %j len = %i")}
      }}
    }}"""
    assert_same(design(body))


def test_a_chain():
    before = f"""aie.bd_chain @twice(%x : {HOST}) {{
      aie.dma_bd(%x : {HOST} offset = 4 len = 2)
      aie.next_bd ^next
    ^next:
      aie.dma_bd(%x : {HOST} offset = 0 len = 1)
      aie.end
    }}"""
    assert_same(design(f"%t = aiex.dma_start_bd_chain @twice(%b) : ({HOST}) on (%shim, S2MM, 1)", before=before))


def test_calls_into_devices_whose_names_clash():
    def device(name, column):
        return f"""aie.device(npu2) @{name} {{ {SHIM.replace("(0, 0)", f"({column}, 0)")}
          aie.runtime_sequence(%a : {HOST}) {{
            {task("t")}
            aiex.npu.address_patch {{addr = 4 : ui32, arg_idx = 0 : i32, arg_plus = 8 : i32}}
          }}
        }}"""

    body = "".join(f"aiex.configure @{name} {{\naiex.run @sequence(%b) : ({HOST})\n}}\n" for name in ("x", "y", "x"))
    assert_same(design(body) + device("x", 1) + device("y", 2))


@pytest.mark.parametrize("as_task", [False, True])
def test_the_words_worked_out_at_run_time_equal_those_of_constants(as_task):
    def text(size, stride, arguments=""):
        sizes, strides = f"[2, 3, {size}, 4]", f"[900, {stride}, 16, 1]"
        body = task("t", pattern=f"offset = 8 sizes = {sizes} strides = {strides}", attributes="repeat_count = 1 : i32")
        if not as_task:
            body = f"aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 8]{sizes}{strides}) {{id = 0 : i64, metadata = @up}} : {HOST}"
        return design(body, f"%a : {HOST}{arguments}")

    general = opt(text("%n", "%s", ", %n : i64, %s : i64"), *PASSES)
    given_values = "%arg1 = arith.constant 5 : i64\n%arg2 = arith.constant 200 : i64"
    stream = commands(general.replace(", %arg1: i64, %arg2: i64) {", ") {\n" + given_values))
    words = bytearray(stream[0].data)
    for write in stream[1:-2]:
        words[write.address - stream[0].address : write.address - stream[0].address + 4] = write.value.to_bytes(
            4, "little"
        )
    constant = commands(text(5, 200))
    assert only(AddressPatch, stream) == only(AddressPatch, constant)
    assert shim_words([type(stream[0])(stream[0].address, bytes(words)), *stream[-2:]]) == shim_words(constant)


def test_tasks_under_a_condition_that_is_not_constant_are_refused():
    text = design(f"scf.if %go {{\n{task('t')}}}", f"%a : {HOST}, %go : i1")
    assert "scf.if" in error_of(lowered, text, *PASSES).message


def test_the_table_of_parameters(tmp_path):
    text = "aiex.scratchpad_parameter @gain : bf16\naiex.scratchpad_parameter @start : i32\n"
    text += design(copy(extra=", offset_parameter = @start"))
    lowered(text, f"aie-lower-scratchpad-parameters=output-params-file='{tmp_path / 'params.txt'}'")
    assert (tmp_path / "params.txt").read_text() == "2\ngain 0 bf16 core\nstart 1 i32 addr\n"
