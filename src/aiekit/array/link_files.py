"""Lists on each core the files that it links with: the `link_with` of the functions that it calls."""

from typing import NamedTuple

from xdsl.dialects.builtin import ArrayAttr, StringAttr, SymbolRefAttr
from xdsl.ir import Operation

from aiekit.diagnostics import warn
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.base import error_at, location_of, note_at, ops_of, walk
from aiekit.dialects.scope import symbol_name


class _Artifact(NamedTuple):
    path: str
    merged: bool  # into the core's LLVM module, instead of being given to the linker


def _artifact_of(function: Operation) -> _Artifact | None:
    path, mode = function.attributes.get("link_with"), function.attributes.get("link_with_mode")
    if path is None and mode is None:
        return None
    if not isinstance(path, StringAttr):
        raise error_at(function, f"@{symbol_name(function)} needs link_with, the name of the file that defines it")
    if mode is not None and mode != StringAttr("merge"):
        raise error_at(function, f'the only link_with_mode is "merge", not {mode}')
    return _Artifact(path.data, mode is not None)


def _callees(core: CoreOp, functions: dict[str | None, Operation]) -> list[Operation]:
    """The functions that a core calls, itself or through others, in the order of their first calls."""
    callers: list[Operation] = [core]
    seen = set(callers)
    for caller in callers:
        for op in walk(caller):
            if op.name == "func.call_indirect":
                warn("this call's target is not known, so its link_with file is not linked for it", location_of(op))
            elif op.name == "func.call" and isinstance(callee := op.properties["callee"], SymbolRefAttr):
                function = functions.get(callee.root_reference.data)
                if function is not None and function not in seen:
                    seen.add(function)
                    callers.append(function)
    return callers[1:]


def assign_link_files(device: DeviceOp) -> None:
    functions = {symbol_name(op): op for op in device.block.ops if op.name == "func.func"}
    artifacts = {op: artifact for op in functions.values() if (artifact := _artifact_of(op)) is not None}
    uncalled = dict(artifacts)
    users: dict[_Artifact, CoreOp] = {}
    for core in ops_of(device.block, CoreOp):
        needed = []
        if (path := core.text("link_with")) is not None:
            warn("link_with on a core is deprecated: put it on the func.func that the file defines", location_of(core))
            needed.append(_Artifact(path, merged=False))
            del core.properties["link_with"]
        for function in _callees(core, functions):
            if function in artifacts:
                needed.append(artifacts[function])
                uncalled.pop(function, None)
        for artifact in needed:
            users.setdefault(artifact, core)
        for name, merged in (("link_files", False), ("link_merge_files", True)):
            if paths := dict.fromkeys(artifact.path for artifact in needed if artifact.merged == merged):
                core.properties[name] = ArrayAttr(map(StringAttr, paths))
    for (path, merged), core in users.items():
        if merged and (linker := users.get(_Artifact(path, merged=False))) is not None:
            message = f"'{path}' is merged into this core, but all cores of a device must link it in the same way"
            raise error_at(core, message, note_at(linker, "this core links it as an object file"))
    for function, artifact in uncalled.items():
        warn(
            f"no core calls @{symbol_name(function)}, so '{artifact.path}' is not linked for it", location_of(function)
        )
