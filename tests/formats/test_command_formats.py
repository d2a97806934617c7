"""Transactions, CDOs, control packets and core ELFs: decoding inverts encoding, and bad bytes get our own error."""

import struct
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import cli, error_of
from support.peano import core_elf

from aiekit import commands as c
from aiekit.cli.disasm import disassemble
from aiekit.diagnostics import AiekitError, ByteLocation
from aiekit.formats import cdo, control_packets, hex_text, pdi, transaction, xclbin
from aiekit.formats.control_packets import Controller
from aiekit.formats.core_elf import read_program
from aiekit.formats.elf.transaction import Stream, TransactionKernel, transaction_full_elf
from aiekit.formats.xclbin_partition import Image, Partition
from aiekit.hardware.devices import DEVICES, device_named
from aiekit.hardware.kinds import Tile

NPU2 = device_named("npu2")
NPUS = [device for device in DEVICES if device.is_npu]

byte, word = st.integers(0, 255), st.integers(0, 0xFFFFFFFF)
count = st.integers(1, 255)
payload = st.lists(word, min_size=1, max_size=70).map(lambda words: c.pack_words(*words))
register_commands = st.one_of(
    st.builds(c.Write, word, word),
    st.builds(c.MaskWrite, word, word, word),
    st.builds(c.MaskPoll, word, word, word),
    st.builds(c.BlockWrite, word, payload),
)
commands = st.one_of(
    register_commands,
    st.builds(c.AddressPatch, word, st.integers(0, 9), st.integers(0, 1 << 40)),
    st.builds(c.Sync, byte, byte, st.integers(0, 1), byte, count, count),
    st.builds(c.LoadPdi, st.integers(0, 0xFFFF), st.none(), word, st.integers(0, (1 << 64) - 1)),
    st.builds(c.Preempt, st.integers(0, 3)),
)
scratchpad_commands = st.builds(c.CreateScratchpad, word, byte) | st.builds(
    c.UpdateFromScratchpad, word, byte, byte, word
)
CONTROLLERS = {tile: Controller(tile.col, NPU2.controller_id(tile)) for tile in NPU2.tiles()}
addresses = st.builds(NPU2.address, st.sampled_from(list(CONTROLLERS)), st.integers(0, 0x3FF00).map(lambda n: 4 * n))
packets = st.one_of(
    st.builds(c.ControlPacket, addresses, payload, st.sampled_from([0, 2]), st.integers(0, 31)),
    st.builds(c.ControlPacket, addresses, st.just(b""), st.just(1), st.integers(0, 31), st.integers(1, 4)),
)
versions = st.sampled_from(["0.1", "1.0"])


@given(st.lists(commands | scratchpad_commands), st.sampled_from(NPUS), st.booleans(), versions)
def test_a_transaction_decodes_to_its_commands_and_device(stream, hardware, fold, version):
    decoded = transaction.decode(transaction.encode(stream, hardware, fold, version), folded=fold)
    assert (decoded.hardware, decoded.commands) == (hardware, stream)


@given(st.lists(register_commands), st.booleans())
@example([c.BlockWrite(0, bytes(4 * words)) for words in (252, 253, 254)], False)
def test_a_cdo_decodes_to_its_commands(stream, big_endian):
    data = cdo.encode(stream)
    assert cdo.decode(cdo.swap_words(data) if big_endian else data) == stream


@given(st.lists(packets, max_size=8))
def test_packets_decode_to_their_pieces_on_the_tiles_of_their_runs(stream):
    data, runs = control_packets.encode(stream, NPU2, CONTROLLERS)
    decoded = []
    for tile, start, size in runs:
        for controller, packet in control_packets.decode(data, start=start, end=start + size):
            assert controller == CONTROLLERS[tile]
            packet.address = NPU2.address(tile, packet.address)
            decoded.append(packet)
    assert decoded == [piece for packet in stream for piece in control_packets.split(packet)]
    assert len(data) == sum(map(control_packets.encoded_size, stream))


SCRATCHPAD = [c.CreateScratchpad(16), c.UpdateFromScratchpad(0x1D004, 2, 0, 4)]
binaries = st.one_of(
    st.builds(transaction.encode, st.lists(commands, max_size=8), st.sampled_from(NPUS), st.booleans(), versions),
    st.lists(register_commands, max_size=8).map(cdo.encode),
    st.lists(packets, min_size=1, max_size=4).map(
        lambda stream: control_packets.encode(stream, NPU2, CONTROLLERS).data
    ),
)


@given(binaries, st.booleans())
@example(transaction.encode(SCRATCHPAD, NPU2), False)
def test_disassembly_builds_the_same_bytes_again(tmp_path_factory, data, as_text):
    listing = tmp_path_factory.getbasetemp() / "listing.mlir"
    listing.write_text(text := disassemble(hex_text.encode(data).encode() if as_text else data, "input", NPU2))
    flags = text.partition("aiekit translate ")[2].partition(" FILE")[0].split()
    assert cli("translate", *flags, listing).stdout == data


@settings(max_examples=300)
@given(binaries | st.just(core_elf((0, b"code"), (0x70400, b"data", 9))), st.data())
def test_mutated_bytes_give_only_our_own_error(data, draws):
    mutated = bytearray(data)
    for at, value in draws.draw(st.lists(st.tuples(st.integers(0, len(data) - 1), byte), max_size=4)):
        mutated[at] = value
    mutated = bytes(mutated[: draws.draw(st.just(len(data)) | st.integers(0, len(data)))])
    for read in (transaction.decode, cdo.decode, control_packets.decode, read_program):
        try:
            read(mutated, "input")
        except AiekitError as error:
            assert isinstance(error.diagnostics[0].location, ByteLocation)
    with suppress(AiekitError):
        disassemble(mutated, "input", NPU2)


def changed(data, at, value):
    return data[:at] + bytes([value]) + data[at + 1 :]


STREAM = transaction.encode([c.Write(4, 1), c.BlockWrite(8, bytes(8))], NPU2)
CDO = cdo.encode([c.Write(4, 1)])
PACKET = control_packets.encode([c.ControlPacket(0x14000, bytes(8))], NPU2, {}).data


@pytest.mark.parametrize(
    ("data", "offset", "words"),
    [
        (b"", 0, "header"),
        (STREAM[:-4], 12, "size of 64 bytes, but there are 60"),
        (changed(STREAM, 0, 2), 0, "version 2.1"),
        (changed(STREAM, 2, 9), 2, "generation 9"),
        (changed(STREAM, 4, 0), 4, "1 to 8 columns, not 0"),
        (changed(changed(STREAM, 2, 3), 4, 8), 4, "1 to 4 columns, not 8"),
        (changed(STREAM, 8, 3), 8, "counts 3 operations"),
        (changed(STREAM, 36, 0), 16, "size as 0 bytes"),
        (changed(STREAM, 52, 200), 40, "size as 200 bytes"),
        (changed(STREAM, 40, 0x55), 40, "unknown opcode 0x55"),
        (core_elf((0, b"code")), 18, "a core's program"),
        (changed(CDO, 16, 0), 16, "checksum"),
        (changed(CDO, 26, 9), 24, "past the end"),
        (changed(CDO, 24, 0x55), 24, "unknown CDO command"),
        (PACKET[:-1], 0, "ends inside"),
        (changed(PACKET, 4, 4), 4, "parity"),
    ],
)
def test_a_bad_binary_is_refused_at_its_byte(data, offset, words):
    error = error_of(disassemble, data, "bad.bin", NPU2)
    assert error.location == ByteLocation("bad.bin", offset) and words in error.message


@pytest.mark.parametrize(
    ("data", "offset"),
    [
        (b"#!/bin/sh", 0),
        (changed(core_elf((0, b"code")), 4, 2), 4),
        (core_elf((0, b"code"), machine=3), 18),
        (core_elf((0, b"code"))[:60], 28),
        (core_elf((0, b"code"))[:-1], 52),
        (core_elf((0x70000, b"", 1 << 31)), 52),
        (core_elf(), 44),
    ],
)
def test_a_wrong_elf_is_refused_at_its_byte(data, offset):
    assert error_of(read_program, data, "core.elf").location == ByteLocation("core.elf", offset)


@pytest.mark.parametrize("name", ["npu1_2col", "npu1", "npu2_2col", "npu2"])
def test_disassembly_takes_the_device_from_generation_and_columns(name):
    assert f"aie.device({name})" in disassemble(transaction.encode([], device_named(name)), "input", NPU2)


def test_disassembly_names_tiles_registers_and_fields(tmp_path):
    stream = [c.Write(0x201D214, 0x80030005), c.MaskWrite(0x332000, 2, 2), c.BlockWrite(0x100040, bytes(32))]
    (tmp_path / "insts.txt").write_bytes(
        hex_text.encode(transaction.encode(stream, NPU2)).replace("\n", "\r\n").encode()
    )
    text = cli("disasm", tmp_path / "insts.txt").stdout.decode()
    assert "tile (1, 0) DMA_MM2S_0_Task_Queue: Enable_Token_Issue=1 Repeat_Count=3 Start_BD_ID=5" in text
    assert "tile (0, 3) Core_Control: Reset=1\n" in text
    assert "tile (0, 1) data memory 0x40: 8 words" in text


def test_bad_hex_text_is_refused_at_its_line():
    assert error_of(disassemble, b"06040100\n00000108\nnonsense\n", "insts.txt", NPU2).location.line == 3


def test_late_arguments_get_the_host_base_without_losing_high_bits():
    stream = [c.AddressPatch(0x1D004, argument, 0x9000_0000) for argument in (4, 5)]
    data = transaction.encode(stream, NPU2)
    assert [struct.unpack_from("<Q", data, at)[0] for at in (56, 104)] == [0x9000_0000, 0x1_1000_0000]


@pytest.mark.parametrize(
    ("command", "words"),
    [(c.LoadPdi(1 << 16), "id in 16"), (c.Sync(256, 0, 0, 0), "column in 8"), (c.Write(0, -1), "value in 32")],
)
def test_a_transaction_cuts_no_value_to_fit(command, words):
    assert words in error_of(transaction.encode, [command], NPU2).message


@pytest.mark.parametrize(
    "packet",
    [
        c.ControlPacket(0, b""),
        c.ControlPacket(0, b"", opcode=1, length=5),
        c.ControlPacket(0, bytes(4), stream_id=32),
        c.ControlPacket(0xFFFFC, bytes(8)),
        c.ControlPacket(NPU2.address(Tile(0, 6)), bytes(4)),
    ],
)
def test_a_packet_that_the_hardware_cannot_carry_is_refused(packet):
    with pytest.raises(AiekitError):
        control_packets.encode([packet], NPU2, {})


@given(st.lists(st.lists(register_commands, max_size=6), max_size=3))
def test_joined_cdos_do_what_the_files_do(files):
    def plain(command):
        one_word = isinstance(command, c.BlockWrite) and len(command.data) == 4
        return c.Write(command.address, int.from_bytes(command.data, "little")) if one_word else command

    assert cdo.decode(cdo.join(map(cdo.encode, files))) == [plain(command) for file in files for command in file]


def test_disassembly_opens_every_stream_of_a_container(tmp_path):
    image, hardware = pdi.encode([CDO]), device_named("npu1_2col")
    run = transaction.encode([c.LoadPdi(1), c.Write(8, 9)], hardware)
    kernel = TransactionKernel("_Z4mainPc", {"first run": Stream(run, PACKET)}, {1: image})
    (tmp_path / "all.mlir").write_text(disassemble(transaction_full_elf([kernel]), "aie.elf", NPU2))
    for name, translation, data in (
        ("main_first_run_ctrltext", "--aie-npu-to-binary", run),
        ("main_first_run_ctrldata", "--aie-ctrlpkt-to-bin", PACKET),
        ("pdi_1", "--aie-npu-to-cdo", CDO),
    ):
        assert f"aie.device(npu1_2col) @{name} " in (tmp_path / "all.mlir").read_text()
        assert cli("translate", translation, f"--aie-device-name={name}", tmp_path / "all.mlir").stdout == data
    package = xclbin.Xclbin((xclbin.Kernel("add", "one", 0x901, 3),), Partition(2, (0,), (Image(image, (0x901,)),)))
    text = disassemble(xclbin.encode(package), "final.xclbin", NPU2)
    assert "add:one (id 0x901, 3 buffers)" in text and "write32(%x4, %x1)" in text
