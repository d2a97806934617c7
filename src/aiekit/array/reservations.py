"""Memory that no ordinary buffer may take: a stack that the user places, a program's data, and resident data."""

from xdsl.dialects.builtin import MemRefType, ModuleOp, UnitAttr, i8

from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.memory import BufferOp
from aiekit.dialects.base import error_at, located, note_at, ops_of
from aiekit.dialects.construct import insert_before


class Stack(BufferOp):
    """Stands for a core's stack while its tile is laid out. It is never put in the IR."""

    @property
    def label(self) -> str:
        return "the stack"

    @classmethod
    def of(cls, core: CoreOp) -> BufferOp:
        given = {"address": core.stack_address, "mem_bank": core.stack_bank}
        properties = {name: value for name, value in given.items() if value is not None}
        return located(cls.create(result_types=[MemRefType(i8, [core.stack_bytes])], properties=properties), core)


def reserve_data(core: CoreOp, buffers: list[BufferOp]) -> None:
    """Give the core the buffer that its `data_size` asks for, among the buffers of its tile."""
    size, (col, row) = core.integer("data_size"), core.position
    held = next((buffer for buffer in buffers if buffer.core_data is not None), None)
    if held is None:
        held = located(BufferOp.make(core.tile, MemRefType(i8, [size]), f"core_data_{col}_{row}"), core)
        held.properties["core_data"] = UnitAttr()
        insert_before([held], core)
        buffers.append(held)
    elif held.size_bytes < size:
        raise error_at(core, f"data_size is {size}", note_at(held, f"but this has only {held.size_bytes} bytes"))


def check_residents(module: ModuleOp) -> None:
    """The buffers that hold one global's data in turn must lie in one place."""
    firsts: dict[str, BufferOp] = {}
    for device in ops_of(module.body.block, DeviceOp):
        for buffer in ops_of(device.block, BufferOp):
            if (name := buffer.text("resident")) is not None:
                first = firsts.setdefault(name, buffer)
                if _place(first) != _place(buffer):
                    message = f"@{name} is resident at {_place(buffer)} here: give its buffers one tile and one address"
                    raise error_at(buffer, message, note_at(first, f"here it is at {_place(first)}"))


def _place(buffer: BufferOp) -> str:
    return f"{buffer.integer('address'):#x} of tile {buffer.position}"
