"""A configuration as packets, which have no mask.

A masked write becomes the register's whole value: its reset value, changed by every write so far. Each write keeps its
own packet unless it only adds other fields to the one before, so a bit that is set and then cleared still pulses.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence

from aiekit.commands import BlockWrite, Command, ControlPacket, MaskWrite, Write, pack_words
from aiekit.diagnostics import AiekitError
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.memory import BufferOp
from aiekit.dialects.base import note_at, walk
from aiekit.hardware.registers import registers_by_offset


class _Known:
    """The values of the words that some masked write touches."""

    def __init__(self, device: DeviceOp, commands: Iterable[Command]) -> None:
        self.device = device
        self.hardware = device.hardware
        self.watched = sorted({command.address for command in commands if isinstance(command, MaskWrite)})
        self.values: dict[int, int] = {}
        self.buffers: list[BufferOp] | None = None

    def apply(self, command: Command) -> bytes:
        """Record a write, and return the whole words that it leaves."""
        match command:
            case BlockWrite(address, data):
                first, last = (bisect_left(self.watched, end) for end in (address, address + len(data)))
                for word in self.watched[first:last]:
                    self.values[word] = int.from_bytes(data[word - address : word - address + 4], "little")
                return data
            case Write(address, value):
                self.values[address] = value
            case MaskWrite(address, value, mask):
                before = self.values[address] if address in self.values else self._first_value(command)
                self.values[address] = before & ~mask | value & mask
            case _:
                raise AiekitError("only a register write can become a control packet", command.location)
        return pack_words(self.values[address])

    def _first_value(self, write: MaskWrite) -> int:
        tile, offset = self.hardware.split_address(write.address)
        register = registers_by_offset(self.hardware.architecture, self.hardware.kind(tile)).get(offset)
        if register is not None:
            return register.reset
        problem = f"a control packet writes the whole word at {offset:#x} of tile {tile}, but only part of it is known"
        if offset >= self.hardware.limits(tile).memory_bytes:
            raise AiekitError(problem, write.location)
        # A reset does not clear memory. The word's other bytes may take any value only if they hold nothing.
        if self.buffers is None:
            self.buffers = [op for op in walk(self.device) if isinstance(op, BufferOp) and op.initial_value is None]
        others = [offset + n for n in range(4) if not write.mask >> 8 * n & 0xFF]
        for buffer in self.buffers:
            start = buffer.optional_integer("address")
            if (
                start is not None
                and buffer.position == tile
                and any(0 <= at - start < buffer.size_bytes for at in others)
            ):
                raise AiekitError(problem, write.location, [note_at(buffer, "the rest belongs to this buffer")])
        return 0


def as_packets(commands: Sequence[Command], device: DeviceOp, before: Sequence[Command] = ()) -> list[ControlPacket]:
    """Packets that leave the array as the writes would, where `before` is all that has been written since its reset."""
    known = _Known(device, (*before, *commands))
    for command in before:
        known.apply(command)
    packets: list[ControlPacket] = []
    open_bits = 0  # what the last packet's masked writes have left untouched
    for command in commands:
        masked = command.mask if isinstance(command, MaskWrite) else None
        if masked == 0:
            continue
        data = known.apply(command)
        assert isinstance(command, Write | MaskWrite | BlockWrite)
        if masked and masked & open_bits == masked and packets[-1].address == command.address:
            packets.pop()
            open_bits &= ~masked
        else:
            open_bits = ~masked if masked else 0
        if data:
            packets.append(ControlPacket(command.address, data, location=command.location))
    return packets


def blocks_as_packets(commands: Iterable[Command]) -> list[Command]:
    """Only the bulk, the block writes, as packets. Single registers stay with the instruction stream."""
    return [ControlPacket(c.address, c.data, location=c.location) if isinstance(c, BlockWrite) else c for c in commands]
