"""Follows a stream through the switches' registers to the ports where it ends."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from aiekit.hardware import registers
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Bundle, Direction, Port, Tile
from aiekit.hardware.register_tables import INPUT_FIELDS, OUTPUT_FIELDS, RULE_FIELDS
from aiekit.hardware.switches import OPPOSITE, mux_channel, neighbour

# The words that a route holds while its receiver takes none: 4 at each input and output port of a switch, and 16
# and 12 in the DMAs at its ends. A switch's own FIFO adds 16.
WORDS_PER_SWITCH = 8
WORDS_AT_ENDS = 28
WORDS_IN_FIFO = 16

_INPUT, _OUTPUT, _RULE = map(registers.fields_of, (INPUT_FIELDS, OUTPUT_FIELDS, RULE_FIELDS))
_MUX_TO_DMA = 1

Registers = Callable[[Tile], Mapping[int, int]]


class End(NamedTuple):
    """Where one branch of a route stops. With a `problem`, that is short of any receiver."""

    tile: Tile
    port: Port
    words: int
    keeps_header: bool = True
    problem: str = ""


class Path(NamedTuple):
    ends: list[End]
    arbiters: list[tuple[Tile, int]]  # a route without any is circuit-switched all the way

    @property
    def leaves_the_array(self) -> bool:
        """Whether it passes a shim's south side, as completion tokens must."""
        return any(end.tile.row == 0 and end.port.bundle is Bundle.South for end in self.ends)


class Switches:
    def __init__(self, hardware: Device, registers_of: Registers) -> None:
        self._hardware = hardware
        self._registers_of = registers_of

    def follow(self, tile: Tile, port: Port, packet_id: int | None) -> Path | None:
        """The path from a tile's own port. None if it depends on a packet id, and none is given."""
        path = Path([], [])
        start = End(tile, port, WORDS_AT_ENDS)
        if self._hardware.is_shim(tile) and port.bundle is Bundle.DMA:
            south = mux_channel(port, master=False) or 0
            if not self._muxed(tile, Direction.MM2S, south):
                return Path([start._replace(problem=f"the multiplexer of tile {tile} does not connect it")], [])
            start = start._replace(port=Port(Bundle.South, south))
        pending, seen = [start], set()
        while pending:
            at = pending.pop()
            if at[:2] in seen:
                path.ends.append(at._replace(problem=f"its route comes back to {at.port} of tile {at.tile}"))
                continue
            seen.add(at[:2])
            if packet_id is None and self._input_flag(at, "Packet_Enable"):
                return None
            pending += self._cross(at, packet_id or 0, path)
        return path

    def _input_flag(self, at: End, name: str) -> int:
        config = registers.switch_inputs(self._hardware.kind(at.tile))[at.port].config
        return _INPUT[name].read(self._registers_of(at.tile).get(config.offset, 0))

    def _cross(self, at: End, packet_id: int, path: Path) -> Iterator[End]:
        """The inputs that a stream reaches next from an input. Branches that stop go into `path`."""
        here = f"{at.port} of tile {at.tile}"
        if not self._input_flag(at, "Slave_Enable"):
            outputs, problem = [], f"nothing is connected to input {here}"
        elif not self._input_flag(at, "Packet_Enable"):
            outputs, problem = self._circuit_outputs(at), f"nothing is connected to input {here}"
        elif not at.keeps_header:
            outputs, problem = [], f"its packets lose their header before input {here}"
        else:
            outputs = self._packet_outputs(at, packet_id, path)
            problem = f"no rule at input {here} leads packets with id {packet_id} anywhere"
        if not outputs:
            path.ends.append(at._replace(problem=problem))
        for output in outputs:
            tile, (bundle, channel), words = output.tile, output.port, output.words + WORDS_PER_SWITCH
            if bundle is Bundle.FIFO:
                yield output._replace(words=words + WORDS_IN_FIFO)
            elif bundle not in OPPOSITE:
                path.ends.append(output._replace(words=words))
            elif (beyond := neighbour(tile, bundle)) in self._hardware and self._has_input(beyond, bundle, channel):
                yield End(beyond, Port(OPPOSITE[bundle], channel), words, output.keeps_header)
            else:
                path.ends.append(self._off_the_edge(output._replace(words=words)))

    def _has_input(self, tile: Tile, heading: Bundle, channel: int) -> bool:
        return (OPPOSITE[heading], channel) in registers.switch_inputs(self._hardware.kind(tile))

    def _outputs(self, tile: Tile, packets: bool) -> Iterator[tuple[Port, int]]:
        words = self._registers_of(tile)
        for port, register in registers.switch_outputs(self._hardware.kind(tile)).items():
            word = words.get(register.offset)
            if word and _OUTPUT["Master_Enable"].read(word) and _OUTPUT["Packet_Enable"].read(word) == packets:
                yield port, word

    def _circuit_outputs(self, at: End) -> list[End]:
        number = registers.switch_inputs(self._hardware.kind(at.tile))[at.port].number
        outputs = self._outputs(at.tile, packets=False)
        return [at._replace(port=port) for port, word in outputs if _OUTPUT["Configuration"].read(word) == number]

    def _packet_outputs(self, at: End, packet_id: int, path: Path) -> list[End]:
        words = self._registers_of(at.tile)
        for register in registers.switch_inputs(self._hardware.kind(at.tile))[at.port].rules:
            rule = {name: field.read(words.get(register.offset, 0)) for name, field in _RULE.items()}
            if rule["enable"] and not (packet_id ^ rule["id"]) & rule["mask"]:
                path.arbiters.append((at.tile, rule["arbit"]))
                return [
                    at._replace(port=port, keeps_header=not _OUTPUT["Drop_Header"].read(word))
                    for port, word in self._outputs(at.tile, packets=True)
                    if (choice := _OUTPUT["Configuration"].read(word)) & 7 == rule["arbit"]
                    and choice >> 3 + rule["msel"] & 1
                ]
        return []

    def _muxed(self, tile: Tile, direction: Direction, south: int) -> bool:
        register = registers.shim_mux(direction)
        return register.fields[f"South{south}"].read(self._registers_of(tile).get(register.offset, 0)) == _MUX_TO_DMA

    def _off_the_edge(self, output: End) -> End:
        tile, port = output.tile, output.port
        if port.bundle is Bundle.South and self._hardware.is_shim(tile):
            for dma in (Port(Bundle.DMA, channel) for channel in range(self._hardware.limits(tile).channels)):
                if mux_channel(dma, master=True) == port.channel and self._muxed(tile, Direction.S2MM, port.channel):
                    return output._replace(port=dma)
        return output._replace(problem=f"its route leaves the array at {port} of tile {tile}")
