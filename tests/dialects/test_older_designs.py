"""Designs for earlier releases of MLIR-AIE give what their present spelling gives, or say what to change."""

import numpy as np
import pytest
from support import cli, device_text, error_of, opt, read

import aiekit

FIFOS = """
%shim = aie.tile(0, 0)
%mem = aie.tile(0, 1)
%near = aie.tile(0, 2)
%far = aie.tile(0, 3)
aie.objectfifo @in(%shim, {%mem}, 2 : i32) : !aie.objectfifo<memref<24xi32>>
aie.objectfifo @a(%mem, {%near}, 2 : i32) : !aie.objectfifo<memref<8xi32>>
aie.objectfifo @b(%mem, {%far}, 2 : i32) : !aie.objectfifo<memref<16xi32>>
%rtp = aie.buffer(%near) {sym_name = "rtp"} : memref<4xi32>
"""
TODAY = """
aie.objectfifo.link [@in] -> [@a, @b]([] [0, 8])
aie.runtime_sequence(%x: memref<4x48xi32>) {
  aiex.npu.rtp_write(@rtp, 2, 7)
  aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 100][1, 1, 2, 12][0, 0, 24, 1]) {id = 0 : i64, metadata = @in} : memref<4x48xi32>
}
"""
OF_2024 = """
aie.objectfifo.link [@in] -> [@a, @b]()
func.func @sequence(%x: memref<4x48xi32>) {
  aiex.ipu.rtp_write(0, 2, 2, 7) {buffer_sym_name = "rtp"}
  aiex.ipu.dma_memcpy_nd(0, 0, %x[0, 0, 2, 4][1, 1, 2, 12][0, 0, 24]) {id = 0 : i64, metadata = @in} : memref<4x48xi32>
  return
}
"""


def test_a_design_of_2024_gives_todays_bytes():
    old, new = aiekit.compile(device_text(FIFOS + OF_2024, "npu")), aiekit.compile(device_text(FIFOS + TODAY, "npu1"))
    assert old.insts() == new.insts()
    assert old.configuration() == new.configuration()


def test_the_oldest_device_name_warns_of_its_units(tmp_path):
    (tmp_path / "a.mlir").write_text(device_text("", "ipu"))
    assert "in bytes" in cli("opt", tmp_path / "a.mlir").stderr


def test_a_core_with_a_body_is_compiled_whatever_its_elf_file(tmp_path):
    body = """%t = aie.tile(0, 2)
    %b = aie.buffer(%t) : memref<i32>
    aie.core(%t) { %v = memref.load %b[] : memref<i32>
      aie.end } {elf_file = "segment_core.elf"}"""
    (tmp_path / "a.mlir").write_text(device_text(body))
    outcome = cli("compile", tmp_path / "a.mlir", "--get=input_physical.mlir", "--output-dir", tmp_path)
    assert (outcome.status, "remove the attribute" in outcome.stderr) == (0, True)
    assert "memref.load" in opt((tmp_path / "input_physical.mlir").read_text())
    assert "elf_file" in error_of(read, device_text(body)).message


def test_addresses_from_the_allocator_that_did_not_align_are_kept():
    body = """%t = aie.tile(0, 2)
    %b = aie.buffer(%t) {address = 1028 : i32, sym_name = "b"} : memref<1xi32>
    aie.shim_dma_allocation @in(MM2S, 0, 0)"""
    assert "address = 1028" in aiekit.compile(device_text(body, "npu1")).physical()


def test_the_control_port_by_its_earlier_name():
    body = "%t = aie.tile(0, 0)\naie.packet_flow(1) { aie.packet_source<%t, Ctrl : 0> aie.packet_dest<%t, South : 0> }"
    assert "TileControl : 0" in opt(device_text(body))


@pytest.mark.parametrize(
    ("older", "today"), [("", "arg_idx = 4 : i32"), ("arg_idx = -1", "reuse_output_buffer = true")]
)
def test_a_trace_host_configuration_in_keywords(older, today):
    def insts(config):
        trace = """%shim = aie.tile(0, 0)
        %t = aie.tile(0, 2)
        aie.trace @t(%t) { aie.trace.event<"INSTR_EVENT_0"> aie.trace.start broadcast = 15
          aie.trace.stop broadcast = 14 }
        aie.runtime_sequence(%x: memref<8xi32>) { aie.trace.host_config CONFIG
          aie.trace.start_config @t }"""
        build = aiekit.compile(device_text(trace.replace("CONFIG", config)))
        return [(each.argument, each.offset) for each in build.commands() if hasattr(each, "argument")]

    wanted = [(0, 32) if older else (4, 0)]
    assert insts(f"buffer_size = 64 {older}") == insts(f"{{buffer_size = 64 : i32, {today}}}") == wanted


def test_an_allocation_on_an_undefined_tile_names_the_value():
    assert "%nowhere" in error_of(read, device_text("aie.shim_dma_allocation @in(%nowhere, MM2S, 0)")).message


@pytest.mark.parametrize(
    ("op", "advice"),
    [
        ("air.channel @c []", "npu.air.mlir"),
        ("aiex.ipu.writebd_shimtile {}", "address_patch"),
        ("aiex.npu.writebd {ddr_id = 2 : i32}", "address_patch"),
        ("AIE.tile(0, 2)", "lower case"),
    ],
)
def test_what_cannot_be_read_comes_with_advice(op, advice):
    assert advice in error_of(read, device_text(op)).message


def test_aievec_ops_are_carried_in_generic_form():
    body = """%t = aie.tile(0, 2)
    aie.core(%t) { %v = arith.constant dense<1> : vector<32xi16>
      %p = aievec.mul_elem %v, %v : vector<32xi16>, vector<32xi16>, vector<32xi32>
      aie.end }"""
    text = aiekit.compile(device_text(body)).physical()
    assert '"aievec.mul_elem"(%cst, %cst) : (vector<32xi16>, vector<32xi16>) -> vector<32xi32>' in text
    assert opt(text) == text


@pytest.mark.parametrize(
    "loop",
    [
        "scf.forall (%i, %j) in (2, %c3) { BODY }",
        "scf.forall (%i, %j) = (0, 0) to (2, 3) step (1, 1) { BODY } {mapping = []}",
        "scf.parallel (%i, %j) = (%c0, %c0) to (%c2, %c3) step (%c1, %c1) { BODY\n scf.reduce }",
    ],
)
def test_parallel_loops_visit_every_point(loop):
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(4))
    point = """%k = arith.addi %i, %j : index
    %v = arith.index_cast %k : index to i32
    memref.store %v, %b[%i, %j] : memref<2x3xi32>"""
    body = f"""%t = aie.tile(0, 2)
    %b = aie.buffer(%t) {{sym_name = "b"}} : memref<2x3xi32>
    aie.core(%t) {{ {constants}
      {loop.replace("BODY", point)}
      aie.end }}
    aie.runtime_sequence() {{}}"""
    result = aiekit.simulate(aiekit.compile(device_text(body)))
    assert np.array_equal(result.buffer("b"), [[0, 1, 2], [1, 2, 3]])
