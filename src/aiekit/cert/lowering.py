"""Commands to CERT instructions.

Most map one to one. A block write becomes a push of a one-descriptor chain. A patch is the hard case: a command sets a
register after the descriptor is written, while CERT adds to the descriptor's image in the page before it is sent. So a
patched write gets an image of its own that holds the offset, and the patch moves in front of the push.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from aiekit.cert import isa
from aiekit.cert.names import Names
from aiekit.cert.program import Block, Descriptor, Instruction, chain, payload
from aiekit.cert.targets import TILE_WORDS, Actors
from aiekit.commands import (
    AddressPatch,
    BlockWrite,
    Command,
    ControlPacket,
    LoadPdi,
    MaskPoll,
    MaskWrite,
    Preempt,
    Sync,
    Write,
    pack_words,
    unpack_words,
)
from aiekit.diagnostics import AiekitError
from aiekit.formats.elf.patches import SHIM_DESCRIPTORS
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Architecture, Direction, Tile

_ADDRESS_BITS = 48
_ADDRESS_END = 12  # a shim descriptor's address lies in its words 1 and 2
_LARGEST_PATCHED_WRITE = 4096
_OTHER_DESCRIPTORS = {Architecture.AIE2ps: range(0x9000, 0x9300, 0x30)}


class Loaded(NamedTuple):
    """A configuration, and the section that holds it."""

    id: int
    label: str
    commands: Sequence[Command] = ()


class Lowering:
    """Patched images are padded to `patch_bytes`, so that the patch touches nothing else."""

    def __init__(
        self, hardware: Device, actors: Actors, names: Names, load: Callable[[LoadPdi], Loaded], patch_bytes: int = 0
    ) -> None:
        self.hardware, self.actors, self.names, self.load = hardware, actors, names, load
        self.patch_bytes = patch_bytes
        self.shared: dict[bytes, Block] = {}
        self.waits: dict[tuple[int, ...], list[tuple[int, int, int]]] = {}

    def lower(self, commands: Sequence[Command], before: Sequence[Command] = ()) -> list[Instruction]:
        """`before` is the configuration that the commands run on."""
        body: list[Instruction] = []
        add, registers = body.append, _ShimRegisters(self, commands, before)
        folded = None
        command: Any
        for index, command in enumerate(commands, 1):
            kind = type(command)
            if kind is Write:
                add(Instruction(isa.WRITE_32, (command.address, command.value), command.location))
            elif kind is BlockWrite:
                patch = commands[index] if index < len(commands) else None
                if type(patch) is AddressPatch and _can_fold(command, patch):
                    body += self._patched(command, patch)
                    folded = index + 1
                elif command.data:
                    add(self.push(self.payload(command), command.address, len(command.data), command))
            elif kind is AddressPatch:
                if index != folded:
                    body += self._patched(registers.rewrite(index - 1, command), command)
            elif kind is MaskWrite or kind is MaskPoll:
                opcode = isa.MASK_WRITE_32 if kind is MaskWrite else isa.MASK_POLL_32
                add(Instruction(opcode, (command.address, command.mask, command.value), command.location))
            elif kind is Sync:
                body += [Instruction(isa.WAIT_TCTS, wait, command.location) for wait in self._waits(command)]
            elif kind is LoadPdi:
                add(Instruction(isa.LOAD_PDI, self.loaded(command)[:2], command.location, symbolic=True))
            else:
                raise _unsupported(command)
        return body

    def loaded(self, command: LoadPdi) -> Loaded:
        if command.device is None:
            raise AiekitError("CERT loads a section, so this must name its device with 'device_ref'", command.location)
        return self.load(command)

    def payload(self, write: BlockWrite) -> Block:
        """The block for data that is sent as it is. A page holds equal data once."""
        block = self.shared.get(write.data)
        if block is None:
            block = self.shared[write.data] = payload(self.names.numbered("data"), write.data, write.location)
        return block

    def image(self, write: BlockWrite, data: bytes) -> Block:
        """The block for data that is patched, which nothing else may use."""
        return payload(self.names.numbered("descriptor"), data.ljust(self.patch_bytes, b"\0"), write.location)

    def push(self, data: Block, address: int, size: int, origin: Command) -> Instruction:
        block = chain(self.names.numbered("chain"), [Descriptor(data, address, size >> 2)], origin.location)
        return Instruction(isa.UC_DMA_WRITE_DES_SYNC, (block,), origin.location, True)

    def _patched(self, write: BlockWrite, patch: AddressPatch) -> tuple[Instruction, Instruction]:
        data, offset = write.data, patch.offset
        if write.address >> self.hardware.row_shift & (isa.TILE_ROWS - 1):
            raise _not_a_descriptor(patch)
        if patch.argument > isa.LARGEST_ARGUMENT:
            message = f"CERT patches arguments up to {isa.LARGEST_ARGUMENT}, not {patch.argument}"
            raise AiekitError(message, patch.location)
        width = _ADDRESS_BITS if len(data) >= _ADDRESS_END else 32
        if offset >> width:
            raise AiekitError(
                f"the offset {offset:#x} does not fit the descriptor's {width} address bits", patch.location
            )
        image = self.image(write, data[:4] + offset.to_bytes(width >> 3, "little") + data[4 + (width >> 3) :])
        apply = Instruction(isa.APPLY_OFFSET_57, (image, 1, patch.argument), patch.location, True)
        return apply, self.push(image, write.address, len(data), write)

    def _waits(self, sync: Sync) -> list[tuple[int, int, int]]:
        key = (sync.column, sync.row, sync.direction, sync.channel, sync.columns, sync.rows)
        if key not in self.waits:
            columns, rows = range(sync.column, sync.column + sync.columns), range(sync.row, sync.row + sync.rows)
            self.waits[key] = [self._wait(sync, Tile(column, row)) for column in columns for row in rows]
        return self.waits[key]

    def _wait(self, sync: Sync, tile: Tile) -> tuple[int, int, int]:
        if tile not in self.hardware:
            raise AiekitError(f"this waits on tile {tile}, which {self.hardware} does not have", sync.location)
        if sync.direction not in tuple(Direction):
            raise AiekitError(f"a channel's direction is 0 (S2MM) or 1 (MM2S), not {sync.direction}", sync.location)
        direction = Direction(sync.direction)
        actors = self.actors[TILE_WORDS[self.hardware.kind(tile)]][direction]
        if sync.channel >= len(actors):
            channels = f"{direction.name} channels 0 to {len(actors) - 1}"
            raise AiekitError(f"CERT can wait on {channels} of tile {tile}, not on {sync.channel}", sync.location)
        return isa.tile_number(tile), actors[sync.channel], 1


def _can_fold(write: BlockWrite, patch: AddressPatch) -> bool:
    return patch.address == write.address + 4 and 8 <= len(write.data) <= _LARGEST_PATCHED_WRITE


class _ShimRegisters:
    """What the shim descriptors hold, for a patch that does not directly follow its write. Worked out on demand."""

    def __init__(self, lowering: Lowering, commands: Sequence[Command], before: Sequence[Command]) -> None:
        self.lowering, self.commands, self.before = lowering, commands, before
        self.descriptors = _OTHER_DESCRIPTORS.get(lowering.hardware.architecture, SHIM_DESCRIPTORS)
        self.words: dict[int, int] = {}
        self.done = 0

    def rewrite(self, index: int, patch: AddressPatch) -> BlockWrite:
        """A write that repeats the start of the descriptor as it stands before command `index`."""
        start = patch.address - 4
        tile, offset = self.lowering.hardware.split_address(start)
        if tile.row or offset not in self.descriptors:
            raise _not_a_descriptor(patch)
        self._run(self.before if not self.done else ())
        self._run(self.commands[self.done : index + 1])
        self.done = index + 1
        if start not in self.words:
            raise AiekitError(
                "CERT patches a descriptor as it is sent, but none was written here before", patch.location
            )
        return BlockWrite(start, pack_words(self.words[start], 0, self.words.get(start + 8, 0)), patch.location)

    def _run(self, commands: Iterable[Command]) -> None:
        words = self.words
        for command in commands:
            if isinstance(command, Write):
                words[command.address] = command.value
            elif isinstance(command, MaskWrite):
                words[command.address] = words.get(command.address, 0) & ~command.mask | command.value & command.mask
            elif isinstance(command, BlockWrite) and not self.lowering.hardware.split_address(command.address)[0].row:
                values = unpack_words(command.data)
                words.update(zip(range(command.address, command.address + len(command.data), 4), values))
            elif isinstance(command, LoadPdi):
                words.clear()
                self._run(self.lowering.loaded(command).commands)


def _not_a_descriptor(patch: AddressPatch) -> AiekitError:
    message = f"CERT can patch only the address word of a shim descriptor, and {patch.address:#x} is none"
    return AiekitError(message, patch.location)


def _unsupported(command: Command) -> AiekitError:
    if isinstance(command, Preempt):
        message = "this preemption point names no save and restore sections, which CERT needs; use aiex.cert.preempt"
    else:
        what = "control packets" if isinstance(command, ControlPacket) else "the scratchpad"
        message = f"CERT has no instruction for {what}; this sequence can only run as a transaction"
    return AiekitError(message, command.location)
