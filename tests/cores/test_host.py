"""What a core asks of the simulator: locks, streams, cascades and kernels."""

import numpy as np
import pytest
from support import device_text, error_of, line_with
from support.cores import DTYPES, TILE, Rig, cores_of, design

from aiekit.cores.host.core import HostCore
from aiekit.cores.host.jit import machine_code
from aiekit.cores.host.program import HostCompiler
from aiekit.cores.host.state import Stop
from aiekit.hardware.kinds import LockAction, Tile

WEST = Tile(0, 3)
LOCKS = "%west = aie.tile(0, 3)\n%theirs = aie.lock(%west, 5)\n%ours = aie.lock(%tile, 15)"
AMOUNT = "%n = memref.load %a[] : memref<i32>\n"


def test_an_acquire_waits_then_takes_and_reports_the_changed_locks():
    rig = Rig("aie.use_lock(%theirs, AcquireGreaterEqual, 2)\naie.use_lock(%ours, Release, 3)", LOCKS)
    core = rig.core
    for held in (0, 1):
        rig.locks[WEST][5] = held
        assert (rig.step(), core.changed_locks()) == (Stop.LOCK, ())
    assert (core.awaited_lock, core.lock_request) == ((WEST, 5), (LockAction.AcquireGreaterEqual, 2))
    assert core.location.line == line_with(rig.text, "AcquireGreaterEqual")
    rig.locks[WEST][5] = 3
    assert (rig.step(), core.changed_locks()) == (Stop.DONE, ((WEST, 5), (TILE, 15)))
    assert (rig.locks[WEST][5], rig.locks[TILE][15]) == (1, 3)
    assert (rig.step(), core.changed_locks()) == (Stop.DONE, ())
    assert (rig.program.locks(released=False), rig.program.locks(released=True)) == ({(WEST, 5)}, {(TILE, 15)})


def test_an_exact_acquire_leaves_the_value():
    rig = Rig("aie.use_lock(%ours, Acquire, 1)", LOCKS)
    rig.locks[TILE][15] = 2
    assert rig.step() is Stop.LOCK
    rig.locks[TILE][15] = 1
    assert (rig.step(), rig.locks[TILE][15]) == (Stop.DONE, 1)


@pytest.mark.parametrize("amount", ["0", "%n"])
def test_acquiring_at_least_nothing_never_waits(amount):
    rig = Rig(f"{AMOUNT}aie.use_lock(%ours, AcquireGreaterEqual, {amount})", LOCKS, a="i32")
    rig.locks[TILE][15] = 4
    assert rig.run(a=0).locks[TILE][15] == 4


def test_a_release_past_the_largest_value_stops():
    rig = Rig("aie.use_lock(%ours, Release, 2)", LOCKS)
    rig.locks[TILE][15] = 62
    assert (rig.step(), rig.core.awaited_lock, rig.locks[TILE][15]) == (Stop.OVERFLOW, (TILE, 15), 62)


def test_locks_can_be_passed_and_numbered():
    give = "func.func @give(%lock: index) {\naie.use_lock(%lock, Release, 1)\nreturn }"
    rig = Rig(
        """func.call @give(%ours) : (index) -> ()
        %number = memref.load %a[] : memref<index>
        func.call @give(%number) : (index) -> ()""",
        f"{LOCKS}\n{give}",
        a="index",
    )
    assert rig.run(a=16 + 7).core.changed_locks() == ((WEST, 7), (TILE, 15))
    assert "not in its reach" in error_of(rig.run, a=64).message


def test_streams_and_cascades_carry_bytes():
    rig = Rig(
        """%port = arith.constant 0 : i32
        %x = aie.get_stream(%port : i32) : f32
        %wide = aie.get_stream(%port : i32) : i128
        %twice = arith.addf %x, %x : f32
        %v = aie.get_cascade() : vector<32xbf16>
        aie.event(0)
        aie.put_stream(%port : i32, %twice : f32)
        aie.put_stream(%port : i32, %wide : i128)
        aie.put_cascade(%v : vector<32xbf16>)
        aie.debug(%port : i32)"""
    )
    core, words, cascade = rig.core, bytes(range(16)), bytes(range(64, 128))
    for stop, data in (
        (Stop.GET_STREAM, np.float32(1.5).tobytes()),
        (Stop.GET_STREAM, words),
        (Stop.GET_CASCADE, cascade),
    ):
        assert (rig.step(), core.transfer_size) == (stop, len(data))
        core.receive(data)
    for expected in ((Stop.PUT_STREAM, np.float32(3).tobytes()), (Stop.PUT_STREAM, words), (Stop.PUT_CASCADE, cascade)):
        assert (rig.step(), core.sent()) == expected
    assert (rig.step(), core.debug_value(), rig.step()) == (Stop.DEBUG, 0, Stop.DONE)


def kernel_rig():
    signature = "(memref<2x3xbf16>, memref<4xui8>, i8, bf16, i1, vector<2xi16>) -> (i32, bf16)"
    rig = Rig(
        f"""%small = arith.constant -3 : i8
        %half = arith.constant 0.5 : bf16
        %yes = index.bool.constant true
        %pair = arith.constant dense<[1, -2]> : vector<2xi16>
        %i, %f = func.call @scale(%a, %b, %small, %half, %yes, %pair) : {signature}
        memref.store %i, %out[] : memref<i32>
        memref.store %f, %a[%c0, %c0] : memref<2x3xbf16>""",
        f"func.func private @scale{signature}",
        a="2x3xbf16",
        b="4xui8",
        out="i32",
    )
    assert rig.step() is Stop.KERNEL
    return rig


def test_a_kernel_gets_views_and_numbers_and_gives_results():
    def scale(a, b, small, half, yes, pair):
        assert (a.dtype, a.shape, b.dtype) == (DTYPES["bf16"], (2, 3), np.uint8)
        assert (small, half, yes, pair.tolist()) == (-3, 0.5, 1, [1, -2])
        a[1] = 7
        return np.int64(-9), 2.5

    rig = kernel_rig()
    rig.core.call_kernel(scale)
    assert rig.step() is Stop.DONE
    assert (rig["a"].tolist(), rig["out"]) == ([[2.5, 0, 0], [7, 7, 7]], -9)


@pytest.mark.parametrize("returned", [None, 1, (1, 2, 3), (1.5, 1.0), (2**32, 1.0), (1, None)])
def test_results_that_do_not_fit_are_an_error(returned):
    assert "scale must return i32, bf16" in error_of(kernel_rig().core.call_kernel, lambda *_: returned).message


def test_a_skipped_kernel_gives_zeros_and_its_stub_is_python():
    rig = kernel_rig()
    rig["out"][...] = 5
    stub, names = rig.core.kernel.stub(), {}
    rig.core.skip_kernel()
    assert (rig.step(), rig["out"]) == (Stop.DONE, 0)
    exec(stub, names)
    assert names["scale"].__code__.co_argcount == 6
    assert "arg0: bfloat16 array [2, 3]" in stub


def test_block_floats_reach_a_kernel_as_bytes():
    type_ = 'memref<4x!aiex.bfp<"v8bfp16ebs8">>'
    before = f"""%b = aie.buffer(%tile) {{address = 1024 : i32, sym_name = "b"}} : {type_}
    func.func private @look({type_})"""
    core, seen = Rig(f"func.call @look(%b) : ({type_}) -> ()", before).core, []
    core.step(1)
    core.call_kernel(seen.append)
    assert (seen[0].shape, seen[0].dtype, seen[0].strides) == ((4, 9), np.uint8, (9, 1))


def test_a_missing_library_function_is_an_exception_and_no_crash():
    text = "declare i32 @nowhere()\ndefine i32 @step(ptr, i64) { %r = call i32 @nowhere()\nret i32 %r }"
    with pytest.raises(RuntimeError, match="symbols"):
        machine_code(text, False)


def test_cores_that_differ_only_in_places_share_code_but_not_tags():
    body = "".join(
        f"""%t{n} = aie.tile({n}, 2)
        %l{n} = aie.lock(%t{n}, {n})
        %b{n} = aie.buffer(%t{n}) {{address = {1024 * (n + 1)} : i32, sym_name = "b{n}"}} : memref<4xi32>
        func.func private @k{n}(memref<4xi32>)
        aie.core(%t{n}) {{
          aie.use_lock(%l{n}, AcquireGreaterEqual, 1)
          func.call @k{n}(%b{n}) : (memref<4xi32>) -> ()
          aie.end
        }}\n"""
        for n in range(2)
    )
    first, second = map(HostCompiler().program, cores_of(device_text(body)))
    assert first.text == second.text
    assert first.tag != second.tag
    assert (list(second.kernels), second.locks(False), second.buffers[0].address) == (["k1"], {(Tile(1, 2), 1)}, 2048)

    def tag(text):
        return HostCompiler().program(cores_of(device_text(text))[0]).tag

    assert tag("\n" + body) == first.tag
    for old, new in (("@k0", "@other"), ("1024", "1088"), ("%t0, 0", "%t0, 9"), ("Equal, 1", "Equal, 2")):
        assert tag(body.replace(old, new)) != first.tag


def test_a_copy_of_a_core_faults_in_its_own_names():
    text = device_text(
        "".join(
            f"""%t{n} = aie.tile({n}, 2)
            %b{n} = aie.buffer(%t{n}) {{address = 1024 : i32, sym_name = "b{n}"}} : memref<4xi32>
            aie.core(%t{n}) {{
              %at = arith.constant {at} : index
              %x = memref.load %b{n}[%at] : memref<4xi32>
              aie.end
            }}\n"""
            for n, at in enumerate((4, 4, 3))
        )
    )
    _, copy, other = (
        HostCore(program, lambda _: np.zeros(1 << 16, np.uint8), lambda _: np.zeros(16, np.int32))
        for program in map(HostCompiler().program, cores_of(text))
    )
    assert (copy.step(100), other.step(100)) == (Stop.FAULT, Stop.DONE)
    (error,) = copy.fault().diagnostics
    assert error.message == "the core of tile (1, 2) reads element 4 of 'b1', which has 4"
    assert error.location.line == line_with(text, "load %b1")


def test_first_generation_cores_are_refused():
    assert "AIE2 and later" in error_of(HostCompiler().program, cores_of(design("", device="xcvc1902"))[0]).message


def test_wide_lanes_count_by_their_words_so_that_they_cannot_fill_the_hosts_stack():
    wide = "vector<4096xi1024>"
    sums = (f"%v{n + 1} = arith.addi %v{n}, %v{n} : {wide}" for n in range(8))
    body = "\n".join(
        [AMOUNT, f"%w = arith.extsi %n : i32 to i1024\n%v0 = vector.broadcast %w : i1024 to {wide}", *sums]
    )
    assert "lanes in all" in error_of(Rig, body, a="i32").message
