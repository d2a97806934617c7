"""Names values as MLIR's printer does, so that our output reads, and matches tests, like upstream's."""

import re
from typing import Any

from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Operation, Region, SSAValue

from aiekit.dialects.base import AieOp

_RESULT_NAMES = {
    "memref.assume_alignment": "assume_align",
    "memref.memory_space_cast": "memspacecast",
    "memref.extract_aligned_pointer_as_index": "intptr",
} | {
    f"memref.{name}": name
    for name in (
        "alloc",
        "alloca",
        "cast",
        "collapse_shape",
        "dim",
        "expand_shape",
        "reinterpret_cast",
        "subview",
        "view",
    )
}
_FOREIGN = re.compile(r"[^\w$.-]", re.ASCII)


def _suggested_name(op: Operation) -> str | None:
    if op.name == "arith.constant":
        return _constant_name(op.properties["value"])
    if isinstance(op, AieOp):
        name = op.result_name()
        if not name:
            return None
        name = _FOREIGN.sub(lambda match: "_" if match[0] == " " else match[0].encode().hex().upper(), name)
        return f"_{name}" if name[0].isdigit() else name
    return _RESULT_NAMES.get(op.name)


def _constant_name(value: Any) -> str:
    if type(value) is not IntegerAttr:
        return "cst"
    number = value.value.data
    if type(value.type) is IndexType:
        return f"c{number}"
    width = value.type.width.data
    return f"c{number}_i{width}" if width != 1 else "true" if number else "false"


def name_values(root: Operation, *, suggestions: bool = True) -> dict[SSAValue, str]:
    """Each value's name, with its `%`. The results of one op share a name, as `%0#0` and `%0#1`."""
    names: dict[SSAValue, str] = {}
    taken: set[str] = set()

    def name_region(region: Region, number: int, argument: int, conflict: int) -> None:
        own: list[str] = []
        nested: list[Region] = []

        def unique(name: str) -> str:
            nonlocal conflict
            candidate = name
            while candidate in taken:
                candidate = f"{name}_{conflict}"
                conflict += 1
            taken.add(candidate)
            own.append(candidate)
            return candidate

        for block in region.blocks:
            for value in block.args:
                if block is region.first_block:
                    names[value] = "%" + unique(f"arg{argument}")
                    argument += 1
                else:
                    names[value] = f"%{number}"
                    number += 1
            following = block.first_op
            while (op := following) is not None:
                following = op._next_op
                nested += op.regions
                if not (results := op.results):
                    continue
                if suggestions and (name := _suggested_name(op)):
                    name = unique(name)
                else:
                    name = str(number)
                    number += 1
                for result in results:
                    names[result] = f"%{name}#{result.index}" if len(results) > 1 else f"%{name}"
        # Sibling regions cannot see each other's values, so each counts on from here.
        for inner in nested:
            name_region(inner, number, argument, conflict)
        taken.difference_update(own)

    for region in root.regions:
        name_region(region, 0, 0, 0)
    return names
