"""Replace each block floating point type with the integer of its width."""

from xdsl.dialects.builtin import ArrayAttr, IntegerType
from xdsl.ir import Attribute, Operation, ParametrizedAttribute
from xdsl.rewriter import Rewriter

from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex.block_float import BlockFloatType
from aiekit.dialects.base import error_at, walk


def run(device: DeviceOp) -> None:
    for op in walk(device):
        arguments = [argument for region in op.regions for block in region.blocks for argument in block.args]
        for value in (*op.results, *arguments):
            if (plain := _plain(value.type, op, device)) is not value.type:
                Rewriter.replace_value_with_new_type(value, plain)
        for found in (op.properties, op.attributes):
            found.update({name: _plain(attribute, op, device) for name, attribute in found.items()})


def _plain(attribute: Attribute, user: Operation, device: DeviceOp) -> Attribute:
    """The attribute itself, if it holds no block type."""
    if isinstance(attribute, BlockFloatType):
        if attribute.block_type.data not in device.hardware.block_formats:
            raise error_at(user, f"{device.hardware.name} has no block type {attribute.block_type.data}")
        return IntegerType(attribute.bitwidth)
    if not isinstance(attribute, ArrayAttr | ParametrizedAttribute):
        return attribute
    parts = attribute.data if isinstance(attribute, ArrayAttr) else attribute.parameters
    plain = [_plain(part, user, device) for part in parts]
    if all(new is old for new, old in zip(plain, parts)):
        return attribute
    return ArrayAttr(plain) if isinstance(attribute, ArrayAttr) else attribute.new(plain)
