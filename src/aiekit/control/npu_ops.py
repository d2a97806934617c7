"""Commands as `aiex.npu.*` ops, and those ops as commands. One op stands for one command."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    SymbolRefAttr,
    i32,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.traits import NoMemoryEffect

from aiekit import commands
from aiekit.commands import WORD_MASK, Command
from aiekit.control.payloads import Payloads
from aiekit.diagnostics import Location, warn
from aiekit.dialects.aiex import npu
from aiekit.dialects.aiex.fields import check_range, unsigned_attr
from aiekit.dialects.aiex.words import with_words, word_op
from aiekit.dialects.base import AieOp, constant_of, error_at, int_attr, located, location_of
from aiekit.dialects.scope import Scope
from aiekit.hardware.kinds import Tile

if TYPE_CHECKING:
    from aiekit.dialects.aiex.loading import NpuLoadPdiOp

_TILE_OFFSET = 0xFFFFF

Reading = Callable[[SSAValue, Operation], int]


def constant(value: SSAValue, user: Operation) -> int:
    number = constant_of(value)
    if number is None:
        raise error_at(user, f"'{user.name}' needs constant operands here, but one is only known at run time")
    return number


def symbol_place(op: AieOp, word: int, scope: Scope) -> tuple[Tile, int]:
    """The tile and the offset in it of a word of the op's `buffer`."""
    buffer = npu.named_buffer(op, scope)
    offset = buffer.assigned_address(op) + 4 * word
    if not 0 <= offset <= _TILE_OFFSET:
        raise error_at(op, f"word {word} of @{op.text('buffer')} lies outside its tile")
    if 4 * word >= buffer.size_bytes:
        warn(
            f"word {word} lies past the end of @{op.text('buffer')}, which holds {buffer.size_bytes} bytes",
            location_of(op),
        )
    return buffer.position, offset


def absolute_address(op: AieOp, address: int, scope: Scope) -> int:
    """An op's address in the array, whether it counts from a buffer, from a tile or from 0."""
    if "buffer" in op.properties:
        return scope.hardware.address(*symbol_place(op, address & WORD_MASK, scope))
    column, row = op.optional_integer("column"), op.optional_integer("row")
    if column is None or row is None:
        return address & WORD_MASK
    hardware = scope.hardware
    check_range(op, "the column", column, 1 << 32 - hardware.column_shift)
    check_range(op, "the row", row, 1 << hardware.column_shift - hardware.row_shift)
    return hardware.address(Tile(column, row), address & _TILE_OFFSET)


def payload(op: npu.NpuBlockWriteOp, scope: Scope) -> bytes:
    """The words of a block write."""
    source = op.operands[0].owner
    if not isinstance(source, memref.GetGlobalOp):
        raise error_at(op, "a block write's data must come straight from a memref.get_global")
    holder = scope.symbols.get(source.name_.root_reference.data)
    data = None if holder is None else holder.properties.get("initial_value")
    if not isinstance(data, DenseIntOrFPElementsAttr):
        raise error_at(op, f"{source.name_} is not a global with an initial value")
    if getattr(data.get_element_type(), "bitwidth", None) != 32:
        raise error_at(op, f"a block write's data must be 32-bit words, not {data.get_element_type()}")
    return data.data.data


def _words(op: AieOp, scope: Scope, read: Reading) -> list[Any]:
    address, *values = (read(operand, op) & WORD_MASK for operand in op.operands)
    return [absolute_address(op, address, scope), *values, location_of(op)]


def _block_write(op: npu.NpuBlockWriteOp, scope: Scope, read: Reading) -> Command:
    address = absolute_address(op, op.integer("address"), scope)
    column, row = op.optional_integer("column"), op.optional_integer("row")
    header = 0 if column is None or row is None or op.buffer is not None else column | row << 8
    return commands.BlockWrite(address, payload(op, scope), location_of(op), header)


def _sync(op: npu.NpuSyncOp, scope: Scope, read: Reading) -> Command:
    column, row, direction, channel, columns, rows = numbers = [read(operand, op) for operand in op.operands]
    for name, number in zip(op.WORDS, numbers):
        check_range(op, f"'{name}'", number, 256)
    op.check_counts(columns, rows)
    return commands.Sync(column, row, direction, channel, columns, rows, location_of(op))


def patch_of(op: npu.NpuAddressPatchOp, read: Reading, argument: int, start: int = 0) -> commands.AddressPatch:
    """The op's patch, for a buffer that lies `start` bytes into a host argument."""
    address = op.integer("addr") if op.addr_val is None else read(op.addr_val, op) & WORD_MASK
    offset = read(op.arg_plus, op) & (WORD_MASK if op.arg_plus.type == i32 else (1 << 64) - 1)
    check_range(op, "the argument's index", argument, 1 << 31)
    return commands.AddressPatch(address, argument, start + offset, location_of(op))


def _address_patch(op: npu.NpuAddressPatchOp, scope: Scope, read: Reading) -> Command:
    if op.buffer is not None:
        raise error_at(op, "this patch still names a buffer: run --aie-resolve-address-patch-buffers first")
    return patch_of(op, read, op.integer("arg_idx"))


def load_of(op: NpuLoadPdiOp) -> commands.LoadPdi:
    number, size = op.integer("id") & WORD_MASK, op.integer("size") & WORD_MASK
    mode = op.optional_integer("expand_mode")
    return commands.LoadPdi(number, op.text("device_ref"), size, op.integer("address"), location_of(op), mode)


def _update(op: AieOp, scope: Scope, read: Reading) -> Command:
    index, function, argument = map(op.integer, ("state_table_idx", "func", "func_arg"))
    address = absolute_address(op, op.integer("address"), scope)
    return commands.UpdateFromScratchpad(address, index, function, argument, location_of(op))


READERS: dict[str, Callable[[Any, Scope, Reading], Command]] = {
    "aiex.npu.write32": lambda *given: commands.Write(*_words(*given)),
    "aiex.npu.maskwrite32": lambda *given: commands.MaskWrite(*_words(*given)),
    "aiex.npu.maskpoll": lambda *given: commands.MaskPoll(*_words(*given)),
    "aiex.npu.blockwrite": _block_write,
    "aiex.npu.sync": _sync,
    "aiex.npu.address_patch": _address_patch,
    "aiex.npu.load_pdi": lambda op, *_: load_of(op),
    "aiex.npu.preempt": lambda op, *_: commands.Preempt(op.integer("level"), location_of(op)),
    "aiex.npu.create_scratchpad": lambda op, *_: commands.CreateScratchpad(
        op.integer("size"), op.integer("usage_type"), location_of(op)
    ),
    "aiex.npu.update_from_scratchpad": _update,
    "aiex.control_packet": lambda op, *_: commands.ControlPacket(
        op.integer("address"),
        op.payload,
        op.integer("opcode"),
        op.integer("stream_id"),
        op.integer("length"),
        location_of(op),
    ),
}


def command_of(op: Operation, scope: Scope) -> Command | None:
    """The command that an op with constant operands stands for, if it stands for one. `scope` is its device's."""
    reader = READERS.get(op.name)
    return None if reader is None else reader(op, scope, constant)


def commands_of(block: Block, scope: Scope) -> list[Command]:
    """The commands of a block that holds nothing else but the values that they use."""
    found = []
    for op in block.ops:
        if command := command_of(op, scope):
            found.append(command)
        elif op.name not in ("arith.constant", "memref.get_global", "aie.end") and not op.has_trait(NoMemoryEffect):
            raise error_at(
                op, f"'{op.name}' is not a command of the controller: lower it first, or use 'aiekit compile'"
            )
    return found


def _block_write_ops(
    command: commands.BlockWrite, payloads: Payloads | None, origin: Location | None
) -> list[Operation]:
    assert payloads is not None
    data = payloads.get(command.data, origin)
    properties: dict[str, Attribute] = {"address": unsigned_attr(command.address)}
    if command.header_tile:
        properties |= {"column": int_attr(command.header_tile & 0xFF), "row": int_attr(command.header_tile >> 8)}
    return [data, npu.NpuBlockWriteOp.create(operands=data.results, properties=properties)]


def _attribute_op(command: Command) -> Operation:
    """The op of a command that has no operands. Few designs have any, so their modules load late."""
    from aiekit.dialects.aiex import loading, scratchpad

    properties: dict[str, Attribute]
    match command:
        case commands.LoadPdi(number, device, size, address):
            properties = {"id": int_attr(number), "size": int_attr(size), "address": unsigned_attr(address, 64)}
            if device is not None:
                properties["device_ref"] = SymbolRefAttr(device)
            if command.expand_mode is not None:
                properties["expand_mode"] = int_attr(command.expand_mode)
            return loading.NpuLoadPdiOp.create(properties=properties)
        case commands.Preempt(level):
            return npu.NpuPreemptOp.create(properties={"level": unsigned_attr(level, 8)})
        case commands.CreateScratchpad(size, usage):
            properties = {"size": unsigned_attr(size), "usage_type": unsigned_attr(usage, 8)}
            return scratchpad.NpuCreateScratchpadOp.create(properties=properties)
        case commands.UpdateFromScratchpad(address, index, function, argument):
            return scratchpad.NpuUpdateFromScratchpadOp.make(address, index, function, argument)
    from aiekit.dialects.aiex.control_packet import NpuControlPacketOp

    assert isinstance(command, commands.ControlPacket)
    return NpuControlPacketOp.make(command.address, command.data, command.opcode, command.stream_id, command.length)


def command_ops(command: Command, payloads: Payloads | None = None) -> list[Operation]:
    """A command's op, last, after those that make its operands. A block write needs `payloads`."""
    origin = command.location if isinstance(command.location, Location) else None
    match command:
        case commands.Write(address, value):
            ops = with_words(npu.NpuWrite32Op, address, value)
        case commands.MaskWrite(address, value, mask):
            ops = with_words(npu.NpuMaskWrite32Op, address, value, mask)
        case commands.MaskPoll(address, value, mask):
            ops = with_words(npu.NpuMaskPollOp, address, value, mask)
        case commands.Sync(column, row, direction, channel, columns, rows):
            ops = with_words(npu.NpuSyncOp, column, row, direction, channel, columns, rows)
        case commands.BlockWrite():
            ops = _block_write_ops(command, payloads, origin)
        case commands.AddressPatch(address, argument, offset):
            plus = word_op(offset, 64 if offset > WORD_MASK else 32)
            properties = {"addr": unsigned_attr(address), "arg_idx": int_attr(argument)}
            ops = [plus, npu.NpuAddressPatchOp.create(operands=plus.results, properties=properties)]
        case _:
            ops = [_attribute_op(command)]
    return [located(op, origin) for op in ops]


def ops_for(stream: Iterable[Command], payloads: Payloads | None = None) -> list[Operation]:
    return [op for command in stream for op in command_ops(command, payloads)]
