"""Control flow gives the same results however often it is interrupted."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import error_of, opt
from support.cores import Rig, design

from aiekit.cores.host.state import Stop

LOAD = "%n = memref.load %a[] : memref<index>\n"
STORE = "\nmemref.store %r, %out[] : memref<index>"
FUNCTIONS = """
func.func private @both(%x: index, %m: memref<index>) -> (index, index) {
  %y = memref.load %m[] : memref<index>
  %odd = arith.index_cast %x : index to i1
  cf.cond_br %odd, ^early, ^late(%y : index)
^early:
  return %x, %y : index, index
^late(%z: index):
  %square = arith.muli %z, %z : index
  return %square, %x : index, index
}"""


def collatz(n):
    return 0 if n <= 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


PROGRAMS = {
    "for": (
        """%r, %other = scf.for %i = %c1 to %n step %c3 iter_args(%x = %c0, %y = %c1) -> (index, index) {
          %sum = arith.addi %x, %i : index
          scf.yield %y, %sum : index, index
        }""",
        lambda n: [0, 1][len(range(1, n, 3)) % 2] + sum(list(range(1, n, 3))[-2::-2]),
    ),
    "while": (
        """%end, %r = scf.while (%x = %n, %k = %c0) : (index, index) -> (index, index) {
          %go = index.cmp sgt(%x, %c1)
          scf.condition(%go) %x, %k : index, index
        } do {
        ^bb0(%x: index, %k: index):
          %odd = arith.index_cast %x : index to i1
          %next = scf.if %odd -> index {
            %t = affine.apply affine_map<()[v] -> (3 * v + 1)>()[%x]
            scf.yield %t : index
          } else {
            %h = index.divu %x, %c2
            scf.yield %h : index
          }
          %one = index.constant 1
          %more = index.add %k, %one
          scf.yield %next, %more : index, index
        }""",
        collatz,
    ),
    "index_switch": (
        """%r = scf.index_switch %n -> index
        case 2 { scf.yield %c8 : index }
        case 5 { scf.yield %c3 : index }
        default { scf.yield %n : index }""",
        lambda n: {2: 8, 5: 3}.get(n, n),
    ),
    "branches": (
        """cf.br ^head(%c0, %c0 : index, index)
        ^done(%r: index):
          cf.br ^exit
        ^head(%i: index, %total: index):
          %go = arith.cmpi slt, %i, %n : index
          cf.cond_br %go, ^body, ^done(%total : index)
        ^body:
          %next = arith.addi %i, %c1 : index
          %more = arith.addi %total, %i : index
          %low = arith.index_cast %i : index to i32
          cf.switch %low : i32, [default: ^head(%next, %more : index, index), 3: ^head(%next, %total : index, index)]
        ^exit:""",
        lambda n: sum(i for i in range(n) if i != 3),
    ),
    "affine": (
        """%r = affine.for %i = max affine_map<()[n] -> (-7, -n)>()[%n] to %n step 2 iter_args(%x = %c0) -> index {
          %t = affine.if affine_set<(i) : (i + 3 >= 0, i mod 3 == 0)>(%i) -> index {
            %low = affine.min affine_map<(i) -> (i, 4)>(%i)
            affine.yield %low : index
          } else {
            %high = affine.max affine_map<(i) -> (i floordiv 4 + i mod 5, i ceildiv 3)>(%i)
            affine.yield %high : index
          }
          %sum = arith.addi %x, %t : index
          affine.yield %sum : index
        }""",
        lambda n: sum(
            min(i, 4) if i >= -3 and i % 3 == 0 else max(i // 4 + i % 5, -(-i // 3)) for i in range(max(-7, -n), n, 2)
        ),
    ),
    "regions": (
        """%r = scf.execute_region -> index {
          %sane = index.cmp slt(%n, %c8)
          %zero = index.cmp eq(%c0, %c0)
          cf.cond_br %zero, ^go, ^never
        ^never:
          ub.unreachable
        ^go:
          %any = ub.poison : index
          %m = memref.alloca() : memref<2x4xindex>
          "scf.parallel"(%c0, %c0, %c2, %c4, %c1, %c1) <{operandSegmentSizes = array<i32: 2, 2, 2, 0>}> ({
          ^bb0(%i: index, %j: index):
            %v = affine.apply affine_map<(i, j)[n] -> (10 * i + j + n)>(%i, %j)[%n]
            memref.store %v, %m[%i, %j] : memref<2x4xindex>
            scf.reduce
          }) : (index, index, index, index, index, index) -> ()
          %row = affine.vector_load %m[1, 0] : memref<2x4xindex>, vector<4xindex>
          affine.vector_store %row, %m[0, 0] : memref<2x4xindex>, vector<4xindex>
          %which = arith.select %sane, %c0, %c1 : index
          %size = memref.dim %m, %which : memref<2x4xindex>
          %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m
            : memref<2x4xindex> -> memref<index>, index, index, index, index, index
          %last = index.sub %size, %strides#1
          %found = memref.load %m[%offset, %last] : memref<2x4xindex>
          scf.yield %found : index
        }""",
        lambda n: n + (11 if n < 8 else 13),
    ),
    "calls": (
        """%p:2 = func.call @both(%n, %a) : (index, memref<index>) -> (index, index)
        %q:2 = func.call @both(%c2, %a) : (index, memref<index>) -> (index, index)
        %r = arith.addi %p#0, %q#0 : index""",
        lambda n: (n if n % 2 else n * n) + n * n,
    ),
}


@cache
def rig_of(name):
    return Rig(LOAD + PROGRAMS[name][0] + STORE, FUNCTIONS, a="index", out="index")


@pytest.mark.parametrize("name", PROGRAMS)
@given(st.integers(-3, 40), st.integers(1, 9))
def test_results_do_not_depend_on_where_a_core_is_paused(name, n, steps):
    rig = rig_of(name)
    rig.restart()
    rig["a"][...] = n
    while (stop := rig.core.step(steps)) is Stop.OUT_OF_STEPS:
        pass
    assert (stop, rig["out"]) == (Stop.DONE, PROGRAMS[name][1](n))


@pytest.mark.parametrize("name", PROGRAMS)
def test_printed_programs_read_back(name):
    printed = opt(design(LOAD + PROGRAMS[name][0] + STORE, FUNCTIONS, a="index", out="index"))
    assert opt(printed) == printed


BLOCKS = st.recursive(
    st.sampled_from(["show", "mix"]),
    lambda inner: st.tuples(st.sampled_from(["for", "if", "both"]), inner, inner),
    max_leaves=8,
)


def write(block, value, outer, lines):
    """MLIR for a random block, and its meaning. Each step uses a value from further out, which must survive pauses."""
    name = f"%v{len(lines)}"
    if block == "show":
        lines.append(f"{name} = func.call @show({value}) : (index) -> index")
        return name, lambda x, far, seen: seen.append(x) or x // 2
    if block == "mix":
        lines.append(
            f"{name} = affine.apply affine_map<()[x, far] -> ((x * 3 + far + 1) mod 1009)>()[{value}, {outer}]"
        )
        return name, lambda x, far, seen: (x * 3 + far + 1) % 1009
    kind, first, second = block
    if kind == "both":
        middle, one = write(first, value, outer, lines)
        name, two = write(second, middle, value, lines)
        return name, lambda x, far, seen: two(one(x, far, seen), x, seen)
    if kind == "for":
        lines.append(f"{name} = scf.for {name}i = %c0 to %c2 step %c1 iter_args({name}x = {value}) -> index {{")
        inner, body = write(("both", first, second), f"{name}x", value, lines)
        lines.append(f"scf.yield {inner} : index }}")
        return name, lambda x, far, seen: body(body(x, x, seen), x, seen)
    lines.append(f"{name}c = arith.index_cast {value} : index to i1\n{name} = scf.if {name}c -> index {{")
    inner, one = write(first, value, outer, lines)
    lines.append(f"scf.yield {inner} : index }} else {{")
    inner, two = write(second, outer, value, lines)
    lines.append(f"scf.yield {inner} : index }}")
    return name, lambda x, far, seen: one(x, far, seen) if x % 2 else two(far, x, seen)


@settings(max_examples=25)
@given(BLOCKS, st.integers(0, 1000))
def test_values_survive_pauses_in_random_programs(block, n):
    lines, expected, seen = [], [], []
    name, meaning = write(block, "%n", "%n", lines)
    body = LOAD + "\n".join(lines) + STORE.replace("%r", name)
    rig = Rig(body, "func.func private @show(index) -> index", a="index", out="index")
    rig["a"][...] = n
    while (stop := rig.core.step(1)) is not Stop.DONE:
        if stop is Stop.KERNEL:
            rig.core.call_kernel(lambda x: seen.append(x) or x // 2)
    assert (rig["out"], seen) == (meaning(n, n, expected), expected)


def test_a_matrix_product_runs_in_one_step_and_is_counted():
    rig = Rig(
        """affine.for %i = 0 to 16 { affine.for %k = 0 to 16 { affine.for %j = 0 to 16 {
          %x = affine.load %a[%i, %k] : memref<16x16xi32>
          %y = affine.load %a[%k, %j] : memref<16x16xi32>
          %z = affine.load %out[%i, %j] : memref<16x16xi32>
          %product = arith.muli %x, %y : i32
          %sum = arith.addi %z, %product : i32
          affine.store %sum, %out[%i, %j] : memref<16x16xi32>
        } } }""",
        a="16x16xi32",
        out="16x16xi32",
    )
    a = np.arange(256, dtype=np.int32).reshape(16, 16) ** 3
    assert rig.run(a=a)["out"].tolist() == (a @ a).tolist()
    assert rig.core.steps_taken == 16 + 16**2 + 16**3


@pytest.mark.parametrize(
    "body",
    [
        "%end = arith.constant 9223372036854775807 : index\nscf.for %i = %c0 to %end step %c1 { }",
        "affine.for %i = 0 to 1000000 { affine.for %j = 0 to 1000000 { } }",
        "cf.br ^again\n^again:\ncf.br ^again\n^never:",
    ],
)
def test_a_core_that_never_waits_runs_out_of_steps(body):
    core = Rig(body).core
    assert [core.step(1000) for _ in range(3)] == [Stop.OUT_OF_STEPS] * 3
    assert core.steps_taken >= 1000


def test_a_polling_loop_sees_memory_change_between_steps():
    rig = Rig(
        """scf.while : () -> () {
          %flag = memref.load %a[] : memref<index>
          %unset = index.cmp eq(%flag, %c0)
          scf.condition(%unset)
        } do { scf.yield }""",
        a="index",
    )
    assert rig.core.step(100) is Stop.OUT_OF_STEPS
    rig["a"][...] = 1
    assert rig.core.step(100) is Stop.DONE


@pytest.mark.parametrize(
    ("body", "n", "complaint"),
    [
        ("scf.for %i = %c0 to %n step %c1 { }", 2**50, "without waiting"),
        ("scf.for %i = %c0 to %c8 step %n { }", 0, "step is not positive"),
        ("%m = arith.subi %n, %c2 : index\nscf.for %i = %m to %n step %c8 { }", 2**63 - 1, "counter overflows"),
        ('%ok = index.cmp eq(%n, %c0)\ncf.assert %ok, "n is 0"', 1, "fails an assertion: n is 0"),
    ],
)
def test_loops_that_could_not_end_and_failed_assertions_fault(body, n, complaint):
    assert complaint in error_of(Rig(LOAD + body, a="index").run, a=n).message


def test_recursion_is_refused():
    again = "func.func @again() {\nfunc.call @again() : () -> ()\nreturn }"
    assert "recursion" in error_of(Rig, "func.call @again() : () -> ()", again).message


def test_calls_within_regions_within_calls_are_refused_before_python_gives_up():
    def nested(call):
        return "scf.if %yes {\n" * 40 + call + "}\n" * 40

    calls = [f"func.call @f{n}(%yes) : (i1) -> ()\n" for n in range(30)]
    functions = (f"func.func @f{n}(%yes: i1) {{\n{nested(call)}return }}" for n, call in enumerate([*calls[1:], ""]))
    assert "nest too deep" in error_of(Rig, f"%yes = arith.constant true\n{calls[0]}", "\n".join(functions)).message
