"""What xDSL's standard dialects lack, or spell differently from MLIR."""
