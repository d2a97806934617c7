"""What xDSL's standard dialects lack, or spell differently from MLIR.

A module here that is named after a dialect is loaded before xDSL's. It may define ops, and enter xDSL's ops in these
tables by name.
"""

from collections.abc import Callable
from typing import Any, NamedTuple


class Syntax(NamedTuple):
    """MLIR's custom form of an op. A part left out is xDSL's."""

    parse: Callable[[Any], Any] | None = None
    print: Callable[[Any, Any], None] | None = None


SYNTAX: dict[str, Syntax] = {}

# Replaces xDSL's verifier where it refuses what MLIR accepts: (op).
OWN_DECLARATIONS: dict[str, Callable[[Any], None]] = {}

# Rules that need the op's context, in place of xDSL's own: (op, scope).
RULES: dict[str, Callable[[Any, Any], None]] = {}
