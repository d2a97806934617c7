// The softmax of each of 16 rows of 256 bf16 values. The core only calls an external kernel: on an NPU that is C++ in
// softmax.o, and in the simulator it is the Python function of the same name in softmax.py.

!Row = memref<256xbf16>

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  %core = aie.tile(0, 2)

  aie.objectfifo @scores(%shim, {%core}, 2 : i32) : !aie.objectfifo<!Row>
  aie.objectfifo @weights(%core, {%shim}, 2 : i32) : !aie.objectfifo<!Row>

  func.func private @softmax(!Row, !Row, f32) attributes {link_with = "softmax.o"}

  aie.core(%core) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c16 = arith.constant 16 : index
    %temperature = arith.constant 2.0 : f32
    scf.for %row = %c0 to %c16 step %c1 {
      %in_view = aie.objectfifo.acquire @scores(Consume, 1) : !aie.objectfifosubview<!Row>
      %in = aie.objectfifo.subview.access %in_view[0] : !aie.objectfifosubview<!Row> -> !Row
      %out_view = aie.objectfifo.acquire @weights(Produce, 1) : !aie.objectfifosubview<!Row>
      %out = aie.objectfifo.subview.access %out_view[0] : !aie.objectfifosubview<!Row> -> !Row
      func.call @softmax(%in, %out, %temperature) : (!Row, !Row, f32) -> ()
      aie.objectfifo.release @scores(Consume, 1)
      aie.objectfifo.release @weights(Produce, 1)
    }
    aie.end
  }

  aie.runtime_sequence(%in: memref<16x256xbf16>, %out: memref<16x256xbf16>) {
    aiex.npu.dma_memcpy_nd(%out[0, 0, 0, 0][1, 1, 1, 4096][0, 0, 0, 1]) {id = 0 : i64, metadata = @weights} : memref<16x256xbf16>
    aiex.npu.dma_memcpy_nd(%in[0, 0, 0, 0][1, 1, 1, 4096][0, 0, 0, 1]) {id = 1 : i64, metadata = @scores} : memref<16x256xbf16>
    aiex.npu.dma_wait {symbol = @weights}
  }
}
