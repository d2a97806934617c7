"""Emitted arithmetic against NumPy and Python's integers."""

import math
import operator
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import error_of, line_with
from support.cores import DTYPES, Rig

LANES = 4


@cache
def rig_of(statements, source, target, vector):
    """Row n of `out` is statement n of %x and %y, which come from `a` and `b`: a lane at a time, or all at once."""
    x, y, out = (f"memref<{shape}>" for shape in (f"{LANES}x{source}",) * 2 + (f"{len(statements)}x{LANES}x{target}",))
    s, t = (f"vector<{LANES}x{type_}>" if vector else type_ for type_ in (source, target))
    dialect, loaded, stored = ("vector", f", {s}", f", {t}") if vector else ("memref", "", "")
    lines = [f"scf.for %i = %c0 to %c{1 if vector else LANES} step %c1 {{"]
    lines += (f"%x = {dialect}.load %a[%i] : {x}{loaded}", f"%y = {dialect}.load %b[%i] : {y}{loaded}")
    for n, statement in enumerate(statements):
        lines += (f"%n{n} = arith.constant {n} : index", f"%r{n} = {statement.format(s=s, t=t)}")
        lines.append(f"{dialect}.store %r{n}, %out[%n{n}, %i] : {out}{stored}")
    return Rig("\n".join([*lines, "}"]), a=x[7:-1], b=y[7:-1], out=out[7:-1])


def results(statements, source, target, vector, a, b=0):
    return rig_of(tuple(statements), source, target, vector).run(a=a, b=b)["out"]


def wrapped(number, bits):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def lanes_of_integers(bits):
    edge = 1 << bits - 1
    some = st.one_of(st.integers(-edge, edge - 1), st.integers(-9, 70), st.sampled_from([-edge, -1, edge - 1]))
    return st.lists(some, min_size=LANES, max_size=LANES)


def lanes_of_floats(type_):
    """From raw bits as well, for NaNs and denormals."""
    dtype = np.dtype(DTYPES[type_])
    plain = st.one_of(st.floats(-300, 300), st.sampled_from([0.0, -0.0, 0.5, 2.5, math.inf, -math.inf, math.nan]))
    return st.one_of(
        st.binary(min_size=LANES * dtype.itemsize, max_size=LANES * dtype.itemsize).map(
            lambda b: np.frombuffer(b, dtype)
        ),
        st.lists(plain, min_size=LANES, max_size=LANES).map(lambda values: np.array(values).astype(dtype)),
    )


def assert_same_floats(actual, expected):
    np.testing.assert_array_equal(actual.astype(np.float64), np.asarray(expected).astype(np.float64))


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# arith name, index name, whether the operands read as signed, meaning
INTEGER_OPS = [
    ("addi", "add", True, operator.add),
    ("subi", "sub", True, operator.sub),
    ("muli", "mul", True, operator.mul),
    ("andi", "and", True, operator.and_),
    ("ori", "or", True, operator.or_),
    ("xori", "xor", True, operator.xor),
    ("divsi", "divs", True, quotient),
    ("divui", "divu", False, operator.floordiv),
    ("remsi", "rems", True, lambda a, b: a - b * quotient(a, b)),
    ("remui", "remu", False, operator.mod),
    ("floordivsi", "floordivs", True, operator.floordiv),
    ("ceildivsi", "ceildivs", True, lambda a, b: -(-a // b)),
    ("ceildivui", "ceildivu", False, lambda a, b: -(-a // b)),
    ("minsi", "mins", True, min),
    ("maxsi", "maxs", True, max),
    ("minui", "minu", False, min),
    ("maxui", "maxu", False, max),
    ("shli", "shl", False, lambda a, b: a << min(b, 64)),
    ("shrui", "shru", False, lambda a, b: a >> min(b, 64)),
    ("shrsi", "shrs", True, lambda a, b: a >> (b if 0 <= b < 64 else 64)),
]


@pytest.mark.parametrize(
    ("type_", "vector"), [("i8", False), ("i16", True), ("i32", True), ("i64", False), ("index", False)]
)
@given(data=st.data())
def test_integer_ops(type_, vector, data):
    bits = 8 * np.dtype(DTYPES[type_]).itemsize
    a, b = data.draw(lanes_of_integers(bits)), [value or 1 for value in data.draw(lanes_of_integers(bits))]
    statements = [
        f"index.{i} %x, %y" if type_ == "index" else f"arith.{n} %x, %y : {{s}}" for n, i, _, _ in INTEGER_OPS
    ]
    for (name, _, signed, meaning), row in zip(INTEGER_OPS, results(statements, type_, type_, vector, a, b)):
        pairs = [(x, y) if signed else (x % (1 << bits), y % (1 << bits)) for x, y in zip(a, b)]
        assert row.tolist() == [wrapped(meaning(x, y), bits) for x, y in pairs], name


@given(lanes_of_integers(32), lanes_of_integers(32))
def test_bit_counts_and_powers(a, b):
    meanings = {
        "math.absi %x": lambda x, _: abs(x),
        "math.ctpop %x": lambda x, _: (x % 2**32).bit_count(),
        "math.ctlz %x": lambda x, _: 32 - (x % 2**32).bit_length(),
        "math.cttz %x": lambda x, _: (x & -x).bit_length() - 1 if x else 32,
        "math.ipowi %x, %y": lambda x, y: pow(x, abs(y), 2**32) if y >= 0 or abs(x) == 1 else 0,
    }
    rows = results([f"{op} : {{s}}" for op in meanings], "i32", "i32", False, a, b)
    assert rows.tolist() == [[wrapped(meaning(x, y), 32) for x, y in zip(a, b)] for meaning in meanings.values()]


@pytest.mark.parametrize("template", ["arith.cmpi {}, %x, %y : index", "index.cmp {}(%x, %y)"])
@given(lanes_of_integers(64), lanes_of_integers(64))
def test_integer_comparisons(template, a, b):
    names = ["eq", "ne", *(sign + order for sign in "su" for order in ("lt", "le", "gt", "ge"))]
    for name, row in zip(names, results([template.format(name) for name in names], "index", "i1", False, a, b)):
        x, y = (np.array(side).astype(np.uint64 if name[0] == "u" else np.int64) for side in (a, b))
        assert row.tolist() == getattr(operator, name[-2:])(x, y).tolist(), name


FLOAT_OPS = {
    "arith.addf %x, %y": np.add,
    "arith.subf %x, %y": np.subtract,
    "arith.mulf %x, %y": np.multiply,
    "arith.divf %x, %y": np.divide,
    "arith.remf %x, %y": np.fmod,
    "arith.minimumf %x, %y": np.minimum,
    "arith.maximumf %x, %y": np.maximum,
    "arith.minnumf %x, %y": lambda a, b: np.where(np.isnan(a), b, np.where(np.isnan(b), a, np.minimum(a, b))),
    "arith.maxnumf %x, %y": lambda a, b: np.where(np.isnan(a), b, np.where(np.isnan(b), a, np.maximum(a, b))),
    "math.copysign %x, %y": np.copysign,
    "arith.negf %x": lambda a, _: -a,
    "math.absf %x": lambda a, _: abs(a),
    "math.sqrt %x": lambda a, _: np.sqrt(a),
    "math.floor %x": lambda a, _: np.floor(a),
    "math.ceil %x": lambda a, _: np.ceil(a),
    "math.trunc %x": lambda a, _: np.trunc(a),
    "math.roundeven %x": lambda a, _: np.rint(a),
}


@pytest.mark.parametrize(("type_", "vector"), [("bf16", False), ("bf16", True), ("f32", True), ("f64", False)])
@given(data=st.data())
def test_float_ops_round_as_numpy_does(type_, vector, data):
    a, b = data.draw(lanes_of_floats(type_)), data.draw(lanes_of_floats(type_))
    with np.errstate(all="ignore"):
        for meaning, row in zip(
            FLOAT_OPS.values(), results([f"{op} : {{s}}" for op in FLOAT_OPS], type_, type_, vector, a, b)
        ):
            assert_same_floats(row, meaning(a, b))


def test_minimum_and_maximum_order_the_zeros():
    ops = ["arith.minimumf %x, %y : {s}", "arith.maximumf %x, %y : {s}"]
    rows = results(ops, "f32", "f32", True, [0.0, -0.0, 0.0, -0.0], [0.0, 0.0, -0.0, -0.0])
    assert np.signbit(rows).tolist() == [[False, True, True, True], [False, False, False, True]]


@given(lanes_of_floats("bf16"), lanes_of_floats("bf16"))
def test_float_comparisons(a, b):
    with np.errstate(all="ignore"):
        unordered = np.isnan(a) | np.isnan(b)
        expected = {"arith.cmpf ord, %x, %y": ~unordered, "arith.cmpf uno, %x, %y": unordered}
        for order in ("eq", "ne", "lt", "le", "gt", "ge"):
            expected[f"arith.cmpf o{order}, %x, %y"] = getattr(operator, order)(a, b) & ~unordered
            expected[f"arith.cmpf u{order}, %x, %y"] = getattr(operator, order)(a, b) | unordered
        expected |= {f"math.{name} %x": getattr(np, name)(a) for name in ("isnan", "isinf", "isfinite")}
    rows = results([f"{op} : {{s}}" for op in expected], "bf16", "i1", True, a, b)
    assert rows.tolist() == [row.tolist() for row in expected.values()]


@given(st.lists(st.floats(0.0625, 0.875, width=32), min_size=LANES, max_size=LANES))
def test_transcendental_functions(a):
    names = "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh atanh cbrt erf erfc"
    meanings = {f"math.{name} %x": getattr(math, name) for name in names.split()}
    meanings |= {
        "math.rsqrt %x": lambda x: x**-0.5,
        "math.powf %x, %y": lambda x: x**3,
        "math.atan2 %x, %y": lambda x: math.atan2(x, 3),
        "math.fma %x, %x, %y": lambda x: x * x + 3,
    }
    rows = results([f"{op} : {{s}}" for op in meanings], "f32", "f32", True, a, 3)
    np.testing.assert_allclose(rows, [[meaning(x) for x in a] for meaning in meanings.values()], rtol=1e-6)


@pytest.mark.parametrize(
    ("op", "source", "target", "reading"),
    [
        ("arith.extsi", "i8", "i32", np.int8),
        ("arith.extui", "i8", "i32", np.uint8),
        ("arith.trunci", "i64", "i16", np.int64),
        ("arith.index_cast", "i32", "index", np.int32),
        ("arith.index_castui", "i32", "index", np.uint32),
        ("index.castu", "i16", "index", np.uint16),
        ("index.casts", "index", "i8", np.int64),
        ("arith.sitofp", "i16", "bf16", np.int16),
        ("arith.uitofp", "i32", "f32", np.uint32),
        ("arith.sitofp", "i64", "f64", np.int64),
    ],
)
@settings(max_examples=15)
@given(data=st.data())
def test_conversions_of_integers(op, source, target, reading, data):
    a = np.array(data.draw(lanes_of_integers(8 * np.dtype(reading).itemsize)), DTYPES[source])
    (row,) = results([f"{op} %x : {{s}} to {{t}}"], source, target, False, a)
    assert row.tobytes() == a.view(reading).astype(DTYPES[target]).tobytes()


@pytest.mark.parametrize(
    ("op", "source", "target"),
    [("truncf", "f32", "bf16"), ("truncf", "f64", "f32"), ("extf", "bf16", "f32"), ("extf", "bf16", "f64")],
)
@settings(max_examples=15)
@given(data=st.data())
def test_conversions_of_floats(op, source, target, data):
    a = data.draw(lanes_of_floats(source))
    with np.errstate(all="ignore"):
        assert_same_floats(
            results([f"arith.{op} %x : {{s}} to {{t}}"], source, target, True, a)[0], a.astype(DTYPES[target])
        )


def test_floats_out_of_range_saturate_in_place_of_poison():
    rows = results(
        ["arith.fptosi %x : {s} to {t}", "arith.fptoui %x : {s} to {t}"], "bf16", "i8", True, [-2.5, 100, 1e9, math.nan]
    )
    assert rows.tolist() == [[-2, 100, 127, 0], [0, 100, -1, 0]]


def test_bf16_keeps_its_bits_when_only_moved():
    signalling_nans = np.array([0x7F81, 0xFF81, 1, 0x8001], np.uint16)
    rows = results(["arith.bitcast %x : {s} to {t}"], "bf16", "i16", False, signalling_nans.view(DTYPES["bf16"]))
    assert rows[0].tobytes() == signalling_nans.tobytes()


def test_extended_arithmetic():
    rig = Rig(
        """%x = arith.constant -3 : i8
        %y = arith.constant 100 : i8
        %low, %high = arith.mulsi_extended %x, %y : i8
        %same, %unsigned = arith.mului_extended %x, %y : i8
        %sum, %carry = arith.addui_extended %x, %y : i8, i1
        %wide = arith.extui %carry : i1 to i8
        %all = vector.from_elements %low, %high, %unsigned, %sum, %wide : vector<5xi8>
        vector.store %all, %out[%c0] : memref<5xi8>, vector<5xi8>""",
        out="5xi8",
    )
    assert rig.run()["out"].tolist() == [-44, -2, 98, 97, 1]


@pytest.mark.parametrize(("op", "vector"), [("divsi", False), ("remui", True), ("ceildivsi", True)])
def test_division_by_zero_is_a_fault_at_its_line(op, vector):
    rig = rig_of((f"arith.{op} %x, %y : {{s}}",), "i32", "i32", vector)
    error = error_of(rig.run, a=1, b=[1, 2, 0, 4])
    assert (error.message, error.location.line) == ("the core of tile (1, 3) divides by zero", line_with(rig.text, op))
