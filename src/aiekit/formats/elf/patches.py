"""The kinds of relocation, and the JSON that lists the places to patch in control packets."""

import struct
from typing import NamedTuple

from aiekit.diagnostics import AiekitError, Where
from aiekit.formats.elf.container import Relocation
from aiekit.formats.json_input import Json

LARGEST_ARGUMENT = 512

# The offsets in its tile of each shim descriptor of an NPU: what a host address is patched into.
SHIM_DESCRIPTORS = range(0x1D000, 0x1D200, 0x20)

SCALAR = 3
TRANSACTION_PACKET = 4
TRANSACTION_DESCRIPTOR = 5
POINTER = 8


class AddressField(NamedTuple):
    """A relocation that adds to an address. `parts` are the word and width of its pieces, lowest first."""

    kind: int
    parts: tuple[tuple[int, int], ...]

    @property
    def reach(self) -> int:
        """How many bytes, from the relocation's offset, the patch reads and writes."""
        return 4 * max(word + 1 for word, _ in self.parts)

    def add(self, data: bytearray, offset: int, amount: int) -> None:
        for word, width in self.parts:
            (value,) = struct.unpack_from("<I", data, offset + 4 * word)
            mask = (1 << width) - 1
            amount += value & mask
            struct.pack_into("<I", data, offset + 4 * word, value & ~mask | amount & mask)
            amount >>= width


AIE2PS_DESCRIPTOR = AddressField(2, ((1, 32), (2, 16), (8, 9)))
AIE4_DESCRIPTOR = AddressField(6, ((1, 32), (0, 25)))
AIE2PS_PACKET = AddressField(7, ((2, 32), (3, 16)))
AIE4_PACKET = AddressField(9, ((2, 32), (1, 25)))


class PacketSite(NamedTuple):
    """A place in a control packet that takes the address of `addend` bytes into a host argument."""

    argument: int
    offset: int
    addend: int
    packet: int | None  # the argument that holds the packets, where there may be several
    location: Where

    def relocation(self, kind: int, lead: int, packet_bytes: int, first_argument: int = 0) -> Relocation:
        """The relocation starts `lead` bytes before the site."""
        if not lead <= self.offset <= packet_bytes:
            extent = f"{lead} to {packet_bytes}, the size of the control packets"
            raise AiekitError(f"the patch offset {self.offset} is outside {extent}", self.location)
        return Relocation(self.offset - lead, str(self.argument + first_argument), kind, self.addend)


class PacketPatches(NamedTuple):
    sites: tuple[PacketSite, ...] = ()
    packets: tuple[tuple[int, Json | None], ...] = ()  # the arguments that hold control packets, and their entries
    flat: bool = False  # the `ctrl_pkt_patch_info` form, not `external_buffers`

    @classmethod
    def of_argument(cls, argument: int) -> PacketPatches:
        """Says only that this host argument is the buffer of control packets."""
        return cls(packets=((argument, None),))


def read_patches(root: Json) -> PacketPatches:
    if "external_buffers" in root:
        buffers = [(_argument(buffer, "xrt_id"), buffer) for buffer in root.children("external_buffers")]
        sites = tuple(site for argument, buffer in buffers for site in _buffer_sites(argument, buffer))
        return PacketPatches(sites, tuple(pair for pair in buffers if pair[1].flag("ctrl_pkt_buffer")))
    if "ctrl_pkt_patch_info" in root:
        sites = tuple(
            PacketSite(
                _argument(site, "xrt_arg_idx"), site.number("offset"), site.number("bo_offset"), None, site.location
            )
            for site in root.children("ctrl_pkt_patch_info")
        )
        return PacketPatches(sites, ((root.number("ctrl_pkt_xrt_arg_idx", 4), root),), flat=True)
    return PacketPatches()


def _argument(entry: Json, key: str) -> int:
    argument = entry.number(key)
    if argument > LARGEST_ARGUMENT:
        raise entry.error(f"'{key}' is {argument}, but kernel arguments end at {LARGEST_ARGUMENT}")
    return argument


def _buffer_sites(argument: int, buffer: Json) -> list[PacketSite]:
    parts, sites = [buffer], []
    if "coalesed_buffers" in buffer:  # so spelled in these files
        parts = buffer.children("coalesed_buffers")
        for part in parts:
            if part.number("offset_in_bytes") > buffer.number("size_in_bytes"):
                raise part.error("'offset_in_bytes' lies past the 'size_in_bytes' of the buffer around it")
    for part in parts:
        addend = part.number("offset_in_bytes", 0)
        for site in part.children("control_packet_patch_locations"):
            packet = site.number("xrt_id") if "xrt_id" in site else None
            sites.append(PacketSite(argument, site.number("offset"), addend, packet, site.location))
    return sites
