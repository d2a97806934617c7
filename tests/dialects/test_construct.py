"""The quick builders make what xDSL's own do."""

from support import read
from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import Block, Region

from aiekit.dialects import construct
from aiekit.dialects.base import int_attr


def constant(value):
    return construct.create(arith.ConstantOp, result_types=[i32], properties={"value": int_attr(value)})


def test_a_created_op_has_its_defaults_and_uses():
    one = constant(1).results[0]
    quick = construct.create(arith.AddiOp, operands=[one, one], result_types=[i32])
    assert quick.is_structurally_equivalent(arith.AddiOp.create(operands=[one, one], result_types=[i32]))
    assert sorted(use.index for use in one.uses if use.operation is quick) == [0, 1]


def test_ops_and_blocks_are_linked_both_ways():
    ops, block = [constant(value) for value in range(4)], construct.empty_block()
    construct.insert(ops[3:], block)
    construct.insert_before(ops[:1], ops[3])
    construct.insert_before(ops[1:3], ops[3])
    assert list(block.ops) == ops == list(reversed(block.ops))[::-1]
    region, others = Region(block), [Block(), Block()]
    for other in others:
        construct.insert_blocks([other], block)
    assert list(region.blocks) == [*others, block] == list(reversed(region.blocks))[::-1]


def test_a_clone_uses_its_own_values():
    function = read("""func.func @f(%n : index) -> index {
      %r = scf.for %i = %n to %n step %n iter_args(%s = %n) -> index {
        %t = arith.addi %s, %i : index
        scf.yield %t : index
      }
      return %r : index
    }""").body.block.first_op
    copy = construct.clone(function, {})
    assert copy.is_structurally_equivalent(function)
    assert all(copy.is_ancestor(operand.owner) for op in copy.walk() for operand in op.operands)


def test_a_clone_uses_its_own_blocks_though_they_run_out_of_order():
    function = read("""func.func @f(%n : index) -> index {
      cf.br ^first(%n : index)
    ^second:
      %sum = arith.addi %given, %twice : index
      return %sum : index
    ^first(%given : index):
      %twice = arith.addi %given, %given : index
      cf.br ^second
    }""").body.block.first_op
    copy = construct.clone(function, {})
    assert str(copy).count("arith.addi") == 2
    assert all(copy.is_ancestor(operand.owner) for op in copy.walk() for operand in op.operands)
    assert all(copy.is_ancestor(block) for op in copy.walk() for block in op.successors)
