"""Rules for `math`: an LLVM intrinsic where Peano's LLVM has one, and otherwise the C library, lane by lane."""

import math
from collections.abc import Callable
from functools import partial

from llvmlite import ir
from xdsl.ir import Operation

from aiekit.cores.llvm.arithmetic import compare, is_float
from aiekit.cores.llvm.emitter import Emitter, Rule
from aiekit.cores.llvm.lanes import lane, pack
from aiekit.cores.llvm.values import BIT, F32, Value, integer, lane_count, scalar_type

_SAME_NAME = ("ceil", "floor", "trunc", "round", "roundeven", "copysign", "fma", "sqrt")
_SAME_NAME_IN_LIBM = ("exp", "exp2", "log", "log2", "log10", "sin", "cos")
_INTRINSICS = {"absf": "fabs", "powf": "pow"} | {name: name for name in _SAME_NAME + _SAME_NAME_IN_LIBM}
_LIBRARY = (
    *("tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("cbrt", "erf", "erfc", "expm1", "log1p"),
)


def _intrinsic(name: str, e: Emitter, *arguments: Value) -> Value:
    return e.intrinsic(name, *arguments)


def _library(name: str, e: Emitter, *arguments: Value) -> Value:
    type_ = arguments[0].type
    lanes = lane_count(type_)
    if lanes is None:
        return e.call_named(name + "f" * (type_ == F32), type_, *arguments)
    return pack(e, [_library(name, e, *(lane(e, argument, at) for argument in arguments)) for at in range(lanes)])


def _magnitude_is(symbol: str, e: Emitter, value: Value) -> Value:
    return e.builder.fcmp_ordered(symbol, e.intrinsic("fabs", value), ir.Constant(value.type, math.inf))


_FLOAT_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: partial(_intrinsic, intrinsic) for name, intrinsic in _INTRINSICS.items()},
    **{name: partial(_library, name) for name in _LIBRARY},
    "rsqrt": lambda e, x: e.builder.fdiv(ir.Constant(x.type, 1.0), e.intrinsic("sqrt", x)),
    "fpowi": lambda e, x, power: e.intrinsic("pow", x, e.builder.sitofp(power, x.type)),
    "isnan": lambda e, x: e.builder.fcmp_unordered("uno", x, x),
    "isinf": partial(_magnitude_is, "=="),
    "isfinite": partial(_magnitude_is, "<"),
}


def _float_function(function: Callable[..., Value], e: Emitter, op: Operation) -> Value:
    result = function(e, *(e.widen(e[operand], operand.type) for operand in op.operands))
    type_ = op.results[0].type
    return e.narrow(result, type_) if is_float(type_) else result


def _never_poison(name: str, e: Emitter, op: Operation) -> Value:
    return e.intrinsic(name, e[op.operands[0]], integer(0, BIT))


def _integer_power(e: Emitter, op: Operation) -> Value:
    """Square and multiply. Of negative powers only those of 1 and -1 are not 0."""
    builder = e.builder
    base, power = e.operands(op)
    zero, one = integer(0, base.type), integer(1, base.type)
    result, square = one, base
    for bit in range(scalar_type(base.type).width):
        is_set = compare(e, "ne", builder.and_(power, integer(1 << bit, power.type)), 0)
        result = builder.select(is_set, builder.mul(result, square), result)
        square = builder.mul(square, square)
    is_unit = builder.or_(compare(e, "eq", base, 1), compare(e, "eq", base, -1))
    return builder.select(builder.or_(is_unit, compare(e, "sge", power, 0)), result, zero)


RULES: dict[str, Rule] = {
    **{f"math.{name}": partial(_float_function, function) for name, function in _FLOAT_FUNCTIONS.items()},
    "vector.fma": partial(_float_function, _FLOAT_FUNCTIONS["fma"]),
    "math.absi": partial(_never_poison, "abs"),
    "math.ctlz": partial(_never_poison, "ctlz"),
    "math.cttz": partial(_never_poison, "cttz"),
    "math.ctpop": lambda e, op: e.intrinsic("ctpop", e[op.operands[0]]),
    "math.ipowi": _integer_power,
}
