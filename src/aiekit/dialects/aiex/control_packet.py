"""A register access that travels to its tile through the stream switches."""

from typing import Self

from xdsl.dialects.builtin import I32, BytesAttr, DenseArrayBase, i32
from xdsl.ir import Attribute
from xdsl.irdl import opt_prop_def, prop_def

from aiekit.dialects.aiex.fields import UI32, unsigned_attr
from aiekit.dialects.base import AieOp, I32Attr, define_op, int_attr
from aiekit.dialects.construct import unchecked


@define_op("aiex.control_packet")
class NpuControlPacketOp(AieOp):
    """Opcodes 0 and 2 write `data`; opcode 1 reads `length` words and sends them back as packet `stream_id`."""

    address = prop_def(UI32)
    length = opt_prop_def(I32Attr)
    opcode = prop_def(I32Attr)
    stream_id = prop_def(I32Attr)
    data = opt_prop_def(DenseArrayBase[I32])

    @classmethod
    def make(cls, address: int, data: bytes, opcode: int = 0, stream_id: int = 0, length: int = 0) -> Self:
        properties: dict[str, Attribute] = {
            "address": unsigned_attr(address),
            "opcode": int_attr(opcode),
            "stream_id": int_attr(stream_id),
        }
        if data:
            properties["data"] = unchecked(DenseArrayBase, elt_type=i32, data=unchecked(BytesAttr, data=data))
        if length:
            properties["length"] = int_attr(length)
        return cls.create(properties=properties)

    @property
    def payload(self) -> bytes:
        return b"" if self.data is None else self.data.data.data
