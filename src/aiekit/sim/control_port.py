"""The port at which control packets read and write a tile's registers while the array runs."""

from typing import TYPE_CHECKING

from aiekit.diagnostics import AiekitError
from aiekit.formats import control_packets
from aiekit.hardware.kinds import Bundle, Port, Tile
from aiekit.sim.descriptors import packet_header
from aiekit.sim.patterns import Cursor
from aiekit.sim.scheduler import Actor, Turns
from aiekit.sim.streams import Inlet, Outlet

if TYPE_CHECKING:
    from aiekit.sim.machine import Machine

PORT = Port(Bundle.TileControl, 0)


class ControlPort(Actor):
    def __init__(self, machine: Machine, tile: Tile) -> None:
        super().__init__(tile, machine.scheduler)
        self.inlet = Inlet(self, PORT)
        self.outlet = Outlet(self, PORT, machine.fabric)
        self._machine = machine
        self.body = self._run()
        next(self.body)  # as far as its wait for the first header

    def __str__(self) -> str:
        return f"the control port of tile {self.tile}"

    def _run(self) -> Turns:
        state = self._machine.tile(self.tile)
        while True:
            yield from self.inlet.fill(headers := Cursor.blank(8))
            control = int.from_bytes(headers.contents()[4:], "little")
            if not control.bit_count() & 1:
                raise AiekitError(f"{self} is sent {control:#010x}, which is not a control header with odd parity")
            offset, words, opcode, reply_id = control_packets.control_fields(control)
            if opcode == control_packets.READ:
                data = b"".join(state.read(offset + 4 * n).to_bytes(4, "little") for n in range(words))
                yield from self.outlet.send(Cursor.over(packet_header(self.tile, reply_id) + data))
                self.outlet.end_packet()
            else:
                yield from self.inlet.fill(payload := Cursor.blank(4 * words))
                state.write(offset, payload.contents())
