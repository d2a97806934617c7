"""A small whole design, for tests of the driver and the packages."""


def adder(name="main", device="npu2_1col", core_attributes="", arguments=2):
    buffers = ", ".join(f"%arg{n}: memref<16xi32>" for n in range(arguments))
    return f"""aie.device({device}) @{name} {{
  %shim = aie.tile(0, 0)
  %tile = aie.tile(0, 2)
  aie.objectfifo @up(%shim, {{%tile}}, 2 : i32) : !aie.objectfifo<memref<16xi32>>
  aie.objectfifo @down(%tile, {{%shim}}, 2 : i32) : !aie.objectfifo<memref<16xi32>>
  aie.core(%tile) {{
    %x = aie.objectfifo.acquire @up(Consume, 1) : memref<16xi32>
    %y = aie.objectfifo.acquire @down(Produce, 1) : memref<16xi32>
    memref.copy %x, %y : memref<16xi32> to memref<16xi32>
    aie.objectfifo.release @up(Consume, 1)
    aie.objectfifo.release @down(Produce, 1)
    aie.end
  }} {core_attributes}
  aie.runtime_sequence @run({buffers}) {{
    %in = aiex.dma_configure_task_for @up {{
      aie.dma_bd(%arg0 : memref<16xi32> offset = 0 len = 16)
      aie.end
    }}
    %out = aiex.dma_configure_task_for @down {{
      aie.dma_bd(%arg{arguments - 1} : memref<16xi32> offset = 0 len = 16)
      aie.end
    }} {{issue_token = true}}
    aiex.dma_start_task(%in)
    aiex.dma_start_task(%out)
    aiex.dma_await_task(%out)
    aiex.dma_free_task(%in)
  }}
}}
"""


def two_layers():
    """A main device whose sequence loads and runs two others in turn."""
    calls = "\n".join(
        f"aiex.configure @{name} {{ aiex.run @run(%a, %b) : (memref<16xi32>, memref<16xi32>) }}"
        for name in ("first", "second")
    )
    sequence = f"aie.runtime_sequence @model(%a: memref<16xi32>, %b: memref<16xi32>) {{\n{calls}\n}}"
    main = f"aie.device(npu2_1col) {{\n{sequence}\n}}\n"
    return main + adder("first") + adder("second")
