"""Cores for the device: their LLVM IR, and finding and running Peano, the LLVM for AI Engines."""
