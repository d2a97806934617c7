"""From a design as written to a physical one: placement, FIFOs, allocation, trace and routing."""
