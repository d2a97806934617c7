"""The globals and chains that `--aie-npu-to-cert` adds to the main device, and the names that it gives them."""

from collections.abc import Iterable

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    BytesAttr,
    DenseIntOrFPElementsAttr,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
)
from xdsl.ir import Operation

from aiekit.control.payloads import constant_global
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex import cert
from aiekit.dialects.base import location_of, walk
from aiekit.dialects.scope import Scope, symbol_name
from aiekit.passes.cert.reading import words_of


class Globals:
    """A name that another device brings is kept if it is free, so made-up names avoid those of all the devices."""

    def __init__(self, main: DeviceOp, devices: Iterable[DeviceOp]) -> None:
        self.main = main
        self.taken = set(Scope(main).symbols)
        self.elsewhere = {name for device in devices for name in (device.sym_name, *Scope(device).symbols)}
        self.counts: dict[str, int] = {}
        self.copies: dict[Operation, Operation] = {}
        self.added: list[Operation] = []  # they go behind the globals and chains that the device starts with
        self.chains: list[Operation] = []

    def numbered(self, stem: str) -> str:
        count = self.counts.get(stem, 0)
        while (name := f"{stem}_{count}") in self.taken or name in self.elsewhere:
            count += 1
        self.counts[stem] = count + 1
        self.taken.add(name)
        return name

    def like(self, name: str) -> str:
        if name in self.taken:
            return self.numbered(name)
        self.taken.add(name)
        return name

    def add(self, name: str, data: bytes, origin: Operation | None) -> Operation:
        """A new global, just before the one that it is made from if that is the main device's."""
        op = constant_global(StringAttr(name), data, None if origin is None else location_of(origin))
        if origin is not None and origin.parent is self.main.block:
            self.main.block.insert_op_before(op, origin)
        else:
            self.added.append(op)
        return op

    def holding(self, data: bytes, source: Operation | None) -> Operation:
        """A global of the main device for data that came from `source`, if it came from a global."""
        if source is None:
            return self.add(self.numbered("blockwrite_data"), data, None)
        if source not in self.copies:
            ours = source.parent_op() in (self.main, None) and words_of(source) is not None
            self.copies[source] = source if ours else self.add(self.like(name_of(source)), data, source)
        return self.copies[source]

    def rename(self, holder: Operation) -> None:
        """Free the name of a global of the main device. Runtime sequences, which have been read, keep the old one."""
        old, new = SymbolRefAttr(name_of(holder)), SymbolRefAttr(self.numbered(name_of(holder)))
        holder.properties["sym_name"] = new.root_reference
        for op in walk(self.main, prune=(RuntimeSequenceOp, ModuleOp)):
            if isinstance(op, memref.GetGlobalOp | cert.CertUcDmaBdOp | cert.CertApplyOffset57Op):
                op.set_properties({name: new if value == old else value for name, value in op.properties.items()})

    def overwrite(self, op: Operation, data: bytes) -> None:
        value = op.properties["initial_value"]
        assert isinstance(value, DenseIntOrFPElementsAttr)
        op.properties["initial_value"] = DenseIntOrFPElementsAttr(value.type, BytesAttr(data))

    def insert(self) -> None:
        data = (memref.GlobalOp, cert.CertUcDmaChainOp)
        anchor = next(op for op in self.main.block.ops if not isinstance(op, data))
        self.main.block.insert_ops_before(self.added + self.chains, anchor)


def name_of(op: Operation) -> str:
    return symbol_name(op) or ""
