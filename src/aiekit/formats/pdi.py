"""Programmable device images: the three CDO files of a configuration, joined and wrapped as bootgen wraps them.

After a signature come an image table, one image header and one partition header. Each ends in the complement of the
sum of its words, and counts offsets and sizes in words.
"""

from collections.abc import Mapping, Sequence

from aiekit.commands import WORD_MASK, Command, pack_words, unpack_words
from aiekit.diagnostics import AiekitError, ByteLocation
from aiekit.formats import cdo

_SIGNATURE = pack_words(0xDD, 0x11223344, 0x55667788, 0x99AABBCC)
# Where each header starts, and where the data does, in words.
_TABLE, _IMAGE, _PARTITION, _DATA = 4, 0x24, 0x34, 0x54
_DATA_SIZE_FIELD, _DATA_START_FIELD = 1, 8
_NAME = unpack_words(b"aie_image\0\0\0")


def _header(size: int, fields: Mapping[int, int]) -> bytes:
    words = [fields.get(index, 0) for index in range(size - 1)]
    return pack_words(*words, ~sum(words) & WORD_MASK)


_HEADS = (
    _SIGNATURE
    + _header(
        _IMAGE - _TABLE,
        {
            0: 0x40000,  # version
            1: 1,  # images
            2: _IMAGE,
            3: 1,  # partitions
            4: _PARTITION,
            6: 0x14CA8093,  # the device's id code
            10: int.from_bytes(b"PPDI"),  # a partial image
            11: (_IMAGE - _TABLE) | (_PARTITION - _IMAGE) << 8 | (_DATA - _PARTITION) << 16,
            12: _DATA - _IMAGE,
            17: 1,  # the extended id code
        },
    )
    + _header(_PARTITION - _IMAGE, {0: _PARTITION, 1: 1, **dict(enumerate(_NAME, 4)), 8: 0x1C000000})
)


def encode(objects: Sequence[bytes]) -> bytes:
    """The image of CDO files, in the order in which they run."""
    data = cdo.join(objects)
    padded = data + bytes(-len(data) % 16)
    fields = {
        0: len(padded) // 4,
        _DATA_SIZE_FIELD: len(data) // 4,
        2: len(padded) // 4,
        6: WORD_MASK,  # with the next word: no load address
        7: WORD_MASK,
        _DATA_START_FIELD: _DATA,
        9: 0x02000006,  # a CDO, for the platform's loader
        10: 1,  # sections
    }
    return _HEADS + _header(_DATA - _PARTITION, fields) + padded


def is_pdi(data: bytes) -> bool:
    return data.startswith(_SIGNATURE)


def decode(data: bytes, name: str = "<pdi>") -> list[Command]:
    if not is_pdi(data):
        raise AiekitError("this is not a PDI: its signature is missing", ByteLocation(name, 0))
    if len(data) < 4 * _DATA:
        raise AiekitError("the PDI ends inside its headers", ByteLocation(name, len(data)))
    words = unpack_words(data[: 4 * _DATA])
    for start, end in ((_TABLE, _IMAGE), (_IMAGE, _PARTITION), (_PARTITION, _DATA)):
        if sum(words[start:end]) & WORD_MASK != WORD_MASK:
            raise AiekitError("this header's checksum is wrong", ByteLocation(name, 4 * start))
    if words[_TABLE + 1 : _TABLE + 5] != (1, _IMAGE, 1, _PARTITION):
        raise AiekitError("only a PDI of one image and one partition can be read", ByteLocation(name, 4 * _TABLE))
    start = 4 * words[_PARTITION + _DATA_START_FIELD]
    end = start + 4 * words[_PARTITION + _DATA_SIZE_FIELD]
    if end > len(data):
        raise AiekitError("the partition runs past the end of the PDI", ByteLocation(name, 4 * _PARTITION))
    return cdo.decode(data[start:end], f"{name} (the CDO at {start:#x})")
