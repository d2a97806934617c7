"""Finds the source line behind a decoded command.

Bytes carry no lines, and each format cuts and merges writes in its own way. But the Nth write to a register, or the
Nth wait on a channel, is the Nth in the compiler's own list too, whatever the format.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property

from aiekit.commands import BlockWrite, Command, ControlPacket, MaskPoll, MaskWrite, Sync, Write
from aiekit.diagnostics import Where

# Blocks are indexed this far, which covers all of a tile's descriptors.
_INDEXED_BYTES = 2048

_Index = dict[Hashable, list[Command]]


def _keys(command: Command) -> Iterable[Hashable]:
    if isinstance(command, Write | MaskWrite):
        return (command.address,)
    if isinstance(command, BlockWrite | ControlPacket):
        return range(command.address, command.address + min(len(command.data), _INDEXED_BYTES), 4)
    if isinstance(command, Sync):
        columns = range(command.column, command.column + command.columns)
        rows = range(command.row, command.row + command.rows)
        return [(column, row, command.direction, command.channel) for column in columns for row in rows]
    return [(type(command).__name__, command.address if isinstance(command, MaskPoll) else None)]


def _extend(index: _Index, commands: Iterable[Command]) -> _Index:
    for command in commands:
        for key in _keys(command):
            index.setdefault(key, []).append(command)
    return index


class Origins:
    """`source` lists what the compiler made, in the order that it runs. Nothing is indexed until a line is needed."""

    def __init__(self, source: Callable[[], Iterable[Command]]) -> None:
        self.history: list[Command] = []
        self._source = source
        self._ran: _Index = {}

    @cached_property
    def _made(self) -> _Index:
        return _extend({}, self._source())

    def locate(self, command: Command, address: int | None = None) -> Where:
        """The line of a command in the history, or else its place in the binary. `address` is one that it writes."""
        _extend(self._ran, self.history)
        self.history.clear()
        keys = _keys(command)
        key = address if address in keys else next(iter(keys), None)
        ran, made = self._ran.get(key, []), self._made.get(key, [])
        count = next((n for n in reversed(range(len(ran))) if ran[n] is command), len(made))
        return (made[count].location if count < len(made) else None) or command.location
