"""Runs a core on its own, with no lock ever blocking, and lists what it does to locks and buffers."""

from itertools import islice

from xdsl.dialects.builtin import MemRefType

from aiekit.dialects.standard.integers import INTEGER_OPS, fold


def trace(core, inputs=(), limit=2000):
    """Events are (action, lock name, value) and ("use", buffer name). Calls return values from `inputs`."""
    return list(islice(_Run(inputs).region(core.body, ()), limit))


class _Run:
    def __init__(self, inputs):
        self.inputs = iter(inputs)
        self.values = {}

    def get(self, value):
        if value in self.values:
            return self.values[value]
        owner = value.owner
        return fold(owner, ()) if owner.name == "arith.constant" else owner.text("sym_name") or owner.name

    def region(self, region, arguments):
        block = region.first_block
        while block is not None:
            self.values.update(zip(block.args, arguments))
            *body, end = block.ops
            for op in body:
                results = yield from self.op(op, [self.get(value) for value in op.operands])
                self.values.update(zip(op.results, results))
            arguments = [self.get(value) for value in end.operands]
            if end.name == "cf.cond_br":
                taken = end.then_arguments if arguments[0] else end.else_arguments
                block, arguments = end.successors[not arguments[0]], [self.get(value) for value in taken]
            else:
                block = end.successors[0] if end.successors else None
        return arguments

    def op(self, op, operands):
        if op.name in INTEGER_OPS:
            return [fold(op, operands) if all(isinstance(value, int) for value in operands) else None]
        if op.regions:
            return (yield from self.control(op, operands))
        if op.name == "aie.use_lock":
            if op.lock_action.name != "AcquireGreaterEqual" or operands[1]:
                yield op.lock_action.name, *operands
        elif op.name == "memref.alloca":
            return [[None]]
        elif op.name == "memref.load" and isinstance(operands[0], list):
            return operands[0]
        elif op.name == "memref.store" and isinstance(operands[1], list):
            operands[1][0] = operands[0]
        else:
            for value, operand in zip(operands, op.operands):
                if isinstance(operand.type, MemRefType):
                    yield "use", value
        return [next(self.inputs, 0) if op.name == "func.call" else None for _ in op.results]

    def control(self, op, operands):
        if op.name == "scf.for":
            carried = operands[3:]
            for counter in range(*operands[:3]):
                carried = yield from self.region(op.body, [counter, *carried])
            return carried
        if op.name == "scf.while":
            while True:
                more, *passed = yield from self.region(op.regions[0], operands)
                if not more:
                    return passed
                operands = yield from self.region(op.regions[1], passed)
        if op.name == "scf.if":
            return (yield from self.region(op.regions[not operands[0]], ()))
        cases = list(op.cases.get_values())
        return (yield from self.region(op.regions[cases.index(operands[0]) + 1 if operands[0] in cases else 0], ()))
