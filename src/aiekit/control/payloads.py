"""The `memref.global` ops that hold the data of block writes."""

from functools import lru_cache
from typing import Any

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    ArrayAttr,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    MemRefType,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    UnitAttr,
    i32,
)
from xdsl.ir import Operation

from aiekit.diagnostics import Location
from aiekit.dialects.construct import create, insert_before, unchecked
from aiekit.dialects.scope import symbol_name


@lru_cache(maxsize=64)
def _payload_types(words: int) -> tuple[MemRefType, TensorType[Any]]:
    return MemRefType(i32, [words]), TensorType(i32, [words])


_PRIVATE, _UNIT, _NOT_NESTED = StringAttr("private"), UnitAttr(), ArrayAttr[StringAttr](())


def constant_global(name: StringAttr, data: bytes, location: Location | None) -> Operation:
    shaped, tensor = _payload_types(len(data) // 4)
    properties = {
        "sym_name": name,
        "sym_visibility": _PRIVATE,
        "type": shaped,
        "initial_value": unchecked(DenseIntOrFPElementsAttr, type=tensor, data=unchecked(BytesAttr, data=data)),
        "constant": _UNIT,
    }
    return create(memref.GlobalOp, properties=properties, location=location)


class Payloads:
    """Makes the globals that hold block writes' data, each just before `anchor`, which is an op of a device.

    They are named `prefix` and a number. With `share`, equal payloads use one global.
    """

    def __init__(self, anchor: Operation, prefix: str = "blockwrite_data_", *, share: bool = True) -> None:
        self.anchor = anchor
        self.prefix = prefix
        self.share = share
        self.count = 0
        self.names: dict[bytes, SymbolRefAttr] = {}
        assert anchor.parent is not None
        for op in anchor.parent.ops:
            name, data = symbol_name(op) or "", op.properties.get("initial_value")
            number = name.removeprefix(prefix)
            if name.startswith(prefix) and number.isascii() and number.isdecimal() and len(number) < 20:
                self.count = max(self.count, int(number) + 1)
            if (
                share
                and isinstance(data, DenseIntOrFPElementsAttr)
                and op.properties.get("type") == _payload_types(len(data))[0]
            ):
                self.names.setdefault(data.data.data, SymbolRefAttr(name))

    def get(self, data: bytes, origin: Location | None = None) -> Operation:
        """A `memref.get_global` of the data."""
        name = self.names.get(data)
        if name is None:
            text = unchecked(StringAttr, data=f"{self.prefix}{self.count}")
            name = unchecked(SymbolRefAttr, root_reference=text, nested_references=_NOT_NESTED)
            self.count += 1
            insert_before([constant_global(text, data, origin)], self.anchor)
            if self.share:
                self.names[data] = name
        shaped, _ = _payload_types(len(data) // 4)
        return create(memref.GetGlobalOp, result_types=[shaped], properties={"name": name})
