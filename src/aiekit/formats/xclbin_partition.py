"""An xclbin's AIE_PARTITION section: how many columns a design takes, and the PDIs of its kernels.

A fixed header points into a heap. A list is a count and an offset from the section's start; all is 8-byte aligned.
"""

from collections.abc import Iterator
from hashlib import sha256
from struct import Struct, pack
from typing import Any, NamedTuple
from uuid import UUID

from aiekit.diagnostics import AiekitError, ByteLocation

# name, operations per cycle, two fingerprints, columns, start columns, PDIs, commit id
_HEADER = Struct("<4xII4xQQH6xII72xIII52x")
# UUID, image, groups
_PDI = Struct("<16sIIII64x")
# name, kind, PDI id, kernel ids, groups to run first
_GROUP = Struct("<IB3xQIIII64x")
_COLUMN, _ID = Struct("<H"), Struct("<Q")
# What aiecc writes for every design.
_QUALITY = (2048, 23423, 12345)
_PRIMARY, _PDI_ID, _PRELUDE = 1, 1, 0xC1
MAX_IMAGES = 1024


class Image(NamedTuple):
    pdi: bytes
    kernel_ids: tuple[int, ...]


class Partition(NamedTuple):
    columns: int
    start_columns: tuple[int, ...]
    images: tuple[Image, ...]


def content_uuid(data: bytes) -> bytes:
    """XRT tells images apart by UUID. One made from the content keeps a build reproducible."""
    return UUID(bytes=sha256(data).digest()[:16], version=4).bytes


def encode(partition: Partition) -> bytes:
    heap = bytearray(_HEADER.size)

    def put(data: bytes) -> int:
        offset = len(heap)
        heap.extend(data + bytes(-len(data) % 8))
        return offset

    name, commit = put(b"\0"), put(b"\0")
    starts = len(partition.start_columns), put(b"".join(map(_COLUMN.pack, partition.start_columns)))
    entries = []
    for pdi, kernel_ids in partition.images:
        image, group_name = put(pdi), put(b"DPU\0")
        ids = pack(f"<{len(kernel_ids)}Q", *kernel_ids)
        group = _GROUP.pack(group_name, _PRIMARY, _PDI_ID, len(kernel_ids), put(ids), 1, put(_ID.pack(_PRELUDE)))
        entries.append(_PDI.pack(content_uuid(pdi + ids), len(pdi), image, 1, put(group)))
    table = put(b"".join(entries))
    _HEADER.pack_into(heap, 0, name, *_QUALITY, partition.columns, *starts, len(entries), table, commit)
    return bytes(heap)


def decode(data: memoryview, where: ByteLocation) -> Partition:
    """`where` is the section's place in its file."""

    def span(offset: int, size: int) -> bytes:
        if offset + size > len(data):
            raise AiekitError(f"the AIE partition names {size} bytes at {offset:#x}, past its end", where)
        return bytes(data[offset : offset + size])

    def records(layout: Struct, count: int, offset: int) -> Iterator[tuple[Any, ...]]:
        if count > MAX_IMAGES:
            raise AiekitError(f"a list in the AIE partition has {count} entries; the limit is {MAX_IMAGES}", where)
        return layout.iter_unpack(span(offset, count * layout.size))

    *_, columns, start_count, starts, pdi_count, table, _ = next(records(_HEADER, 1, 0))
    images, total = [], 0
    for _, size, offset, group_count, groups in records(_PDI, pdi_count, table):
        total += size
        if group_count != 1 or total > len(data):
            raise AiekitError("only a partition whose PDIs lie apart, each with one CDO group, can be read", where)
        _, _, _, id_count, ids, _, _ = next(records(_GROUP, 1, groups))
        images.append(Image(span(offset, size), tuple(each for (each,) in records(_ID, id_count, ids))))
    return Partition(columns, tuple(each for (each,) in records(_COLUMN, start_count, starts)), tuple(images))
