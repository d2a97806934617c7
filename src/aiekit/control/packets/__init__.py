"""Configuration by control packets, which a shim DMA sends through the switches to each tile's controller.

`whole_writes` turns a configuration into packets, `delivery` has a DMA send them, and `outputs` joins the two.
"""
