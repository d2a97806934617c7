"""The passes and translations that MLIR-AIE's users know by name."""
