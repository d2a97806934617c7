"""Replace control packets by DMA transfers that send them from one more argument of their sequence."""

from itertools import groupby

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, MemRefType, SymbolRefAttr, i32, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from aiekit.commands import ControlPacket
from aiekit.control.npu_ops import command_of, command_ops
from aiekit.control.packets.delivery import Planner, Transfer
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.aiex.control_packet import NpuControlPacketOp
from aiekit.dialects.aiex.transfers import NpuDmaMemcpyNdOp
from aiekit.dialects.base import int_attr, located, ops_of
from aiekit.dialects.scope import Scope


def _transfer_op(transfer: Transfer, buffer: SSAValue) -> Operation:
    properties: dict[str, Attribute] = {
        "static_offsets": DenseArrayBase.from_list(i64, [0, 0, 0, transfer.start // 4]),
        "static_sizes": DenseArrayBase.from_list(i64, [1, 1, 1, transfer.size // 4]),
        "static_strides": DenseArrayBase.from_list(i64, [0, 0, 0, 1]),
        "operandSegmentSizes": DenseArrayBase.from_list(i32, [1, 0, 0, 0]),
        "metadata": SymbolRefAttr(transfer.allocation),
        "id": int_attr(transfer.descriptor, 64),
        "issue_token": int_attr(1, 1),
    }
    return NpuDmaMemcpyNdOp.create(operands=[buffer], properties=properties)


def _rewrite(block: Block, scope: Scope) -> None:
    commands = {op: command_of(op, scope) for op in ops_of(block, NpuControlPacketOp)}
    packets: dict[Operation, ControlPacket] = {op: c for op, c in commands.items() if isinstance(c, ControlPacket)}
    if not packets:
        return
    buffer = block.insert_arg(MemRefType(i32, [DYNAMIC_INDEX]), len(block.args))
    planner = Planner(packets.values(), scope.hardware)
    for ops in [list(group) for is_packet, group in groupby(block.ops, packets.__contains__) if is_packet]:
        for transfer in planner.transfers(packets[op] for op in ops):
            block.insert_ops_before(
                [located(_transfer_op(transfer, buffer), ops[0]), *command_ops(transfer.wait)], ops[0]
            )
        for op in ops:
            block.erase_op(op)


def run(device: DeviceOp) -> None:
    scope = Scope(device)
    for sequence in () if device.hardware.is_aie1 else ops_of(device.block, RuntimeSequenceOp):
        _rewrite(sequence.block, scope)
