"""The device: one configuration of a whole array."""

from typing import TYPE_CHECKING, Self, cast

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.irdl import prop_def, region_def, traits_def
from xdsl.traits import IsolatedFromAbove, IsTerminator, SymbolOpInterface, SymbolTable

from aiekit.diagnostics import Location, warn
from aiekit.dialects.base import (
    AieOp,
    I32Attr,
    ancestor,
    define_op,
    error_at,
    int_attr,
)
from aiekit.hardware.devices import (
    DEVICES_BY_NAME,
    DEVICES_BY_NUMBER,
    Device,
    device_named,
)

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.reader import DesignParser


MAIN = StringAttr("main")
# Where the parts of an array stand. A module without a device is taken for one.
TOP_LEVEL = ("aie.device", "builtin.module")
_OLDEST_UNITS = (
    "a design for 'ipu' from before 19 March 2024 counts a descriptor's offset in bytes, and its sizes and strides in "
    "words: they are read as elements here, so check them, then write npu1"
)


@define_op("aie.end")
class EndOp(AieOp):
    traits = traits_def(IsTerminator())


@define_op("aie.device", parents=("builtin.module",), implicit_end=True)
class DeviceOp(AieOp):
    """One configuration of a whole array. Its block ends with an `aie.end`: add ops with `append`."""

    device = prop_def(I32Attr)
    symbol = prop_def(StringAttr, default_value=MAIN, prop_name="sym_name")
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), SymbolTable(), SymbolOpInterface())

    @classmethod
    def make(cls, hardware: Device, name: str = "main") -> Self:
        properties: dict[str, Attribute] = {"device": int_attr(hardware.number), "sym_name": StringAttr(name)}
        return cls.create(properties=properties, regions=[Region(Block([EndOp.create()]))])

    @property
    def hardware(self) -> Device:
        hardware = DEVICES_BY_NUMBER.get(self.device.value.data)
        if hardware is None:
            raise error_at(self, f"no device has the number {self.device.value.data}")
        return hardware

    @property
    def sym_name(self) -> str:
        return self.symbol.data

    @property
    def block(self) -> Block:
        return self.body.block

    def append(self, *ops: Operation) -> None:
        end = self.block.last_op
        assert end is not None
        self.block.insert_ops_before(ops, end)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_punctuation("(")
        start = parser.pos
        name = parser.parse_optional_str_literal() or parser.parse_identifier()
        if name not in DEVICES_BY_NAME:
            parser.raise_error(f"unknown device '{name}': expected one of {', '.join(DEVICES_BY_NAME)}", start)
        parser.parse_punctuation(")")
        symbol = parser.parse_optional_symbol_name() or MAIN
        body = parser.parse_region()
        attributes = parser.parse_optional_attr_dict()
        properties = {"device": int_attr(device_named(name).number), "sym_name": attributes.pop("sym_name", symbol)}
        op = cls.create(properties=properties, attributes=attributes, regions=[body])
        op.upgrade(parser)
        if name == "ipu":
            warn(_OLDEST_UNITS, Location(cast("DesignParser", parser).source, start))
        return op

    def upgrade(self, parser: Parser) -> None:
        from aiekit.dialects.aie.older import upgrade_device

        if len(self.body.blocks) == 1:
            upgrade_device(self)

    def print(self, printer: Printer) -> None:
        printer.print_string(f"({self.hardware.name}) ")
        if self.symbol != MAIN:
            printer.print_symbol_name(self.sym_name)
            printer.print_string(" ")
        printer.print_region(self.body, print_block_terminators=False)
        printer.print_op_attributes(self.attributes)


def hardware_of(op: Operation) -> Device:
    """The tables of the device around an op. Ops outside any device are read as xcvc1902."""
    device = ancestor(op, DeviceOp)
    return device_named("xcvc1902") if device is None else device.hardware
