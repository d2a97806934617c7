"""Warnings about runtime sequences that compile, but that would hang or lose data on the NPU."""
