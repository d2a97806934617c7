"""What a run leaves behind, whole or cut short."""

from difflib import get_close_matches
from typing import NamedTuple

from aiekit.diagnostics import AiekitError, Where
from aiekit.hardware.kinds import Direction, Tile
from aiekit.sim.arguments import Array, typed
from aiekit.sim.legend import Legend
from aiekit.sim.memories import TileMemories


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


class SimulationResult:
    """`arguments` has the sequence's arrays by position. Only a `SimulationError`'s result has a `deadlock`."""

    def __init__(
        self,
        arguments: dict[int, Array],
        traffic: list[Traffic],
        deadlock: Deadlock | None,
        memories: TileMemories,
        legends: list[Legend],
    ) -> None:
        self.arguments = arguments
        self.traffic = traffic
        self.deadlock = deadlock
        self.devices = [legend.device for legend in legends if legend.device]  # those loaded, the latest last
        self._memories = memories
        self._legends = legends

    def buffer(self, name: str, device: str | None = None) -> Array:
        """A copy of a named buffer of the array: of `device`, or else of the device loaded last that has one."""
        legends = [legend for legend in self._legends if device in (None, legend.device)]
        for legend in reversed(legends):
            if buffer := legend.buffers.get(name):
                data = self._memories[buffer.tile][buffer.address :][: buffer.size]
                return typed(data.copy(), buffer.op.result.type, buffer.op)
        names = [known for legend in legends for known in legend.buffers]
        close = ", ".join(get_close_matches(name, names) or names[:8])
        where = f"device @{device}" if device else "the design"
        raise AiekitError(f"{where} has no buffer named '{name}' in the array" + (f"; it has {close}" if close else ""))

    def summary(self) -> str:
        """The bytes that each channel moved, as a table."""
        if not self.traffic:
            return "no DMA channel moved any data"
        rows = [("tile", "channel", "carries", "bytes", "transfers")]
        rows += (
            (str(tile), f"{direction.name} {channel}", name, f"{size:,}", f"{transfers:,}")
            for tile, direction, channel, name, size, transfers in self.traffic
        )
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join(
            "  ".join(f"{cell:{align}{width}}" for cell, align, width in zip(row, "<<<>>", widths)) for row in rows
        )


class SimulationError(AiekitError):
    """A run that hung or did something illegal. `result` is how far it got."""

    def __init__(self, cause: AiekitError, result: SimulationResult) -> None:
        super().__init__(cause.diagnostics[0].message)
        self.diagnostics = cause.diagnostics
        self.result = result
