// C (128 x 128, i32) = A (128 x 64, i16) times B (64 x 128, i16), on two cores of one column.
//
// A goes to both cores, a band of 32 rows at a time. B passes once for each band, in strips of 32 columns that the
// memory tile deals out to the cores in turn. It also joins their 32 x 32 blocks of C on the way back.

!A = memref<32x64xi16>
!B = memref<64x32xi16>
!C = memref<32x32xi32>

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  %memory = aie.tile(0, 1)
  %core0 = aie.tile(0, 2)
  %core1 = aie.tile(0, 3)

  aie.objectfifo @a(%shim, {%core0, %core1}, 2 : i32) : !aie.objectfifo<!A>

  aie.objectfifo @b(%shim, {%memory}, 2 : i32) : !aie.objectfifo<memref<2x64x32xi16>>
  aie.objectfifo @b0(%memory, {%core0}, 2 : i32) : !aie.objectfifo<!B>
  aie.objectfifo @b1(%memory, {%core1}, 2 : i32) : !aie.objectfifo<!B>
  aie.objectfifo.link [@b] -> [@b0, @b1]([] [0, 2048])

  aie.objectfifo @c0(%core0, {%memory}, 2 : i32) : !aie.objectfifo<!C>
  aie.objectfifo @c1(%core1, {%memory}, 2 : i32) : !aie.objectfifo<!C>
  aie.objectfifo @c(%memory, {%shim}, 2 : i32) : !aie.objectfifo<memref<2x32x32xi32>>
  aie.objectfifo.link [@c0, @c1] -> [@c]([0, 1024] [])

  func.func @multiply(%a: !A, %b: !B, %c: !C) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c32 = arith.constant 32 : index
    %c64 = arith.constant 64 : index
    %zero = arith.constant 0 : i32
    scf.for %i = %c0 to %c32 step %c1 {
      scf.for %j = %c0 to %c32 step %c1 {
        %sum = scf.for %k = %c0 to %c64 step %c1 iter_args(%partial = %zero) -> i32 {
          %x = memref.load %a[%i, %k] : !A
          %y = memref.load %b[%k, %j] : !B
          %wide_x = arith.extsi %x : i16 to i32
          %wide_y = arith.extsi %y : i16 to i32
          %product = arith.muli %wide_x, %wide_y : i32
          %next = arith.addi %partial, %product : i32
          scf.yield %next : i32
        }
        memref.store %sum, %c[%i, %j] : !C
      }
    }
    return
  }

  aie.core(%core0) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    scf.for %band = %c0 to %c4 step %c1 {
      %a_view = aie.objectfifo.acquire @a(Consume, 1) : !aie.objectfifosubview<!A>
      %a = aie.objectfifo.subview.access %a_view[0] : !aie.objectfifosubview<!A> -> !A
      scf.for %half = %c0 to %c2 step %c1 {
        %b_view = aie.objectfifo.acquire @b0(Consume, 1) : !aie.objectfifosubview<!B>
        %b = aie.objectfifo.subview.access %b_view[0] : !aie.objectfifosubview<!B> -> !B
        %c_view = aie.objectfifo.acquire @c0(Produce, 1) : !aie.objectfifosubview<!C>
        %c = aie.objectfifo.subview.access %c_view[0] : !aie.objectfifosubview<!C> -> !C
        func.call @multiply(%a, %b, %c) : (!A, !B, !C) -> ()
        aie.objectfifo.release @b0(Consume, 1)
        aie.objectfifo.release @c0(Produce, 1)
      }
      aie.objectfifo.release @a(Consume, 1)
    }
    aie.end
  }

  aie.core(%core1) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    scf.for %band = %c0 to %c4 step %c1 {
      %a_view = aie.objectfifo.acquire @a(Consume, 1) : !aie.objectfifosubview<!A>
      %a = aie.objectfifo.subview.access %a_view[0] : !aie.objectfifosubview<!A> -> !A
      scf.for %half = %c0 to %c2 step %c1 {
        %b_view = aie.objectfifo.acquire @b1(Consume, 1) : !aie.objectfifosubview<!B>
        %b = aie.objectfifo.subview.access %b_view[0] : !aie.objectfifosubview<!B> -> !B
        %c_view = aie.objectfifo.acquire @c1(Produce, 1) : !aie.objectfifosubview<!C>
        %c = aie.objectfifo.subview.access %c_view[0] : !aie.objectfifosubview<!C> -> !C
        func.call @multiply(%a, %b, %c) : (!A, !B, !C) -> ()
        aie.objectfifo.release @b1(Consume, 1)
        aie.objectfifo.release @c1(Produce, 1)
      }
      aie.objectfifo.release @a(Consume, 1)
    }
    aie.end
  }

  aie.runtime_sequence(%a: memref<128x64xi16>, %b: memref<64x128xi16>, %c: memref<128x128xi32>) {
    aiex.npu.dma_memcpy_nd(%c[0, 0, 0, 0][4, 4, 32, 32][4096, 32, 128, 1]) {id = 0 : i64, metadata = @c} : memref<128x128xi32>
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 1, 8192][0, 0, 0, 1]) {id = 1 : i64, metadata = @a} : memref<128x64xi16>
    aiex.npu.dma_memcpy_nd(%b[0, 0, 0, 0][4, 4, 64, 32][0, 32, 128, 1]) {id = 2 : i64, metadata = @b} : memref<64x128xi16>
    aiex.npu.dma_wait {symbol = @c}
  }
}
