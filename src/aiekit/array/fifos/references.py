"""Points the ops of runtime sequences that name a FIFO at what is left of it: a shim allocation or a binding."""

from collections.abc import Callable, Iterator, Mapping

from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Block, Operation, SSAValue

from aiekit.array.fifos.plan import Fifo
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.tiles import TileIndex
from aiekit.dialects.base import error_at, located
from aiekit.hardware.devices import Device

_RESET = "aiex.dma_channel_reset_for"
_NAMING_PROPERTY = {
    "aiex.npu.dma_memcpy_nd": "metadata",
    "aiex.npu.dma_wait": "symbol",
    "aiex.dma_configure_task_for": "alloc",
    "aiex.dma_start_bd_chain_for": "alloc",
    _RESET: "objfifo",
}
# No FIFO is named inside these: tasks hold descriptors, and `aiex.configure` speaks of another device.
_CLOSED = frozenset(
    ["aie.core", "aie.mem", "aie.memtile_dma", "aie.shim_dma", "aiex.dma_configure_task", "aiex.configure"]
)


def naming_ops(block: Block) -> Iterator[Operation]:
    op = block.first_op
    while op is not None:
        if op.name in _NAMING_PROPERTY:
            yield op
        elif op.regions and op.name not in _CLOSED:
            for region in op.regions:
                for inner in region.blocks:
                    yield from naming_ops(inner)
        op = op.next_op


def redirect_references(
    device: DeviceOp,
    fifos: Mapping[str, Fifo],
    allocations: Mapping[str, list[str]],
    bind: Callable[[Fifo, Operation], str],
) -> None:
    """`allocations` names each FIFO's shim allocations, and `bind` makes the binding for a FIFO that an op resets."""
    renamed: dict[tuple[str, bool], SymbolRefAttr] = {}
    for op in naming_ops(device.block):
        key = _NAMING_PROPERTY[op.name]
        reference = op.properties[key]
        assert isinstance(reference, SymbolRefAttr)
        name, resets = use = reference.root_reference.data, op.name == _RESET
        if use not in renamed:
            if name not in fifos:
                continue
            fifo = fifos[name]
            renamed[use] = SymbolRefAttr(bind(fifo, op) if resets else _only_allocation(fifo, op, allocations))
        op.properties[key] = renamed[use]


def _only_allocation(fifo: Fifo, user: Operation, allocations: Mapping[str, list[str]]) -> str:
    names = allocations.get(fifo.name, [])
    if len(names) == 1:
        return names[0]
    problem = f"several ends on shim tiles: name one of @{', @'.join(names)}" if names else "no end on a shim tile"
    raise error_at(user, f"@{fifo.name} has {problem}", fifo.note)


def rearm_binding(
    fifo: Fifo, name: str, user: Operation, tiles: TileIndex, values: Mapping[str, SSAValue], hardware: Device
) -> Operation:
    """The FIFO's channels and its own locks, apart from those of shim tiles, which are the host's to restart."""
    from aiekit.dialects.aie.objectfifo_rearm import ObjectFifoRearmBindingOp

    ends = [end for end in fifo.ends if not hardware.is_shim(end.tile) and not end.is_stream]
    channels = [(tiles.get(end.tile).result, end.direction, end.channel) for end in ends if fifo.home is None]
    pools = [end.pool for end in ends if end.pool is not None and end.pool.owner is end]
    locks = [(values[lock.name], lock.initial) for pool in pools for lock in pool.locks]
    if not channels and not locks:
        message = f"@{fifo.name} has no DMA channel or lock in the array to re-arm"
        raise error_at(user, message, fifo.note)
    return located(ObjectFifoRearmBindingOp.make(name, channels, locks), fifo.op)
