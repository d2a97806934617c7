import pytest
from support import device_text, error_of, line_with, lowered, opt

from aiekit.commands import MaskWrite, Write
from aiekit.control.sequence import Evaluator
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import ops_of

LOWERINGS = ("aie-lower-dma-channel-reset", "aie-lower-core-reset", "aie-lower-set-lock")


def design(sequence, start=""):
    return device_text(f"""%shim = aie.tile(0, 0)
    %memory = aie.tile(1, 1)
    %t = aie.tile(1, 2)
    %b = aie.buffer(%t) : memref<8xi32>
    %free = aie.lock(%t, 0) {{init = 2 : i32}}
    %full = aie.lock(%t, 1) {{init = 0 : i32}}
    aie.mem(%t) {{
      aie.dma(S2MM, 1) {start} [{{
        aie.use_lock(%free, AcquireGreaterEqual, 1)
        aie.dma_bd(%b : memref<8xi32>) {{bd_id = 6 : i32}}
        aie.use_lock(%full, Release, 1)
      }}]
      aie.end
    }}
    aie.objectfifo_rearm_binding @fifo channels(%t : index) locks(%free, %full : index, index) {{
      channel_dirs = array<i32: 0>, channel_indices = array<i32: 1>, lock_inits = array<i32: 2, 0>,
      head_bd_ids = array<i32: 6>, repeat_counts = array<i32: 3>}}
    aie.runtime_sequence() {{
      {sequence}
    }}""")


def commands(text, *passes):
    module = lowered(text, *passes)
    return Evaluator(module).evaluate(ops_of(module.body.block.first_op.block, RuntimeSequenceOp)[0])


def pulse(address):
    return [MaskWrite(address, 2, 2), MaskWrite(address, 0, 2)]


@pytest.mark.parametrize("passes", [(), LOWERINGS])
@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("aiex.core_reset(%t)", pulse(0x2232000)),
        ("aiex.dma_channel_reset(%memory, MM2S, 5)", pulse(0x21A0658)),
        ("aiex.set_lock(%full, 63)", [Write(0x221F010, 63)]),
        ("%v = arith.constant 5 : i32\n aiex.set_lock(%free, %v)", [Write(0x221F000, 5)]),
        (
            "aiex.dma_channel_reset_for(@fifo)",
            [*pulse(0x221DE08), Write(0x221F000, 2), Write(0x221F010, 0), Write(0x221DE0C, 0x30006)],
        ),
    ],
)
def test_a_reset_gives_the_same_commands_evaluated_or_lowered(op, expected, passes):
    assert commands(design(op), *passes) == expected


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ("aiex.core_reset(%memory)", "no core"),
        ("aiex.dma_channel_reset(%shim, S2MM, 0)", "no reset"),
        ("aiex.dma_channel_reset(%t, S2MM, 2)", "0 to 1, not 2"),
        ("aiex.set_lock(%full, 64)", "0 to 63, not 64"),
        ("aiex.set_lock(%t, 1)", "expected a lock"),
        ("aiex.dma_channel_reset_for(@other)", "@other"),
    ],
)
def test_a_reset_that_the_hardware_lacks_is_refused_at_its_line(op, words):
    error = error_of(opt, design(op), *LOWERINGS)
    assert words in error.message and error.location.line == line_with(design(op), op)


def test_a_fifo_whose_tasks_a_core_pushes_cannot_be_reset():
    text = design("aiex.dma_channel_reset_for(@fifo)", "{core_pushes}")
    assert "a core pushes" in error_of(commands, text).message


def test_a_channel_reset_needs_each_of_its_locks_set_again():
    sequence = "aiex.dma_channel_reset(%t, S2MM, 1)\n aiex.set_lock(%free, 2)\n"
    error = error_of(opt, design(sequence), "aie-verify-runtime-rearm")
    assert [note.location.line for note in error.notes] == [line_with(design(""), "%full =")]
    assert "dma_channel_reset" in opt(design(sequence + "aiex.set_lock(%full, 0)"), "aie-verify-runtime-rearm")
