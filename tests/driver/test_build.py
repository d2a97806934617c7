import gc

import pytest
from support import error_of, line_with
from support.designs import adder, two_layers
from support.sequences import copy, design

import aiekit


def test_a_path_and_text_give_the_same_outputs(tmp_path):
    path = tmp_path / "design.mlir"
    path.write_text(adder())
    as_saved_on_windows = "\ufeff" + adder().replace("\n", "\r\n")
    assert len({aiekit.compile(design).insts() for design in (path, str(path), adder(), as_saved_on_windows)}) == 1
    assert gc.isenabled()


def test_outputs_do_not_depend_on_the_order_of_asking():
    names = [
        "with_addresses",
        "insts",
        "physical",
        "configuration",
        "ctrlpkt",
        "cdo",
        "cert",
        "cert_elf",
        "transaction_mlir",
    ]
    with aiekit.collect_warnings():
        forward, backward = aiekit.compile(adder()), aiekit.compile(adder())
        assert {name: getattr(forward, name)() for name in names} == {
            name: getattr(backward, name)() for name in names[::-1]
        }


def test_a_routed_design_compiles_to_the_same_bytes():
    with aiekit.collect_warnings():
        build = aiekit.compile(adder())
        for text in (build.with_addresses(), build.physical()):
            again = aiekit.compile(text)
            assert (again.insts(), again.configuration()) == (build.insts(), build.configuration())


def test_devices_and_sequences_are_chosen_by_name():
    build = aiekit.compile(two_layers())
    assert (build.devices, build.sequences(), build.sequences("first")) == (
        ["main", "first", "second"],
        ["model"],
        ["run"],
    )
    assert build.insts("first", "run") == aiekit.compile(adder()).insts() != build.insts()
    assert "several devices" in error_of(aiekit.compile(adder("a") + adder("b")).insts).message


def test_bad_input_raises_one_located_exception():
    text = adder().replace("@down(Produce, 1) :", "@sideways(Produce, 1) :")
    assert error_of(aiekit.compile, text).location.line == line_with(text, "@sideways")
    assert "cannot read" in error_of(aiekit.compile, "no such file.mlir").message
    assert "no aie.device" in error_of(aiekit.compile, "// nothing\n").message
    with pytest.raises(TypeError, match="no option 'colour'"):
        aiekit.compile(text, colour=True)


def test_a_design_whose_transfer_only_compile_can_split_is_printed_too():
    build = aiekit.compile(design(copy(sizes=(100, 1, 1, 16))))
    assert "[100, 1, 1, 16]" in build.with_addresses()
    assert "[100, 1, 1, 16]" in build.physical()
    faulty = design("aiex.npu.dma_wait {symbol = @nowhere}")
    assert error_of(aiekit.compile(faulty).physical).location.line == line_with(faulty, "@nowhere")
