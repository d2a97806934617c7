"""Checks that, in a region of several blocks, every path to a use passes through the value's definition."""

from xdsl.ir import Block, Region, SSAValue

from aiekit.dialects.base import error_at


def check_dominance(region: Region) -> None:
    dominators: _Dominators | None = None
    for block in list(region.blocks)[1:]:
        values: list[SSAValue] = [*block.args]
        op = block.first_op
        while op is not None:
            values += op.results
            op = op._next_op
        for value in values:
            use = value.first_use
            while use is not None:
                home = use._operation.parent
                if home is not block and (home := _block_in(region, home)) and home is not block:
                    dominators = dominators or _Dominators(region)
                    if not dominators.holds(block, home):
                        raise error_at(use.operation, "this uses a value that is not defined on every path to it")
                use = use._next_use


def _block_in(region: Region, block: Block | None) -> Block | None:
    """The region's block that is this one, or holds it."""
    while block is not None and block.parent is not region:
        block = block.parent_block()
    return block


def _successors(block: Block) -> list[Block]:
    return list(block.last_op.successors) if block.last_op else []


class _Dominators:
    """Cooper, Harvey and Kennedy's iteration, on blocks numbered in postorder."""

    def __init__(self, region: Region) -> None:
        self.number = _postorder(region.blocks[0])
        entry = len(self.number) - 1
        self.parent = {entry: entry}
        changed = True
        while changed:
            changed = False
            for block, number in list(self.number.items())[-2::-1]:
                known = [self.number[each] for each in block.predecessors() if self.number.get(each) in self.parent]
                common = known[0]
                for other in known[1:]:
                    common = self._meet(common, other)
                changed |= self.parent.get(number) != common
                self.parent[number] = common
        self._spans = _spans(self.parent, entry)

    def _meet(self, first: int, second: int) -> int:
        while first != second:
            first, second = max(first, second), self.parent[min(first, second)]
        return first

    def holds(self, definition: Block, use: Block) -> bool:
        if use not in self.number or definition not in self.number:
            return use not in self.number
        return self._spans[self.number[use]].start in self._spans[self.number[definition]]


def _spans(parent: dict[int, int], root: int) -> dict[int, range]:
    """Ranges that nest as the tree does, so that ancestry takes no walk. Each node's number is below its parent's."""
    sizes = [1] * (root + 1)
    for node in range(root):
        sizes[parent[node]] += sizes[node]
    spans, free = {root: range(root + 1)}, {root: 1}
    for node in reversed(range(root)):
        start = free[parent[node]]
        spans[node] = range(start, start + sizes[node])
        free[parent[node]], free[node] = spans[node].stop, start + 1
    return spans


def _postorder(entry: Block) -> dict[Block, int]:
    numbers: dict[Block, int] = {}
    seen, stack = {entry}, [(entry, _successors(entry))]
    while stack:
        pending = stack[-1][1]
        if not pending:
            numbers[stack.pop()[0]] = len(numbers)
        elif (following := pending.pop()) not in seen:
            seen.add(following)
            stack.append((following, _successors(following)))
    return numbers
