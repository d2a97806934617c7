"""Checks an op against its declaration: the part of verifying that needs no context, done once per statement shape."""

import re
from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any, cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation, OpDef, traits_def
from xdsl.utils.exceptions import DiagnosticException

from aiekit.diagnostics import AiekitError
from aiekit.dialects.base import AieOp, error_at
from aiekit.dialects.standard import OWN_DECLARATIONS, RULES

# What Python, or xDSL's IR, says when a verifier or constructor trips over input that it never thought of.
_ACCIDENT = re.compile(r"to unpack|zip\(\)|invalid literal|Exceeds the limit|property of|Forward declared|not in \w+$")
_CLASS_PATH = re.compile(r"'?<class '(?:\w+\.)*(\w+)'>'?")
_LONGEST_COMPLAINT = 400


@cache
def _without_traits(op_class: type[IRDLOperation]) -> OpDef:
    definition = copy(op_class.get_irdl_definition())
    definition.traits = traits_def()
    return definition


@cache
def needs_context(op_class: type[Operation]) -> bool:
    """Whether xDSL's verifier for a standard op looks at what surrounds it, or at blocks that may be read later."""
    if issubclass(op_class, IRDLOperation) and op_class.get_irdl_definition().successors:
        return True
    return any(type(trait).__name__ in ("HasParent", "HasAncestor") for trait in getattr(op_class, "traits", ()))


def check_declaration(op: Operation) -> None:
    if not isinstance(op, IRDLOperation):
        return
    if own := OWN_DECLARATIONS.get(op.name):
        run_verifier(op, own)
    elif isinstance(op, AieOp | ModuleOp) or op.name in RULES or needs_context(type(op)):
        run_verifier(op, _without_traits(type(op)).verify)
    else:
        run_verifier(op, type(op).verify_)
    for name, enum in op.SPEC.keywords.items() if isinstance(op, AieOp) else ():
        if (number := cast(AieOp, op).optional_integer(name)) is not None and number not in list(enum):
            raise error_at(op, f"'{name}' is {number}, which stands for none of {', '.join(enum.__members__)}")


def run_verifier(op: Operation, verifier: Callable[[Any], None]) -> None:
    try:
        verifier(op)
    except AiekitError, MemoryError:
        raise
    except Exception as error:
        reason = complaint(error) or "its operands, results, attributes and regions do not fit together"
        raise error_at(op, f"'{op.name}' is malformed: {reason}") from None


def complaint(error: Exception) -> str:
    """What xDSL has to say of the input, on one line. It raises exceptions of any class, and many say nothing."""
    text = _CLASS_PATH.sub(r"\1", " ".join(str(error).split())[:_LONGEST_COMPLAINT])
    deliberate = type(error) in (Exception, ValueError) or isinstance(error, DiagnosticException)
    return text[:1].lower() + text[1:] if deliberate and not _ACCIDENT.search(text) else ""
