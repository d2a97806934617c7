"""Prints the median time of compiling a design again in a running process, as a JIT compiler does."""

import statistics
import sys
import timeit
from pathlib import Path

import aiekit

CALLS = 50

if __name__ == "__main__":
    design, result = map(Path, sys.argv[1:])
    text = design.read_text()
    result.write_bytes(aiekit.compile(text).insts())
    calls = timeit.repeat(lambda: aiekit.compile(text).insts(), setup="import gc; gc.enable()", repeat=CALLS, number=1)
    print(statistics.median(calls))
