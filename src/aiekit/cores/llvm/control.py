"""Rules for `scf` and `cf`. Wherever paths meet there is a `Join`, whose phis carry the MLIR values."""

from collections.abc import Callable, Iterator, Sequence

from xdsl.ir import Attribute, Block, Operation, Region

from aiekit.cores.llvm.arithmetic import compare
from aiekit.cores.llvm.emitter import Emitter, Rule
from aiekit.cores.llvm.values import BIT, UnsupportedError, Value, integer, integers, setting

LoopBody = Callable[[Value, list[Value]], list[Value]]


class Join:
    """A block with arguments."""

    def __init__(self, e: Emitter, types: Sequence[Attribute]) -> None:
        self.e, self.types, self.block = e, types, e.new_block()
        with e.builder.goto_block(self.block):
            self.phis = [e.builder.phi(type_) for type_ in e.part_types(types)]

    def jump(self, values: Sequence[Value] = ()) -> None:
        for phi, part in zip(self.phis, self.e.split(values, self.types)):
            phi.add_incoming(part, self.e.builder.block)
        self.e.builder.branch(self.block)

    def enter(self, *, reentered: bool = False) -> list[Value]:
        self.e.start(self.block, reentered=reentered)
        return self.e.assemble(self.phis, self.types)


def emit_region(e: Emitter, region: Region, arguments: Sequence[Value], results: Sequence[Attribute]) -> list[Value]:
    """Emit a region in place, and give the values that it yields or returns."""
    entry = region.first_block
    if entry is None:
        return []
    order = _reverse_postorder(entry)
    if len(order) == 1 and not (entry.last_op and (entry.last_op.successors or entry.last_op.name == "ub.unreachable")):
        return e.operands(e.emit_block(entry, arguments))
    joins = {block: Join(e, block.arg_types) for block in order}
    done = Join(e, results)
    joins[entry].jump(arguments)
    emitted: set[Block] = set()
    for block in order:
        emitted.add(block)
        terminator = e.emit_block(block, joins[block].enter(reentered=True))
        with e.lowering(terminator):
            if terminator.successors:
                _branch(e, terminator, joins, emitted)
            elif terminator.name == "ub.unreachable":
                e.require(integer(0, BIT), "reaches ub.unreachable")
                e.builder.unreachable()
            else:
                done.jump(e.operands(terminator))
    return done.enter(reentered=True)


def _reverse_postorder(entry: Block) -> list[Block]:
    """The reachable blocks, each after all that dominate it."""

    def successors(block: Block) -> Iterator[Block]:
        return iter(list(block.last_op.successors)[::-1] if block.last_op else ())

    order, seen, stack = [], {entry}, [(entry, successors(entry))]
    while stack:
        following = next(stack[-1][1], None)
        if following is None:
            order.append(stack.pop()[0])
        elif following not in seen:
            seen.add(following)
            stack.append((following, successors(following)))
    return order[::-1]


def _branch(e: Emitter, op: Operation, joins: dict[Block, Join], emitted: set[Block]) -> None:
    operands, edges = list(op.operands), []
    if op.name == "cf.cond_br":
        edges = _fork(e, e[operands.pop(0)])
    elif op.name == "cf.switch":
        cases = setting(op, "case_values")
        edges = _switch(e, e[operands.pop(0)], [] if cases is None else cases.get_values())
    elif op.name != "cf.br":
        raise UnsupportedError("a core branches only with the ops of cf")
    for at, successor in enumerate(op.successors):
        if edges:
            e.start(edges[at])
        if successor in emitted:
            e.tick()
        passed, operands = operands[: len(successor.args)], operands[len(successor.args) :]
        joins[successor].jump([e[operand] for operand in passed])


def _fork(e: Emitter, condition: Value) -> list[Value]:
    edges = [e.new_block(), e.new_block()]
    e.builder.cbranch(condition, *edges)
    return edges


def _switch(e: Emitter, selector: Value, cases: Sequence[int]) -> list[Value]:
    """The default block, then one for each case."""
    if len(set(cases)) != len(cases):
        raise UnsupportedError("a switch has two cases with the same value")
    edges = [e.new_block() for _ in range(len(cases) + 1)]
    switch = e.builder.switch(selector, edges[0])
    for case, edge in zip(cases, edges[1:]):
        switch.add_case(integer(case, selector.type), edge)
    return edges


def _alternatives(e: Emitter, op: Operation, edges: Sequence[Value]) -> list[Value]:
    done = Join(e, op.result_types)
    for edge, region in zip(edges, op.regions, strict=True):
        e.start(edge)
        done.jump(emit_region(e, region, [], op.result_types))
    return done.enter()


def conditional(e: Emitter, op: Operation, condition: Value) -> list[Value]:
    """Run the op's first region if the condition holds, and otherwise its second."""
    return _alternatives(e, op, _fork(e, condition))


def counted_loop(
    e: Emitter, op: Operation, lower: Value, upper: Value, step: Value, body: LoopBody, initial: Sequence[Value] = ()
) -> list[Value]:
    """A loop that carries values of the op's result types from `initial` through `body`."""
    unsigned = setting(op, "unsignedCmp") is not None
    with e.counted(op, lower, upper, step, unsigned) as ticks:
        header = Join(e, op.result_types)
        with e.builder.goto_block(header.block):
            index = e.builder.phi(lower.type)
        index.add_incoming(lower, e.builder.block)
        header.jump(initial)
        carried = header.enter(reentered=ticks)
        inside, done = _fork(e, compare(e, "ult" if unsigned else "slt", index, e.reach(upper)))
        e.start(inside)
        yielded = body(index, carried)
        if ticks:
            e.tick()
        index.add_incoming(e.builder.add(e.reach(index), e.reach(step)), e.builder.block)
        header.jump([e.reach(value) for value in yielded])
        e.start(done)
    return carried


def for_loop(e: Emitter, op: Operation, lower: Value, upper: Value, step: Value, initial: list[Value]) -> list[Value]:
    """A loop whose body is the op's region."""

    def body(index: Value, carried: list[Value]) -> list[Value]:
        return emit_region(e, op.regions[0], [index, *carried], op.result_types)

    return counted_loop(e, op, lower, upper, step, body, initial)


def _for(e: Emitter, op: Operation) -> list[Value]:
    lower, upper, step, *initial = e.operands(op)
    return for_loop(e, op, lower, upper, step, initial)


def _parallel(e: Emitter, op: Operation, indices: Sequence[Value] = ()) -> list[Value]:
    """One iteration after another."""
    if op.results:
        raise UnsupportedError("reductions are not supported")
    rank = len(op.operands) // 3
    if len(indices) == rank:
        return emit_region(e, op.regions[0], indices, [])
    lower, upper, step = (e[operand] for operand in op.operands[len(indices) :: rank])
    return counted_loop(e, op, lower, upper, step, lambda index, _: _parallel(e, op, [*indices, index]))


def _while(e: Emitter, op: Operation) -> list[Value]:
    before, after = op.regions
    header = Join(e, op.operand_types)
    header.jump(e.operands(op))
    condition, *passed = e.operands(e.emit_block(before.block, header.enter(reentered=True)))
    inside, done = _fork(e, condition)
    e.start(inside)
    yielded = emit_region(e, after, passed, op.operand_types)
    e.tick()
    header.jump([e.reach(value) for value in yielded])
    e.start(done)
    return passed


def _assert(e: Emitter, op: Operation) -> None:
    e.require(e[op.operands[0]], f"fails an assertion: {setting(op, 'msg').data}")


RULES: dict[str, Rule] = {
    "scf.for": _for,
    "scf.parallel": _parallel,
    "scf.while": _while,
    "scf.if": lambda e, op: conditional(e, op, e[op.operands[0]]),
    "scf.index_switch": lambda e, op: _alternatives(
        e, op, _switch(e, e[op.operands[0]], integers(setting(op, "cases")))
    ),
    "scf.execute_region": lambda e, op: emit_region(e, op.regions[0], [], op.result_types),
    "memref.alloca_scope": lambda e, op: emit_region(e, op.regions[0], [], op.result_types),
    "cf.assert": _assert,
}
