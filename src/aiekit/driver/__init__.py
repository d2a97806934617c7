"""Runs the stages in order, and makes each output when it is asked for."""
