"""What a run leaves behind, as plain data."""

from __future__ import annotations

from typing import NamedTuple

from aiekit.diagnostics import AiekitError, Note, Where
from aiekit.hardware.kinds import Direction, Tile


class Traffic(NamedTuple):
    tile: Tile
    direction: Direction
    channel: int
    name: str  # "@fifo", a buffer's name, or empty
    bytes: int
    transfers: int  # the descriptors that it ran to their end


class Wait(NamedTuple):
    """One part that cannot move."""

    actor: str  # unique, and fit to print
    kind: str  # "sequence", "channel", "core" or "control port"
    tile: Tile | None
    stream: str  # the name of what a channel carries, as in `Traffic`
    reason: str  # continues a sentence that starts with the actor
    on: tuple[str, ...]  # the actors that could end the wait
    location: Where


class Deadlock(NamedTuple):
    """`chain` leads from the sequence to the cause. `waits` has every actor that the sequence depends on."""

    chain: list[Wait]
    cycle: list[Wait]  # the end of the chain, if that waits in a circle; otherwise its last actor is the starved end
    waits: list[Wait]


class HangError(AiekitError):
    def __init__(self, message: str, location: Where, notes: list[Note], deadlock: Deadlock) -> None:
        super().__init__(message, location, notes)
        self.deadlock = deadlock
