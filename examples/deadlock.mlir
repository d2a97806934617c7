// A design that compiles and then hangs. See why with: aiekit sim examples/deadlock.mlir
//
// The first core sends three blocks down @data, and only then their checksum down @side. The second core wants the
// checksum before it takes any block. @data holds only two, so neither can go on. With a depth of 3 it runs.

!Block = memref<64xi32>
!Sum = memref<1xi32>

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  %first = aie.tile(0, 2)
  %second = aie.tile(0, 3)

  aie.objectfifo @data(%first, {%second}, 2 : i32) : !aie.objectfifo<!Block>
  aie.objectfifo @side(%first, {%second}, 1 : i32) : !aie.objectfifo<!Sum>
  aie.objectfifo @out(%second, {%shim}, 2 : i32) : !aie.objectfifo<!Block>

  aie.core(%first) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %seven = arith.constant 7 : i32
    %total = arith.constant 21 : i32
    scf.for %n = %c0 to %c3 step %c1 {
      %view = aie.objectfifo.acquire @data(Produce, 1) : !aie.objectfifosubview<!Block>
      %block = aie.objectfifo.subview.access %view[0] : !aie.objectfifosubview<!Block> -> !Block
      memref.store %seven, %block[%c0] : !Block
      aie.objectfifo.release @data(Produce, 1)
    }
    %sum_view = aie.objectfifo.acquire @side(Produce, 1) : !aie.objectfifosubview<!Sum>
    %sum = aie.objectfifo.subview.access %sum_view[0] : !aie.objectfifosubview<!Sum> -> !Sum
    memref.store %total, %sum[%c0] : !Sum
    aie.objectfifo.release @side(Produce, 1)
    aie.end
  }

  aie.core(%second) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %sum_view = aie.objectfifo.acquire @side(Consume, 1) : !aie.objectfifosubview<!Sum>
    %sum = aie.objectfifo.subview.access %sum_view[0] : !aie.objectfifosubview<!Sum> -> !Sum
    %total = memref.load %sum[%c0] : !Sum
    scf.for %n = %c0 to %c3 step %c1 {
      %in_view = aie.objectfifo.acquire @data(Consume, 1) : !aie.objectfifosubview<!Block>
      %in = aie.objectfifo.subview.access %in_view[0] : !aie.objectfifosubview<!Block> -> !Block
      %out_view = aie.objectfifo.acquire @out(Produce, 1) : !aie.objectfifosubview<!Block>
      %out = aie.objectfifo.subview.access %out_view[0] : !aie.objectfifosubview<!Block> -> !Block
      memref.copy %in, %out : !Block to !Block
      memref.store %total, %out[%c1] : !Block
      aie.objectfifo.release @data(Consume, 1)
      aie.objectfifo.release @out(Produce, 1)
    }
    aie.objectfifo.release @side(Consume, 1)
    aie.end
  }

  aie.runtime_sequence(%result: memref<192xi32>) {
    aiex.npu.dma_memcpy_nd(%result[0, 0, 0, 0][1, 1, 1, 192][0, 0, 0, 1]) {id = 0 : i64, metadata = @out} : memref<192xi32>
    aiex.npu.dma_wait {symbol = @out}
  }
}
