import pytest
from support import device_text, lowered, opt
from support.core_trace import trace


def function(body, arguments="%m: memref<4xi32>, %x: i32, %n: index"):
    constants = "%i0 = arith.constant 0 : index\n%i1 = arith.constant 1 : index"
    return f"func.func @f({arguments}) {{\n{constants}\n{body}\nreturn\n}}"


def ops(text):
    return [line.strip() for line in text.splitlines()[2:-3]]


def test_canonicalize_folds_and_resolves_conditions():
    body = """%a = arith.constant 6 : i32
    %b = arith.muli %a, %a : i32
    %less = arith.cmpi slt, %a, %b : i32
    %r = scf.if %less -> i32 { scf.yield %b : i32 } else { scf.yield %x : i32 }
    scf.for %i = %i0 to %i1 step %i1 { memref.store %r, %m[%i] : memref<4xi32> }
    scf.for %i = %i1 to %i0 step %i1 { memref.store %x, %m[%i] : memref<4xi32> }
    %unused = memref.load %m[%n] : memref<4xi32>"""
    assert ops(opt(function(body), "canonicalize")) == [
        "%c0 = arith.constant 0 : index",
        "%c36_i32 = arith.constant 36 : i32",
        "memref.store %c36_i32, %arg0[%c0] : memref<4xi32>",
    ]


def test_an_unsigned_loop_whose_end_looks_negative_still_runs():
    body = """%zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %far = arith.constant -1 : i32
    scf.for unsigned %i = %zero to %far step %one : i32 { memref.store %i, %m[%n] : memref<4xi32> }"""
    assert "arith.cmpi ult" in opt(opt(function(body), "canonicalize"), "convert-scf-to-cf")


@pytest.mark.parametrize("flag", ["canonicalize", "cse"])
def test_the_two_zeros_of_a_float_stay_apart(flag):
    body = """%plus = arith.constant 0.0 : f32
    %minus = arith.constant -0.0 : f32
    memref.store %plus, %m[%i0] : memref<4xf32>
    memref.store %minus, %m[%i1] : memref<4xf32>"""
    assert opt(function(body, "%m: memref<4xf32>"), flag).count(": f32") == 2


def test_canonicalize_leaves_a_division_by_zero():
    body = "%z = arith.constant 0 : i32\n%q = arith.divsi %z, %z : i32\nmemref.store %q, %m[%n] : memref<4xi32>"
    assert "arith.divsi" in opt(function(body), "canonicalize")


def test_cse_merges_pure_ops_but_not_loads():
    body = """%a = arith.addi %x, %x : i32
    %old = memref.load %m[%n] : memref<4xi32>
    memref.store %a, %m[%n] : memref<4xi32>
    %b = arith.addi %x, %x : i32
    %new = memref.load %m[%n] : memref<4xi32>
    %c = arith.muli %old, %new : i32
    %d = arith.muli %c, %b : i32
    memref.store %d, %m[%n] : memref<4xi32>"""
    printed = opt(function(body), "cse")
    assert (printed.count("arith.addi"), printed.count("memref.load")) == (1, 2)


def test_constants_stay_in_their_core():
    core = "aie.core(%t{0}) {{\n%c = arith.constant 1 : i32\naie.use_lock(%l, Release, %c)\naie.end\n}}\n"
    body = "%t2 = aie.tile(0, 2)\n%t3 = aie.tile(0, 3)\n%l = aie.lock(%t2, 0)\n" + core.format(2) + core.format(3)
    assert opt(device_text(body), "canonicalize", "cse").count("arith.constant 1") == 2


def test_invariant_ops_leave_their_loops():
    body = """scf.for %i = %i0 to %n step %i1 { scf.for %j = %i0 to %n step %i1 {
      %a = arith.muli %x, %x : i32
      %q = arith.divsi %a, %x : i32
      memref.store %q, %m[%j] : memref<4xi32>
    } }"""
    printed = opt(function(body), "loop-invariant-code-motion")
    assert printed.index("arith.muli") < printed.index("scf.for") <= printed.rindex("scf.for") < printed.index("divsi")


def test_structured_control_flow_becomes_branches():
    body = """scf.for %i = %i0 to %n step %i1 {
      %last = scf.while (%k = %i0) : (index) -> index {
        %more = arith.cmpi slt, %k, %i : index
        scf.condition(%more) %k : index
      } do { ^bb0(%k: index):
        %next = arith.addi %k, %i1 : index
        scf.yield %next : index
      }
      %odd = arith.cmpi eq, %last, %i1 : index
      scf.if %odd { memref.store %x, %m[%last] : memref<4xi32> }
    }"""
    printed = opt(function(body), "aie-scf-to-control-flow")
    assert "scf." not in printed
    assert printed.count("cf.cond_br") == 3
    assert opt(printed) == printed


@pytest.mark.parametrize("inputs", [(), (1, 0, 1, 1, 0, 1), (0, 1, 1, 0, 0, 0, 1)])
def test_branches_do_what_the_loops_did(inputs):
    text = device_text("""%tile = aie.tile(0, 2)
    %lock = aie.lock(%tile, 0) {sym_name = "lock"}
    func.func private @ask() -> i1
    aie.core(%tile) {
      %i0 = arith.constant 0 : index
      %i1 = arith.constant 1 : index
      %i3 = arith.constant 3 : index
      %one = arith.constant 1 : i32
      %total = scf.for %i = %i0 to %i3 step %i1 iter_args(%sum = %one) -> i32 {
        %asked = func.call @ask() : () -> i1
        %next = scf.if %asked -> i32 {
          %grown = scf.while (%x = %sum) : (i32) -> i32 {
            %more = func.call @ask() : () -> i1
            scf.if %more { aie.use_lock(%lock, Release, %x) }
            scf.condition(%more) %x : i32
          } do {
          ^body(%y: i32):
            %doubled = arith.addi %y, %y : i32
            scf.yield %doubled : i32
          }
          scf.yield %grown : i32
        } else {
          %stepped = arith.addi %sum, %one : i32
          scf.yield %stepped : i32
        }
        scf.yield %next : i32
      }
      aie.use_lock(%lock, Release, %total)
      aie.end
    }""")
    modules = lowered(text), lowered(text, "aie-scf-to-control-flow")
    before, after = (trace(next(op for op in module.walk() if op.name == "aie.core"), inputs) for module in modules)
    assert before
    assert before == after
