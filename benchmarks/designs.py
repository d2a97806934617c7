"""The designs that are timed. Each generator gives MLIR a piece at a time, so that this process stays small.

They are written as IRON writes them: objectFIFOs, cores that loop for ever, and a runtime sequence of DMA tasks.
"""

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

COLUMNS, CORE_ROWS = 8, range(2, 6)
SIDE = 32  # of the square blocks that a core multiplies
CHUNK = 128  # the words that a filter core takes at a time

Text = Iterator[str]
Loops = Sequence[tuple[int, int]]  # the size and stride of four loops, outermost first


def _tiles(columns: int, rows: int) -> Text:
    for col in range(columns):
        yield from (f"%t{col}_{row} = aie.tile({col}, {row})" for row in range(rows))


def _fifo(name: str, producer: tuple[int, int], consumers: Sequence[tuple[int, int]], memref: str) -> str:
    source, *sinks = (f"%t{col}_{row}" for col, row in (producer, *consumers))
    return f"aie.objectfifo @{name}({source}, {{{', '.join(sinks)}}}, 2 : i32) : !aie.objectfifo<{memref}>"


def _relay(name: str, col: int, consumers: Sequence[tuple[int, int]], memref: str) -> Text:
    """From the host's @NAME_host, by way of the column's memory tile, to @NAME."""
    yield _fifo(f"{name}_host", (col, 0), [(col, 1)], memref)
    yield _fifo(name, (col, 1), consumers, memref)
    yield f"aie.objectfifo.link [@{name}_host] -> [@{name}]([] [])"


def _tables(columns: int, kib: int) -> Text:
    """A table of so many KiB, if any, for each column's memory tile."""
    for col in range(columns if kib else 0):
        buffer = f'%table{col} = aie.buffer(%t{col}_1) {{sym_name = "table{col}"}}'
        yield f'{buffer} : memref<{kib * 256}xi32> = dense<"0x{Random(col).randbytes(kib * 1024).hex()}">'


def _holding(value: str, fifo: str, port: str, memref: str, *body: str) -> str:
    view = f"!aie.objectfifosubview<{memref}>"
    return "\n".join(
        [
            f"%{value}_held = aie.objectfifo.acquire @{fifo}({port}, 1) : {view}",
            f"%{value} = aie.objectfifo.subview.access %{value}_held[0] : {view} -> {memref}",
            *body,
            f"aie.objectfifo.release @{fifo}({port}, 1)",
        ]
    )


def _loop(counters: str, bound: str, *body: str) -> str:
    """A nest with a loop for each letter of `counters`."""
    heads = [f"scf.for %{counter} = %first to %{bound} step %next {{" for counter in counters]
    return "\n".join([*heads, *body, *"}" * len(counters)])


def _core(col: int, row: int, bounds: dict[str, int], body: str) -> Text:
    yield f"%core{col}_{row} = aie.core(%t{col}_{row}) {{"
    for name, value in {"first": 0, "next": 1, "ever": 2**32 - 1, **bounds}.items():
        yield f"%{name} = arith.constant {value} : index"
    yield from (_loop("r", "ever", body), "aie.end", "}")


def _transfer(name: str, fifo: str, buffer: str, offset: int, loops: Loops, *, awaited: bool = False) -> str:
    sizes, strides = map(list, zip(*loops))
    settings = ["issue_token = true"] * awaited + [f"repeat_count = {sizes[0] - 1} : i32"] * (sizes[0] > 1)
    return f"""%{name} = aiex.dma_configure_task_for @{fifo} {{
aie.dma_bd({buffer} offset = {offset} len = {sizes[1] * sizes[2] * sizes[3]} sizes = {sizes} strides = {strides})
aie.end
}} {{{", ".join(settings)}}}
aiex.dma_start_task(%{name})""".replace("} {}", "}")


def filters(rounds: int, columns: int = COLUMNS, table_kib: int = 0) -> Text:
    """A core in each column squares what passes through it. A round takes two tasks a column."""
    chunk, host, random = f"memref<{CHUNK}xi32>", f"memref<{1 << 20}xi32>", Random(0)
    square = (
        f"%v = memref.load %x[%i] : {chunk}",
        "%w = arith.muli %v, %v : i32",
        f"memref.store %w, %y[%i] : {chunk}",
    )
    yield "aie.device(npu2) {"
    yield from _tiles(columns, 3)
    yield from _tables(columns, table_kib)
    for col in range(columns):
        yield _fifo(f"raw{col}", (col, 0), [(col, 2)], chunk)
        yield _fifo(f"done{col}", (col, 2), [(col, 0)], chunk)
        work = _holding("y", f"done{col}", "Produce", chunk, _loop("i", "chunk", *square))
        yield from _core(col, 2, {"chunk": CHUNK}, _holding("x", f"raw{col}", "Consume", chunk, work))
    yield f"aie.runtime_sequence @run(%raw: {host}, %done: {host}) {{"
    for number in range(rounds):
        for col in range(columns):
            loops = [(1, 0), (1, 0), (random.randint(2, 5), CHUNK * random.randint(2, 6)), (CHUNK, 1)]
            source, target = (CHUNK * random.randrange(8000) for _ in range(2))
            yield _transfer(f"get{number}_{col}", f"done{col}", f"%done : {host}", target, loops, awaited=True)
            yield _transfer(f"put{number}_{col}", f"raw{col}", f"%raw : {host}", source, loops)
        for col in range(columns):
            yield f"aiex.dma_await_task(%get{number}_{col})\naiex.dma_free_task(%put{number}_{col})"
    yield "}\n}"


class Product(NamedTuple):
    """C = A B on all 32 cores, for an A of `height` x `depth` and a B of `depth` x `width`.

    Each row of cores shares blocks of A, and each column shares blocks of B and joins its blocks of C.
    """

    height: int
    depth: int
    width: int

    @property
    def types(self) -> list[str]:
        height, depth, width = self
        return [f"memref<{height * depth}xi16>", f"memref<{depth * width}xi16>", f"memref<{height * width}xi32>"]

    def device(self, name: str = "main") -> Text:
        factor, total = f"memref<{SIDE}x{SIDE}xi16>", f"memref<{SIDE}x{SIDE}xi32>"
        yield f"aie.device(npu2) @{name} {{"
        yield from _tiles(COLUMNS, CORE_ROWS.stop)
        for col, row in enumerate(CORE_ROWS):
            yield from _relay(f"left{row}", 2 * col, [(each, row) for each in range(COLUMNS)], factor)
        for col in range(COLUMNS):
            yield from _relay(f"right{col}", col, [(col, row) for row in CORE_ROWS], factor)
            yield from (_fifo(f"sum{col}_{row}", (col, row), [(col, 1)], total) for row in CORE_ROWS)
            yield _fifo(f"sums{col}", (col, 1), [(col, 0)], f"memref<{len(CORE_ROWS) * SIDE}x{SIDE}xi32>")
            parts = ", ".join(f"@sum{col}_{row}" for row in CORE_ROWS)
            yield f"aie.objectfifo.link [{parts}] -> [@sums{col}]({[n * SIDE**2 for n in range(len(CORE_ROWS))]} [])"
        for col in range(COLUMNS):
            for row in CORE_ROWS:
                bounds = {"side": SIDE, "blocks": self.depth // SIDE}
                yield from _core(col, row, bounds, _block_product(col, row, factor, total))
        yield from self._sequence()
        yield "}"

    def _sequence(self) -> Text:
        height, depth, width = self
        a, b, c = (f"%{name} : {memref}" for name, memref in zip("abc", self.types))
        band, span = len(CORE_ROWS) * SIDE, COLUMNS * SIDE
        passes, blocks = width // span, depth // SIDE
        yield f"aie.runtime_sequence @multiply({a}, {b}, {c}) {{"
        for top in range(0, height, band):
            for n, row in enumerate(CORE_ROWS):
                loops = [(passes, 0), (blocks, SIDE), (SIDE, depth), (SIDE, 1)]
                yield _transfer(f"a{top}_{row}", f"left{row}_host", a, (top + n * SIDE) * depth, loops)
            for col in range(COLUMNS):
                loops = [(passes, span), (blocks, SIDE * width), (SIDE, width), (SIDE, 1)]
                yield _transfer(f"b{top}_{col}", f"right{col}_host", b, col * SIDE, loops)
                loops = [(1, 0), (passes, span), (band, width), (SIDE, 1)]
                yield _transfer(f"c{top}_{col}", f"sums{col}", c, top * width + col * SIDE, loops, awaited=True)
            yield from (f"aiex.dma_await_task(%c{top}_{col})" for col in range(COLUMNS))
            yield from (f"aiex.dma_free_task(%a{top}_{row})" for row in CORE_ROWS)
            yield from (f"aiex.dma_free_task(%b{top}_{col})" for col in range(COLUMNS))
        yield "}"


def _block_product(col: int, row: int, factor: str, total: str) -> str:
    clear = _loop("ij", "side", f"memref.store %zero, %s[%i, %j] : {total}")
    add = _loop(
        "ikj",
        "side",
        f"%a = memref.load %l[%i, %k] : {factor}",
        "%wide_a = arith.extsi %a : i16 to i32",
        f"%b = memref.load %m[%k, %j] : {factor}",
        "%wide_b = arith.extsi %b : i16 to i32",
        "%term = arith.muli %wide_a, %wide_b : i32",
        f"%old = memref.load %s[%i, %j] : {total}",
        "%new = arith.addi %old, %term : i32",
        f"memref.store %new, %s[%i, %j] : {total}",
    )
    step = _holding("l", f"left{row}", "Consume", factor, _holding("m", f"right{col}", "Consume", factor, add))
    zero = "%zero = arith.constant 0 : i32"
    return _holding("s", f"sum{col}_{row}", "Produce", total, zero, clear, _loop("n", "blocks", step))


def network(layers: int) -> Text:
    """Each layer reconfigures the array as one of four products, and runs it on that product's own arguments."""
    products = [Product(256, 256 * n, 512) for n in (1, 2, 3, 4)]
    names = [[f"%{letter}{n}" for letter in "abc"] for n in range(len(products))]
    typed = (f"{name}: {memref}" for own, product in zip(names, products) for name, memref in zip(own, product.types))
    yield f"aie.device(npu2) @main {{\naie.runtime_sequence @infer({', '.join(typed)}) {{"
    for layer in range(layers):
        n = layer % len(products)
        yield f"aiex.configure @product{n} {{"
        yield f"aiex.run @multiply({', '.join(names[n])}) : ({', '.join(products[n].types)})\n}}"
    yield "}\n}"
    for n, product in enumerate(products):
        yield from product.device(f"product{n}")


def relays(table_kib: int) -> Text:
    """Each memory tile passes a stream on. With no core, this can be packaged without Peano."""
    chunk = f"memref<{CHUNK}xi32>"
    whole = [(1, 0), (1, 0), (1, 0), (CHUNK, 1)]
    yield "aie.device(npu2) {"
    yield from _tiles(COLUMNS, 2)
    yield from _tables(COLUMNS, table_kib)
    for col in range(COLUMNS):
        yield from _relay(f"pass{col}", col, [(col, 0)], chunk)
    yield f"aie.runtime_sequence @run(%in: {chunk}, %out: {chunk}) {{"
    yield _transfer("put", "pass0_host", f"%in : {chunk}", 0, whole)
    yield _transfer("get", "pass0", f"%out : {chunk}", 0, whole, awaited=True)
    yield "aiex.dma_await_task(%get)\n}\n}"
