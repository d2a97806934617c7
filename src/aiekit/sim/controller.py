"""Carries out commands on the array, as the firmware does, and lets the array run between them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from aiekit.commands import (
    AddressPatch,
    BlockWrite,
    Command,
    ControlPacket,
    CreateScratchpad,
    LoadPdi,
    MaskPoll,
    MaskWrite,
    Preempt,
    Sync,
    UpdateFromScratchpad,
    Write,
)
from aiekit.diagnostics import AiekitError, Where
from aiekit.hardware import registers
from aiekit.hardware.kinds import Direction, LockAction, Tile, TileKind
from aiekit.sim.channels import Channel
from aiekit.sim.hangs import Blocked, Stall
from aiekit.sim.locks import Lock
from aiekit.sim.machine import Machine
from aiekit.sim.obstacles import Obstacles, counted
from aiekit.sim.tiles import wiring_offsets
from aiekit.sim.watchdog import Watchdog

SEQUENCE = "the sequence"

_COMMANDS_PER_REPORT = 256
_ADDRESS_BITS = 0xFFFF_FFFF_FFFC  # of the register pair that holds a host address
_SCRATCHPAD_FUNCTIONS = (int.__mul__, int.__add__, int.__sub__)


def _placed(error: AiekitError, location: Where) -> AiekitError:
    error.diagnostics[0] = error.diagnostics[0]._replace(location=error.diagnostics[0].location or location)
    return error


class Controller:
    """`scratchpad` holds the words that the host has put there, by index."""

    def __init__(self, machine: Machine, watchdog: Watchdog, scratchpad: Mapping[int, int]) -> None:
        self.machine = machine
        self.watchdog = watchdog
        self.commands = 0
        self._scratchpad = scratchpad
        self._scratchpad_words = 0
        self._last: Command | None = None
        self._handlers: Mapping[type[Command], Callable[[Any], Iterable[Blocked] | None]] = {
            Write: lambda command: machine.write(command.address, command.value),
            MaskWrite: self._mask_write,
            BlockWrite: self._block_write,
            ControlPacket: self._block_write,
            MaskPoll: self._poll,
            AddressPatch: self._patch,
            Sync: self._sync,
            CreateScratchpad: self._create_scratchpad,
            UpdateFromScratchpad: self._update,
            Preempt: lambda _: None,  # no other program ever asks for the array
        }

    def run(self, commands: Iterable[Command], load: Callable[[LoadPdi], None] | None = None) -> None:
        for command in commands:
            if isinstance(command, LoadPdi):
                if load is None:
                    raise AiekitError("a configuration cannot load another", command.location)
                load(command)
            else:
                for blocked in self.issue(command):
                    self.watchdog.wait([blocked])

    def issue(self, command: Command) -> Iterable[Blocked]:
        """Carry out a command. It is done when the caller has waited for each thing that this gives."""
        machine = self.machine
        if not machine.scheduler.quiet and not (self._is_wiring(command) and self._is_wiring(self._last)):
            self._run_ahead()
        self.record(command)
        machine.command = self._last = command
        try:
            return self._handlers[type(command)](command) or ()
        except AiekitError as error:
            raise _placed(error, machine.origins.locate(command)) from None
        finally:
            machine.command = None

    def read(self, address: int, location: Where) -> int:
        self._run_ahead()
        try:
            return self.machine.read(address)
        except AiekitError as error:
            raise _placed(error, location) from None

    def _run_ahead(self) -> None:
        head_start, self.machine.cores_started = self.machine.cores_started, False
        self.machine.scheduler.run_ahead(head_start)

    def record(self, command: Command) -> None:
        self.machine.origins.history.append(command)
        self.commands += 1
        if not self.commands % _COMMANDS_PER_REPORT:
            self.watchdog.on_progress()

    def reset(self, command: LoadPdi, device: str | None) -> None:
        """What a load does before it writes its configuration."""
        self.record(command)
        if not self._is_wiring(self._last):
            self.watchdog.finish_transfers("this load resets the array", lambda: self.machine.origins.locate(command))
        self.machine.reset(device)

    def _is_wiring(self, command: Command | None) -> bool:
        """A run of writes that set switches and start cores counts as one step: half a broadcast must not flow."""
        if not isinstance(command, Write | MaskWrite | BlockWrite | ControlPacket):
            return False
        tile, offset = self.machine.hardware.split_address(command.address)
        kind = self.machine.hardware.kind(tile)
        if kind is TileKind.CoreTile and offset == (control := registers.core_control()).offset:
            word = (
                command.value if isinstance(command, Write | MaskWrite) else int.from_bytes(command.data[:4], "little")
            )
            return word == control.fields["Enable"].mask
        return offset in wiring_offsets(kind)

    def _mask_write(self, command: MaskWrite) -> None:
        state, offset = self.machine.at(command.address)
        state.write_word(offset, state.read(offset) & ~command.mask | command.value & command.mask)

    def _block_write(self, command: BlockWrite | ControlPacket) -> None:
        state, offset = self.machine.at(command.address)
        state.write(offset, command.data)

    def _read_address(self, address: int) -> int:
        return self.machine.read(address) | self.machine.read(address + 4) << 32

    def _write_address(self, address: int, kept: int, value: int) -> None:
        state, offset = self.machine.at(address)
        state.write(offset, (kept & ~_ADDRESS_BITS | value & _ADDRESS_BITS).to_bytes(8, "little"))

    def host_address(self, argument: int) -> int:
        address = self.machine.host.address_of(argument)
        if address is None:
            raise AiekitError(f"the simulator has no room for as many arguments as {argument + 1}")
        return address

    def _patch(self, command: AddressPatch) -> None:
        address = self.host_address(command.argument) + command.offset
        if address % 4:
            raise AiekitError(f"a DMA starts on a 4-byte boundary, not at byte {command.offset} of an argument")
        self._write_address(command.address, self._read_address(command.address), address)

    def _create_scratchpad(self, command: CreateScratchpad) -> None:
        self._scratchpad_words = command.size // 4

    def _update(self, command: UpdateFromScratchpad) -> None:
        if command.index >= self._scratchpad_words:
            raise AiekitError(
                f"this reads word {command.index} of a scratchpad of {counted(self._scratchpad_words, 'word')}"
            )
        if command.function >= len(_SCRATCHPAD_FUNCTIONS):
            raise AiekitError(f"a scratchpad update has no function {command.function}")
        change = _SCRATCHPAD_FUNCTIONS[command.function](self._scratchpad.get(command.index, 0), command.argument)
        pair = self._read_address(command.address)
        self._write_address(command.address, pair & ~3, (pair & _ADDRESS_BITS) + change)

    def _poll(self, command: MaskPoll) -> list[Blocked]:
        state, offset = self.machine.at(command.address)
        word = state.read(offset)

        def ready() -> bool:
            # Reading may take a lock, so a poll that has succeeded reads no more.
            nonlocal word
            if word & command.mask != command.value:
                word = state.read(offset)
            return word & command.mask == command.value

        return [] if word & command.mask == command.value else [Blocked(ready, lambda: self._poll_stall(command, word))]

    def _poll_stall(self, command: MaskPoll, word: int) -> Stall:
        machine = self.machine
        state, offset = machine.at(command.address)
        register = registers.registers_by_offset(machine.hardware.architecture, state.kind).get(offset)
        part, name = state.part_behind(offset), register.name if register else f"offset {offset:#x}"
        wanted = f"which is {word:#x}, to be {command.value:#x} under the mask {command.mask:#x}"
        reason = f"waits for {name} of tile {state.tile}, {wanted}"
        if isinstance(part, Channel) and register and not command.mask & ~register.fields["Task_Queue_Size"].mask:
            reason = f"waits for room in the queue of {part}"
        if isinstance(part, Lock):
            helpers = Obstacles(machine).lock_users(part, LockAction.Acquire)
        else:
            helpers = [part] if part else []
        return Stall(SEQUENCE, reason, helpers, machine.origins.locate(command))

    def _sync(self, command: Sync) -> Iterator[Blocked]:
        columns, rows = range(command.columns), range(command.rows)
        tiles = [Tile(command.column + column, command.row + row) for column in columns for row in rows]
        for tile in tiles:
            if (
                command.direction not in tuple(Direction)
                or command.channel >= self.machine.hardware.limits(tile).channels
            ):
                raise AiekitError(f"tile {tile} has no DMA channel {command.channel} of direction {command.direction}")
        channels = [self.machine.tile(tile).channel(command.direction, command.channel) for tile in tiles]
        return self._take_tokens(command, channels)

    def _take_tokens(self, command: Sync, channels: Sequence[Channel]) -> Iterator[Blocked]:
        began = self.machine.scheduler.turns
        for channel in channels:
            while not channel.tokens:
                yield self._token_of(channel, command)
            channel.tokens -= 1
            if self.machine.timeline:
                self.machine.timeline.span(None, "waits", str(channel), began, {})

    def _token_of(self, channel: Channel, command: Sync) -> Blocked:
        def stall() -> Stall:
            reason, location = f"waits for a token from {channel}", self.machine.origins.locate(command)
            if channel.lost_tokens:
                lost = "but no packet flow leads from that tile's TileControl port to the South port of a shim tile"
                return Stall(SEQUENCE, f"{reason}; its task has finished, {lost}", [], location)
            if channel.last_task and not channel.tasks and not channel.cut_short:
                asked = channel.last_task.token
                reason += (
                    ", but all its tokens were already taken" if asked else ", whose last task did not ask for one"
                )
            return Stall(SEQUENCE, reason, [channel], location)

        return Blocked(lambda: channel.tokens > 0, stall)
