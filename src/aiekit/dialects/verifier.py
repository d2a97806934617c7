"""Checks each op in its context. The reader has already checked it against its declaration."""

from functools import cache
from itertools import islice

from xdsl.ir import Block, Operation, Region
from xdsl.traits import NoTerminator

from aiekit.diagnostics import AiekitError, raise_all
from aiekit.dialects import catalog
from aiekit.dialects.base import AieOp, error_at, is_terminator
from aiekit.dialects.declarations import needs_context, run_verifier
from aiekit.dialects.dominance import check_dominance
from aiekit.dialects.scope import Scope
from aiekit.dialects.standard import RULES

MAX_ERRORS = 20
MAX_DEVICES = 10_000

_SCOPES = ("builtin.module", "aie.device")


def verify(module: Operation, *, sequences: bool = True) -> None:
    """Raise the module's errors. Without `sequences`, the bodies of runtime sequences are left to the evaluator."""
    devices = (op for op in module.regions[0].ops if op.name == "aie.device")
    if excess := next(islice(devices, MAX_DEVICES, None), None):
        raise error_at(excess, f"a module may have at most {MAX_DEVICES:,} devices")
    verifier = _Verifier(sequences)
    verifier.visit_regions(module, Scope(module))
    raise_all(verifier.errors)


@cache
def _needs_terminator(op_class: type[Operation]) -> bool:
    return not op_class.has_trait(NoTerminator)


@cache
def _has_rules(op_class: type[Operation]) -> bool:
    catalog.op_named(op_class.name)  # This loads our rules for the op's dialect.
    return issubclass(op_class, AieOp) or op_class.name in RULES or needs_context(op_class) or is_terminator(op_class)


class _Verifier:
    def __init__(self, sequences: bool) -> None:
        self.sequences = sequences
        self.errors: list[AiekitError] = []

    def visit_regions(self, parent: Operation, scope: Scope) -> None:
        for region in parent.regions:
            errors = len(self.errors)
            block = region.first_block
            while block is not None:
                self.visit_block(block, parent, scope)
                block = block.next_block
            if region.first_block is not region.last_block and errors == len(self.errors):
                check_dominance(region)
        if parent is scope.op and not self.errors:
            scope.refuse_repeated_symbols()

    def visit_block(self, block: Block, parent: Operation, scope: Scope) -> None:
        op = block.first_op
        while op is not None:
            try:
                if op.regions or _has_rules(type(op)):
                    self.visit(op, parent, scope)
            except AiekitError as error:
                self.errors.append(error)
            # Later ops build on earlier ones, so only separate devices are sure to have errors of their own.
            if self.errors and (
                parent.name != "builtin.module" or op.name != "aie.device" or len(self.errors) >= MAX_ERRORS
            ):
                return
            op = op._next_op

    def visit(self, op: Operation, parent: Operation, scope: Scope) -> None:
        kind = type(op)
        if op._next_op is not None and is_terminator(kind):
            raise error_at(op, f"'{op.name}' must be the last operation of its block")
        for region in op.regions:
            _check_terminators(op, region)
        if op.name in _SCOPES:
            scope = Scope(op, scope)
        if isinstance(op, AieOp):
            if op.SPEC.parents and parent.name not in op.SPEC.parents:
                raise error_at(op, f"'{op.name}' must be directly inside {' or '.join(op.SPEC.parents)}")
            op.check(scope)
        elif rule := RULES.get(op.name):
            rule(op, scope)
        elif needs_context(kind):
            run_verifier(op, kind.verify_)
        if op.regions and (self.sequences or op.name != "aie.runtime_sequence"):
            self.visit_regions(op, scope)


def _check_terminators(op: Operation, region: Region) -> None:
    block = region.first_block
    if block is region.last_block and not _needs_terminator(type(op)):
        return
    while block is not None:
        last = block.last_op
        if last is None:
            raise error_at(op, f"a block of this '{op.name}' is empty: it must end in a terminator such as aie.end")
        if not is_terminator(type(last)) and last.name != "builtin.unregistered":
            raise error_at(last, f"a block of '{op.name}' ends here without a terminator, such as aie.end or a branch")
        block = block.next_block
