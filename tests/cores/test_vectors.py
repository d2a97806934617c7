"""The vector dialect against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import error_of, opt
from support.cores import Rig, design

A = np.arange(24, dtype=np.int32).reshape(2, 3, 4) * 7 % 23 - 5
WHOLE = "vector<2x3x4xi32>"
MATMUL = """{indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
    affine_map<(m, n, k) -> (m, n)>], iterator_types = ["parallel", "parallel", "reduction"]}"""
PRELUDE = f"""%v = vector.load %a[%c0, %c0, %c0] : memref<2x3x4xi32>, {WHOLE}
    %m = vector.extract %v[1] : vector<3x4xi32> from {WHOLE}
    %r = vector.extract %v[0, 2] : vector<4xi32> from {WHOLE}
    %s = vector.extract %v[0, 0, 3] : i32 from {WHOLE}
    %one = memref.load %at[] : memref<index>
"""
M, R, S = A[1], A[0, 2], A[0, 0, 3]


def changed(array, where, value):
    array = array.copy()
    array[where] = value
    return array


CASES = {
    "vector.broadcast %s : i32 to vector<2x2xi32>": np.full((2, 2), S),
    "vector.splat %s : vector<3xi32>": np.full(3, S),
    f"vector.broadcast %r : vector<4xi32> to {WHOLE}": np.broadcast_to(R, A.shape),
    """vector.shape_cast %r : vector<4xi32> to vector<4x1xi32>
    %x = vector.broadcast %w : vector<4x1xi32> to vector<4x3xi32>""": np.broadcast_to(R[:, None], (4, 3)),
    f"vector.transpose %v, [2, 0, 1] : {WHOLE} to vector<4x2x3xi32>": A.transpose(2, 0, 1),
    f"vector.shape_cast %v : {WHOLE} to vector<6x4xi32>": A.reshape(6, 4),
    f"vector.extract %v[%one, 2] : vector<4xi32> from {WHOLE}": A[1, 2],
    "vector.extract %r[%one] : i32 from vector<4xi32>": R[1],
    f"vector.insert %r, %v[1, 1] : vector<4xi32> into {WHOLE}": changed(A, (1, 1), R),
    f"vector.insert %r, %v[0, %one] : vector<4xi32> into {WHOLE}": changed(A, (0, 1), R),
    "vector.insert %s, %r[%one] : i32 into vector<4xi32>": changed(R, 1, S),
    f"""vector.extract_strided_slice %v {{offsets = [1, 1], sizes = [1, 2], strides = [1, 1]}}
    : {WHOLE} to vector<1x2x4xi32>""": A[1:, 1:],
    f"""vector.insert_strided_slice %r, %v {{offsets = [1, 0, 0], strides = [1]}}
    : vector<4xi32> into {WHOLE}""": changed(A, (1, 0), R),
    """vector.shape_cast %r : vector<4xi32> to vector<1x4xi32>
    %x = vector.shuffle %w, %m [3, 0, 1] : vector<1x4xi32>, vector<3x4xi32>""": np.stack([M[2], R, M[0]]),
    """arith.muli %r, %r : vector<4xi32>
    %x = vector.interleave %r, %w : vector<4xi32> -> vector<8xi32>""": np.stack([R, R * R], 1).ravel(),
    """arith.addi %m, %m : vector<3x4xi32>
    %even, %x = vector.deinterleave %w : vector<3x4xi32> -> vector<3x2xi32>""": 2 * M[:, 1::2],
    """vector.bitcast %r : vector<4xi32> to vector<8xi16>
    %x = arith.extsi %w : vector<8xi16> to vector<8xi32>""": R.view(np.int16),
    "vector.reduction <add>, %r : vector<4xi32> into i32": R.sum(),
    "vector.reduction <mul>, %r, %s : vector<4xi32> into i32": R.prod() * S,
    "vector.reduction <maxui>, %r : vector<4xi32> into i32": R.view(np.uint32).max().astype(np.int32),
    f"vector.multi_reduction <minsi>, %v, %r [0, 1] : {WHOLE} to vector<4xi32>": np.minimum(A.min((0, 1)), R),
    f"vector.multi_reduction <xor>, %v, %s [0, 1, 2] : {WHOLE} to i32": np.bitwise_xor.reduce(A.ravel()) ^ S,
    "vector.outerproduct %r, %r : vector<4xi32>, vector<4xi32>": np.outer(R, R),
    "vector.outerproduct %r, %s, %r : vector<4xi32>, i32": R * S + R,
    f"""arith.trunci %m : vector<3x4xi32> to vector<3x4xi8>
    %ones = arith.constant dense<1> : vector<3x3xi32>
    %x = vector.contract {MATMUL} %w, %w, %ones : vector<3x4xi8>, vector<3x4xi8> into vector<3x3xi32>""": M @ M.T + 1,
    """vector.contract {indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>],
    iterator_types = ["reduction"]} %r, %r, %s : vector<4xi32>, vector<4xi32> into i32""": R @ R + S,
    """vector.create_mask %c2, %one : vector<3x4xi1>
    %x = arith.extui %w : vector<3x4xi1> to vector<3x4xi32>""": changed(0 * M, np.s_[:2, :1], 1),
    """vector.constant_mask [3] : vector<4xi1>
    %other = arith.constant dense<[9, 8, 7, 6]> : vector<4xi32>
    %x = arith.select %w, %r, %other : vector<4xi1>, vector<4xi32>""": changed(R, 3, 6),
    """vector.step : vector<5xindex>
    %x = arith.index_cast %w : vector<5xindex> to vector<5xi32>""": np.arange(5),
    """vector.constant_mask [2] : vector<4xi1>
    %x = vector.maskedload %a[%one, %c2, %c2], %w, %r
    : memref<2x3x4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
    """: np.concatenate([A[1, 2, 2:], R[2:]]),
    """vector.transfer_read %a[%one, %c0, %c1], %s {permutation_map = affine_map<(i, j, k) -> (0, j)>,
    in_bounds = [true, true]} : memref<2x3x4xi32>, vector<2x3xi32>""": np.stack([A[1, :, 1]] * 2),
    """vector.constant_mask [1, 2] : vector<3x4xi1>
    %x = vector.transfer_read %a[%c0, %c0, %c0], %s, %w {permutation_map = affine_map<(i, j, k) -> (k, j)>}
    : memref<2x3x4xi32>, vector<4x3xi32>""": changed(np.full((4, 3), S), np.s_[:2, 0], A[0, 0, :2]),
}


def program(case, expected):
    """The case's result is %x, or else that of its only statement."""
    shape = "".join(f"{size}x" for size in np.shape(expected))
    zeros = ", ".join(["%c0"] * np.ndim(expected))
    store = f"vector.store %x, %out[{zeros}] : memref<{shape}i32>, vector<{shape}i32>"
    store = store if shape else "memref.store %x, %out[] : memref<i32>"
    body = f"{PRELUDE}%{'w' if '%x =' in case else 'x'} = {case}\n{store}"
    return body, {"a": "2x3x4xi32", "at": "index", "out": f"{shape}i32"}


@pytest.mark.parametrize("case", CASES, ids=[f"{n}-{case.split()[0]}" for n, case in enumerate(CASES)])
def test_op_gives_what_numpy_does(case):
    body, buffers = program(case, CASES[case])
    printed = opt(design(body, **buffers))
    assert opt(printed) == printed
    assert Rig(body, **buffers).run(a=A, at=1)["out"].tolist() == np.asarray(CASES[case]).tolist()


def test_bf16_contraction_accumulates_in_f32():
    rig = Rig(
        f"""%l = vector.load %a[%c0, %c0] : memref<4x8xbf16>, vector<4x8xbf16>
        %z = arith.constant dense<0.5> : vector<4x4xf32>
        %p = vector.contract {MATMUL} %l, %l, %z : vector<4x8xbf16>, vector<4x8xbf16> into vector<4x4xf32>
        %q = vector.fma %p, %z, %z : vector<4x4xf32>
        vector.store %q, %out[%c0, %c0] : memref<4x4xf32>, vector<4x4xf32>""",
        a="4x8xbf16",
        out="4x4xf32",
    )
    a = np.arange(32.0).reshape(4, 8) * 3
    assert rig.run(a=a)["out"].tolist() == ((a @ a.T + 0.5) * 0.5 + 0.5).tolist()


@settings(max_examples=12)
@given(st.integers(1, 4), st.integers(1, 5), st.booleans(), st.data())
def test_transfers_pad_and_clip_at_the_edges(rows, columns, transposed, data):
    vector = f"vector<{columns}x{rows}xi16>" if transposed else f"vector<{rows}x{columns}xi16>"
    mapping = "{permutation_map = affine_map<(i, j) -> (j, i)>}" * transposed
    rig = Rig(
        f"""%i = memref.load %at[%c0] : memref<2xindex>
        %j = memref.load %at[%c1] : memref<2xindex>
        %pad = arith.constant -1 : i16
        %v = vector.transfer_read %a[%i, %j], %pad {mapping} : memref<5x6xi16>, {vector}
        vector.transfer_write %v, %seen[%c0, %c0] {mapping} : {vector}, memref<{rows}x{columns}xi16>
        vector.transfer_write %v, %out[%i, %j] {mapping} : {vector}, memref<5x6xi16>""",
        a="5x6xi16",
        at="2xindex",
        seen=f"{rows}x{columns}xi16",
        out="5x6xi16",
    )
    a, i, j = np.arange(1, 31).reshape(5, 6), data.draw(st.integers(0, 5)), data.draw(st.integers(0, 6))
    window = np.s_[i : i + rows, j : j + columns]
    rig.run(a=a, at=[i, j])
    assert rig["seen"].tolist() == np.pad(a, (0, 6), constant_values=-1)[window].tolist()
    assert rig["out"].tolist() == changed(0 * a, window, a[window]).tolist()


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        (
            "vector.load %a[%one, %c2, %c2] : memref<2x3x4xi32>, vector<4xi32>",
            "reads elements 22 to 25 of 'a', which has 24",
        ),
        (
            """vector.transfer_read %a[%one, %c0, %c0], %s {in_bounds = [true],
            permutation_map = affine_map<(i, j, k) -> (j)>} : memref<2x3x4xi32>, vector<4xi32>""",
            "reads element 24 of 'a'",
        ),
        ("arith.addi %one, %c1 : index\n%y = vector.extract %v[%x] : vector<3x4xi32> from " + WHOLE, "indexes outside"),
    ],
)
def test_stray_lanes_fault(statement, complaint):
    assert complaint in error_of(Rig(f"{PRELUDE}%x = {statement}", a="2x3x4xi32", at="index").run, at=1).message


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        (f"vector.shape_cast %v : {WHOLE} to vector<5xi32>", "do not give a value of type vector<5xi32>"),
        (f"vector.transpose %v, [0, 0, 1] : {WHOLE} to {WHOLE}", "not a permutation"),
        ("vector.broadcast %s : i32 to vector<100000x100000xi32>", "1 to 4096 elements"),
        (
            """vector.extract_strided_slice %r {offsets = [3], sizes = [2], strides = [1]}
            : vector<4xi32> to vector<2xi32>""",
            "inside",
        ),
    ],
)
def test_ill_shaped_ops_are_refused_at_their_line(statement, complaint):
    error = error_of(Rig, f"{PRELUDE}%x = {statement}", a="2x3x4xi32", at="index")
    assert complaint in error.message
    assert statement[:20] in error.location.excerpt()
