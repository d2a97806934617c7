"""What a core does with its stream ports, cascade and events."""

from typing import TYPE_CHECKING

from xdsl.dialects.builtin import IntegerType, f32, i32, i128
from xdsl.irdl import operand_def, prop_def, result_def

from aiekit.dialects.aie.memory import type_bits
from aiekit.dialects.base import AieOp, I32Attr, define_op, error_at

if TYPE_CHECKING:
    from xdsl.ir import Attribute

    from aiekit.dialects.scope import Scope


def _check_stream_type(op: AieOp, type_: Attribute) -> None:
    if type_ not in (f32, i32, i128):
        raise error_at(op, f"a stream carries i32, f32 or i128, not {type_}")


def _check_cascade_type(op: AieOp, type_: Attribute, scope: Scope) -> None:
    width = scope.hardware.cascade_bits
    if (bits := type_bits(type_, op)) != width:
        raise error_at(op, f"the cascade of {scope.hardware.name} is {width} bits wide, but {type_} has {bits}")


@define_op(
    "aie.get_stream", "`(` $channel `:` type($channel) `)` attr-dict `:` type($stream_value)", parents=("aie.core",)
)
class GetStreamOp(AieOp):
    channel = operand_def(IntegerType)
    stream_value = result_def()

    def check(self, scope: Scope) -> None:
        _check_stream_type(self, self.stream_value.type)


@define_op(
    "aie.put_stream",
    "`(` $channel `:` type($channel) `,` $stream_value `:` type($stream_value) `)` attr-dict",
    parents=("aie.core",),
)
class PutStreamOp(AieOp):
    channel = operand_def(IntegerType)
    stream_value = operand_def()

    def check(self, scope: Scope) -> None:
        _check_stream_type(self, self.stream_value.type)


@define_op("aie.get_cascade", "`(` `)` attr-dict `:` type($cascade_value)")
class GetCascadeOp(AieOp):
    cascade_value = result_def()

    def check(self, scope: Scope) -> None:
        _check_cascade_type(self, self.cascade_value.type, scope)


@define_op("aie.put_cascade", "`(` $cascade_value `:` type($cascade_value) `)` attr-dict")
class PutCascadeOp(AieOp):
    cascade_value = operand_def()

    def check(self, scope: Scope) -> None:
        _check_cascade_type(self, self.cascade_value.type, scope)


@define_op("aie.event", "`(` $val `)` attr-dict")
class EventOp(AieOp):
    val = prop_def(I32Attr)

    def check(self, scope: Scope) -> None:
        if self.integer("val") not in (0, 1):
            raise error_at(self, f"a core has the events 0 and 1, not {self.integer('val')}")


@define_op("aie.debug", "`(` $arg `:` type($arg) `)` attr-dict")
class DebugOp(AieOp):
    arg = operand_def()
