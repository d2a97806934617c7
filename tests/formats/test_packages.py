import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import error_of

from aiekit.commands import BlockWrite, MaskWrite, Write
from aiekit.diagnostics import AiekitError
from aiekit.formats import cdo, pdi, xclbin
from aiekit.formats.xclbin_partition import Image, Partition

words = st.integers(0, 2**32 - 1)
addresses = st.integers(0, 2**28).map(lambda word: 4 * word)
payloads = st.integers(2, 300).map(lambda count: bytes(range(4)) * count)
commands = st.one_of(
    st.builds(Write, addresses, words),
    st.builds(MaskWrite, addresses, words, words),
    st.builds(BlockWrite, addresses, payloads),
)
names = st.text('aZ_9<&" é', min_size=1, max_size=12)
kernels = st.builds(xclbin.Kernel, names, names, st.integers(0, 0xFFF), st.integers(0, 16))
images = st.builds(Image, st.binary(max_size=40), st.tuples(st.integers(0, 0xFFF)))
partitions = st.builds(
    Partition, st.integers(1, 8), st.lists(st.integers(0, 7)).map(tuple), st.lists(images, max_size=3).map(tuple)
)

IMAGE = pdi.encode([cdo.encode([Write(4, 1), BlockWrite(8, bytes(16))])])
CONTAINER = xclbin.encode(
    xclbin.Xclbin((xclbin.Kernel("K", "I", 0x901, 5),), Partition(4, (0,), (Image(IMAGE, (0x901,)),)))
)


@given(st.lists(st.lists(commands, max_size=5), min_size=1, max_size=3))
def test_a_pdi_holds_its_cdos_commands_in_order(parts):
    image = pdi.encode([cdo.encode(part) for part in parts])
    assert len(image) % 16 == 0
    assert pdi.decode(image) == [command for part in parts for command in part]


@given(st.builds(xclbin.Xclbin, st.lists(kernels, max_size=3).map(tuple), partitions, st.just(())))
def test_an_xclbin_reads_back(container):
    assert xclbin.decode(xclbin.encode(container)) == container


@pytest.mark.parametrize(("data", "decode"), [(IMAGE, pdi.decode), (CONTAINER, xclbin.decode)], ids=["pdi", "xclbin"])
def test_damage_gives_only_our_own_error(data, decode):
    for at in range(len(data)):
        with contextlib.suppress(AiekitError):
            decode(data[:at] + bytes([data[at] ^ 0x91]) + data[at + 1 :])
    for length in range(0, len(data) - 16, 7):
        assert error_of(decode, data[:length]).location.offset <= length


@pytest.mark.parametrize(
    "kernel", [("K" * 63, "I", 1, 5), ("a:b", "I", 1, 5), ("K", "I", 0x1000, 5), ("K\0", "I", 1, 5)]
)
def test_a_kernel_is_never_cut_to_fit(kernel):
    container = xclbin.Xclbin((xclbin.Kernel(*kernel),), Partition(1, (0,), ()))
    assert "kernel" in error_of(xclbin.encode, container).message
