"""How much one sequence may ask for. A sequence of 100,000 tasks takes about a fifth of the steps."""

from xdsl.ir import Operation

from aiekit.diagnostics import AiekitError
from aiekit.dialects.base import error_at

# Ops evaluated, with loops unrolled and calls inlined.
MAX_STEPS = 5_000_000
# A block write counts as one more step for each so many bytes.
BYTES_PER_STEP = 256
# Trips of an `scf.while`, whose length cannot be told beforehand.
MAX_WHILE_TRIPS = 100_000
# Sequences that are running at once.
MAX_CALL_DEPTH = 32
# Blocks that are running at once, counting loops, branches and calls.
MAX_NESTING = 160
# Distinct warnings about a design's sequences.
MAX_WARNINGS = 20


def too_long(op: Operation) -> AiekitError:
    return error_at(op, f"with its loops and calls unrolled, the sequence has more than {MAX_STEPS:,} operations")
