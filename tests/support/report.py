"""Designs for the report's tests, and the data of a page."""

import json
import re
from pathlib import Path

import aiekit

EXAMPLES = Path(__file__).parents[2] / "examples"
HOSTILE = "</script><img src=x onerror=alert(1)><!--{{7*7}}&amp;"


def page_of(design, *, simulate=False, options=None, **choices):
    with aiekit.collect_warnings():
        build = aiekit.compile(design, **{"compile": False} | (options or {}))
        try:
            run = aiekit.simulate(build) if simulate else None
        except aiekit.SimulationError as error:
            run = error
        return aiekit.html_report(build, run, **choices)


def data_in(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.DOTALL)[1])


def data_of(design, **keywords):
    return data_in(page_of(design, **keywords))


def whole_array():
    """64 FIFOs on 8 columns: broadcasts along the rows and up the columns, and a stream down from every core."""
    lines = [f"%t{col}{row} = aie.tile({col}, {row})" for col in range(8) for row in range(6)]

    def fifo(name, source, *dests):
        ends = f"%t{source}, {{{', '.join(f'%t{dest}' for dest in dests)}}}"
        lines.append(f"aie.objectfifo @{name}({ends}, 2 : i32) : !aie.objectfifo<memref<256xi32>>")

    for row in range(2, 6):
        fifo(f"feed{row}", f"{2 * row - 4}0", f"{2 * row - 4}1")
        fifo(f"row{row}", f"{2 * row - 4}1", *(f"{col}{row}" for col in range(8)))
    for col in range(8):
        fifo(f"in{col}", f"{col}0", f"{col}1")
        fifo(f"column{col}", f"{col}1", *(f"{col}{row}" for row in range(2, 6)))
        fifo(f"out{col}", f"{col}1", f"{col}0")
        for row in range(2, 6):
            fifo(f"result{col}_{row}", f"{col}{row}", f"{col}1")
    return "aie.device(npu2) @grid {\n" + "\n".join(lines) + "\n}\n"


def writes(count, name="run"):
    """A sequence of that many writes to a lock of tile (0, 2), all from one line."""
    return f"""aie.runtime_sequence @{name}() {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = arith.constant {count} : index
  scf.for %n = %c0 to %count step %c1 {{
    aiex.npu.write32 {{address = 0x21f000 : ui32, value = 3 : ui32}}
  }}
}}"""
