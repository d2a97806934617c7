import re

import pytest
from support import device_text, error_of, line_with, opt

from aiekit.diagnostics import collect_warnings

PASS = "aie-npu-to-cert"
IMAGE = 'memref.global "private" constant @image : memref<8xi32> = dense<[16, 4, 65536, 0, 0, 0, 0, 1]>\n'


def sequence(body, name="run", arguments=""):
    return f"aie.runtime_sequence @{name}({arguments}) {{\n{body}\n}}\n"


def device(name, body):
    return f"aie.device(npu2) @{name} {{\n{body}}}\n"


def send(address, name="image", count=8, where=""):
    value, kind = f"%{name}_{address}", f"memref<{count}xi32>"
    getter = f"{value} = memref.get_global @{name} : {kind}\n"
    return getter + f"aiex.npu.blockwrite({value}) {{address = {address} : ui32{where}}} : {kind}\n"


def patch(address, argument, offset):
    fields = f"addr = {address + 4} : ui32, arg_idx = {argument} : i32, arg_plus = {offset} : i32"
    return f"aiex.npu.address_patch {{{fields}}}\n"


def write(address, value=1, where=""):
    return f"aiex.npu.write32 {{address = {address} : ui32, value = {value} : ui32{where}}}\n"


def wait(row, direction, channel, columns=1):
    fields = {"column": 0, "row": row, "direction": direction, "channel": channel, "column_num": columns, "row_num": 1}
    return "aiex.npu.sync {" + ", ".join(f"{name} = {value} : i32" for name, value in fields.items()) + "}\n"


def found(pattern, text):
    return re.findall(pattern.replace("!", r"aiex\.cert\."), text)


def test_a_block_write_goes_to_its_tile_or_buffer_also_when_it_is_halved():
    body = IMAGE + 'memref.global "private" constant @big : memref<2002xi32> = dense<1>\n'
    body += '%t = aie.tile(0, 2)\n%b = aie.buffer(%t) {address = 1024 : i32, sym_name = "b"} : memref<64xi32>\n'
    tile = ", column = 1 : i32, row = 2 : i32"
    writes = (
        send(0x100, where=tile)
        + send(2, where=", buffer = @b")
        + send(0, "big", 2002, tile)
        + send(0x20000, "big", 2002, tile)
    )
    sent = found(r"!uc_dma_bd @\w+, (\d+), (\d+)", opt(device_text(body + sequence(writes)), PASS))
    assert [(int(address), int(count)) for address, count in sent] == [
        *((0x2200100, 8), (0x200408, 8)),
        *((0x2200000, 1001), (0x2200000 + 4004, 1001)),
        *((0x2220000, 1000), (0x2220000 + 4000, 1002)),
    ]


def test_each_patched_write_owns_a_payload_that_is_set_to_its_offset():
    writes = send(0x1D000) + patch(0x1D000, 0, 32) + send(0x1D020) + patch(0x1D020, 1, 0) + send(0x1D040)
    text = opt(device_text(IMAGE + sequence(writes)), PASS)
    offsets = dict(found(r"@(\w+) : memref<8xi32> = dense<\[16, (\d+), 65536", text))
    assert [offsets[name] for name in found(r"!uc_dma_bd @(\w+)", text)] == ["32", "0", "4"]
    assert [(offsets[name], index) for name, index in found(r"57\(@(\w+), 1, (\d+)", text)] == [("32", "0"), ("0", "1")]


def test_a_call_renumbers_the_arguments_that_its_callee_patches():
    kind = "memref<8xi32>"
    call = f"aiex.configure @part {{\naiex.run @work(%c) : ({kind})\n}}"
    callee = IMAGE + sequence(send(0x1D000) + patch(0x1D000, 0, 0), "work", f"%x : {kind}")
    text = device("main", sequence(call, arguments=f"%a : {kind}, %b : {kind}, %c : {kind}")) + device("part", callee)
    assert found(r"!apply_offset_57\(@image, 1, (\d+)", opt(text, PASS)) == ["2"]


def test_an_argument_that_would_read_as_the_control_code_is_refused():
    text = device_text(IMAGE + sequence(send(0x1D000) + patch(0x1D000, 65535, 0)))
    assert error_of(opt, text, PASS).location.line == line_with(text, "address_patch")


def test_every_loaded_device_gets_a_section_with_its_own_data():
    def loads(*names):
        return "".join(f"aiex.npu.load_pdi {{device_ref = @{name}}}\n" for name in names)

    main = (
        IMAGE
        + IMAGE.replace("@image", "@bare")
        + sequence(send(0) + send(12, "bare") + loads("outer", "bare", "outer"))
    )
    outer = IMAGE.replace("16,", "17,") + sequence(send(4) + loads("inner"), "configure")
    inner = IMAGE.replace("16,", "18,") + sequence(send(8), "configure")
    text = opt(device("main", main) + device("outer", outer) + device("inner", inner) + device("bare", ""), PASS)
    assert text.count("aie.device") == 1 and found(r"!section @(\w+)", text) == ["outer", "bare", "inner"]
    assert found(r"!load_pdi\((\d), @(\w+)", text) == [("1", "outer"), ("2", "bare"), ("1", "outer"), ("3", "inner")]
    firsts = dict(found(r"@(\w+) : memref<8xi32> = dense<\[(\d+)", text))
    sent = {address: firsts[name] for name, address in found(r"!uc_dma_bd @(\w+), (\d+)", text)}
    assert sent == {"0": "16", "12": "16", "4": "17", "8": "18"}


def test_a_loaded_device_that_is_written_in_cert_keeps_its_pages():
    part = IMAGE + "aiex.cert.uc_dma_chain @c { aiex.cert.uc_dma_bd @image, 64, 8, false }\n"
    part += (
        "aiex.cert.page { aiex.cert.job(5) { aiex.cert.uc_dma_write_des_sync(@c)\naiex.cert.remote_barrier(2, 1) } }\n"
    )
    text = opt(device("main", sequence("aiex.configure @part {}")) + device("part", part), PASS)
    assert "uc_dma_bd @image, 64, 8" in text and "@image : " in text and "remote_barrier(2, 1)" in text


def test_a_loaded_device_that_was_never_configured_is_warned_of():
    part = "%t = aie.tile(0, 2)\n%l = aie.lock(%t, 0)\n"
    with collect_warnings() as warnings:
        opt(device("main", sequence("aiex.configure @part {}")) + device("part", part), PASS)
    assert "--convert-aie-to-transaction" in warnings[0].message


def test_a_users_sequence_called_configure_is_not_the_configuration():
    body = "%t = aie.tile(0, 1)\n%l = aie.lock(%t, 0) {init = 3 : i32}\n" + sequence(write(64, 99), "configure")
    text = opt(device_text(body), "convert-aie-to-transaction", PASS)
    configuration, users = text.split("{cert.configure}")
    assert "write32(1835008, 3)" in configuration and "write32(64, 99)" in users


def test_a_written_configuration_is_expanded_in_place():
    main = sequence(
        "aiex.npu.load_pdi {device_ref = @e}\naiex.npu.write_config @part\naiex.npu.load_pdi {device_ref = @f}"
    )
    part = "%t = aie.tile(0, 1)\n%l = aie.lock(%t, 0) {init = 3 : i32}\n"
    text = opt(device("main", main) + device("part", part) + device("e", "") + device("f", ""), PASS)
    assert found(r"!(load_pdi|write32\(1835008, 3)", text) == ["load_pdi", "write32(1835008, 3", "load_pdi"]


@pytest.mark.parametrize(
    ("hardware", "option", "actor"),
    [
        ("npu2", "", "2"),
        ("xcve3858", "", "1"),
        ("npu2", "=cert-target=aie4", "1"),
        ("npu2", "=cert-target=aie2ps", "1"),
    ],
)
def test_a_wait_covers_each_tile_with_the_targets_actor(hardware, option, actor):
    text = opt(device_text(sequence(wait(1, 0, 1, columns=2)), hardware), PASS + option)
    assert found(r"!wait_tcts\((\d+), (\d+)", text) == [("1", actor), ("33", actor)]


def test_upper_bits_that_name_another_tile_are_warned_of():
    where = ", column = 1 : i32, row = 2 : i32"
    with collect_warnings() as warnings:
        text = opt(device_text(sequence(write(0x300010, 1, where) + write(0x2200010, 1, where))), PASS)
    assert len(warnings) == 1 and text.count(f"write32({0x2200010}, 1)") == 2


def test_the_device_is_chosen_by_name():
    text = device("other", sequence(write(4)))
    assert "@main" in error_of(opt, text, PASS).message
    assert "write32(4, 1)" in opt(text, f"{PASS}=device-name=other")
