import contextlib

from hypothesis import given, settings
from hypothesis import strategies as st
from support import cli, error_of
from support.cert import assembled

from aiekit.cert import isa
from aiekit.cert.decoder import decode
from aiekit.cert.disassembler import disassemble
from aiekit.cert.targets import AIE4
from aiekit.diagnostics import AiekitError, collect_warnings

DATA = "".join(
    f"send{n}:\nUC_DMA_BD 1, 0x10, @d{n}, 2, 0, 1\nUC_DMA_BD 0, 0x20, @d2, 1, 1, 0\n" for n in range(2)
) + "".join(f"d{n}:\n" + f".long {n}\n" * count for n, count in enumerate((9, 700, 12)))
OPERANDS = {
    isa.REGISTER: st.integers(0, 23).map("$r{}".format),
    isa.BARRIER: st.integers(0, 3).map(str),
    isa.DATA: st.sampled_from(["@send0", "@send1"]),
    isa.SCOPE: st.just("@part"),
    isa.WORD: st.integers(0, 2**32 - 1).map(hex) | st.just("scalar"),
}
SPECIAL = (*isa.JOB_OPENERS, isa.END_JOB, isa.EOF, isa.LAUNCH_JOB, isa.APPLY_OFFSET_57)


def statements(opcode):
    operands = (OPERANDS.get(field, st.integers(0, field.largest).map(str)) for field in opcode.fields)
    return st.tuples(*operands).map(lambda drawn: f"{opcode} {', '.join(drawn)}")


STATEMENTS = st.one_of(
    *(statements(opcode) for opcode in isa.BY_CODE.values() if opcode not in SPECIAL),
    st.sampled_from(["APPLY_OFFSET_57 @d0, 1, 3", "APPLY_OFFSET_57 @d2, 1, 0xffff"]),
)


def program(jobs):
    code = "".join(
        f"START_JOB {n}\n" + "".join(f"{line}\n" for line in lines) + "END_JOB\n" for n, lines in enumerate(jobs)
    )
    return f"{code}part:\nSTART_JOB 0\nNOP\nEND_JOB\nEOF\n.endl part\nEOF\n{DATA}"


@settings(max_examples=40)
@given(st.lists(st.lists(STATEMENTS, max_size=8), min_size=1, max_size=6))
def test_disassembly_assembles_to_the_same_elf(jobs):
    elf = assembled(program(jobs), target=AIE4, dump=False)
    with collect_warnings() as warnings:
        text = disassemble(elf)
    assert not warnings
    assert assembled(text, target=decode(elf)[0].target, dump=False) == elf


def test_patches_that_were_optimized_away_come_back():
    elf = assembled(program([["APPLY_OFFSET_57 @d0, 1, 3", "UC_DMA_WRITE_DES_SYNC @send0"]]), dump=False, patches=False)
    text = disassemble(elf)
    assert "opt_level_1" in text and assembled(text, dump=False, patches=False) == elf


def test_a_page_that_does_not_come_back_the_same_is_named():
    with collect_warnings() as warnings:
        disassemble(assembled(program([["MOV $r0, @d0"]])))
    assert "page 0" in str(warnings[0].location)


def test_the_command_prints_every_controller(tmp_path):
    two = program([["NOP"]]) + ".attach_to_group 2\n.setpad pad, 3\n" + program([["WAIT_TCTS 33, 1, 1"]])
    (tmp_path / "a.elf").write_bytes(elf := assembled(two, dump=False))
    text = cli("disasm", tmp_path / "a.elf").stdout.decode()
    assert "TILE_1_1" in text and assembled(text, dump=False) == elf


SAMPLE = assembled(program([["APPLY_OFFSET_57 @d0, 1, 1", "UC_DMA_WRITE_DES $r1, @send0", "LOAD_PDI 1, @part"]]))
CODE = SAMPLE.index(b"\xff\xff\0\0")
PLACES = st.integers(0, 52) | st.integers(CODE, CODE + 112) | st.integers(len(SAMPLE) - 700, len(SAMPLE) - 1)


def test_an_unknown_opcode_is_an_error_at_its_byte():
    error = error_of(decode, SAMPLE[: CODE + 24] + b"\x0a" + SAMPLE[CODE + 25 :])
    assert "0xa" in error.message and error.location.offset == 24


@settings(max_examples=300)
@given(st.dictionaries(PLACES, st.integers(0, 255), max_size=3), st.just(0) | st.integers(0, len(SAMPLE)))
def test_a_mutated_elf_gives_only_our_own_error(changes, cut):
    data = bytearray(SAMPLE)
    for place, value in changes.items():
        data[place] = value
    with contextlib.suppress(AiekitError), collect_warnings():
        assert "EOF" in disassemble(bytes(data[: len(data) - cut]))
