"""The aie and aiex dialects on xDSL, and reading, verifying and printing MLIR."""
