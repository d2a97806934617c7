"""Turn tasks whose descriptors have ids into descriptor writes, address patches, queue pushes and waits."""

from xdsl.ir import Operation, SSAValue

from aiekit.control.npu_ops import command_ops, ops_for
from aiekit.control.sequence.addresses import address_commands, element_bits
from aiekit.control.sequence.chains import Parts, blocks_of, link_of, options_of
from aiekit.control.sequence.channels import Channel, Site
from aiekit.control.sequence.shapes import plain_descriptor
from aiekit.control.sequence.task_writing import written_bits
from aiekit.control.sequence.tasks import check_awaitable, placed_channel
from aiekit.control.sequence.values import RULES, Values
from aiekit.dialects import construct
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma_bd import DMABDOp
from aiekit.dialects.aiex.fields import refuse_unsupported
from aiekit.dialects.aiex.npu import NpuPushQueueOp
from aiekit.dialects.aiex.tasks import DMAAwaitTaskOp, DMAConfigureTaskOp, DMAFreeTaskOp, DMAStartTaskOp
from aiekit.dialects.aiex.words import with_words
from aiekit.dialects.aiex.writebd import NpuWriteBdOp
from aiekit.dialects.base import erase, error_at, int_attr, located, location_of, note_at, replace
from aiekit.hardware.descriptors import decode_descriptor
from aiekit.hardware.kinds import TileKind
from aiekit.passes.sequences import sequence_ops, too_large, unlowered_task


def run(device: DeviceOp) -> None:
    lowering = _Lowering(Site(device))
    ops = list(sequence_ops(device))
    tasks = [op for op in ops if isinstance(op, DMAConfigureTaskOp)]
    # A task's ops stay until the end, as those that start it and wait for it read them.
    for task in tasks:
        lowering.configure(task)
    for op in ops:
        if isinstance(op, DMAStartTaskOp | DMAAwaitTaskOp | DMAFreeTaskOp):
            replace(op, lowering.use(op))
    for task in tasks:
        if task.result.first_use is not None:
            notes = (note_at(use.operation, "it is used here") for use in task.result.uses)
            raise error_at(task, "this task is passed through a loop or a branch, which must be unrolled first", *notes)
        erase(task)


def _id_of(descriptor: DMABDOp) -> int:
    number = descriptor.optional_integer("bd_id")
    if number is None:
        raise error_at(descriptor, "this descriptor has no bd_id: run --aie-assign-runtime-sequence-bd-ids first")
    return number


class _Lowering:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.values = Values()
        self.heads: dict[Operation, tuple[Channel, int | SSAValue]] = {}

    def configure(self, task: DMAConfigureTaskOp) -> None:
        refuse_unsupported(task)
        channel, chosen = placed_channel(task, task.operands[0].owner, self.site), task.bd_id_val
        blocks = list(blocks_of(task.body, task, self.values))
        if chosen is not None and len(blocks) > 1:
            raise error_at(task, "a task whose id is chosen at run time has only one descriptor")
        ids = [chosen or _id_of(parts.descriptor) for parts, _ in blocks]
        self.heads[task] = channel, ids[0]
        ops: list[Operation] = []
        for (parts, following), number in zip(blocks, ids):
            op = parts.descriptor
            after = op.optional_integer("next_bd_id") if following is None else _id_of(blocks[following][0].descriptor)
            successor = {} if after is None else {"use_next_bd": 1, "next_bd": after}
            if isinstance(number, int) and None not in map(self.values.known_number, op.operands[1:]):
                made = self._constant_descriptor(task, parts, channel, number, successor)
            else:
                made = self._runtime_descriptor(task, parts, channel, number, successor)
                ops += [
                    block.detach_op(each)
                    for block in task.body.blocks
                    for each in list(block.ops)
                    if each.name in RULES
                ]
            ops += [located(each, op) for each in made]
        construct.insert_before(ops, task)

    def _constant_descriptor(
        self, task: DMAConfigureTaskOp, parts: Parts, channel: Channel, number: int, successor: dict[str, int]
    ) -> list[Operation]:
        op = parts.descriptor
        link = link_of(parts, None, channel, task.packet_info, self.values)
        if link.plan.was_split:
            raise too_large(op)
        (piece,) = link.plan.pieces
        words = written_bits(piece, link.offset, channel, op).to_bytes(channel.descriptor_bytes, "little")
        others = {"burst_length": op.integer("burst_length")}
        sizes = op.pattern.sizes
        if channel.kind == TileKind.MemTile and len(sizes) > 2:
            # MLIR-AIE notes the third size as written here. No register takes it.
            others["d2_size"] = piece.loops.sizes[len(sizes) - 3]
        if piece.descriptor.d2_wrap and len(op.padding) > 2:
            raise error_at(op, "aiex.npu.writebd cannot end a padded third dimension: use 'aiekit compile'")
        descriptor = decode_descriptor(channel.kind, words)._replace(**successor)
        write = NpuWriteBdOp.make(channel.tile, channel.kind, number, descriptor, **others)
        return [write, *ops_for(address_commands(op, link.view, link.offset, channel, number, location_of(op)))]

    def _runtime_descriptor(
        self,
        task: DMAConfigureTaskOp,
        parts: Parts,
        channel: Channel,
        number: int | SSAValue,
        successor: dict[str, int],
    ) -> list[Operation]:
        from aiekit.passes.runtime_words import RuntimeDescriptor, Words

        op, build = parts.descriptor, Words(self.values)
        writer, (offset, length, sizes, strides) = RuntimeDescriptor(op, channel, number, build), op.pattern
        if op.padding:
            raise error_at(op, "only the MM2S channels of a memory tile can pad")
        options = options_of(parts, channel, task.packet_info, self.values)
        plain = plain_descriptor(options, channel, op)._replace(**successor)
        if isinstance(number, int):
            build.ops.append(
                NpuWriteBdOp.make(channel.tile, channel.kind, number, plain, burst_length=options.burst_length)
            )
        writer.write(
            plain, op.element_count if length is None and not sizes else length, sizes, strides, element_bits(op)
        )
        writer.patch(self.values.view(op.buffer, op), build.number(offset or 0), element_bits(op))
        return build.ops

    def use(self, op: DMAStartTaskOp | DMAAwaitTaskOp | DMAFreeTaskOp) -> list[Operation]:
        refuse_unsupported(op)
        task = op.operands[0].owner
        if not isinstance(task, DMAConfigureTaskOp):
            raise unlowered_task(op)
        (channel, head), token = self.heads[task], task.integer("issue_token") != 0
        if isinstance(op, DMAFreeTaskOp):
            return []
        if isinstance(op, DMAAwaitTaskOp):
            check_awaitable(op, task, token)
            return command_ops(channel.wait(location_of(op)))
        counted = op if op.repeat_count_val is not None or op.repeat_count is not None else task
        return with_words(
            NpuPushQueueOp,
            counted.repeat_count_val or counted.integer("repeat_count"),
            head,
            column=int_attr(channel.tile.col),
            row=int_attr(channel.tile.row),
            direction=int_attr(channel.direction),
            channel=int_attr(channel.index),
            issue_token=int_attr(token and op.no_token is None, 1),
        )
