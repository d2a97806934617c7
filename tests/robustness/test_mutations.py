"""Seeded mutations of good input. Each gives a result or a located error, and no other exception."""

import random
import re
import struct
from pathlib import Path

import pytest
from support import cli, opt
from support.designs import adder, two_layers

import aiekit
from aiekit.cli.disasm import disassemble
from aiekit.hardware.devices import device_named
from aiekit.passes import registry

NUMBERS = [0, 1, -1, 3, 63, 64, 256, 65536, 2**31 - 1, 2**31, 2**32, 2**63 - 1, 10**30]
TYPES = ["i1", "i8", "i64", "index", "bf16", "complex<f32>", "vector<4xi32>"]
PYTHON_TALK = re.compile(r"NoneType|object has no|to unpack|index out of range|invalid literal|<class|malformed: $")
SOFTMAX = re.sub(r"//.*", "", (Path(__file__).parents[2] / "examples" / "softmax.mlir").read_text(encoding="utf-8"))


def mutated_text(text, chance):
    """One word or line changed."""
    patterns = {r"(?<![\w%@.])(?:0x\w+|\d+)": NUMBERS, r"\bi32\b": TYPES, r"%\w+": [], r"@\w+": [], r"[\w.]+": []}
    pattern = chance.choice([*patterns, None, None])
    if pattern and (found := list(re.finditer(pattern, text))):
        word = chance.choice(found)
        return (
            text[: word.start()] + str(chance.choice(patterns[pattern] or [m[0] for m in found])) + text[word.end() :]
        )
    lines = text.splitlines(keepends=True)
    line = lines.pop(chance.randrange(len(lines)))
    for _ in range(chance.randrange(3)):
        lines.insert(chance.randrange(len(lines)), line)
    return "".join(lines)


def mutated_bytes(data, chance):
    """One word changed, or the end cut off."""
    at = chance.randrange(len(data) // 4) * 4
    (word,) = struct.unpack_from("<I", data, at)
    word = chance.choice([word ^ 1 << chance.randrange(32), word + 4, chance.choice(NUMBERS), None])
    return data[:at] if word is None else data[:at] + struct.pack("<I", word % 2**32) + data[at + 4 :]


def accepts(function, *arguments, **keywords):
    try:
        with aiekit.collect_warnings():
            function(*arguments, **keywords)
    except aiekit.AiekitError as error:
        assert error.diagnostics[0].location, arguments
        assert not PYTHON_TALK.search(error.diagnostics[0].message), arguments
        return False
    return True


def built(text):
    return aiekit.compile(text, compile=False)


def every_output(text):
    build = built(text)
    for make in (build.insts, build.physical, build.cdo, build.ctrlpkt, build.cert_elf):
        make()


@pytest.mark.parametrize("design", [adder(), two_layers(), SOFTMAX], ids=["adder", "layers", "softmax"])
def test_compile(design):
    chance = random.Random(1)
    assert {accepts(every_output, mutated_text(design, chance)) for _ in range(60)} == {True, False}


def test_every_pass_on_generic_form(tmp_path):
    (tmp_path / "in").write_text(adder())
    chance, generic = random.Random(2), cli("opt", tmp_path / "in", "--mlir-print-op-generic").stdout.decode()
    names = registry.names("opt") * 4
    assert {accepts(opt, mutated_text(generic, chance), name) for name in names} == {True, False}


def test_assembly(tmp_path):
    with aiekit.collect_warnings():
        chance, text, statuses = random.Random(3), built(adder()).cert()["cert.asm"], set()
    for _ in range(100):
        (tmp_path / "in").write_text(mutated_text(text, chance))
        outcome = cli("asm", "-t", "aie2ps", "-c", tmp_path / "in", "-o", "-")
        assert outcome.status == 0 or re.search(r":\d+:\d+: error: ", outcome.stderr)
        statuses.add(outcome.status)
    assert statuses == {0, 1}


@pytest.mark.parametrize("kind", ["insts", "configuration", "ctrlpkt", "pdi", "xclbin", "elf", "full_elf", "cert_elf"])
def test_disassembly(kind):
    chance, data = random.Random(4), getattr(built(adder()).with_programs(lambda *_: bytes(16)), kind)()
    device = device_named("npu2")
    assert {accepts(disassemble, mutated_bytes(data, chance), "in", device) for _ in range(80)} == {True, False}


def test_simulation_of_a_damaged_stream():
    chance, build = random.Random(5), built(adder())
    streams = (mutated_bytes(build.insts(), chance) for _ in range(30))
    assert {accepts(aiekit.simulate, build, insts=stream, step_limit=100_000) for stream in streams} == {True, False}
