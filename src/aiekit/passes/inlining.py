"""Flattens sequences that configure devices and run their sequences.

A callee's ops refer to its own device's tiles, locks, buffers and symbols, so the caller's device gets a copy of each,
once.
"""

from itertools import chain, count

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Operation, SSAValue

from aiekit.control.sequence.calls import Calls
from aiekit.control.sequence.channels import Site, Sites
from aiekit.control.sequence.values import Values
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aie.tiles import TileElement, TileOp
from aiekit.dialects.aiex.loading import ConfigureOp, NpuLoadPdiOp, RunOp
from aiekit.dialects.aiex.npu import NpuAddressPatchOp
from aiekit.dialects.base import AieOp, erase, error_at, note_at, ops_of, replace, walk
from aiekit.dialects.construct import clone, insert_before
from aiekit.dialects.scope import symbol_name
from aiekit.passes.opt import canonicalize
from aiekit.passes.sequences import point_patch

# Each op that inlining makes takes about a kilobyte. `compile` makes none.
MAX_INLINED_OPS = 1_000_000

_PORTABLE = (
    *("aie.tile", "aie.lock", "aie.buffer", "aie.shim_dma_allocation", "aie.objectfifo_rearm_binding"),
    *("aie.bd_chain", "memref.global", "arith.constant"),
)
# These name ops of the module, which every device sees.
_MODULE_REFERENCES = ("device_ref", "offset_parameter")


class _Imports:
    """What one device has been given of other devices."""

    def __init__(self, site: Site) -> None:
        self.block = site.device.block
        self.names = set(site.scope.symbols)
        self.tiles = {op.tile: op for op in reversed(ops_of(self.block, TileOp))}
        self.copies: dict[Operation, Operation] = {}
        # Values go before all that the device had, and symbols before its sequences.
        self.top: Operation = next(iter(self.block.ops))
        self.first_sequence = ops_of(self.block, RuntimeSequenceOp)[0]

    def adopt(self, copies: list[Operation], source: Site) -> None:
        """Point copies of `source`'s ops, and the ops in them, at this device's things."""
        ops = [each for op in copies for each in (op, *walk(op))]
        uses = [
            (op, number, owner)
            for op in ops
            for number, value in enumerate(op.operands)
            if isinstance(owner := value.owner, Operation) and owner.parent is source.device.block
        ]
        # Tiles come first, in the order of their use.
        for op, _, owner in uses:
            tile = owner.tile.owner if isinstance(owner, TileElement) else owner
            if isinstance(tile, TileOp):
                self._copy_of(tile, source, op, is_symbol=False)
        for op, number, owner in uses:
            op.operands[number] = self._copy_of(owner, source, op, is_symbol=False).results[0]
        for op in ops:
            for name, reference in op.properties.items():
                if isinstance(reference, SymbolRefAttr) and name not in _MODULE_REFERENCES:
                    target = source.scope.symbols.get(reference.root_reference.data)
                    if target is None:
                        raise error_at(op, f"@{source.device.sym_name} has no {reference}")
                    copied = self._copy_of(target, source, op, is_symbol=True)
                    op.properties[name] = SymbolRefAttr(symbol_name(copied) or "")

    def _copy_of(self, op: Operation, source: Site, user: Operation, *, is_symbol: bool) -> Operation:
        if op not in self.copies:
            if op.name not in _PORTABLE:
                message = f"another device cannot run this, as it uses an {op.name}: lower the array first"
                raise error_at(user, message, note_at(op, "it uses this"))
            if isinstance(op, TileOp) and op.tile in self.tiles:
                self.copies[op] = self._shared_tile(op)
            else:
                self.copies[op] = copied = clone(op, {})
                self.adopt([copied], source)
                self._add(copied, self.first_sequence if is_symbol else self.top)
        return self.copies[op]

    def _shared_tile(self, op: TileOp) -> TileOp:
        own = self.tiles[op.tile]
        for name, value in op.attributes.items():
            if own.attributes.setdefault(name, value) != value:
                message = f"tile {op.tile} has another '{name}' in the device that runs this one's sequence"
                raise error_at(op, message, note_at(own, "that tile is here"))
        if own is self.top and own.next_op is not None:
            self.top = own.next_op
        elif self.top.is_before_in_block(own):
            self.block.insert_op_before(self.block.detach_op(own), self.top)
        return own

    def _add(self, op: Operation, before: Operation) -> None:
        wanted = symbol_name(op)
        if wanted is not None:
            name = next(n for n in chain([wanted], (f"{wanted}_{n}" for n in count())) if n not in self.names)
            self.names.add(name)
            op.properties["sym_name"] = StringAttr(name)
        if isinstance(op, TileOp):
            self.tiles[op.tile] = op
        self.block.insert_op_before(op, before)


class Inliner:
    def __init__(self, module: ModuleOp) -> None:
        self.module = module
        self.sites = Sites(module)
        self.calls = Calls(self.sites)
        self.imports: dict[Site, _Imports] = {}
        self.flat: set[Operation] = set()

    def flatten_all(self) -> None:
        devices = ops_of(self.module.body.block, DeviceOp)
        sequences = [sequence for device in devices for sequence in ops_of(device.block, RuntimeSequenceOp)]
        for sequence in sequences:
            if ops_of(sequence.block, ConfigureOp) and self.calls.cost(sequence).size > MAX_INLINED_OPS:
                raise error_at(sequence, f"inlining makes more than {MAX_INLINED_OPS:,} operations")
        for sequence in sequences:
            self.flatten(sequence)

    def flatten(self, sequence: RuntimeSequenceOp) -> None:
        if sequence in self.flat:
            return
        self.flat.add(sequence)
        configures = ops_of(sequence.block, ConfigureOp)
        # Going backwards gives clashing names the suffixes that MLIR-AIE gives them.
        for configure in reversed(configures):
            for call in [call for block in configure.body.blocks for call in ops_of(block, RunOp)][::-1]:
                self._inline(call, sequence)
            load = NpuLoadPdiOp.make(configure.text("symbol") or "")
            if configure.expand_mode is not None:
                load.properties["expand_mode"] = configure.expand_mode
            moved = [block.detach_op(op) for block in configure.body.blocks for op in list(block.ops)]
            replace(configure, [load, *moved])
        if configures:
            _keep_one_scratchpad(sequence)
            canonicalize.run(sequence)

    def _inline(self, call: RunOp, caller: RuntimeSequenceOp) -> None:
        site = self.sites.of(caller.parent_op())
        callee = self.calls.callee(call)
        self.flatten(callee)
        source, values = self.sites.of(callee.parent_op()), Values()
        mapping: dict[SSAValue, SSAValue] = dict(zip(callee.block.args, call.operands))
        copies = [clone(op, mapping) for op in callee.block.ops if op.name != "aie.end"]
        insert_before(copies, call)
        if source is not site:
            if site not in self.imports:
                self.imports[site] = _Imports(site)
            self.imports[site].adopt(copies, source)
        for op in copies:
            for patch in (op, *walk(op)):
                if isinstance(patch, NpuAddressPatchOp) and 0 <= patch.integer("arg_idx", -1) < len(call.operands):
                    point_patch(patch, values.view(call.operands[patch.integer("arg_idx")], patch), values)
            if op.name == "aiex.npu.create_scratchpad" and caller.block.first_op is not None:
                op.detach()
                caller.block.insert_op_before(op, caller.block.first_op)
        erase(call)


def _keep_one_scratchpad(sequence: RuntimeSequenceOp) -> None:
    first, *others = [op for op in ops_of(sequence.block, AieOp) if op.name == "aiex.npu.create_scratchpad"] or [
        sequence
    ]
    for op in others:
        if op.integer("size") != first.integer("size"):
            message = f"this scratchpad has {op.integer('size')} bytes, but the run has one of {first.integer('size')}"
            raise error_at(op, message, note_at(first, "that one is created here"))
        erase(op)
