from support import device_text, opt, read

from aiekit.dialects.printer import print_module

BRANCHES = """func.func @f(%flag: i1) {
  %one = arith.constant 1 : i32
  %again = arith.constant 1 : i32
  %sum:2 = arith.addui_extended %one, %again : i32, i1
  cf.cond_br %sum#1, ^left, ^join(%one : i32)
^left:
  cf.br ^join(%sum#0 : i32)
^join(%x: i32):
  func.call @f(%flag) : (i1) -> ()
  func.return
}"""


def test_values_and_blocks_are_named_as_in_mlir():
    assert opt(BRANCHES).splitlines()[1:-1] == [
        "  func.func @f(%arg0: i1) {",
        "    %c1_i32 = arith.constant 1 : i32",
        "    %c1_i32_0 = arith.constant 1 : i32",
        "    %0:2 = arith.addui_extended %c1_i32, %c1_i32_0 : i32, i1",
        "    cf.cond_br %0#1, ^bb1, ^bb2(%c1_i32 : i32)",
        "  ^bb1:  // pred: ^bb0",
        "    cf.br ^bb2(%0#0 : i32)",
        "  ^bb2(%1: i32):  // 2 preds: ^bb0, ^bb1",
        "    call @f(%arg0) : (i1) -> ()",
        "    return",
        "  }",
    ]


def test_generic_form_reads_back():
    text = device_text('%t = aie.tile(0, 2)\n%b = aie.buffer(%t) {sym_name = "b"} : memref<4xi32>\n' + BRANCHES)
    generic = print_module(read(text), generic=True)
    assert '"aie.tile"() <{col = 0 : i32, row = 2 : i32}> : () -> index' in generic
    assert opt(generic) == opt(text)


def test_dense_data_is_a_splat_a_list_or_hex():
    def printed(shape, data):
        return opt(f"memref.global @g : memref<{shape}> = dense<{data}>").partition(" = ")[2].splitlines()[0]

    assert printed("3xi32", [7, 7, 7]) == "dense<7>"
    assert printed("2x2xi8", [[1, 255], [3, 4]]) == "dense<[[1, -1], [3, 4]]>"
    assert printed("2xf32", [1, 2.5]) == "dense<[1.000000e+00, 2.500000e+00]>"
    assert printed("101xi8", list(range(101))) == f'dense<"0x{bytes(range(101)).hex().upper()}">'


def test_locations_keep_what_the_input_gave_them():
    text = device_text("\n%t = aie.tile(0, 2) loc(#named)\n%u = aie.tile(0, 3)")
    text += '#place = loc("design.py":7:3)\n#named = loc("worker"(#place))\n'
    printed = print_module(read(text), locations=True)
    assert "aie.tile(0, 2) loc(#loc1)" in printed
    assert '#loc = loc("design.py":7:3)\n#loc1 = loc("worker"(#loc))\n#loc2 = loc("test.mlir":3:1)\n' in printed
    assert print_module(read(printed), locations=True) == printed
    assert 'aie.tile(0, 2) loc("worker"("design.py":7:3))' in print_module(read(text), locations=True, aliases=False)
