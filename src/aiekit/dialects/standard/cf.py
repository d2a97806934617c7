"""Branches are checked late: a block's arguments may be read only after the branch to it."""

from xdsl.ir import Operation

from aiekit.dialects.declarations import run_verifier
from aiekit.dialects.scope import Scope
from aiekit.dialects.standard import RULES


def _check_branch(op: Operation, scope: Scope) -> None:
    run_verifier(op, type(op).verify_)


RULES |= dict.fromkeys(("cf.br", "cf.cond_br", "cf.switch"), _check_branch)
