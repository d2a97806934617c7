"""Pieces of small designs, and a way to run one."""

import numpy as np
import pytest

import aiekit

TILES = """
%shim = aie.tile(0, 0)
%memory = aie.tile(0, 1)
%core = aie.tile(0, 2)
%above = aie.tile(0, 3)
"""
CONSTANTS = """
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%forever = arith.constant 4294967295 : index
%one = arith.constant 1 : i32
"""
# Long enough for the simulator to stop and look for a deadlock meanwhile.
LONG_LOOP = "%many = arith.constant 200000000 : index\nscf.for %again = %c0 to %many step %c1 {\n}"


def words(count):
    return f"memref<{count}xi32>"


def device(*parts, name="npu2", symbol="main"):
    return f"aie.device({name}) @{symbol} {{{TILES}" + "\n".join(parts) + "\n}\n"


def fifo(name, source, sinks, size, depth=2, attributes=""):
    ends = ", ".join(f"%{sink}" for sink in sinks.split())
    return f"aie.objectfifo @{name}(%{source}, {{{ends}}}, {depth} : i32) {attributes} : !aie.objectfifo<{words(size)}>"


def acquire(value, name, port, size):
    view = f"!aie.objectfifosubview<{words(size)}>"
    return f"""%{value}_view = aie.objectfifo.acquire @{name}({port}, 1) : {view}
%{value} = aie.objectfifo.subview.access %{value}_view[0] : {view} -> {words(size)}"""


def core(tile, body):
    return f"aie.core(%{tile}) {{{CONSTANTS}{body}\naie.end\n}}"


def worker(tile, source, sink, size, body, rounds="%forever"):
    """A core that runs `body` on each object %x of one FIFO and %y of another."""
    return core(
        tile,
        f"""%size = arith.constant {size} : index
scf.for %round = %c0 to {rounds} step %c1 {{
{acquire("x", source, "Consume", size)}
{acquire("y", sink, "Produce", size)}
{body}
aie.objectfifo.release @{source}(Consume, 1)
aie.objectfifo.release @{sink}(Produce, 1)
}}""",
    )


def add(amount, size):
    """The body of a worker that adds to each word."""
    return f"""%amount = arith.constant {amount} : i32
scf.for %i = %c0 to %size step %c1 {{
%old = memref.load %x[%i] : {words(size)}
%new = arith.addi %old, %amount : i32
memref.store %new, %y[%i] : {words(size)}
}}"""


def engine(tile, *channels, loop=False, attributes=""):
    """A tile's DMA without locks. Each channel is its direction and what its one aie.dma_bd says."""
    lines = [f"aie.{'memtile_dma' if tile == 'memory' else 'mem'}(%{tile}) {{"]
    for n, (direction, descriptor) in enumerate(channels):
        following = f"bd{n}" if loop else f"after{len(channels) - 1}"
        lines += [f"aie.dma_start({direction}, 0, ^bd{n}, ^after{n}) {attributes}", f"^bd{n}:"]
        lines += [f"aie.dma_bd{descriptor}", f"aie.next_bd ^{following}", f"^after{n}:"]
    return "\n".join([*lines, "aie.end", "}"])


def task(value, channel, buffer, size, length=None, offset=0, shape="", token=False, more=""):
    """Configure and start a task. `channel` is a FIFO's name, or a tile, direction and number in parentheses."""
    head = f"aiex.dma_configure_task{channel}" if "(" in channel else f"aiex.dma_configure_task_for @{channel}"
    attributes = ", ".join(filter(None, ["issue_token = true" * token, more]))
    return f"""%{value} = {head} {{
aie.dma_bd(%{buffer} : {words(size)} offset = {offset} len = {length or size} {shape})
aie.end
}} {{{attributes}}}
aiex.dma_start_task(%{value})"""


def sequence(size, *body, arguments="in out"):
    declared = ", ".join(f"%{name}: {words(size)}" for name in arguments.split())
    return f"aie.runtime_sequence({declared}) {{\n" + "\n".join(body) + "\n}"


def send_and_receive(size, sent=None, received=None):
    """A sequence that sends %in up @up, and awaits %out from @down."""
    receive = task("receive", "down", "out", size, received, token=True)
    return sequence(size, receive, task("send", "up", "in", size, sent), "aiex.dma_await_task(%receive)")


def adder(size=16, amount=1, body=None):
    ends = fifo("up", "shim", "core", size), fifo("down", "core", "shim", size)
    return "\n".join([*ends, worker("core", "up", "down", size, body or add(amount, size))])


def loopback(size):
    ends = fifo("up", "shim", "memory", size), fifo("down", "memory", "shim", size)
    return "\n".join([*ends, "aie.objectfifo.link [@up] -> [@down]([] [])"])


def counting(size):
    return np.arange(1, size + 1, dtype=np.int32)


def build(text, **options):
    """Without the compiler's own warnings, which foresee some of the faults that these tests want to see run."""
    with aiekit.collect_warnings():
        return aiekit.compile(text, **options)


def run(text, *arrays, **options):
    return aiekit.simulate(build(text), *arrays, **options)


def failure(text, *arrays, **options):
    with aiekit.collect_warnings(), pytest.raises(aiekit.SimulationError) as caught:
        run(text, *arrays, **options)
    return caught.value
