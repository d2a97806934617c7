import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import error_of
from support.cert import assembled, host_address, pages_of, replay

from aiekit.cert import isa
from aiekit.cert.compiler import Configuration, compile_commands
from aiekit.cert.layout import page_bytes
from aiekit.cert.legalize import legalize
from aiekit.cert.paging import FULL, HALF
from aiekit.cert.program import Descriptor, Group, Instruction, Job, Page, Program, chain, payload
from aiekit.cert.targets import AIE4
from aiekit.commands import (
    AddressPatch,
    BlockWrite,
    CreateScratchpad,
    LoadPdi,
    MaskPoll,
    MaskWrite,
    Preempt,
    Sync,
    Write,
    pack_words,
    unpack_words,
)
from aiekit.diagnostics import AiekitError, collect_warnings
from aiekit.hardware.devices import device_named

NPU2 = device_named("npu2")
DESCRIPTOR = 0x1D000
LOADED = [Write(0x200000, 1), BlockWrite(0x220000, bytes(9000))]


def compiled(commands, configuration=(), configurations=lambda name: Configuration(LOADED), **options):
    return compile_commands(NPU2, configuration, [commands], configurations, **options)


def expected(commands):
    """What the commands do to the array. A patch that follows its write may take effect with it."""
    effects = []
    for command in commands:
        match command:
            case Write(address, value):
                effects.append(("write_32", address, value))
            case BlockWrite(address, data):
                values = unpack_words(data)
                effects += [("write_32", address + 4 * index, value) for index, value in enumerate(values)]
            case AddressPatch(address, argument, offset):
                high, low = divmod(host_address(argument) + offset, 1 << 32)
                effects[-7:-5] = (
                    ("write_32", address, low),
                    ("write_32", address + 4, effects[-6][2] & 0xFFFF0000 | high),
                )
            case MaskWrite(address, value, mask) | MaskPoll(address, value, mask):
                effects.append(
                    ("mask_write_32" if isinstance(command, MaskWrite) else "mask_poll_32", address, mask, value)
                )
            case Sync(column):
                effects.append(("wait_tcts", 32 * column, 6, 1))
            case LoadPdi():
                effects += [("load_pdi",), *expected(LOADED)]
    return effects


def transfer(number, argument=0, offset=0):
    address = DESCRIPTOR + 32 * number
    return [
        BlockWrite(address, pack_words(64, 7, 0xABCD1234, 3, 4, 5, 6, 7)),
        AddressPatch(address + 4, argument, offset),
    ]


WORD = st.integers(0, 2**32 - 1)
BLOCKS = st.builds(
    lambda start, count, word: [
        BlockWrite(0x100000 + 4 * start, pack_words(word, 1) * (count // 2) + pack_words(2) * (count % 2))
    ],
    st.integers(0, 64),
    st.integers(0, 40) | st.integers(2020, 2040) | st.integers(0, 5000),
    st.integers(0, 2),
)
PIECES = st.one_of(
    BLOCKS,
    st.builds(transfer, st.integers(0, 15), st.integers(0, 6), st.integers(0, 2**34)),
    st.builds(lambda *given: [Write(*given)], WORD, WORD),
    st.builds(lambda kind, *given: [kind(*given)], st.sampled_from([MaskWrite, MaskPoll]), WORD, WORD, WORD),
    st.builds(lambda column: [Sync(column, 0, 1, 0)], st.integers(0, 7)),
    st.builds(lambda name: [LoadPdi(0, name)], st.sampled_from(["a", "A", "data_0"])),
)
REPEATED = st.builds(
    lambda piece, times: piece * (1 if len(str(piece)) > 600 else times), PIECES, st.sampled_from([1, 9])
)
COMMANDS = st.lists(REPEATED | st.just(transfer(1) * 70), max_size=14).map(
    lambda pieces: [command for piece in pieces for command in piece]
)


@settings(max_examples=25)
@given(COMMANDS)
def test_paging_keeps_order_and_patches_and_fits_the_assemblers_pages(commands):
    build = compiled(commands, configuration=[Write(0, 0)])
    elf, files = build.elf(), build.files()
    assert replay(elf) == expected([Write(0, 0), *commands])
    assert elf == assembled(files["cert.asm"], files)
    pages = pages_of(elf)
    assert len(pages) == sum(text.count(".eop") for text in files.values())
    assert all(page.length <= isa.PAGE_BYTES for page in pages)
    for steps in ([step for job in page.jobs for step in job.steps] for page in pages):
        assert len(steps) == 1 or all(step.opcode is not isa.LOAD_PDI for step in steps)


def test_pages_are_full_and_payloads_are_cut_at_lines_to_fill_them():
    commands = [Write(4, 4), BlockWrite(0x220000, bytes(range(256)) * 256), *transfer(0) * 500]
    *full, _ = pages = pages_of(compiled(commands).elf())
    assert len(pages) == 12 and min(page.length for page in full) > isa.PAGE_BYTES - 80
    pushes = [(page, step) for page in pages[:9] for step in page.jobs[0].steps if step.opcode in isa.PUSHES]
    assert all(page.transfer(step.operands[0]).address % 16 == 0 for page, step in pushes)


def test_equal_descriptors_are_patched_once_each_and_carry_a_spare_word():
    commands = transfer(0, argument=0) + transfer(0, argument=0)
    (page,) = pages_of(elf := compiled(commands).elf())
    first, second = (entry.offset for entry in page.relocations)
    assert second - first == 36 and replay(elf) == expected(commands)


def test_a_patch_long_after_its_write_sends_the_descriptors_start_again():
    write, patch = transfer(2, argument=1, offset=64)
    effects = replay(compiled([write, Write(write.address, 32), patch]).elf())
    assert [effect[2] for effect in effects[-3:]] == [32, 0xFFFF0040, 0xABCD0020]
    assert replay(compiled([patch], configuration=[write]).elf())[-3][2] == 64


@pytest.mark.parametrize(
    ("commands", "words"),
    [
        (transfer(0)[1:], "none was written"),
        ([BlockWrite(0x1A0000, bytes(32)), AddressPatch(0x1A0004, 0, 0)], "shim descriptor"),
        ([transfer(0)[0], AddressPatch(DESCRIPTOR, 0, 0)], "shim descriptor"),
        (transfer(0, argument=65535), "up to 32767"),
        (transfer(0, offset=1 << 48), "48 address bits"),
        ([Sync(0, 0, 2, 0)], "direction"),
        ([Sync(0, 0, 0, 2)], "channels 0 to 1"),
        ([Sync(7, 0, 0, 0, columns=2)], "(8, 0)"),
        ([LoadPdi(1)], "device_ref"),
        ([Preempt(1)], "save and restore"),
        ([CreateScratchpad(4)], "scratchpad"),
    ],
)
def test_what_cert_cannot_say_is_refused(commands, words):
    assert words in error_of(compiled, commands).message


def test_a_wait_on_a_rectangle_waits_on_each_tile_by_the_targets_numbers():
    wait = [Sync(1, 0, 0, 1, columns=2, rows=2)]
    assert replay(compiled(wait).elf()) == [("wait_tcts", tile, 1, 1) for tile in (32, 33, 64, 65)]
    assert [effect[2] for effect in replay(compiled(wait, target=AIE4).elf())] == [2, 1, 2, 1]


def test_patches_for_aie4_are_warned_of():
    with collect_warnings() as warnings:
        compiled(transfer(0), target=AIE4)
    assert "4 GiB" in warnings[0].message


def test_a_load_id_follows_the_name_the_content_and_the_programs():
    def ids(*names, **changes):
        build = compiled([LoadPdi(0, name) for name in names], (), lambda _: Configuration(LOADED)._replace(**changes))
        return [page.jobs[0].steps[0].operands[0] for page in pages_of(build.elf())[: len(names)]]

    a, b, again = ids("a", "b", "a")
    assert a == again == ids("b", "a")[1]
    assert len({a, b, *ids("a", commands=LOADED[:1]), *ids("a", programs=b"kernel")}) == 4


def step(kind, number):
    if kind == "barrier":
        return Instruction(isa.LOCAL_BARRIER, (number % 4, 2))
    if kind == "write":
        return Instruction(isa.WRITE_32, (number, 0))
    block = chain("send", [Descriptor(payload("data", bytes(4 * number)), 0, number)], private=False)
    return Instruction(isa.UC_DMA_WRITE_DES, (8, block), symbolic=True)


STEPS = st.builds(step, st.sampled_from(["barrier", "write", "push", "push"]), st.integers(1, 900))


@settings(max_examples=150)
@given(st.lists(st.lists(STEPS, max_size=6), min_size=1, max_size=6), st.sampled_from([FULL, HALF]))
def test_paging_never_parts_a_barrier(bodies, fill):
    program = Program(1)
    program.groups.append(Group(0, [Page([Job(64 * n, list(body)) for n, body in enumerate(bodies)])]))
    try:
        legalize(program, fill)
    except AiekitError as error:
        assert "barrier" in str(error)
        return
    pages = [page for group in program.groups for page in group.pages]
    steps = [(number, step) for number, page in enumerate(pages) for job in page.jobs for step in job.body]
    assert [step for _, step in steps] == [step for body in bodies for step in body]
    meetings = {(step.operands[0], number) for number, step in steps if step.opcode is isa.LOCAL_BARRIER}
    assert len(meetings) == len(dict(meetings))
    for page in pages:
        assert page_bytes(page.jobs) <= isa.PAGE_BYTES
        assert len({job.number % isa.JOB_SLOTS for job in page.jobs}) == len(page.jobs)
