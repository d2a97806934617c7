"""Reconfiguring the array from a runtime sequence, and running another device's sequence on it."""

from enum import IntEnum
from typing import TYPE_CHECKING, Self

from xdsl.dialects.builtin import FlatSymbolRefAttrConstr, SymbolRefAttr
from xdsl.ir import Block
from xdsl.irdl import opt_prop_def, prop_def, region_def, traits_def, var_operand_def
from xdsl.traits import NoTerminator

from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp, check_arguments
from aiekit.dialects.aiex.fields import UI64, unsigned_attr
from aiekit.dialects.base import AieOp, I32Attr, define_op, erase, error_at, int_attr, note_at, ops_of

if TYPE_CHECKING:
    from aiekit.dialects.scope import Scope


class ExpandMode(IntEnum):
    none = 0
    write32 = 1
    ctrlpkt = 2


def referenced_device(op: AieOp, attribute: str, scope: Scope) -> DeviceOp:
    """The device that an op names, given the scope of the device that the op is in."""
    name = op.text(attribute)
    device = None if scope.outer is None else scope.outer.symbols.get(name or "")
    if not isinstance(device, DeviceOp):
        raise error_at(op, f"@{name} is not a device")
    if device.hardware is not scope.hardware:
        message = f"@{name} is for {device.hardware.name}, but this sequence runs on {scope.hardware.name}"
        raise error_at(op, message, note_at(device, "the device is here"))
    return device


@define_op("aiex.npu.load_pdi")
class NpuLoadPdiOp(AieOp):
    device_ref = opt_prop_def(FlatSymbolRefAttrConstr)
    id = opt_prop_def(I32Attr, default_value=int_attr(0))
    size = opt_prop_def(I32Attr, default_value=int_attr(0))
    address = opt_prop_def(UI64, default_value=unsigned_attr(0, 64))
    expand_mode = opt_prop_def(I32Attr)

    @classmethod
    def make(cls, device: str) -> Self:
        return cls.create(properties={"device_ref": SymbolRefAttr(device)})

    def canonicalize(self) -> bool:
        """Of two equal loads in a row, the second is enough."""
        following = self.next_op
        if not isinstance(following, NpuLoadPdiOp) or following._loaded() != self._loaded():
            return False
        erase(self)
        return True

    def _loaded(self) -> tuple[str | None, int, int, int]:
        return self.text("device_ref"), self.integer("id"), self.integer("size"), self.integer("address")


@define_op("aiex.npu.write_config", "$device_ref attr-dict", parents=("aie.runtime_sequence",))
class NpuWriteConfigOp(AieOp):
    """The writes that configure a device, with no reset before them."""

    device_ref = prop_def(FlatSymbolRefAttrConstr)

    def check(self, scope: Scope) -> None:
        referenced_device(self, "device_ref", scope)
        _check_configuration_order(self, scope)


@define_op("aiex.npu.write_teardown", "$device_ref attr-dict", parents=("aie.runtime_sequence",))
class NpuWriteTeardownOp(AieOp):
    """The writes that undo a `write_config`."""

    device_ref = prop_def(FlatSymbolRefAttrConstr)

    def check(self, scope: Scope) -> None:
        device = referenced_device(self, "device_ref", scope)
        for op in device.block.ops:
            if op.name == "aie.shim_dma" and getattr(op, "channels", ()):
                message = f"@{device.sym_name} starts a shim DMA channel, which nothing but a reset of the array stops"
                raise error_at(self, message, note_at(op, "it is started here"))
        _check_configuration_order(self, scope)


def _checked_blocks(scope: Scope) -> set[Block]:
    return set()


def _check_configuration_order(member: AieOp, scope: Scope) -> None:
    """Each `write_config` of a sequence needs a clean array: one that a load has reset, or that was torn down."""
    block, checked = member.parent, scope.memo(_checked_blocks)
    if block is None or block in checked:
        return
    checked.add(block)
    steps = [op for op in block.ops if isinstance(op, NpuLoadPdiOp | NpuWriteConfigOp | NpuWriteTeardownOp)]
    loads = [op for op in steps if isinstance(op, NpuLoadPdiOp)]
    # The host runs the sequence again and again, so the first load follows the last.
    before = dict(zip(loads, loads[-1:] + loads))
    left: dict[NpuLoadPdiOp | None, list[str | None]] = {load: [] for load in (None, *loads)}
    writes, load = [], None
    for op in steps:
        name = op.text("device_ref")
        if isinstance(op, NpuLoadPdiOp):
            load = op
        elif isinstance(op, NpuWriteConfigOp):
            writes.append((op, load))
            left[load].append(name)
        elif name in left[load]:
            left[load].remove(name)
        else:
            raise error_at(op, f"this must follow a write_config of @{name}, with no load_pdi between them")
    for op, load in writes:
        if load is None:
            raise error_at(op, "a write_config must follow the load_pdi that resets the array")
        here = note_at(load, "the load is here")
        if load.device_ref is None or not _is_empty(referenced_device(load, "device_ref", scope)):
            raise error_at(op, "a write_config must follow a load_pdi of an empty device", here)
        if before[load].device_ref == load.device_ref and left[before[load]]:
            raise error_at(op, "this follows a load_pdi the firmware skips, as it loaded the same device last", here)


def _is_empty(device: DeviceOp) -> bool:
    sequences = ops_of(device.block, RuntimeSequenceOp)
    return len(device.block.ops) == len(sequences) + 1 and all(sequence.block.is_empty for sequence in sequences)


@define_op("aiex.configure", "$symbol $body attr-dict", parents=("aie.runtime_sequence",))
class ConfigureOp(AieOp):
    symbol = prop_def(FlatSymbolRefAttrConstr)
    expand_mode = opt_prop_def(I32Attr)
    body = region_def()

    traits = traits_def(NoTerminator())

    def check(self, scope: Scope) -> None:
        referenced_device(self, "symbol", scope)


@define_op(
    "aiex.run",
    "$runtime_sequence_symbol `(` $args `)` `:` ` ` `(` type($args) `)` attr-dict",
    parents=("aiex.configure",),
)
class RunOp(AieOp):
    runtime_sequence_symbol = prop_def(FlatSymbolRefAttrConstr)
    args = var_operand_def()

    def callee(self, device: Scope) -> RuntimeSequenceOp:
        """The sequence that this runs, in the device that the `aiex.configure` around it names."""
        name = self.text("runtime_sequence_symbol") or ""
        sequence = device.symbols.get(name)
        if not isinstance(sequence, RuntimeSequenceOp):
            where = note_at(sequence or device.op, "it is this" if sequence else "the configured device is here")
            raise error_at(self, f"@{name} is not a runtime sequence of the configured device", where)
        check_arguments(self, self.operands, sequence)
        return sequence
