"""The ELF files that XRT loads control code from: the container, and the ways to fill and read it."""
