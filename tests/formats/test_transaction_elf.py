import contextlib
import io
import json
import struct
from hashlib import md5

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st
from support import error_of, line_with
from support.cert import finder

from aiekit.commands import AddressPatch, BlockWrite, CreateScratchpad, LoadPdi, Preempt, Sync, Write, pack_words
from aiekit.diagnostics import AiekitError, Source, collect_warnings
from aiekit.formats.elf.patches import read_patches
from aiekit.formats.elf.reader import read_elf
from aiekit.formats.elf.transaction import Stream, described_full_elf, transaction_elf
from aiekit.formats.json_input import Json
from aiekit.formats.transaction import encode
from aiekit.hardware.devices import device_named

TRANSFER = [BlockWrite(0x201D020, pack_words(16, 0x47, 0xABCD1234, 0, 0, 0, 0, 0)), AddressPatch(0x201D024, 1, 64)]


def stream(*commands):
    return encode(commands, device_named("npu2"))


def parsed(value):
    return Json.parse(Source("test.json", value if isinstance(value, str) else json.dumps(value, indent=1)))


def test_a_patch_becomes_a_relocation_and_its_address_is_cleared():
    (text,) = read_elf(transaction_elf(Stream(stream(Write(0, 0), *TRANSFER)))).payloads
    assert text.relocations == [(56, "4", 5, 64, 64)]
    assert text.data[56:68] == pack_words(16, 3, 0xABCD0000)


def test_another_reader_finds_the_sections_segments_and_uid():
    elf = ELFFile(io.BytesIO(transaction_elf(Stream(stream(*TRANSFER), packets=b"packets!"))))
    names = [".shstrtab", ".ctrldata", ".ctrltext", ".dynstr", ".dynsym", ".rela.dyn", ".dynamic", ".note.xrt.UID"]
    assert [elf._get_section_name(elf._get_section_header(n)) for n in range(1, elf.num_sections())] == names
    payload = b"".join(segment.data() for segment in elf.iter_segments("PT_LOAD"))
    assert payload.startswith(b"packets!") and elf.get_section(8).data()[16:] == md5(payload).digest()


def test_packet_sites_come_from_the_patch_file():
    patches = read_patches(
        parsed({"ctrl_pkt_xrt_arg_idx": 1, "ctrl_pkt_patch_info": [{"offset": "12", "xrt_arg_idx": 0, "bo_offset": 8}]})
    )
    packets, text = read_elf(transaction_elf(Stream(stream(*TRANSFER), bytes(16), patches))).payloads
    assert packets.relocations == [(4, "3", 4, 8, 0)] and text.relocations[0].symbol == "control-packet"
    assert "outside" in error_of(transaction_elf, Stream(stream(), bytes(8), patches)).message


def test_a_compact_streams_program_memory_load_ends_after_its_operations():
    write = struct.pack("<III", 1, 0x1D000, 44) + pack_words(2, 0, 0, 0, 0, 0, 0, 0)
    body = struct.pack("<II", 9 | 1 << 8, 7) + write + write + struct.pack("<IIIB3xQ", 0x81, 24, 0x1D004, 0, 0)
    data = struct.pack("<6B2xII", 1, 0, 4, 6, 8, 1, 4, 16 + len(body)) + body
    _, text = read_elf(transaction_elf(Stream(data), {7: bytes(8)})).payloads
    assert [entry.symbol for entry in text.relocations] == ["ctrlpkt-pm-7", "3"]


def test_a_full_elf_holds_its_kernels_pdis_and_instances_in_order():
    instances = [{"id": name, "TXN_ctrl_code_file": "code"} for name in ("second", "first")]
    kernel = {"name": "main", "arguments": [{"type": "char *"}, {"type": "scalar"}], "instance": instances}
    root = {
        "xrt-kernels": [kernel | {"PDIs": [{"id": 1, "PDI_file": "pdi"}]}],
        "custom_section": [{"section_name": "X", "path": "pdi"}],
    }
    files = {"code": stream(LoadPdi(1), CreateScratchpad(8), *TRANSFER), "pdi": b"image"}
    contents = read_elf(described_full_elf(parsed(root), finder(files)))
    ((symbol, found, _),) = contents.kernels
    assert (symbol, list(found), contents.columns) == ("_Z4mainPci", ["first", "second"], 8)
    assert [payload.name for payload in contents.payloads] == ["X", ".pdi.1"]
    assert [entry.symbol for entry in found["first"][0].relocations] == [".pdi.1", "scratch-pad-ctrl", "1"]


@pytest.mark.parametrize(
    ("commands", "words"),
    [
        ([TRANSFER[1]], "no block write"),
        ([LoadPdi(1)], "PDI 1"),
        ([Preempt(1)], "save and restore"),
        ([TRANSFER[0], AddressPatch(0x201D024, 0, 1 << 32)], "32 bits"),
    ],
)
def test_what_an_elf_cannot_hold_is_an_error_at_its_byte(commands, words):
    error = error_of(transaction_elf, Stream(stream(*commands)))
    assert words in error.message and error.location.offset == len(stream(*commands[:-1]))


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        ('{"xrt-kernels": [\n{"name": "k", "instance": [\n{"id": "a"}]}]}', '"id"'),
        ('{"xrt-kernels": [\n{"name": "{", "arguments": [\n{"type": "float"}]}]}', "float"),
        ('{"xrt-kernels":\n[,]}', "[,]"),
        ('{"xrt-kernels": 3}', "3"),
    ],
)
def test_a_mistake_in_the_json_is_an_error_at_its_object(text, culprit):
    assert error_of(lambda: described_full_elf(parsed(text), finder({}))).location.line == line_with(text, culprit)


SAMPLE = stream(Write(0, 0), *TRANSFER, Sync(0, 0, 0, 0), CreateScratchpad(4))


@given(st.dictionaries(st.integers(0, len(SAMPLE) - 1), st.integers(0, 255), max_size=3), st.integers(0, len(SAMPLE)))
def test_a_mutated_stream_gives_only_our_own_error(changes, length):
    data = bytes(changes.get(place, byte) for place, byte in enumerate(SAMPLE))
    for candidate in (data, data[:length]):
        with contextlib.suppress(AiekitError), collect_warnings():
            assert len(read_elf(transaction_elf(Stream(candidate))).payloads[0].data) == len(candidate)
