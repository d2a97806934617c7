"""The xclbin container that XRT loads: a partition with its PDIs, and the kernels through which a host runs them.

Every NPU kernel has one signature: an opcode, the instruction stream, its length, then host buffers. So a kernel is
its names, its id and a buffer count, and the sections that describe it are made from those.
"""

import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple
from xml.etree import ElementTree

from aiekit.commands import pack_words
from aiekit.diagnostics import AiekitError, ByteLocation
from aiekit.formats import xclbin_partition
from aiekit.formats.xclbin_partition import Partition, content_uuid

_MAGIC = b"xclbin2\0"
_UNSIGNED = b"\xff" * 288
# unique id, file size, time stamp, version (patch, major, minor), UUID, sections
_HEADER = struct.Struct("<8sQQ8xHBB4x80x16s16xI4x")
_HEADER_AT = len(_MAGIC) + len(_UNSIGNED)
_SECTION = struct.Struct("<I16s4xQQ")
_XRT_VERSION = (0, 2, 23)
# kind, subtype, kernel id, base address, "kernel:instance"
_IP = struct.Struct("<IHHq64s")
_PS_KERNEL, _DPU = 7, 1
_MAX_KERNEL_ID = 0xFFF
_HOST, _SRAM = 0, 1
_MEMORIES = struct.pack("<Q", 2) + b"".join(
    struct.pack("<BB6xQQ16s", 2, 1, kib, 0x4000000, tag) for tag, kib in ((b"HOST", 0x10000), (b"SRAM", 0xC000))
)
# name, size, type, memory (None for a scalar)
_Argument = tuple[str, int, str, int | None]
_FIXED_ARGUMENTS: list[_Argument] = [
    ("opcode", 8, "uint64_t", None),
    ("instr", 8, "char *", _SRAM),
    ("ninstr", 4, "uint32_t", None),
]


class _Kind(IntEnum):
    EMBEDDED_METADATA = 2
    MEM_TOPOLOGY = 6
    CONNECTIVITY = 7
    IP_LAYOUT = 8
    GROUP_TOPOLOGY = 26
    GROUP_CONNECTIVITY = 27
    AIE_PARTITION = 32


class Kernel(NamedTuple):
    name: str
    instance: str
    id: int
    buffers: int

    @property
    def arguments(self) -> list[_Argument]:
        return _FIXED_ARGUMENTS + [(f"bo{index}", 8, "void*", _HOST) for index in range(self.buffers)]


class Xclbin(NamedTuple):
    kernels: tuple[Kernel, ...]
    partition: Partition
    # The kinds of any sections that were read but are not written back.
    other_sections: tuple[int, ...] = ()


def _ip(kernel: Kernel) -> bytes:
    label = f"{kernel.name}:{kernel.instance}"
    if not 0 <= kernel.id <= _MAX_KERNEL_ID:
        raise AiekitError(f"a kernel id is from 0 to {_MAX_KERNEL_ID:#x}, not {kernel.id:#x}")
    if (
        len(label.encode(errors="replace")) > 63
        or label.count(":") != 1
        or not (label.isprintable() and kernel.name and kernel.instance)
    ):
        raise AiekitError(
            f"{label!r} must be a kernel and an instance name, 62 bytes at most together, with no ':' in either"
        )
    return _IP.pack(_PS_KERNEL, _DPU, kernel.id, -1, label.encode())


def _metadata(kernels: Sequence[Kernel]) -> bytes:
    parent = root = ElementTree.Element("project")
    for tag in ("platform", "device", "core"):
        parent = ElementTree.SubElement(parent, tag)
    for kernel in kernels:
        element = ElementTree.SubElement(parent, "kernel", name=kernel.name, language="c", type="dpu")
        ElementTree.SubElement(element, "extended-data", dpu_kernel_id=hex(kernel.id), functional="0", subtype="1")
        offset = 0
        for index, (name, size, c_type, memory) in enumerate(kernel.arguments):
            fields = {
                "name": name,
                "addressQualifier": str(int(memory is not None)),
                "id": str(index),
                "size": hex(size),
            }
            fields |= {"offset": f"0x{offset:02X}", "hostOffset": "0x0", "hostSize": hex(size)}
            ElementTree.SubElement(element, "arg", fields, type=c_type)
            offset += size
        ElementTree.SubElement(element, "instance", name=kernel.instance)
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode").replace(" />", "/>")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _sections(xclbin: Xclbin) -> Iterator[tuple[_Kind, bytes, bytes]]:
    layout = struct.pack("<Q", len(xclbin.kernels)) + b"".join(map(_ip, xclbin.kernels))
    connections = [
        pack_words(index, number, memory)
        for number, kernel in enumerate(xclbin.kernels)
        for index, (*_, memory) in enumerate(kernel.arguments)
        if memory is not None
    ]
    yield _Kind.MEM_TOPOLOGY, b"mem_topology", _MEMORIES
    yield _Kind.AIE_PARTITION, b"aie_partition", xclbin_partition.encode(xclbin.partition)
    yield _Kind.EMBEDDED_METADATA, b"", _metadata(xclbin.kernels)
    yield _Kind.IP_LAYOUT, b"", layout
    yield _Kind.CONNECTIVITY, b"", pack_words(len(connections)) + b"".join(connections)
    # Each memory is a group of its own, and xclbinutil lists a connection for the memory and for the group.
    yield _Kind.GROUP_CONNECTIVITY, b"", pack_words(2 * len(connections)) + b"".join(2 * connections)
    yield _Kind.GROUP_TOPOLOGY, b"", _MEMORIES


def encode(xclbin: Xclbin) -> bytes:
    sections = list(_sections(xclbin))
    start = _HEADER_AT + _HEADER.size + len(sections) * _SECTION.size
    table = body = b""
    for kind, name, data in sections:
        table += _SECTION.pack(kind, name, start + len(body), len(data))
        body += data + bytes(-len(data) % 8)
    uuid = content_uuid(body)
    return (
        _MAGIC
        + _UNSIGNED
        + _HEADER.pack(uuid[:8], start + len(body), 0, *_XRT_VERSION, uuid, len(sections))
        + table
        + body
    )


def is_xclbin(data: bytes) -> bool:
    return data.startswith(_MAGIC)


def decode(data: bytes, name: str = "<xclbin>") -> Xclbin:
    sections = dict(_read_sections(data, name))
    for kind in (_Kind.AIE_PARTITION, _Kind.EMBEDDED_METADATA):
        if kind not in sections:
            raise AiekitError(
                f"this xclbin is not for an NPU: it has no {kind.name} section", ByteLocation(name, _HEADER_AT)
            )
    return Xclbin(
        tuple(_read_kernels(*sections[_Kind.EMBEDDED_METADATA])),
        xclbin_partition.decode(*sections[_Kind.AIE_PARTITION]),
        tuple(sorted(sections.keys() - set(_Kind))),
    )


def _read_sections(data: bytes, name: str) -> Iterator[tuple[int, tuple[memoryview, ByteLocation]]]:
    table = _HEADER_AT + _HEADER.size
    if not is_xclbin(data):
        raise AiekitError("this is not an xclbin: it does not start with 'xclbin2'", ByteLocation(name, 0))
    if len(data) < table:
        raise AiekitError("the xclbin ends inside its header", ByteLocation(name, len(data)))
    end = table + _HEADER.unpack_from(data, _HEADER_AT)[-1] * _SECTION.size
    if end > len(data):
        raise AiekitError("the section table runs past the end of the file", ByteLocation(name, table - 8))
    for at in range(table, end, _SECTION.size):
        kind, _, offset, size = _SECTION.unpack_from(data, at)
        if offset + size > len(data):
            raise AiekitError("this section runs past the end of the file", ByteLocation(name, at))
        yield kind, (memoryview(data)[offset : offset + size], ByteLocation(name, offset))


def _read_kernels(text: memoryview, where: ByteLocation) -> Iterator[Kernel]:
    try:
        for element in ElementTree.fromstring(text).iter("kernel"):
            (extended,), (instance,) = element.findall("extended-data"), element.findall("instance")
            types = [argument.get("type") for argument in element.findall("arg")]
            kernel_id = int(extended.attrib["dpu_kernel_id"], 0)
            kernel = Kernel(
                element.attrib["name"], instance.attrib["name"], kernel_id, len(types) - len(_FIXED_ARGUMENTS)
            )
            if types != [c_type for _, _, c_type, _ in kernel.arguments]:
                raise AiekitError(f"the kernel {kernel.name} does not have the arguments that aiecc gives one", where)
            yield kernel
    except ElementTree.ParseError, ValueError, LookupError:
        raise AiekitError("the kernels' description is not the XML that aiecc writes", where) from None
