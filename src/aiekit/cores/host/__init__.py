"""Cores for the simulator: `program` compiles one for this host, and `core` runs it a step at a time."""
