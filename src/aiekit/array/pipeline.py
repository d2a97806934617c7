"""From a design as its author wrote it to an array with every resource assigned.

`lower_array` does what a runtime sequence depends on, and finds every fault of the array. It leaves two rewrites to be
asked for, as they cost more than the rest and an instruction stream needs neither: the cores' bodies, and the ops that
hold the routes.
"""

from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from aiekit.array.buffers import assign_buffer_addresses
from aiekit.array.cascades import lower_cascade_flows
from aiekit.array.descriptors import assign_descriptor_ids
from aiekit.array.fifos import LoweredFifos, lower_fifos
from aiekit.array.locks import assign_lock_ids
from aiekit.array.multicast import lower_broadcast_packets, lower_multicasts
from aiekit.array.overlay import add_control_overlay, assign_controller_ids
from aiekit.array.routing import find_routes
from aiekit.array.scratchpad import lower_scratchpad_parameters
from aiekit.array.strays import warn_of_strays
from aiekit.array.tiles import ensure_device, tidy_tiles
from aiekit.array.trace import lower_traces
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import DMAEngine
from aiekit.dialects.aie.dma_folding import simplify_engine
from aiekit.dialects.aie.tiles import LogicalTileOp
from aiekit.dialects.base import AieOp, ops_of
from aiekit.dialects.scope import Scope


class ArrayOptions(NamedTuple):
    """The flags of `compile` that shape the array."""

    placer: str = "sequential_placer"
    placer_seed: int = 1
    cores_per_column: int = -1
    alloc_scheme: str = ""
    dynamic_fifos: bool = True
    packet_switched_fifos: bool = False
    control_overlay: bool = False  # routes from the shim to every tile's control port
    standalone_overlay: bool = False  # the same, and a device that holds those routes alone


class LoweredArray:
    """A module whose tiles, channels, locks, descriptors, addresses and routes are all decided."""

    def __init__(self, module: ModuleOp, fifos: dict[str, LoweredFifos], options: ArrayOptions) -> None:
        self.module = module
        self.fifos = fifos  # by device name
        self.has_written_cores = self.has_written_routes = False
        self._options = options
        self._routes = {device: find_routes(device) for device in _devices(module)}

    def write_cores(self) -> None:
        """Turn the cores' acquires and releases into locks. The module is valid MLIR only after this."""
        from aiekit.array.link_files import assign_link_files

        if not self.has_written_cores:
            for device in self._routes:
                assign_link_files(device)
                self.fifos[device.sym_name].rewrite_cores(dynamic=self._options.dynamic_fifos)
            self.has_written_cores = True

    def write_routes(self) -> None:
        """Turn the flows into the switches' settings, which a configuration needs."""
        from aiekit.array.routing.writing import write_routes

        if not self.has_written_routes:
            for device, routes in self._routes.items():
                write_routes(device, routes)
            self.has_written_routes = True


def lower_array(module: ModuleOp, options: ArrayOptions) -> LoweredArray:
    """Lower a verified module in place."""
    ensure_device(module)
    for device in _devices(module):
        warn_of_strays(device)
        # Placement, traces and FIFOs must see every flow, to keep off its channels.
        lower_broadcast_packets(device)
        lower_multicasts(device)
        _place(device, options)
        lower_traces(device)
        tidy_tiles(device)
        for engine in ops_of(device.block, DMAEngine):
            simplify_engine(engine)
    lower_scratchpad_parameters(module)

    # Control packets need particular shim channels, so their overlay takes them before any FIFO can.
    early_overlay = options.control_overlay or options.standalone_overlay
    if early_overlay:
        add_control_overlay(module, control_packets=True, standalone=options.standalone_overlay)
    fifos = {}
    for device in _devices(module):
        fifos[device.sym_name] = lower_fifos(device, packet_switched=options.packet_switched_fifos)
        assign_lock_ids(device)
        assign_descriptor_ids(device)
        lower_cascade_flows(device)
        assign_controller_ids(device)
    if not early_overlay:
        add_control_overlay(module)

    for device in _devices(module):
        assign_buffer_addresses(device, options.alloc_scheme)
    if any(op.name == "memref.global" for op in module.ops):
        from aiekit.array.reservations import check_residents

        check_residents(module)
    return LoweredArray(module, fifos, options)


def _devices(module: ModuleOp) -> list[DeviceOp]:
    return ops_of(module.body.block, DeviceOp)


def _place(device: DeviceOp, options: ArrayOptions) -> None:
    if ops_of(device.block, LogicalTileOp):
        from aiekit.array.placement import place_tiles

        place_tiles(device, placer=options.placer, cores_per_column=options.cores_per_column, seed=options.placer_seed)
        # Some rules could not be judged while tiles had no places.
        scope = Scope(device)
        for op in (device, *ops_of(device.block, AieOp)):
            op.check(scope)
