"""Lowers objectFIFOs to buffers, locks, DMA programs and flows.

The work is planned as plain data (`plan`): ends, then pools, channels and chains. Only then are ops written. Buffer
order, names and channels are MLIR-AIE's, so that core programs built by either tool work with the other's output.

Most outputs do not depend on what cores do, so their acquires and releases are checked here but rewritten on demand.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from aiekit.array.fifos.accesses import Access, check_accesses, find_accesses
from aiekit.array.fifos.chains import plan_chain
from aiekit.array.fifos.channels import assign_channels, assign_packet_ids
from aiekit.array.fifos.ends import choose_transport, misplaced_parts, read_fifos
from aiekit.array.fifos.engines import EngineWriter
from aiekit.array.fifos.pools import plan_pools
from aiekit.array.fifos.references import rearm_binding, redirect_references
from aiekit.array.fifos.structure import move_after_pools, shim_allocation, write_flows, write_pools
from aiekit.diagnostics import warn
from aiekit.dialects.aie.device import TileIndex
from aiekit.dialects.base import erase
from aiekit.dialects.scope import symbol_name

if TYPE_CHECKING:
    from xdsl.ir import Operation, SSAValue

    from aiekit.array.fifos.plan import Fifo, Pool
    from aiekit.dialects.aie.device import CoreOp, DeviceOp
    from aiekit.hardware.kinds import Direction, Tile

_CONSUMED = frozenset(
    ["aie.objectfifo", "aie.objectfifo.link", "aie.objectfifo.allocate", "aie.objectfifo.register_external_buffers"]
)


class LoweredFifos:
    """What remains of a device's FIFOs. Every op made for a FIFO is located at that FIFO's line."""

    def __init__(self, device: DeviceOp) -> None:
        self._device = device
        self._names = {symbol_name(op) for op in device.block.ops}
        self._fifos: dict[str, Fifo] = {}
        self._pools: list[Pool] = []
        self._accesses: dict[CoreOp, list[Access]] = {}
        self._values: dict[str, SSAValue] = {}

    @property
    def fifo_of_symbol(self) -> dict[str, str]:
        """The FIFO that each generated buffer and lock belongs to, both by name."""
        return {part.name: pool.owner.fifo.name for pool in self._pools for part in (*pool.buffers, *pool.locks)}

    @property
    def fifo_of_channel(self) -> dict[tuple[Tile, Direction, int], str]:
        ends = (end for fifo in self._fifos.values() if fifo.home is None for end in fifo.ends if not end.is_stream)
        return {(end.tile, end.direction, end.channel): end.fifo.name for end in ends}

    def rewrite_cores(self, *, dynamic: bool = True) -> None:
        """Replace the cores' acquires and releases. Until then the device cannot be verified or printed.

        Unless `dynamic`, or a core's own `dynamic_objfifo_lowering`, says otherwise, loops are also unrolled until
        each pass uses fixed buffers.
        """
        from aiekit.array.fifos.unrolling import unroll_core

        for core in self.count_in_cores():
            unroll_core(core, default_dynamic=dynamic, peel=not dynamic)

    def count_in_cores(self) -> list[CoreOp]:
        """The first half of `rewrite_cores`: the cores that now keep counters, with hints on their loops."""
        from aiekit.array.fifos.cores import rewrite_core

        accesses, self._accesses = self._accesses, {}
        for core, found in accesses.items():
            rewrite_core(core, found, self._values, self._device.hardware)
        return list(accesses)

    def _fresh_name(self, wanted: str) -> str:
        name, tries = wanted, 0
        while name in self._names:
            name, tries = f"{wanted}_{tries}", tries + 1
        self._names.add(name)
        return name

    def _plan(self, ops: list[Operation], packet_switched: bool, lenient: bool) -> None:
        hardware = self._device.hardware
        self._fifos = read_fifos(ops)
        fifos = self._fifos.values()
        for error in misplaced_parts(fifos):
            if not lenient:
                raise error
            warn(*error.diagnostics[0][1:])
        self._accesses = find_accesses(ops, self._fifos)
        choose_transport(fifos, hardware)
        self._pools = plan_pools(fifos, hardware, self._fresh_name)
        assign_channels(fifos, ops, hardware)
        assign_packet_ids(self._device, fifos, ops, packet_switched)
        for accesses in self._accesses.values():
            check_accesses(accesses, hardware)

    def _write(self) -> None:
        device, hardware, tiles = self._device, self._device.hardware, TileIndex(self._device)
        self._values = write_pools(device, self._pools, tiles)
        engines = EngineWriter(device, tiles, self._values)
        allocations: dict[str, list[str]] = {}
        for fifo in (fifo for fifo in self._fifos.values() if fifo.home is None):
            write_flows(fifo, tiles, hardware)
            for end in fifo.ends:
                if chain := plan_chain(end, hardware):
                    engines.write(end, chain)
                if hardware.is_shim(end.tile):
                    names = allocations.setdefault(fifo.name, [])
                    names.append(self._fresh_name(f"{end.name if names else fifo.name}_shim_alloc"))
                    device.append(shim_allocation(end, names[-1], tiles))
        move_after_pools(device, [*self._accesses, *engines.engines], self._values)

        def bind(fifo: Fifo, user: Operation) -> str:
            name = self._fresh_name(f"{fifo.name}_rearm")
            device.append(rearm_binding(fifo, name, user, tiles, self._values, hardware))
            return name

        redirect_references(device, self._fifos, allocations, bind)


def lower_fifos(device: DeviceOp, *, packet_switched: bool = False, lenient: bool = False) -> LoweredFifos:
    """Replace the device's FIFOs, links and allocations. Its tiles must be placed, and it must have been verified.

    With `lenient`, link offsets outside their object are only a warning, since MLIR-AIE's pass takes them.
    """
    lowered = LoweredFifos(device)
    ops = list(device.block.ops)
    consumed = [op for op in ops if op.name in _CONSUMED]
    if consumed:
        lowered._plan(ops, packet_switched, lenient)
        lowered._write()
        for op in consumed:
            erase(op)
    return lowered
