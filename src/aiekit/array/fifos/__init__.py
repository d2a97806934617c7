"""Lowers objectFIFOs to buffers, locks, DMA programs and flows.

The work is planned as plain data (`plan`): ends, then pools, channels and chains. Only then are ops written. Buffer
order, names and channels are MLIR-AIE's, so that core programs built by either tool work with the other's output.

Most outputs do not depend on what cores do, so their acquires and releases are checked here but rewritten on demand.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from aiekit.array.fifos.accesses import Access, check_accesses, find_accesses
from aiekit.array.fifos.chains import Chain, plan_chain
from aiekit.array.fifos.channels import Claim, Holders, assign_channels, assign_packet_ids, holders_of
from aiekit.array.fifos.ends import check_parts, choose_transport, read_fifos
from aiekit.array.fifos.engines import EngineWriter
from aiekit.array.fifos.pools import plan_pools
from aiekit.array.fifos.references import rearm_binding, redirect_references
from aiekit.array.fifos.structure import move_after_pools, shim_allocation, write_flows, write_pools
from aiekit.dialects.aie.tiles import TileIndex
from aiekit.dialects.base import erase
from aiekit.dialects.scope import symbol_name

if TYPE_CHECKING:
    from xdsl.ir import Operation, SSAValue

    from aiekit.array.fifos.plan import End, Fifo, Pool
    from aiekit.dialects.aie.core import CoreOp
    from aiekit.dialects.aie.device import DeviceOp
    from aiekit.hardware.devices import Device
    from aiekit.hardware.kinds import Direction, Tile

_CONSUMED = frozenset(
    ["aie.objectfifo", "aie.objectfifo.link", "aie.objectfifo.allocate", "aie.objectfifo.register_external_buffers"]
)


class _Plan(NamedTuple):
    fifos: dict[str, Fifo]
    pools: list[Pool]
    accesses: dict[CoreOp, list[Access]]


class LoweredFifos:
    """What remains of a device's FIFOs. Every op made for a FIFO is located at that FIFO's line."""

    def __init__(self, plan: _Plan, values: dict[str, SSAValue], hardware: Device) -> None:
        self.fifos, self._pools, self._accesses = plan
        self._values = values
        self._hardware = hardware

    @property
    def fifo_of_symbol(self) -> dict[str, str]:
        """The FIFO that each generated buffer and lock belongs to, both by name."""
        buffers = {buffer.name: pool.owner.fifo.name for pool in self._pools for buffer in pool.buffers}
        return buffers | {lock.name: pool.owner.fifo.name for pool in self._pools for lock in pool.locks}

    @property
    def fifo_of_channel(self) -> dict[tuple[Tile, Direction, int], str]:
        ends = (end for fifo in self.fifos.values() if fifo.home is None for end in fifo.ends if not end.is_stream)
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
            rewrite_core(core, found, self._values, self._hardware)
        return list(accesses)


def lower_fifos(device: DeviceOp, *, packet_switched: bool = False, as_pass: bool = False) -> LoweredFifos:
    """Replace the device's FIFOs, links and routes. Its tiles must be placed, and it must have been verified.

    With `as_pass`, it takes and refuses what MLIR-AIE's pass does: link offsets outside their object are only a
    warning, and new packet ids must lie above all that the design names.
    """
    ops = list(device.block.ops)
    if all(op.name != "aie.route_endpoint" for op in ops):
        return _lower(device, ops, (), packet_switched, as_pass)
    from aiekit.array.fifos.routes import lower_routes, pinned_claims

    lowered = _lower(device, ops, pinned_claims(device), packet_switched, as_pass)
    lower_routes(device)
    return lowered


def _lower(
    device: DeviceOp, ops: list[Operation], claims: Iterable[Claim], packet_switched: bool, as_pass: bool
) -> LoweredFifos:
    consumed = [op for op in ops if op.name in _CONSUMED]
    if not consumed:
        return LoweredFifos(_Plan({}, [], {}), {}, device.hardware)
    fresh_name = partial(_fresh_name, set(map(symbol_name, ops)))
    fifos = read_fifos(consumed)
    check_parts(fifos.values(), as_pass)
    plan = _plan(device.hardware, ops, fifos, holders_of(ops, claims), fresh_name)
    assign_packet_ids(device, fifos.values(), ops, every=packet_switched, only_higher=as_pass)
    _plan_queues(plan, device.hardware)
    values = _write(device, plan, fresh_name)
    for op in consumed:
        erase(op)
    return LoweredFifos(plan, values, device.hardware)


def _fresh_name(taken: set[str | None], wanted: str) -> str:
    name, tries = wanted, 0
    while name in taken:
        name, tries = f"{wanted}_{tries}", tries + 1
    taken.add(name)
    return name


def _plan(
    hardware: Device, ops: list[Operation], fifos: dict[str, Fifo], holders: Holders, fresh_name: Callable[[str], str]
) -> _Plan:
    accesses = find_accesses(ops, fifos)
    choose_transport(fifos.values(), hardware)
    pools = plan_pools(fifos.values(), hardware, fresh_name)
    assign_channels(fifos.values(), holders, hardware)
    for found in accesses.values():
        check_accesses(found, hardware)
    return _Plan(fifos, pools, accesses)


def _plan_queues(plan: _Plan, hardware: Device) -> None:
    """Few FIFOs have cores that drive their channels."""
    fifos = plan.fifos.values()
    if any(fifo.op.asks_for_pushes or fifo.producer.port.channel is not None or fifo.packet for fifo in fifos):
        from aiekit.array.fifos import pushes, unordered

        pushes.plan_pushes(fifos, plan.accesses, hardware)
        unordered.plan_receivers(fifos, plan.accesses, hardware)


def _write_chain(end: End, chain: Chain, writer: EngineWriter) -> None:
    if end.queue is None and not end.fifo.first_tag:
        writer.write(end, chain)
        return
    from aiekit.array.fifos import pushes, unordered

    if not end.produces:
        unordered.write_receiver(end, chain, writer)
        return
    descriptors = writer.write(end, chain).descriptors if end.queue is None else pushes.write_queue(end, chain, writer)
    if end.fifo.first_tag:
        unordered.tag_descriptors(end, descriptors)


def _write(device: DeviceOp, plan: _Plan, fresh_name: Callable[[str], str]) -> dict[str, SSAValue]:
    """Write the plan's ops, and give its buffers and locks by name."""
    hardware, tiles = device.hardware, TileIndex(device)
    values = write_pools(device, plan.pools, tiles)
    writer = EngineWriter(device, tiles, values)
    allocations: dict[str, list[str]] = {}
    for fifo in (fifo for fifo in plan.fifos.values() if fifo.home is None):
        write_flows(fifo, tiles, hardware)
        for end in fifo.ends:
            if chain := plan_chain(end, hardware):
                _write_chain(end, chain, writer)
            if hardware.is_shim(end.tile):
                names = allocations.setdefault(fifo.name, [])
                names.append(fresh_name(f"{end.name if names else fifo.name}_shim_alloc"))
                device.append(shim_allocation(end, names[-1], tiles))
    move_after_pools(device, [*plan.accesses, *writer.engines], values)

    def bind(fifo: Fifo, user: Operation) -> str:
        name = fresh_name(f"{fifo.name}_rearm")
        device.append(rearm_binding(fifo, name, user, tiles, values, hardware))
        return name

    redirect_references(device, plan.fifos, allocations, bind)
    return values
