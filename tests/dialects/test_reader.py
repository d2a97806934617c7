import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import device_text, error_of, line_with, opt, read

from aiekit.diagnostics import AiekitError, Source
from aiekit.dialects.base import location_of, walk
from aiekit.dialects.printer import print_module
from aiekit.dialects.reader import DesignParser, read_module, statements
from aiekit.dialects.reader.templates import Template

STATEMENTS = [
    "%v{n} = arith.constant {a} : i32",
    "%v{n} = arith.constant {a} : i8",
    "%v{n} = arith.constant -{a} : index",
    "%v{n} = arith.constant {a:#x} : i64  // in hex",
    "%v{n} = arith.constant {a}.5 : f32",
    "%v{n} = arith.addi %one, %v{b} : i32",
    "%v{n} = memref.subview %arg0[{a}] [4] [1] : memref<64xi32> to memref<4xi32, strided<[1], offset: {a}>>",
    "aiex.npu.write32 {{address = {a} : ui32, value = {b} : ui32}}",
    "aiex.npu.dma_wait {{symbol = @in{b}}} loc(#loc{a})",
    "aiex.npu.write32(%one, %one) {{column = {b} : i32, row = 0 : i32}}\n      : i32, i32",
    "%v{n} = aiex.dma_configure_task_for @in{b} {{\n"
    "  aie.dma_bd(%arg0 : memref<64xi32> offset = {a} len = 8 sizes = [1, {b}] strides = [{a}, 1])\n"
    "  aie.end\n}} {{issue_token = true}}",
    "%v{n} = aiex.dma_configure_task_for @in{b} {{\n"
    "  aie.dma_bd(%arg0 : memref<64xi32>, {a}, 8, [<size = {b}, stride = {a}>])\n  aie.end\n}}",
    '%v{n} = aie.lock(%tile, {b}) {{sym_name = "lock{a}"}}',
    "aie.use_lock(%tile, Release, {a})",
    "aiex.dma_start_task(%v{b})",
]


def outcome(reader):
    try:
        module = reader()
    except AiekitError as error:
        return str(error)
    return print_module(module, generic=True), [str(location_of(op)) for op in walk(module)]


def sequence(lines):
    head = "%tile = aie.tile(0, 2)\naie.runtime_sequence(%arg0: memref<64xi32>) {\n%one = arith.constant 1 : i32\n"
    return device_text(head + "\n".join(lines) + "\n}")


@given(
    st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=2),
    st.lists(
        st.tuples(st.sampled_from([0, 1, 7, 64, 200, -3, -(2**31), 2**31, 2**32]), st.integers(0, 3)),
        min_size=4,
        max_size=9,
    ),
)
def test_stamping_gives_the_plain_parsers_ops_locations_and_errors(shapes, values):
    source = Source(
        "test.mlir", sequence(shapes[n % len(shapes)].format(n=n, a=a, b=b) for n, (a, b) in enumerate(values))
    )
    assert outcome(lambda: read_module(source)) == outcome(DesignParser(source).read)


@pytest.mark.parametrize("shape", [STATEMENTS[0], *STATEMENTS[6:9], STATEMENTS[10], *STATEMENTS[12:14]])
def test_repeated_statements_are_stamped(shape, monkeypatch):
    # Other tests leave templates behind, some of them for the same words with a value in place of a literal.
    monkeypatch.setattr(statements, "_SHARED", statements._SharedFamilies())
    stamped, stamp = [], Template.stamp
    monkeypatch.setattr(Template, "stamp", lambda *arguments: stamped.append(stamp(*arguments)) or stamped[-1])
    source = Source("test.mlir", sequence(shape.format(n=n, a=n * 8, b=n + 1) for n in range(12)))
    assert outcome(lambda: read_module(source)) == outcome(DesignParser(source).read)
    assert sum(stamped) >= 9


def test_stamped_branches_reach_their_blocks():
    blocks = "\n".join(f"^b{n}:\n  cf.br ^b{(n * 3) % 7 + 1}" for n in range(1, 8))
    source = Source("test.mlir", f"func.func @f() {{\n  cf.br ^b1\n{blocks}\n}}")
    assert outcome(lambda: read_module(source)) == outcome(DesignParser(source).read)


@given(st.lists(st.integers(-(2**31), 2**32 - 1), min_size=6, max_size=6))
def test_dense_lists_hold_their_values(values):
    module = read(f"memref.global @g : memref<2x3xi32> = dense<{[values[:3], values[3:]]}>")
    assert module.body.block.first_op.initial_value.data.data == struct.pack("<6I", *(v % 2**32 for v in values))


@pytest.mark.parametrize(
    ("text", "culprit", "words"),
    [
        ("module {\n%a = aie.tyle(0, 0)\n}", "aie.tyle", "did you mean 'aie.tile'"),
        ("module {\nmemref.global @g : memref<2xi8> = dense<[1, 300]>\n}", "memref.global", "300"),
        ("module {\nmemref.global @g : memref<3xi8> = dense<[1, 2]>\n}", "memref.global", "mismatch"),
        ("module {\nmemref.global @g : memref<99999999999xi8> = dense<0>\n}", "memref.global", "limit"),
        ('module {\nfunc.func private @f() attributes {a = "' + "x" * 80 + "\n}", "func.func", "not closed"),
        ("func.func @f() {\n%a = arith.addi %b, %b : i32\nreturn\n}", "%a", "%b is not defined"),
        ("func.func @f() {\n%a = arith.addi %b, %b : i32\n%b = arith.constant 1 : i32\nreturn\n}", "%a", "before"),
        ("func.func @f(%n: index) {\nscf.for %i = %n to %i step %n {\n}\nreturn\n}", "scf.for", "before"),
        ("func.func @f() {\ncf.br ^gone\n}", "cf.br", "no block ^gone"),
        ("func.func @f() {\nfunc.call @g() : () -> ()\nreturn\n}", "func.call", "no function @g"),
        ("func.func @f() {\n%a = arith.constant 1 : i32\n}", "%a", "terminator"),
        ("func.func private @f()\nfunc.func private @f(i32)", "@f(i32)", "defined twice"),
        ("module {\n\u201cmodule\u201d\n}", "\u201c", "U+201C"),
        ("module {\n" * 64 + "module @deep {\n", "@deep", "nested"),
        ("module {\n%t = aie.tile(0, 2\n%u = aie.tile(0, 3)\n}", "%t", "expected ')'"),
        (
            "func.func @f(%c: i1) {\ncf.cond_br %c, ^a, ^b\n^a:\n%x = arith.constant 1 : i32\ncf.br ^b\n"
            "^b:\n%y = arith.addi %x, %x : i32\nreturn\n}",
            "%y",
            "every path",
        ),
    ],
)
def test_bad_text_gets_a_located_error(text, culprit, words):
    error = error_of(read, text)
    assert words in error.message
    assert error.location.line == line_with(text, culprit)


def test_locations_and_loop_hints_are_read():
    text = """#hint = #llvm.loop_annotation<mustProgress = true>
    func.func @f(%n: index loc("f.py":1:2)) {
      scf.for %i = %n to %n step %n {
      } {loop_annotation = #hint} loc(#loc1)
      return loc(fused["a(":1:1, callsite("f"("x.py":1:1 to :9) at #loc1)])
    }
    #loc1 = loc("f.py":3:4)"""
    assert "loop_annotation = #llvm.loop_annotation<mustProgress = true>" in opt(text)


def test_spellings_that_mlir_allows():
    printed = opt("""func.func @f(%m: memref<4 x 2 x f32>, %a: i32, %v: vector<4xi16>) {
      %c = arith.cmpi "eq", %a, %a : i32
      %r = scf.if %c -> i32 { scf.yield %a : i32 } else { scf.yield %a : i32 }
      %w = arith.extsi %v : vector<4xi16> to vector<4xi32>
      %d = memref.cast %m : memref<4x2xf32> to memref<?x2xf32>
      scf.while : () -> () { scf.condition(%c) } do { scf.yield }
      return
    }""")
    assert "memref.cast %arg0 : memref<4x2xf32> to memref<?x2xf32>" in printed
    assert opt(printed) == printed


def test_an_error_names_the_script_that_generated_its_line():
    text = device_text("%t = aie.tile(0, 99) loc(#loc2)\n") + '#loc2 = loc("design.py":12:4)\n'
    assert "design.py:12:4: note:" in str(error_of(read, text))


def test_the_script_is_found_through_a_name_and_after_a_region():
    text = """aie.device(npu2) {
  %t = aie.tile(0, 1)
  aie.core(%t) {
    aie.end loc(#end)
  } loc(#worker)
}
#end = loc("design.py":1:1)
#place = loc("design.py":30:8)
#worker = loc("worker"(#place))
"""
    assert "design.py:30:8: note:" in str(error_of(read, text))


def test_aliases_of_locations_that_never_end_are_left_out():
    text = device_text("%t = aie.tile(0, 99) loc(#a)\n") + '#a = loc(fused["x.py":1:2, #a, #a])\n'
    assert "note:" not in str(error_of(read, text))


def test_a_branch_outside_every_region_is_refused():
    assert error_of(read, "\ncf.br ^nowhere").location.line == 2


def test_vectors_are_compared_and_chosen_lane_by_lane():
    printed = opt("""func.func @f(%a: vector<4xi32>, %x: vector<4xf32>) {
      %less = arith.cmpi ult, %a, %a : vector<4xi32>
      %nan = arith.cmpf uno, %x, %x : vector<4xf32>
      %both = arith.andi %less, %nan : vector<4xi1>
      %r = arith.select %both, %a, %a : vector<4xi1>, vector<4xi32>
      return
    }""")
    assert "arith.select %2, %arg0, %arg0 : vector<4xi1>, vector<4xi32>" in printed


def test_an_alias_means_what_its_own_source_says():
    declarations = "\n".join(f"func.func private @f{n}(!word)" for n in range(5))
    for name in ("i16", "f32"):
        assert opt(f"!word = {name}\n{declarations}\n").count(f"({name})") == 5
