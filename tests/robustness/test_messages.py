"""Mistakes that xDSL or Python would describe in their own terms, or not notice."""

import pytest
from support import device_text, error_of, line_with, read

from aiekit.diagnostics import Diagnostic

ONE = "%one = arith.constant 1 : index\n"
TILE = "%tile = aie.tile(0, 2)\n"

# The mistake is on the last line that the text starts.
MISTAKES = [
    (TILE + "aie.core(%tile) { cf.br ^end ^end: aie.end\n^end: aie.end }", "already has a block ^end"),
    (ONE + "scf.for %i = %one to %one step %one { cf.br ^next ^next: }", "must be one block"),
    (ONE + "affine.apply affine_map<(d0) -> (d0 + 1 mod 0)>(%one)", "divides by zero"),
    (ONE + "affine.apply affine_map<(d0) -> (d0 * d0)>(%one)", "only by constants"),
    ("memref.global @g : memref<4xmemref<4xi32>> = dense<0>", "cannot have elements of type memref<4xi32>"),
    ('"memref.global"() <{sym_name = "g", type = memref<4xi32>, sym_visibility = 1}> : () -> ()', "visibility"),
    ("memref.global @g : memref<2xf16> = dense<1.0e5>", "too large for its type"),
    ("func.func private @f(!aie.objectfifo)", "malformed"),
    ("func.func @f() { cf.br ^next ^next(%x: i32): return }", "target block has 1"),
    (TILE + "aie.buffer(%tile) : memref<16xi32, strided<[2]>>", "takes no layout"),
    (TILE + 'aie.buffer(%tile) {sym_name = "caf\\E9"} : memref<16xi32>', "do not spell UTF-8"),
    (
        ONE + TILE + "%b = aie.buffer(%tile) : memref<4xi32>\n"
        '"affine.load"(%b) <{map = affine_map<(d0) -> (d0)>}> : (memref<4xi32>) -> i32',
        "does not take 0 indices",
    ),
    (
        TILE + "%shim = aie.tile(0, 0)\n%host = aie.external_buffer : memref<?xi8>\n"
        "aie.objectfifo @f(%shim, {%tile}, 2 : i32) : !aie.objectfifo<memref<16xi32>>\n"
        "aie.objectfifo.register_external_buffers @f(%shim, {%host}) : (memref<?xi8>)",
        "static shape",
    ),
]


@pytest.mark.parametrize(("body", "reason"), MISTAKES, ids=[reason for _, reason in MISTAKES])
def test_a_mistake_is_named_on_its_line(body, reason):
    error = error_of(read, device_text(body))
    assert reason in error.message
    assert error.location.line == body.count("\n") + 1


def test_an_undefined_tile_is_named_even_where_a_parser_looks_at_its_op():
    text = device_text("\naie.core(%nowhere) { aie.end }")
    error = error_of(read, text)
    assert "%nowhere is not defined" in error.message
    assert error.location.line == line_with(text, "%nowhere")


def test_a_name_in_a_message_cannot_flood_or_drive_the_terminal():
    shown = str(Diagnostic("error", f"@{'n' * 100_000} and @\x1b[2J are wrong"))
    assert len(shown) < 1000
    assert shown.endswith("... and @\\1B[2J are wrong")
