"""Core programs: standard lowering, LLVM IR, linker scripts and Peano."""
