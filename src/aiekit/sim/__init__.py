"""The array at register level, and the ways to feed it.

Nothing here sees what the compiler meant to do: `controller` and `firmware` run decoded bytes against the registers
of `tiles`, and DMA channels, cores and switches act on what those registers hold. The design is consulted only for
the cores' programs, and for the names and source lines that `hangs` explains things in.
"""
