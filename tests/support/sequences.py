"""Small designs around a runtime sequence, and a model of what its commands make the DMAs do."""

from collections import defaultdict
from itertools import product

from aiekit.commands import AddressPatch, BlockWrite, MaskWrite, Write
from aiekit.control.sequence import Evaluator
from aiekit.diagnostics import collect_warnings
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import walk
from aiekit.hardware.descriptors import decode_descriptor
from aiekit.hardware.kinds import TileKind
from support import device_text, read

SHIM = """%shim = aie.tile(0, 0)
aie.shim_dma_allocation @up(%shim, MM2S, 0)
aie.shim_dma_allocation @down(%shim, S2MM, 0)
"""
HOST = "memref<4096xi32>"
DESCRIPTORS, UP_QUEUE, DOWN_QUEUE = 0x1D000, 0x1D214, 0x1D204


def design(body, arguments=f"%a : {HOST}, %b : {HOST}", before="", device="npu2"):
    return device_text(f"{SHIM}{before}\naie.runtime_sequence({arguments}) {{\n{body}\n}}", device)


def copy(channel="up", id=0, sizes=(1, 1, 1, 64), strides=(0, 0, 0, 1), offset=0, extra="", buffer="%a", type=HOST):
    return (
        f"aiex.npu.dma_memcpy_nd({buffer}[0, 0, 0, {offset}]{list(sizes)}{list(strides)})"
        f" {{id = {id} : i64, metadata = @{channel}{extra}}} : {type}\n"
    )


def task(name, channel="up", pattern="offset = 0 len = 64", attributes="", buffer=f"%a : {HOST}", start=True):
    return (
        f"%{name} = aiex.dma_configure_task_for @{channel} {{\n"
        f"aie.dma_bd({buffer} {pattern})\naie.end\n}} {{{attributes}}}\n"
        + (f"aiex.dma_start_task(%{name})\n" if start else "")
    )


def evaluated(module):
    """The commands of the module's first sequence, and the warnings."""
    sequence = next(op for op in walk(module) if isinstance(op, RuntimeSequenceOp))
    with collect_warnings() as warnings:
        return Evaluator(module).evaluate(sequence), warnings


def commands(text):
    return evaluated(read(text))[0]


def warnings(text):
    return evaluated(read(text))[1]


def only(kind, stream):
    return [command for command in stream if isinstance(command, kind)]


def written_ids(stream):
    return [(write.address - DESCRIPTORS) // 32 for write in only(BlockWrite, stream)]


def visited(sizes, strides, start=0):
    """The elements that nested loops visit, outermost loop first."""
    return [start + sum(map(int.__mul__, steps, strides)) for steps in product(*map(range, sizes))]


def _run_words(descriptor, start):
    for count in range(descriptor.buffer_length):
        rest, inner = divmod(count, descriptor.d0_wrap) if descriptor.d0_wrap else (0, count)
        outer, middle = divmod(rest, descriptor.d1_wrap) if descriptor.d1_wrap else (0, rest)
        yield start + inner * descriptor.d0_stepsize + middle * descriptor.d1_stepsize + outer * descriptor.d2_stepsize


def shim_words(stream):
    """The host words that tile (0, 0) moves if each task runs when pushed, as (argument, word); and the tokens."""
    descriptors, places, runs, words, tokens = {}, {}, defaultdict(int), [], 0
    for command in stream:
        if isinstance(command, BlockWrite):
            number = (command.address - DESCRIPTORS) // 32
            descriptors[number], runs[number] = decode_descriptor(TileKind.ShimNOCTile, command.data), 0
        elif isinstance(command, AddressPatch):
            places[(command.address - DESCRIPTORS) // 32] = command.argument, command.offset // 4
        elif isinstance(command, Write | MaskWrite) and command.address in (UP_QUEUE, DOWN_QUEUE):
            tokens += command.value >> 31
            for _ in range((command.value >> 16 & 0xFF) + 1):
                number = command.value & 0xF
                while number is not None:
                    descriptor, (argument, start) = descriptors[number], places[number]
                    start += runs[number] % descriptor.iteration_wrap * descriptor.iteration_stepsize
                    words += [(argument, word) for word in _run_words(descriptor, start)]
                    runs[number] += 1
                    number = descriptor.next_bd if descriptor.use_next_bd else None
    return words, tokens
