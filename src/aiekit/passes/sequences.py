"""What the passes over runtime sequences share."""

from collections.abc import Iterable, Iterator

from xdsl.ir import Attribute, Operation, Region, SSAValue

from aiekit.control.npu_ops import patch_of
from aiekit.control.sequence.channels import Site
from aiekit.control.sequence.values import Values, View
from aiekit.diagnostics import AiekitError
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.dma import DMAEngine
from aiekit.dialects.aiex.npu import NpuAddressPatchOp
from aiekit.dialects.aiex.tasks import DMAConfigureTaskOp, TaskOp
from aiekit.dialects.aiex.words import word_op
from aiekit.dialects.base import AieOp, error_at, int_attr, located, note_at, walk


def sequence_ops(root: Operation) -> Iterator[Operation]:
    """The ops of runtime sequences, and the device's own, but not those inside tasks. Each may be replaced."""
    return walk(root, prune=(CoreOp, DMAEngine, TaskOp))


def task_on_channel(op: AieOp, site: Site, repeats: list[SSAValue], body: Region) -> DMAConfigureTaskOp:
    """The `dma_configure_task` for an op that gives its channel in full, or by a shim allocation."""
    properties: dict[str, Attribute] = {
        name: op.properties[name] for name in ("issue_token", "repeat_count") if name in op.properties
    }
    name = op.text("alloc")
    if name is None:
        tile = op.operands[-1]
        properties |= {name: op.properties[name] for name in ("direction", "channel")}
    else:
        allocation = site.allocation(name, op)
        tile = allocation.tile
        properties |= {"direction": int_attr(allocation.direction), "channel": int_attr(allocation.channel)}
        if allocation.packet is not None:
            properties["packet"] = allocation.packet
    task = DMAConfigureTaskOp.make(tile, repeats, properties, body)
    task.attributes.update(op.attributes)
    return task


def point_patch(op: NpuAddressPatchOp, view: View, values: Values) -> None:
    """Make a patch count from a view of a host argument, which it then names by number."""
    offset = op.arg_plus
    if view.offset:
        total = patch_of(op, values.number, 0, view.offset).offset
        constant = located(word_op(total, 64 if total >> 32 else 32), op)
        assert op.parent is not None
        op.parent.insert_op_before(constant, op)
        offset = constant.results[0]
    op.set_operands([offset] if op.addr_val is None else [op.addr_val, offset])
    op.properties["arg_idx"] = int_attr(view.argument(op))


def unlowered_task(op: Operation) -> AiekitError:
    """The error for an op whose task is not the result of a `dma_configure_task`."""
    source = op.operands[0].owner
    notes = []
    if isinstance(source, TaskOp):
        flag = "substitute-shim-dma-allocations" if source.regions else "materialize-bd-chains"
        notes.append(note_at(source, f"lower this first, with --aie-{flag}"))
    return error_at(op, f"'{op.name}' needs the result of an aiex.dma_configure_task", *notes)


def too_large(op: Operation) -> AiekitError:
    advice = "run --aie-decompose-large-dma-bd first, or use 'aiekit compile', which can also split a task's runs"
    return error_at(op, f"these sizes do not fit one descriptor: {advice}")


def refuse_runtime_flow(ops: Iterable[Operation]) -> None:
    """Descriptor ids are given out in program order, so the order has to be known."""
    for op in ops:
        if op.name in ("scf.for", "scf.if", "scf.while"):
            advice = "make its operands constant, and run --aie-unroll-runtime-sequence-loops and --canonicalize first"
            raise error_at(op, f"descriptor ids cannot be chosen around this '{op.name}': {advice}")
