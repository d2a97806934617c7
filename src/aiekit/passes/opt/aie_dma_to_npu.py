"""Turn transfers, waits, descriptor writes, queue pushes and writes to named buffers into the controller's commands."""

from collections.abc import Callable
from typing import Any

from xdsl.ir import Operation, SSAValue

from aiekit.commands import BlockWrite
from aiekit.control.npu_ops import absolute_address, command_ops, ops_for, symbol_place
from aiekit.control.payloads import Payloads
from aiekit.control.sequence import transfers
from aiekit.control.sequence.addresses import address_commands
from aiekit.control.sequence.channels import Channel, Site, descriptor_bits
from aiekit.control.sequence.ids import check_named_id
from aiekit.control.sequence.shapes import plain_descriptor
from aiekit.control.sequence.values import Values
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex import npu
from aiekit.dialects.aiex.fields import unsigned_attr
from aiekit.dialects.aiex.transfers import NpuDmaMemcpyNdOp
from aiekit.dialects.aiex.words import with_words
from aiekit.dialects.base import AieOp, int_attr, location_of, replace
from aiekit.hardware.access_patterns import MOST_RUNS
from aiekit.passes.sequences import sequence_ops, too_large


def run(device: DeviceOp) -> None:
    lowering = _Lowering(Site(device))
    for op in sequence_ops(device):
        if op.parent is device.block:
            lowering.anchor = op
        if op.name in _RULES or (op.name in _ADDRESSED and "buffer" in op.properties):
            assert isinstance(op, AieOp)
            replace(op, _RULES.get(op.name, _Lowering.addressed)(lowering, op))


class _Lowering:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.values = Values()
        self.anchor: Operation = site.device
        self._payloads: Payloads | None = None

    @property
    def payloads(self) -> Payloads:
        """Makes globals just before the sequence that is being lowered."""
        self._payloads = self._payloads or Payloads(self.anchor)
        self._payloads.anchor = self.anchor
        return self._payloads

    def addressed(self, op: AieOp) -> list[Operation]:
        if isinstance(op, npu.NpuBlockWriteOp):
            address = unsigned_attr(absolute_address(op, op.integer("address"), self.site.scope))
            return [npu.NpuBlockWriteOp.create(operands=op.operands, properties={"address": address})]
        word, *others = op.operands
        return with_words(type(op), absolute_address(op, self.values.number(word, op), self.site.scope), *others)

    def parameter(self, op: npu.NpuWriteRTPOp) -> list[Operation]:
        tile, offset = symbol_place(op, op.integer("index"), self.site.scope)
        return with_words(npu.NpuWrite32Op, offset, op.value, column=int_attr(tile.col), row=int_attr(tile.row))

    def wait(self, op: AieOp) -> list[Operation]:
        return command_ops(self.site.channel_named(op.text("symbol") or "", op).wait(location_of(op)))

    def descriptor(self, op: Any) -> list[Operation]:
        return command_ops(transfers.descriptor_write(op, self.site), self.payloads)

    def push(self, op: npu.NpuPushQueueOp) -> list[Operation]:
        channel = transfers.pushed_channel(op, self.site)
        return self._pushing(op, channel, op.bd_id, op.repeat_count, op.integer("issue_token") != 0)

    def _pushing(
        self, op: AieOp, channel: Channel, head: int | SSAValue, repeats: int | SSAValue, token: bool
    ) -> list[Operation]:
        route = ops_for(channel.token_route(location_of(op))) if token else []
        known_head, known_repeats = (n if isinstance(n, int) else self.values.known_number(n) for n in (head, repeats))
        if known_head is not None and known_repeats is not None:
            transfers.check_push(op, channel, known_head, known_repeats)
            return route + command_ops(channel.push(known_head, known_repeats, token, location_of(op)))
        from aiekit.passes.runtime_words import Words

        build = Words(self.values)
        word = build.packed(token * channel.token_bit, build.number(head), channel.queue.fields["Start_BD_ID"].mask, 1)
        word = build.packed(word, build.number(repeats), MOST_RUNS - 1, channel.repeat_unit)
        build.emit(npu.NpuWrite32Op, channel.queue_address, word)
        return route + build.ops

    def transfer(self, op: NpuDmaMemcpyNdOp) -> list[Operation]:
        channel, number, location = transfers.transfer_channel(op, self.site), op.integer("id"), location_of(op)
        check_named_id(op, channel, number)

        def written(bits: int) -> list[Operation]:
            words = bits.to_bytes(channel.descriptor_bytes, "little")
            return command_ops(BlockWrite(channel.descriptor_address(number), words, location), self.payloads)

        if None in map(self.values.known_number, op.operands[1:]):
            ops, repeats = self._runtime_transfer(op, channel, written)
        else:
            view, offset, (piece, *others) = transfers.read_transfer(op, channel, self.values)
            if others:
                raise too_large(op)
            ops = written(piece.bits) + ops_for(address_commands(op, view, offset, channel, number, location))
            repeats = piece.runs - 1
        return ops + self._pushing(op, channel, number, repeats, transfers.issues_token(op, channel))

    def _runtime_transfer(
        self, op: NpuDmaMemcpyNdOp, channel: Channel, written: Callable[[int], list[Operation]]
    ) -> tuple[list[Operation], int | SSAValue]:
        from aiekit.passes.runtime_words import RuntimeDescriptor, Words

        build, (offsets, sizes, strides) = Words(self.values), op.lists()
        plain = plain_descriptor(transfers.transfer_options(op, channel), channel, op)
        build.ops += written(descriptor_bits(channel.kind, plain))
        writer = RuntimeDescriptor(op, channel, op.integer("id"), build)
        repeats, start = writer.write(plain, None, sizes, strides, op.element_bits), 0
        for offset, stride in zip(offsets, strides):
            start = build.plus(start, build.times(build.number(offset), build.number(stride)))  # type: ignore[assignment]
        writer.patch(self.values.view(op.memref, op), start, op.element_bits)
        return build.ops, repeats


_ADDRESSED = tuple(f"aiex.npu.{name}" for name in ("write32", "maskwrite32", "maskpoll", "blockwrite"))
_RULES: dict[str, Callable[[_Lowering, Any], list[Operation]]] = {
    "aiex.npu.rtp_write": _Lowering.parameter,
    "aiex.npu.dma_wait": _Lowering.wait,
    "aiex.npu.writebd": _Lowering.descriptor,
    "aiex.npu.push_queue": _Lowering.push,
    "aiex.npu.dma_memcpy_nd": _Lowering.transfer,
}
