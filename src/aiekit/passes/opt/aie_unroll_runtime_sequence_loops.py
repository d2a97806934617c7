"""Unroll the loops of runtime sequences whose bounds are constant."""

from xdsl.dialects.arith import ConstantOp
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from aiekit.control.sequence.flow import trips
from aiekit.control.sequence.values import Values
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import error_at, located, ops_of, replace, walk
from aiekit.dialects.construct import clone
from aiekit.dialects.standard.trips import trip_count

# Each op that this pass makes takes about a kilobyte. `compile` makes none.
MAX_UNROLLED_OPS = 1_000_000


def run(device: DeviceOp) -> None:
    unroller = _Unroller()
    for sequence in ops_of(device.block, RuntimeSequenceOp):
        _least_ops(sequence)
        unroller.unroll_in(sequence)


def _least_ops(op: Operation) -> int:
    """What an op unrolls to, by its constant bounds: a nest past the limit is refused before any of it is made."""
    inside = sum(
        _least_ops(each)
        for region in op.regions
        for block in region.blocks
        for each in block.ops
        if each.name != "scf.yield"
    )
    count = trip_count(op) if op.name == "scf.for" else None
    if count is None:
        return 1 + inside
    _check_count(op, count * inside)
    return count * inside


def _check_count(loop: Operation, ops: int) -> None:
    if ops > MAX_UNROLLED_OPS:
        raise error_at(loop, f"unrolling makes more than {MAX_UNROLLED_OPS:,} operations")


class _Unroller:
    def __init__(self) -> None:
        self.made = 0
        self.values = Values()

    def unroll_in(self, parent: Operation) -> None:
        """Inner loops go first. Those whose bounds came from an outer counter go once that is a constant."""
        for op in [op for region in parent.regions for block in region.blocks for op in block.ops if op.regions]:
            self.unroll_in(op)
            if op.name == "scf.for":
                self.unroll(op)

    def unroll(self, loop: Operation) -> None:
        start, stop, step = map(self.values.known_number, loop.operands[:3])
        if start is None or stop is None or step is None:
            return
        counters, body = trips(loop, start, stop, step), loop.regions[0].block
        self.made += len(counters) * sum(1 for _ in walk(loop))
        _check_count(loop, self.made)
        (counter, *parameters), (*statements, end) = body.args, body.ops
        carried: list[SSAValue] = list(loop.operands[3:])
        made: list[Operation] = []
        for number in counters:
            mapping: dict[SSAValue, SSAValue] = dict(zip(parameters, carried))
            if counter.first_use is not None:
                made.append(located(ConstantOp(IntegerAttr(number, counter.type)), loop))  # type: ignore[call-overload]
                mapping[counter] = made[-1].results[0]
            made += [clone(op, mapping) for op in statements]
            carried = [mapping.get(value, value) for value in end.operands]
        has_loops = any(op.name == "scf.for" for op in walk(loop))
        replace(loop, made, carried)
        for op in made if has_loops else ():
            self.unroll_in(op)
            if op.name == "scf.for":
                self.unroll(op)
