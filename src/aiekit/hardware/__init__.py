"""Devices, tiles, ports, registers and descriptor layouts, as tables."""
