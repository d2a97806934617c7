"""A transaction's companion in JSON, which leads from each byte back to the source line that it came from."""

import json
import re
from collections.abc import Sequence

from aiekit import commands
from aiekit.diagnostics import Location
from aiekit.formats.annotations import register_at
from aiekit.formats.transaction import HEADER_BYTES, encode_operations
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import TileKind
from aiekit.hardware.registers import register_named

_NAMES = {
    commands.Write: ("WRITE32", "write32"),
    commands.BlockWrite: ("BLOCKWRITE", "blockwrite"),
    commands.MaskWrite: ("MASKWRITE", "maskwrite32"),
    commands.MaskPoll: ("MASKPOLL", "maskpoll"),
    commands.Sync: ("TCT", "sync"),
    commands.AddressPatch: ("ADDRESS_PATCH", "address_patch"),
    commands.LoadPdi: ("LOAD_PDI", "load_pdi"),
    commands.Preempt: ("PREEMPT", "preempt"),
    commands.CreateScratchpad: ("CREATE_SCRATCHPAD", "create_scratchpad"),
    commands.UpdateFromScratchpad: ("UPDATE_FROM_SCRATCHPAD", "update_from_scratchpad"),
}


def _target(address: int, hardware: Device) -> dict[str, str]:
    found = {"address": f"0x{address:X}"}
    if register := register_at(hardware, address):
        kind = hardware.kind(hardware.split_address(address)[0])
        in_core = register_named(hardware.architecture, kind, register.name) == register
        modules = {TileKind.CoreTile: "core" if in_core else "memory", TileKind.MemTile: "memory_tile"}
        found |= {"register": register.name, "register_module": modules.get(kind, "shim")}
    return found


def _place(where: Location) -> dict[str, object]:
    """In the script that generated the line, if the line names one."""
    file, position = where.origin() or (where.source.name, f"{where.line}:{where.column}")
    line, column = map(int, position.split(":"))
    place: dict[str, object] = {"kind": "file", "file": file, "line": line, "col": column}
    named = re.match(r'"([^"]*)"\(', where.written())
    return {"kind": "name", "name": named[1], "child": place} if named else place


def location_map(stream: Sequence[commands.Command], hardware: Device, device: str, version: str) -> str:
    operations, offset = [], HEADER_BYTES
    for command, data in zip(stream, encode_operations(stream, version=version)):
        opcode, op = _NAMES[type(command)]
        entry = {"byte_offset": offset, "byte_size": len(data), "opcode": opcode, "source_op": f"aiex.npu.{op}"}
        if hasattr(command, "address") and not isinstance(command, commands.LoadPdi):
            entry |= _target(command.address, hardware)
        if isinstance(where := command.location, Location):
            entry["loc"] = _place(where)
        operations.append(entry)
        offset += len(data)
    return json.dumps({"version": 1, "device": device, "binary": "", "operations": operations}, indent=2) + "\n"
