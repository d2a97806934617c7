"""Views, copies and private storage, and what happens outside them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import error_of, line_with
from support.cores import TILE, Rig

from aiekit.cores.host.state import Stop

A = np.arange(48, dtype=np.int32).reshape(6, 8)
DYNAMIC = "memref<?x?xi32, strided<[?, ?], offset: ?>>"


def seen_by_kernel(statements, type_):
    rig = Rig(
        f"{statements}\nfunc.call @look(%view) : ({type_}) -> ()", f"func.func private @look({type_})", a="6x8xi32"
    )
    rig["a"][...] = A
    seen = []
    assert rig.step() is Stop.KERNEL
    rig.core.call_kernel(seen.append)
    return seen[0]


@pytest.mark.parametrize(
    ("statement", "type_", "expected"),
    [
        (
            "memref.subview %a[1, %c2] [2, 3] [2, 2] : memref<6x8xi32> to",
            "2x3xi32, strided<[16, 2], offset: ?>",
            A[1:5:2, 2::2],
        ),
        ("memref.subview %a[0, 5] [6, 1] [1, 1] : memref<6x8xi32> to", "6xi32, strided<[8], offset: 5>", A[:, 5]),
        ("memref.subview %a[4, 0] [1, 8] [1, 1] : memref<6x8xi32> to", "8xi32, strided<[1], offset: 32>", A[4]),
        ("memref.collapse_shape %a [[0, 1]] : memref<6x8xi32> into", "48xi32", A.ravel()),
        (
            "memref.expand_shape %a [[0], [1, 2]] output_shape [6, 2, 4] : memref<6x8xi32> into",
            "6x2x4xi32",
            A.reshape(6, 2, 4),
        ),
        (
            "memref.reinterpret_cast %a to offset: [0], sizes: [8, 6], strides: [1, 8] : memref<6x8xi32> to",
            "8x6xi32, strided<[1, 8]>",
            A.T,
        ),
        ("memref.cast %a : memref<6x8xi32> to", "?x?xi32", A),
    ],
)
def test_views_select_what_numpy_does(statement, type_, expected):
    assert seen_by_kernel(f"%view = {statement} memref<{type_}>", f"memref<{type_}>").tolist() == expected.tolist()


@pytest.fixture(scope="module")
def copier():
    loads = "\n".join(
        f"%k{n} = arith.constant {n} : index\n%n{n} = memref.load %at[%k{n}] : memref<6xindex>" for n in range(6)
    )
    return Rig(
        f"""{loads}
        %from = memref.subview %a[%n0, %n1] [%n2, %n3] [%n4, %n5] : memref<6x8xi32> to {DYNAMIC}
        %to = memref.subview %out[%c0, %c0] [%n2, %n3] [%c1, %c1] : memref<3x3xi32> to {DYNAMIC}
        memref.copy %from, %to : {DYNAMIC} to {DYNAMIC}""",
        a="6x8xi32",
        at="6xindex",
        out="3x3xi32",
    )


@given(st.tuples(*[st.integers(0, 7)] * 2, *[st.integers(0, 3)] * 2, *[st.integers(1, 3)] * 2))
def test_a_copy_between_dynamic_views_moves_those_elements_or_faults(copier, numbers):
    row, column, rows, columns, down, across = numbers
    flat = (row + down * np.arange(rows))[:, None] * 8 + column + across * np.arange(columns)
    if flat.max(initial=0) < 48:
        assert (
            copier.run(a=A, at=numbers, out=0)["out"].tolist()
            == np.pad(flat, ((0, 3 - rows), (0, 3 - columns))).tolist()
        )
    else:
        assert f"element {flat[flat >= 48][0]} of 'a'" in error_of(copier.run, a=A, at=numbers).message


def test_globals_and_the_stack_are_private_and_restored_by_a_reset():
    rig = Rig(
        """%table = memref.get_global @table : memref<2x2xi16>
        %stack = memref.alloca() : memref<2x2xi16>
        memref.copy %table, %stack : memref<2x2xi16> to memref<2x2xi16>
        %zero = arith.constant 0 : i16
        memref.store %zero, %table[%c0, %c1] : memref<2x2xi16>
        memref.copy %stack, %out : memref<2x2xi16> to memref<2x2xi16>""",
        'memref.global "private" @table : memref<2x2xi16> = dense<[[1, 2], [3, -4]]>',
        out="2x2xi16",
    )
    for _ in range(2):
        assert rig.run(out=0)["out"].tolist() == [[1, 2], [3, -4]]
    assert [buffer.tile for buffer in rig.program.buffers] == [None, None, TILE]


def test_a_byte_view_is_bounded_by_its_buffer():
    rig = Rig(
        """%i = memref.load %at[] : memref<index>
        %words = memref.view %bytes[%c8][] : memref<16xi8> to memref<2xi32>
        %value = arith.constant 0x01020304 : i32
        memref.store %value, %words[%i] : memref<2xi32>""",
        bytes="16xi8",
        at="index",
    )
    assert rig.run(at=1)["bytes"][8:].tolist() == [0, 0, 0, 0, 4, 3, 2, 1]
    assert "writes element 4 of 'bytes', which has 4" in error_of(rig.run, at=2).message


@pytest.mark.parametrize("index", [8, -1, 2**62, -(2**63)])
def test_a_stray_store_names_buffer_index_and_line_and_writes_nothing(index):
    rig = Rig(
        """%i = memref.load %at[] : memref<index>
        %value = arith.constant 7 : i32
        memref.store %value, %a[%i] : memref<8xi32>""",
        a="8xi32",
        at="index",
    )
    error = error_of(rig.run, at=index)
    assert error.message == f"the core of tile (1, 3) writes element {index} of 'a', which has 8"
    assert error.location.line == line_with(rig.text, "memref.store")
    assert error.notes[0].location.line == line_with(rig.text, "%a = ")
    assert 7 not in rig.memory[TILE]
    assert rig.step() is Stop.FAULT


def test_a_buffer_chosen_at_run_time_keeps_its_own_bounds():
    rig = Rig(
        """%which = memref.load %at[] : memref<i1>
        %wide = memref.cast %long : memref<2048xi8> to memref<?xi8>
        %narrow = memref.cast %short : memref<100xi8> to memref<?xi8>
        %chosen = arith.select %which, %wide, %narrow : memref<?xi8>
        %one = arith.constant 1 : i8
        affine.for %i = 0 to 2048 { memref.store %one, %chosen[%i] : memref<?xi8> }""",
        short="100xi8",
        long="2048xi8",
        at="i1",
    )
    assert rig.run(at=True)["long"].all()
    assert "element 100 of 'short'" in error_of(rig.run, at=False).message


def test_buffers_placed_over_each_other_alias():
    rig = Rig(
        """%one = arith.constant 1 : i32
        affine.for %i = 0 to 2000 {
          %x = affine.load %a[%i] : memref<2001xi32>
          %y = arith.addi %x, %one : i32
          affine.store %y, %shifted[%i] : memref<2000xi32>
        }""",
        '%shifted = aie.buffer(%tile) {sym_name = "shifted", address = 1028 : i32} : memref<2000xi32>',
        a="2001xi32",
    )
    assert rig.run()["a"].tolist() == list(range(2001))


def test_a_kernel_gets_no_view_past_its_buffer():
    statement = """%view = memref.reinterpret_cast %a to offset: [0], sizes: [49], strides: [1]
        : memref<6x8xi32> to memref<49xi32>"""
    assert (
        "passes elements 0 to 48 of 'a', which has 48" in error_of(seen_by_kernel, statement, "memref<49xi32>").message
    )


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("%m = memref.alloc() : memref<4xi32>", "no heap"),
        ("%m = memref.alloca(%c4) : memref<?xi32>", "static shape"),
        ("%m = memref.alloca() : memref<100000xi32>", "takes 400000 bytes"),
        ("%m = memref.get_global @elsewhere : memref<4xi32>", "object file"),
        ("%m = memref.subview %a[2] [4] [1] : memref<8xi32> to memref<4xi32>", "another offset"),
    ],
)
def test_memory_that_a_core_cannot_have_is_refused(body, complaint):
    assert complaint in error_of(Rig, body, "memref.global @elsewhere : memref<4xi32>", a="8xi32").message
