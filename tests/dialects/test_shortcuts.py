"""Each quick way of reading, checking or printing gives what the slow way does."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import opt, read
from support.designs import adder
from xdsl.dialects.builtin import bf16

import aiekit
from aiekit.diagnostics import AiekitError, Source
from aiekit.dialects import printer
from aiekit.dialects.printer import print_module
from aiekit.dialects.reader import DesignParser, read_module

STATEMENTS = [
    "arith.addi %a, %b : i32",
    "arith.addi %b, %a : i32",
    "arith.addi %a, %a : i32",
    'arith.addi %a, %b {note = "{0} 100% \\22"} : i32',
    "arith.addi %wide, %wide : i64",
    "arith.addui_extended %a, %b : i32, i1",
    "func.call @g(%a, %b) : (i32, i32) -> ()",
    "scf.if %flag { func.call @g(%b, %a) : (i32, i32) -> () }",
    "scf.if %flag { } else { arith.addi %a, %b : i32 }",
    "scf.execute_region { arith.addi %a, %b : i32\n scf.yield }",
]


def assert_stencils_change_nothing(module):
    for generic in (False, True):
        quick = print_module(module, generic=generic, locations=True)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(printer, "shape_of", lambda op: None)
            assert quick == print_module(module, generic=generic, locations=True)


@given(st.lists(st.sampled_from(STATEMENTS), min_size=6, max_size=30))
def test_stencils_print_ops_as_they_print_alone(statements):
    head = "func.func private @g(i32, i32)\nfunc.func @f(%a: i32, %b: i32, %wide: i64, %flag: i1) {"
    assert_stencils_change_nothing(read("\n".join([head, *statements, "return }"])))


def test_stencils_print_a_lowered_design():
    with aiekit.collect_warnings():
        assert_stencils_change_nothing(read(opt(aiekit.compile(adder()).transaction_mlir(), "aie-scf-to-control-flow")))


@given(
    st.sampled_from(["i8", "i16", "ui16", "i32", "i64"]),
    st.lists(st.lists(st.sampled_from([0, 5, -1, 23457, 40000, -(2**31), 2**31]), min_size=2, max_size=2), min_size=5),
)
def test_stamped_dense_lists_are_those_of_the_plain_parser(element, lists):
    lines = [f"memref.global @g{n} : memref<2x{element}> = dense<{values}>" for n, values in enumerate(lists)]
    assert_stamping_changes_nothing("module {", *lines, "}")


@given(st.lists(st.tuples(st.sampled_from([0, 7, -1, 2**31, 2**32]), st.integers(0, 6), st.integers(0, 5)), min_size=6))
def test_stamped_switches_are_those_of_the_plain_parser(switches):
    blocks = [
        f"^b{n}:\n  cf.switch %x : i32, [\n  default: ^b{usual},\n    {value}: ^b{other}\n  ]\n^end{n}:\n  return"
        for n, (value, usual, other) in enumerate(switches)
    ]
    assert_stamping_changes_nothing("func.func @f(%x: i32) {", "cf.br ^b0", *blocks, "}")


def assert_stamping_changes_nothing(*lines):
    source, outcomes = Source("test.mlir", "\n".join(lines)), []
    for reader in (lambda: read_module(source), DesignParser(source).read):
        try:
            outcomes.append(print_module(reader()))
        except AiekitError as error:
            outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]


@given(
    st.integers(0, 0x7F7E), st.sampled_from([0, 0x7FFF, 0x8000, 0x8001]), st.sampled_from([1, -1, 1 + 1e-9, 1 - 1e-9])
)
def test_bfloat_lists_are_rounded_once(high, low, nudge):
    value = struct.unpack("<f", struct.pack("<HH", low, high))[0] * nudge
    module = read(f"memref.global @g : memref<2xbf16> = dense<[{value:.17e}, 1.0]>")
    assert module.body.block.first_op.initial_value.data.data == bf16.pack([value, 1.0])


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=6, max_size=6), st.permutations(range(1, 6)))
def test_a_use_is_refused_just_if_a_path_avoids_its_definition(edges, order):
    definition, use = sorted(order[:2])
    lines = {definition: "%v = arith.constant 1 : i32", use: "arith.addi %v, %v : i32"}
    blocks = [f"^b{n}: {lines.get(n, '')}\ncf.cond_br %c, ^b{a}, ^b{b}" for n, (a, b) in enumerate(edges)]
    text = "\n".join(["func.func @f(%c: i1) {", "cf.br ^b0", *blocks, "}"])
    reached = [0]
    for block in reached:
        reached += {*edges[block]} - {definition, *reached}
    if use in reached:
        with pytest.raises(AiekitError, match="every path"):
            read(text)
    else:
        assert "arith.addi" in opt(text)
