"""The whole array: its tiles, and what they share."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from aiekit.commands import Command
from aiekit.diagnostics import AiekitError, Note, Where, warn
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Tile
from aiekit.hardware.packet_ids import IDS
from aiekit.sim import control_port
from aiekit.sim.channels import Channel
from aiekit.sim.cores import Cascade, Core
from aiekit.sim.legend import Legend
from aiekit.sim.locks import Locks
from aiekit.sim.memories import HostMemory, TileMemories
from aiekit.sim.origins import Origins
from aiekit.sim.programs import Programs
from aiekit.sim.results import Traffic
from aiekit.sim.routes import Switches
from aiekit.sim.scheduler import Scheduler
from aiekit.sim.streams import Fabric
from aiekit.sim.tiles import TileState
from aiekit.sim.timeline import Timeline

MOST_WARNINGS = 20


class Machine:
    """`legends` gives the names of a device of the design, and `legend` is that of the one now loaded."""

    def __init__(
        self,
        hardware: Device,
        scheduler: Scheduler,
        host: HostMemory,
        programs: Programs,
        legends: Callable[[str | None], Legend],
        origins: Origins,
        timeline: Timeline | None,
    ) -> None:
        self.hardware = hardware
        self.scheduler = scheduler
        self.host = host
        self.programs = programs
        self._legends = legends
        self.origins = origins
        self.timeline = timeline
        self.memories = TileMemories(hardware)
        self.command: Command | None = None  # the one being carried out, if the array is not running by itself
        self.cores_started = False
        self.tiles: dict[Tile, TileState] = {}
        self._earlier_traffic: list[Traffic] = []
        self.loaded: dict[str, Legend] = {}  # by device, the latest last
        self._warned: set[Hashable] = set()
        self.reset(None)

    def reset(self, device: str | None) -> None:
        """Clear every register, lock and stream for a device that is about to be loaded. Data memory stays."""
        self._earlier_traffic = self.traffic()
        self.scheduler.clear()
        self.name_as(device)
        self.tiles = {}
        self.cores: dict[Tile, Core] = {}
        self.cascades: dict[tuple[Tile, Tile], Cascade] = {}
        self.locks = Locks(self.hardware, self.scheduler)
        switches = Switches(self.hardware, self._registers_of)
        self.fabric = Fabric(switches, lambda tile, port: self.tile(tile).inlet(port), self.scheduler)
        self._token_routes: dict[Tile, bool] = {}

    def name_as(self, device: str | None) -> None:
        self.legend = legend = self._legends(device)
        self.loaded.pop(legend.device, None)
        self.loaded[legend.device] = legend

    def _registers_of(self, tile: Tile) -> Mapping[int, int]:
        return self.tiles[tile].registers if tile in self.tiles else {}

    def tile(self, tile: Tile) -> TileState:
        state = self.tiles.get(tile)
        if state is None:
            if tile not in self.hardware:
                raise AiekitError(f"{self.hardware.name} has no tile {tile}")
            state = self.tiles[tile] = TileState(self, tile)
        return state

    def at(self, address: int) -> tuple[TileState, int]:
        if address % 4:
            raise AiekitError(f"address {address:#x} is not that of a 32-bit word")
        tile, offset = self.hardware.split_address(address)
        return self.tile(tile), offset

    def read(self, address: int) -> int:
        state, offset = self.at(address)
        return state.read(offset)

    def write(self, address: int, word: int) -> None:
        state, offset = self.at(address)
        state.write_word(offset, word)

    def rewired(self) -> None:
        self.fabric.changed()
        self._token_routes.clear()

    def routes_tokens(self, tile: Tile) -> bool:
        """Whether a tile's completion tokens, which are packets from its control port, can reach the firmware."""
        if tile not in self._token_routes:
            paths = (self.fabric.switches.follow(tile, control_port.PORT, packet_id) for packet_id in IDS)
            self._token_routes[tile] = any(path and path.leaves_the_array for path in paths)
        return self._token_routes[tile]

    def channels(self) -> Iterator[Channel]:
        return (channel for state in self.tiles.values() for channel in state.channels.values())

    def host_channels(self) -> list[Channel]:
        return [channel for channel in self.channels() if channel.at_host]

    @property
    def moved_bytes(self) -> int:
        return sum(entry.bytes for entry in self._earlier_traffic) + sum(c.moved_bytes for c in self.channels())

    def traffic(self) -> list[Traffic]:
        """The totals of every channel that has moved anything, under each name that it has had."""
        totals = {entry[:4]: entry for entry in self._earlier_traffic}
        for channel in self.channels():
            if moved := channel.moved_bytes:
                key = channel.tile, channel.direction, channel.number, channel.name
                before = totals.get(key) or Traffic(*key, 0, 0)
                totals[key] = Traffic(*key, before.bytes + moved, before.transfers + channel.finished_transfers)
        return sorted(totals.values())

    def warn_once(self, topic: Hashable, warning: Callable[[], tuple[str, Where, Sequence[Note]]]) -> None:
        if topic not in self._warned and len(self._warned) < MOST_WARNINGS:
            self._warned.add(topic)
            warn(*warning())
