"""A compiler and simulator for AMD AI Engine NPUs."""
