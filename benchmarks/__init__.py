"""Times aiekit on generated designs, beside MLIR-AIE's tools where they are at hand. Run `python -m benchmarks -h`."""
