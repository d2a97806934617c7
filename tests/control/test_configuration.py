import json
import struct

import pytest
from support import cli, device_text, error_of, line_with, opt, read
from support.peano import core_elf

from aiekit.commands import BlockWrite, MaskWrite, Write
from aiekit.control.configuration import configure, elf_programs, teardown
from aiekit.diagnostics import Source, collect_warnings
from aiekit.dialects.reader import read_module
from aiekit.formats import cdo, transaction
from aiekit.formats.core_elf import read_program
from aiekit.hardware.descriptors import Descriptor, decode_descriptor
from aiekit.hardware.kinds import Tile, TileKind

CORE = "%t = aie.tile(1, 3)\n aie.core(%t) { aie.end }"


def device_of(body, device="npu2"):
    """Not verified, so that the configuration's own checks are what is tested."""
    return read_module(Source("test.mlir", device_text(body, device))).body.block.first_op


def memory_dma(transfer, locks="", start="aie.dma_start(MM2S, 0, ^bd, ^end)", element="i32"):
    return f"""%t = aie.tile(1, 1)
    %west = aie.tile(0, 1)
    %b = aie.buffer(%west) {{address = 256 : i32}} : memref<8192x{element}>
    %mine = aie.lock(%t, 2)
    %theirs = aie.lock(%west, 5)
    aie.memtile_dma(%t) {{
      {start}
    ^bd:
      {locks}
      aie.dma_bd(%b : memref<8192x{element}> {transfer}) {{bd_id = 3 : i32}}
      aie.next_bd ^end
    ^end:
      aie.end
    }}"""


def descriptor(*arguments, **keywords):
    return decode_descriptor(TileKind.MemTile, configure(device_of(memory_dma(*arguments, **keywords)))[0].data)


def test_a_descriptor_counts_words_and_each_lock_is_found_in_its_own_tile():
    locks = "aie.use_lock(%theirs, AcquireGreaterEqual, 2)\n aie.use_lock(%mine, Release, 1)"
    assert descriptor("offset = 4 len = 64 sizes = [8, 8] strides = [32, 1]", locks, element="i16") == Descriptor(
        base_address=264,
        buffer_length=32,
        d0_wrap=4,
        d1_stepsize=16,
        d1_wrap=8,
        lock_acq_enable=1,
        lock_acq_id=5,
        lock_acq_value=-2,
        lock_rel_id=66,
        lock_rel_value=1,
        valid_bd=1,
    )


def test_waiting_for_at_least_zero_does_not_wait():
    assert not descriptor("len = 8", "aie.use_lock(%mine, AcquireGreaterEqual, 0)").lock_acq_enable


def test_only_the_outermost_loop_may_pass_its_counter():
    assert descriptor("len = 4096 sizes = [2048, 2] strides = [4, 1]").d1_wrap == 0
    assert "d0_wrap" in error_of(descriptor, "len = 2048 sizes = [2, 1024] strides = [2048, 1]").message


@pytest.mark.parametrize(
    ("transfer", "element", "words"),
    [
        ("len = 6", "i8", "length is 6 bytes"),
        ("offset = 2 len = 8", "i8", "4-byte boundary"),
        ("len = 8 sizes = [2, 4] strides = [6, 1]", "i8", "stride is 6 bytes"),
        ("len = 8 sizes = [2, 4] strides = [0, 1]", "i32", "stride of 0"),
        ("len = 8 sizes = [4] strides = [2]", "i64", "stride of 2"),
        ("len = 72 sizes = [8] strides = [1] pad [<const_pad_before = 64, const_pad_after = 0>]", "i32", "zero_before"),
    ],
)
def test_a_transfer_that_the_dma_cannot_make_is_refused_at_its_line(transfer, element, words):
    error = error_of(descriptor, transfer, element=element)
    assert words in error.message and error.location.line == line_with(memory_dma(transfer), "aie.dma_bd")


def test_a_channel_is_started_after_its_descriptors_and_pad_value():
    start = "aie.dma_start(MM2S, 2, ^bd, ^end, repeat_count = 4) {pad_value = -1 : i32}"
    body = memory_dma("len = 8", start=start)
    assert configure(device_of(body))[1:3] == [Write(0x21A06E8, 0xFFFFFFFF), Write(0x21A0644, 0x40003)]
    assert "npu2" in error_of(configure, device_of(body, "npu1")).message


def test_a_channel_that_a_core_starts_gets_no_push():
    commands = configure(device_of(memory_dma("len = 8", start="aie.dma_start(MM2S, 0, ^bd, ^end) {core_pushes}")))
    assert [type(command) for command in commands] == [BlockWrite, Write] and commands[1].address == 0x21A0630


def test_an_odd_channel_cannot_run_an_even_channels_descriptor():
    device = device_of(memory_dma("len = 8", start="aie.dma_start(MM2S, 1, ^bd, ^end)"))
    assert "24 to 47" in error_of(configure, device).message


@pytest.mark.parametrize(
    ("shape", "values", "data"),
    [
        ("4xi8", "[1, -2, 3, 4]", "01fe0304"),
        ("2xbf16", "[1.0, -2.0]", "803f00c0"),
        ("2xf16", "1.0", "003c003c"),
        ("1xf32", "[0.5]", "0000003f"),
        ("1xi64", "[-2]", "feffffffffffffff"),
        ("4xi1", "[true, false, true, true]", "01000101"),
        ("4xi4", "[-1, 2, -8, 0]", "0f020800"),
        ("4xi24", "[-1, 1, 2, 3]", "ffffff010000020000030000"),
    ],
)
def test_buffers_of_every_element_type_are_loaded(shape, values, data):
    device = device_of(
        f"%t = aie.tile(0, 2)\n aie.buffer(%t) {{address = 64 : i32}} : memref<{shape}> = dense<{values}>"
    )
    assert configure(device) == [BlockWrite(0x200040, bytes.fromhex(data))]


def test_a_buffer_off_word_boundaries_leaves_its_neighbours_alone():
    body = "%t = aie.tile(0, 2)\n aie.buffer(%t) {address = 3 : i32} : memref<7xi8> = dense<[1, 2, 3, 4, 5, 6, 7]>"
    assert configure(device_of(body)) == [
        MaskWrite(0x200000, 0x01000000, 0xFF000000),
        BlockWrite(0x200004, bytes([2, 3, 4, 5])),
        MaskWrite(0x200008, 0x0706, 0xFFFF),
    ]


ROUTES = """%shim = aie.tile(0, 0)
%t = aie.tile(0, 2)
aie.switchbox(%t) {
  %a = aie.amsel<2> (1)
  %b = aie.amsel<2> (3)
  %m = aie.masterset(DMA : 1, %a, %b)
  aie.packet_rules(West : 0) { aie.rule(30, 4, %b) }
  aie.connect<South : 1, North : 1>
}
aie.shim_mux(%shim) { aie.connect<DMA : 1, North : 7> }
aie.configure_cascade(%t, West, South)"""


def test_switches_multiplexers_and_cascades():
    assert configure(device_of(ROUTES)) == [
        Write(0x23F038, 0x80000006),
        Write(0x23F118, 0x80000000),
        Write(0x23F008, 0xC00000D2),
        Write(0x23F12C, 0xC0000000),
        Write(0x23F2B0, 0x041E0132),
        MaskWrite(0x1F000, 0x4000, 0xC000),
        Write(0x236060, 1),
    ]


def test_teardown_stops_cores_and_channels_and_clears_routes():
    assert [(c.address, c.value) for c in teardown(device_of(ROUTES))] == [
        (c.address, 0) for c in configure(device_of(ROUTES))[:-1]
    ]
    assert teardown(device_of(CORE)) == [MaskWrite(0x2332000, 0, 1)]
    assert teardown(device_of(memory_dma("len = 8"))) == [MaskWrite(0x21A0630, 2, 2), MaskWrite(0x21A0630, 0, 2)]


def loaded(*segments, **header):
    return configure(device_of(CORE), {Tile(1, 3): read_program(core_elf(*segments, **header), "core.elf")})


def test_a_program_is_loaded_into_its_own_and_its_neighbours_memory_before_the_core_starts():
    commands = loaded((0, b"code!"), (0x6FFFC, b"northown", 12))
    assert commands[0] == MaskWrite(0x2332000, 0, 1) and commands[-1] == MaskWrite(0x2332000, 1, 1)
    assert [command for command in commands if isinstance(command, BlockWrite)] == [
        BlockWrite(0x2320000, b"code!\0\0\0"),
        BlockWrite(0x240FFFC, b"nort"),
        BlockWrite(0x2300000, b"hown\0\0\0\0"),
    ]


@pytest.mark.parametrize(("segment", "words"), [((0, bytes(0x4010)), "needs 16400"), ((0x30000, b"data"), "no memory")])
def test_a_program_that_does_not_fit_names_its_core(segment, words):
    error = error_of(loaded, segment)
    assert "core (1, 3)" in error.message and words in error.message and error.location.line == 2


def test_a_program_for_the_other_npu_draws_a_warning():
    with collect_warnings() as warnings:
        loaded((0, b"code"), flags=2)
    assert "built for AIE2, but npu2 is AIE2p" in warnings[0].message


def test_a_missing_elf_is_reported_at_its_core(tmp_path):
    assert error_of(elf_programs, device_of(CORE + ' {elf_file = "gone.elf"}'), tmp_path).location.line == 2


def test_an_unrouted_flow_is_not_left_out_silently():
    with collect_warnings() as warnings:
        configure(device_of("%a = aie.tile(0, 2)\n %b = aie.tile(0, 3)\n aie.flow(%a, DMA : 0, %b, DMA : 0)"))
    assert "--aie-create-pathfinder-flows" in warnings[0].message


def test_the_transaction_and_the_cdos_hold_the_same_commands(tmp_path):
    (tmp_path / "core.elf").write_bytes(core_elf((0, b"code")))
    design, lowered = tmp_path / "design.mlir", tmp_path / "lowered.mlir"
    design.write_text(device_text(CORE + ' {elf_file = "core.elf"}'))
    cli("opt", design, f"--convert-aie-to-transaction=elf-dir={tmp_path}", "-o", lowered)
    stream = cli("translate", lowered, "--aie-npu-to-binary", f"--aie-npu-emit-locmap={tmp_path / 'map.json'}").stdout
    log = cli("translate", design, "--aie-generate-cdo", f"--work-dir-path={tmp_path}", "--cdo-debug").stdout
    parts = [cdo.decode((tmp_path / f"main_aie_cdo_{name}.bin").read_bytes()) for name in ("elfs", "init", "enable")]
    assert list(map(len, parts)) == [10, 18, 1]
    assert transaction.decode(stream).commands == [command for part in parts for command in part]
    assert b"0x%08X" % struct.unpack("<I", b"code") in log
    first = json.loads((tmp_path / "map.json").read_text())["operations"][0]
    assert (first["byte_offset"], first["register"], first["register_module"]) == (16, "Core_Control", "core")


def test_a_device_name_cannot_choose_the_cdos_folder(tmp_path):
    (tmp_path / "design.mlir").write_text('aie.device(npu2) @"../up" {}')
    flags = ("--aie-generate-cdo", "--aie-device-name=../up", f"--work-dir-path={tmp_path / 'out'}")
    assert cli("translate", tmp_path / "design.mlir", *flags).status == 1
    assert [path.name for path in tmp_path.iterdir()] == ["design.mlir"]


def test_a_users_sequence_named_configure_is_kept_apart():
    text = opt(device_text(CORE + "\n aie.runtime_sequence @configure() {}"), "convert-aie-to-transaction")
    assert "@configure0() attributes {aie.generated_configure}" in text and "@configure() {" in text


def test_a_device_that_configures_itself_gets_the_writes_in_that_place():
    body = CORE + "\n aie.runtime_sequence @run() { aiex.configure @main { aiex.npu.preempt {level = 1 : ui8} } }"
    text = opt(device_text(body), "convert-aie-to-transaction")
    assert "aiex.configure" not in text and text.rindex("maskwrite32") < text.index("preempt")


def test_only_an_npu_can_be_configured():
    assert "xcve2302" in error_of(configure, read(device_text("", "xcve2302")).body.block.first_op).message
