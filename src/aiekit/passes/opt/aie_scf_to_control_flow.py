"""Turn scf loops and conditionals into branches, except in runtime sequences, which are evaluated."""

from xdsl.dialects import cf, scf
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import BlockInsertPoint, Rewriter
from xdsl.transforms import convert_scf_to_cf

from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import erase, error_at, walk

_LOWERINGS: dict[str, RewritePattern] = {
    "scf.for": convert_scf_to_cf.ForLowering(),
    "scf.if": convert_scf_to_cf.IfLowering(),
    "scf.index_switch": convert_scf_to_cf.SwitchLowering(),
}


def run(root: Operation) -> None:
    # Last first, so that each split of a block moves few ops; but outer before inner, whose blocks it needs whole.
    found = [op for op in walk(root, prune=(RuntimeSequenceOp,)) if op.regions and op.dialect_name() == "scf"]
    depth: dict[Operation | None, int] = {}
    for op in found:
        depth[op] = depth.get(op.parent_op(), 0) + 1
    found.reverse()
    for op in sorted(found, key=depth.__getitem__):
        if isinstance(op, scf.WhileOp):
            _lower_while(op)
        elif op.name in _LOWERINGS:
            _LOWERINGS[op.name].match_and_rewrite(op, PatternRewriter(op))
        else:
            raise error_at(op, f"'{op.name}' cannot be turned into branches")


def _lower_while(op: scf.WhileOp) -> None:
    entry, test, body = op.parent, op.before_region.block, op.after_region.block
    condition, repeat = test.last_op, body.last_op
    assert entry and condition and repeat
    rest = entry.split_before(op, arg_types=op.result_types)
    for region in op.regions:
        Rewriter.inline_region(region, BlockInsertPoint.before(rest))
    passed = condition.operands[1:]
    entry.add_op(cf.BranchOp(test, *op.operands))
    Rewriter.replace_op(condition, cf.ConditionalBranchOp(condition.operands[0], body, passed, rest, passed))
    Rewriter.replace_op(repeat, cf.BranchOp(test, *repeat.operands))
    for result, argument in zip(op.results, rest.args):
        result.replace_all_uses_with(argument)
    erase(op)
