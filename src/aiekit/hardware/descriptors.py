"""DMA buffer descriptors, to and from the words that each kind of tile holds them in.

A `Descriptor` says what the DMA will do; the tables say where each part goes and how it is biased.
"""

from functools import cache
from typing import NamedTuple

from aiekit.diagnostics import AiekitError, Where
from aiekit.hardware.kinds import TileKind
from aiekit.hardware.register_tables import DESCRIPTOR_WORDS
from aiekit.hardware.registers import fields_of


class Descriptor(NamedTuple):
    """Lengths, steps and padding count 32-bit words. Dimension 0 is the innermost, and a wrap of 0 never wraps."""

    base_address: int = 0  # in bytes; a memory tile sees its west neighbour, itself and its east neighbour in turn
    buffer_length: int = 0
    d0_stepsize: int = 1
    d0_wrap: int = 0
    d1_stepsize: int = 1
    d1_wrap: int = 0
    d2_stepsize: int = 1
    d2_wrap: int = 0
    d3_stepsize: int = 1
    iteration_stepsize: int = 1
    iteration_wrap: int = 1
    iteration_current: int = 0
    d0_zero_before: int = 0
    d0_zero_after: int = 0
    d1_zero_before: int = 0
    d1_zero_after: int = 0
    d2_zero_before: int = 0
    d2_zero_after: int = 0
    enable_packet: int = 0
    packet_id: int = 0
    packet_type: int = 0
    out_of_order_bd_id: int = 0
    lock_acq_enable: int = 0
    lock_acq_id: int = 0
    lock_acq_value: int = 0  # negative: wait for at least that much, and subtract it
    lock_rel_id: int = 0
    lock_rel_value: int = 0
    use_next_bd: int = 0
    next_bd: int = 0
    valid_bd: int = 0
    tlast_suppress: int = 0
    enable_compression: int = 0
    burst_length: int = 0  # the burst is 64 << this many bytes
    axcache: int = 0
    axqos: int = 0
    smid: int = 0
    secure_access: int = 0


class _Slot(NamedTuple):
    """Where one part lies in the descriptor, read as a single little-endian integer."""

    name: str
    default: int  # the value that is stored as zero
    lowest: int
    highest: int
    shift: int = 0
    mask: int = 0


_SIGNED = ("lock_acq_value", "lock_rel_value")
_TILE_NAMES = {TileKind.CoreTile: "core", TileKind.MemTile: "memory", TileKind.ShimNOCTile: "shim"}
DESCRIPTOR_BYTES = {kind: 4 * len(words) for kind, words in DESCRIPTOR_WORDS.items()}


@cache
def _slots(kind: TileKind) -> tuple[_Slot, ...]:
    places = {
        name.lower(): (32 * word + field.shift, field.width)
        for word, layout in enumerate(DESCRIPTOR_WORDS[kind])
        for name, field in fields_of(layout).items()
    }
    # An address is stored in words. A shim's two halves are adjacent.
    shift, width = places.get("base_address") or places["base_address_low"]
    places["base_address"] = shift - 2, width + 2 + places.get("base_address_high", (0, 0))[1]
    slots = []
    for name, default in Descriptor._field_defaults.items():
        shift, width = places.get(name, (0, 0))
        lowest = -(1 << width - 1) if name in _SIGNED else default
        mask = (1 << width) - (4 if name == "base_address" else 1)
        slots.append(_Slot(name, default, lowest, lowest + mask, shift, mask))
    return tuple(slots)


@cache
def descriptor_limits(kind: TileKind) -> Descriptor:
    """The largest value of each part. A part that this kind of tile lacks is limited to its default."""
    return Descriptor(*(slot.highest for slot in _slots(kind)))


def encode_descriptor(kind: TileKind, descriptor: Descriptor, location: Where = None) -> bytes:
    bits = 0
    for value, (name, default, lowest, highest, shift, mask) in zip(descriptor, _slots(kind)):
        if value != default:
            if not lowest <= value <= highest:
                holds = f"holds {name} from {lowest} to {highest}" if mask else f"has no {name}"
                raise AiekitError(
                    f"a {_TILE_NAMES[kind]} tile's DMA descriptor {holds}, but this one needs {value}", location
                )
            bits |= (value - default & mask) << shift
    if descriptor.base_address & 3:
        raise AiekitError(f"a DMA starts on a 4-byte boundary, not at byte {descriptor.base_address}", location)
    return bits.to_bytes(DESCRIPTOR_BYTES[kind], "little")


def decode_descriptor(kind: TileKind, words: bytes) -> Descriptor:
    bits = int.from_bytes(words[: DESCRIPTOR_BYTES[kind]], "little")
    # Counting from the lowest value before masking is what extends the sign of a signed part.
    return Descriptor._make(
        [((bits >> shift) + default - lowest & mask) + lowest for _, default, lowest, _, shift, mask in _slots(kind)]
    )
