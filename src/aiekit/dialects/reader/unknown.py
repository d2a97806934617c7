"""What to make of an op name that no dialect of ours declares: an earlier name, an op to carry along, or an error."""

from difflib import get_close_matches
from typing import Any

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Operation
from xdsl.parser import Parser

from aiekit.dialects import catalog

_AIR = "belongs to MLIR-AIR, which has not finished lowering this file: give the npu.air.mlir that aircc writes"
_SPLIT_FIFO = "is part of a FIFO that MLIR-AIE has half lowered: give the design with its aie.objectfifo ops"
# By the start of the name.
_ADVICE = {
    ("air.", "airrt."): _AIR,
    tuple(f"aie.objectfifo.{part}" for part in ("pool", "segment", "core_endpoint", "dma_endpoint")): _SPLIT_FIFO,
    ("aiex.npu.writebd_shimtile",): "was retired in 2024: use aiex.npu.writebd, and aiex.npu.address_patch for ddr_id",
    ("aiex.npu.shimtile_push_queue",): "was retired in 2024: use aiex.npu.push_queue",
    ("AIE.", "AIEX."): "is the spelling of 2023: regenerate the file, as ops are now in lower case with underscores",
}


def _current(name: str) -> str:
    """The NPU was called IPU until April 2024."""
    return name.replace("aiex.ipu.", "aiex.npu.")


def _parse_carried(op_class: type[Operation], parser: Parser) -> Operation:
    """`%a, %b {...} : types`, where the last type is the result's."""
    operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_operand)
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":", ", or else the generic form of this op,")
    types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    result = parser.parse_type() if parser.parse_optional_keyword("into") else types[-1]
    return op_class.create(operands=operands, result_types=[result], attributes=attributes)


def stand_in(name: str) -> type[Operation] | None:
    """An `aievec` op only computes inside a core, so it can be carried until that core has to be compiled."""
    if not name.startswith(("aievec.", "aievec_aie1.")):
        return catalog.op_named(_current(name))
    op_class: Any = UnregisteredOp.with_name(name)
    op_class.parse = classmethod(_parse_carried)
    carried: type[Operation] = op_class
    return carried


def complaint(name: str) -> str:
    for starts, advice in _ADVICE.items():
        if _current(name).startswith(starts):
            return f"'{name}' {advice}"
    close = get_close_matches(name, catalog.known_op_names(), 1, 0.85)
    return f"the operation '{name}' is not supported" + (f"; did you mean '{close[0]}'?" if close else "")
