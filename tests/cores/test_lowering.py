"""Standard lowering, and the IR for Peano that shares its intrinsics."""

import re
import shutil
import subprocess

import pytest
from support import error_of, line_with, opt
from support.cores import Rig, cores_of, design, device_ir

LOCKS = "%below = aie.tile(1, 2)\n%theirs = aie.lock(%below, 3)\n%ours = aie.lock(%tile, 1)"
PORT = "%port = arith.constant 0 : i32\n"
EVERYTHING = f"""{PORT}%one = arith.constant 1 : i32
aie.use_lock(%theirs, Acquire, %one)
%word = aie.get_stream(%port : i32) : f32
%wide = aie.get_stream(%port : i32) : i128
aie.put_stream(%port : i32, %word : f32)
aie.put_stream(%port : i32, %wide : i128)
%sum = aie.get_cascade() : CASCADE
aie.put_cascade(%sum : CASCADE)
aie.event(1)
aie.debug(%one : i32)
%half = arith.truncf %word : f32 to bf16
%scale = arith.constant 1.5 : bf16
%scaled = arith.mulf %half, %scale : bf16
%row = memref.subview %a[1, 0] [1, 8] [1, 1] : memref<2x8xbf16> to memref<8xbf16, strided<[1], offset: 8>>
%table = memref.get_global @table : memref<8xbf16>
%copy = memref.alloca() : memref<8xbf16>
memref.copy %table, %copy : memref<8xbf16> to memref<8xbf16>
%at = arith.index_cast %one : i32 to index
%v = vector.transfer_read %copy[%at], %scaled : memref<8xbf16>, vector<8xbf16>
%e = math.tanh %v : vector<8xbf16>
vector.store %e, %row[%c0] : memref<8xbf16, strided<[1], offset: 8>>, vector<8xbf16>
func.call @kernel(%row, %scaled) : (memref<8xbf16, strided<[1], offset: 8>>, bf16) -> ()
aie.use_lock(%ours, Release, %one)"""
DECLARATIONS = f"""{LOCKS}
memref.global "private" constant @table : memref<8xbf16> = dense<2.0>
func.func private @kernel(memref<8xbf16, strided<[1], offset: 8>>, bf16)"""
TARGETS = {"xcvc1902": ("aie", "i384"), "npu1": ("aie2", "i512"), "npu2": ("aie2p", "vector<4x8xbf16>")}


def everything(device):
    return design(EVERYTHING.replace("CASCADE", TARGETS[device][1]), DECLARATIONS, device, a="2x8xbf16")


def standard(text, options=""):
    return opt(text, f"aie-standard-lowering={options}")


def calls_in(text):
    return re.findall(r'call [^@\n]*@"?(llvm\.aie[\w.]+|debug_i32|kernel)', text)


@pytest.mark.parametrize("device", TARGETS)
def test_both_lowerings_call_the_same_intrinsics(device):
    lowered, llvm = standard(everything(device)), device_ir(cores_of(everything(device))[0])
    assert calls_in(lowered) == calls_in(llvm)
    assert len(calls_in(llvm)) == (11 if device == "xcvc1902" else 17)
    assert f'llvm.target_triple = "{TARGETS[device][0]}"' in lowered
    assert f'target triple = "{TARGETS[device][0]}"' in llvm
    assert not re.search(r"(?<![@.])aie\.", lowered)


def test_peano_gets_bare_pointers_and_external_buffers():
    llvm = device_ir(cores_of(everything("npu2"))[0])
    assert 'define void @"core_1_3"()' in llvm
    assert '@"a" = external global [32 x i8]' in llvm
    assert re.search(r'declare void @"kernel"\(ptr %\S+, bfloat %\S+\)', llvm)
    assert '@"llvm.aie2p.acquire"(i32 3, i32 1)' in llvm
    assert '@"llvm.aie2p.release"(i32 49, i32 1)' in llvm


@pytest.mark.skipif(not shutil.which("llvm-as-19"), reason="needs LLVM 19, which Peano is based on")
@pytest.mark.parametrize("device", TARGETS)
def test_an_older_llvm_reads_the_ir(device):
    llvm = device_ir(cores_of(everything(device))[0])
    done = subprocess.run(["llvm-as-19", "--disable-output"], input=llvm, text=True, capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_emitting_leaves_the_design_as_it_was():
    (core,) = cores_of(everything("npu2"))
    uses = [result.uses.get_length() for op in core.parent_op().walk() for result in op.results]
    assert device_ir(core) == device_ir(core)
    assert uses == [result.uses.get_length() for op in core.parent_op().walk() for result in op.results]


def test_a_wide_stream_value_goes_low_word_first():
    body = f"{PORT}%wide = aie.get_stream(%port : i32) : i128\naie.put_stream(%port : i32, %wide : i128)"
    llvm = device_ir(cores_of(design(body))[0])
    assert re.findall(r"shl i128 \S+ (\d+)", llvm) == ["32", "64", "96"]
    assert re.findall(r"lshr i128 \S+ (\d+)", llvm) == ["0", "32", "64", "96"]


def test_an_acquire_that_must_not_wait_is_refused():
    body = "aie.use_lock(%ours, AcquireGreaterEqual, 1, NonBlocking)"
    text = design(body, LOCKS)
    for error in (error_of(standard, text), error_of(device_ir, cores_of(text)[0]), error_of(Rig, body, LOCKS)):
        assert "NonBlocking" in error.message
        assert error.location.line == line_with(text, "NonBlocking")


def test_acquiring_at_least_nothing_does_not_reach_the_hardware():
    assert calls_in(standard(design("aie.use_lock(%ours, AcquireGreaterEqual, 0)", LOCKS))) == []
    text = design("%n = memref.load %a[] : memref<i32>\naie.use_lock(%ours, AcquireGreaterEqual, %n)", LOCKS, a="i32")
    assert re.search(r"(%\d+) = arith.cmpi sgt.*\s+scf.if \1 {\s+func.call @llvm.aie2p.acquire", standard(text))
    assert re.search(r"icmp sgt i32 .*\n\s*br i1", device_ir(cores_of(text)[0]))


def test_locks_are_localized_inside_loops_too():
    body = "scf.for %i = %c0 to %c8 step %c1 {\naie.use_lock(%theirs, Acquire, 1)\naie.use_lock(%ours, Release, 1) }"
    assert re.findall(r"use_lock\(%c(\d+)", opt(design(body, LOCKS), "aie-localize-locks")) == ["3", "49"]


TWO_CORES = """aie.device(npu1) {
  %seven = arith.constant 7 : i32
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  %shared = aie.buffer(%a) {sym_name = "shared"} : memref<i32, 2> = dense<5>
  aie.core(%a) { aie.end }
  aie.core(%b) {
    memref.store %seven, %shared[] : memref<i32, 2>
    aie.end
  }
}"""


def test_one_core_is_kept_and_only_the_owner_initialises_a_buffer():
    owner, neighbour = (standard(TWO_CORES, f"tilecol=0 tilerow={row}") for row in (2, 3))
    assert (re.findall(r"@core_\w+", owner), "dense<5>" in owner) == (["@core_0_2"], True)
    assert (re.findall(r"@core_\w+", neighbour), "dense<5>" in neighbour) == (["@core_0_3"], False)
    assert re.search(r"@core_0_3\(\) {.*arith.constant 7.*memref.store", neighbour, re.S)


def test_a_buffer_cannot_take_the_name_of_a_core():
    assert "defined twice" in error_of(standard, TWO_CORES.replace('"shared"', '"core_0_2"')).message


def test_address_spaces_are_dropped_everywhere():
    function = "func.func @f(%m: memref<i32, 2>) -> memref<i32, 2> { return %m : memref<i32, 2> }"
    text = TWO_CORES.replace("%a = ", f"{function}\nmemref.global @g : memref<4xi8, 1>\n%a = ")
    assert set(re.findall("memref<.*?>", opt(text, "aie-normalize-address-spaces"))) == {"memref<i32>", "memref<4xi8>"}


def test_the_controllers_commands_are_removed():
    text = "aie.device(npu1) { aie.runtime_sequence() { aiex.npu.write32 {address = 4 : ui32, value = 1 : ui32} } }"
    assert "write32" in opt(text)
    assert "write32" not in opt(text, "aiex-standard-lowering")


def test_aievec_is_refused_by_name_when_its_core_is_compiled():
    body = (
        "%v = arith.constant dense<0> : vector<16xi32>\n%s = aievec.srs %v, %c0 : vector<16xi32>, index, vector<16xi8>"
    )
    assert "aievec.srs" in error_of(device_ir, cores_of(design(body))[0]).message
    assert "aievec.srs" in error_of(standard, design(body)).message
