"""Rules for `arith`, `index` and `ub`. They work on scalars and vectors alike."""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr, VectorType
from xdsl.ir import Attribute, Operation

from aiekit.cores.llvm.emitter import Emitter, Rule
from aiekit.cores.llvm.values import (
    F32,
    I16,
    UnsupportedError,
    Value,
    bfloat_bits,
    element_of,
    integer,
    mangled,
    scalar_type,
    setting,
    static,
    with_scalar,
)

Binary = Callable[[Emitter, Value, Value], Value]

# In the order of MLIR's enums.
_INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)
_SYMBOLS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def compare(e: Emitter, predicate: str, left: Value, right: Value | int) -> Value:
    """An integer comparison, by LLVM's name for it."""
    method = e.builder.icmp_unsigned if predicate[0] == "u" else e.builder.icmp_signed
    return method(_SYMBOLS[predicate[-2:]], left, integer(right, left.type) if isinstance(right, int) else right)


def resize(e: Emitter, value: Value, width: int, signed: bool) -> Value:
    target = with_scalar(value.type, ir.IntType(width))
    if (known := static(value)) is not None:
        return integer(known if signed else known % (1 << value.type.width), target)
    if scalar_type(value.type).width > width:
        return e.builder.trunc(value, target)
    return (e.builder.sext if signed else e.builder.zext)(value, target)


def _instruction(name: str, e: Emitter, left: Value, right: Value) -> Value:
    return getattr(e.builder, name)(left, right)


def _pick(predicate: str, e: Emitter, left: Value, right: Value) -> Value:
    return e.builder.select(compare(e, predicate, left, right), left, right)


def _shift(name: str, e: Emitter, value: Value, amount: Value) -> Value:
    shifted = _instruction(name, e, value, amount)
    if not e.CHECKED:
        return shifted
    width = scalar_type(value.type).width
    beyond = e.builder.ashr(value, integer(width - 1, value.type)) if name == "ashr" else integer(0, value.type)
    return e.builder.select(compare(e, "ule", amount, width - 1), shifted, beyond)


def _divide(name: str, e: Emitter, dividend: Value, divisor: Value) -> Value:
    if not e.CHECKED or static(divisor) not in (None, 0, -1):
        return _instruction(name, e, dividend, divisor)
    e.require(compare(e, "ne", divisor, 0), "divides by zero")
    if name[0] == "u":
        return _instruction(name, e, dividend, divisor)
    # The lowest integer over -1 would trap the host. Negating the dividend instead wraps.
    negates = compare(e, "eq", divisor, -1)
    dividend = e.builder.select(negates, e.builder.sub(integer(0, dividend.type), dividend), dividend)
    return _instruction(name, e, dividend, e.builder.select(negates, integer(1, divisor.type), divisor))


def _rounded(sign: str, upward: bool, e: Emitter, dividend: Value, divisor: Value) -> Value:
    """A quotient rounded up or down instead of toward zero."""
    builder = e.builder
    quotient = _divide(f"{sign}div", e, dividend, divisor)
    inexact = compare(e, "ne", builder.mul(quotient, divisor), dividend)
    if sign == "s":
        inexact = builder.and_(inexact, compare(e, "sge" if upward else "slt", builder.xor(dividend, divisor), 0))
    return (builder.add if upward else builder.sub)(quotient, builder.zext(inexact, quotient.type))


def _extreme(symbol: str, propagates_nan: bool, e: Emitter, left: Value, right: Value) -> Value:
    """A float minimum or maximum by comparisons, since Peano cannot select LLVM's intrinsics for them."""
    builder = e.builder
    best = builder.select(builder.fcmp_ordered(symbol, left, right), left, right)
    if not propagates_nan:
        return builder.select(builder.fcmp_unordered("uno", right, right), left, best)
    # -0 is below +0, and only their bits tell them apart.
    bits = with_scalar(left.type, ir.IntType(32 if scalar_type(left.type) == F32 else 64))
    merge = builder.or_ if symbol == "<" else builder.and_
    merged = builder.bitcast(merge(builder.bitcast(left, bits), builder.bitcast(right, bits)), left.type)
    best = builder.select(builder.fcmp_ordered("==", left, right), merged, best)
    return builder.select(builder.fcmp_unordered("uno", left, left), left, best)


# (name in arith, name in index, how)
_INTEGER_OPS: tuple[tuple[str, str, Binary], ...] = (
    ("addi", "add", partial(_instruction, "add")),
    ("subi", "sub", partial(_instruction, "sub")),
    ("muli", "mul", partial(_instruction, "mul")),
    ("andi", "and", partial(_instruction, "and_")),
    ("ori", "or", partial(_instruction, "or_")),
    ("xori", "xor", partial(_instruction, "xor")),
    ("shli", "shl", partial(_shift, "shl")),
    ("shrsi", "shrs", partial(_shift, "ashr")),
    ("shrui", "shru", partial(_shift, "lshr")),
    ("divsi", "divs", partial(_divide, "sdiv")),
    ("divui", "divu", partial(_divide, "udiv")),
    ("remsi", "rems", partial(_divide, "srem")),
    ("remui", "remu", partial(_divide, "urem")),
    ("ceildivsi", "ceildivs", partial(_rounded, "s", True)),
    ("ceildivui", "ceildivu", partial(_rounded, "u", True)),
    ("floordivsi", "floordivs", partial(_rounded, "s", False)),
    ("minsi", "mins", partial(_pick, "slt")),
    ("maxsi", "maxs", partial(_pick, "sgt")),
    ("minui", "minu", partial(_pick, "ult")),
    ("maxui", "maxu", partial(_pick, "ugt")),
)
INTEGER_OPS: dict[str, Binary] = {name: how for name, _, how in _INTEGER_OPS}
FLOAT_OPS: dict[str, Binary] = {
    **{f"{name}f": partial(_instruction, f"f{name}") for name in ("add", "sub", "mul", "div", "rem")},
    "minimumf": partial(_extreme, "<", True),
    "maximumf": partial(_extreme, ">", True),
    "minnumf": partial(_extreme, "<", False),
    "maxnumf": partial(_extreme, ">", False),
}


def is_float(type_: Attribute) -> bool:
    return element_of(type_).name in ("bf16", "f16", "f32", "f64")


def binary(e: Emitter, name: str, left: Value, right: Value, type_: Attribute) -> Value:
    """The `arith` op of a name, on values of an MLIR type."""
    if name not in (FLOAT_OPS if is_float(type_) else INTEGER_OPS):
        raise UnsupportedError(f"{name} does not apply to {element_of(type_)}")
    if name in INTEGER_OPS:
        return INTEGER_OPS[name](e, left, right)
    return e.narrow(FLOAT_OPS[name](e, e.widen(left, type_), e.widen(right, type_)), type_)


def convert(e: Emitter, value: Value, source: Attribute, target: Attribute, signed: bool = True) -> Value:
    """Convert each lane's number to the element type of `target`."""
    builder = e.builder
    result = with_scalar(value.type, e.type_of(element_of(target)))
    if not is_float(source) and not is_float(target):
        return resize(e, value, scalar_type(result).width, signed)
    value = e.widen(value, source)
    if not is_float(target):
        name = "fptosi" if signed else "fptoui"
        if e.CHECKED:
            return e.call_named(f"llvm.{name}.sat.{mangled(result)}.{mangled(value.type)}", result, value)
        return getattr(builder, name)(value, result)
    wide = result if element_of(target).name == "f64" else with_scalar(result, F32)
    if not is_float(source):
        return e.narrow((builder.sitofp if signed else builder.uitofp)(value, wide), target)
    return e.narrow((builder.fptrunc if scalar_type(wide) == F32 else builder.fpext)(value, wide), target)


def constant(e: Emitter, type_: Attribute, numbers: list[Any]) -> Value:
    """A scalar, or a vector of one number or of one for each lane."""
    scalar = e.type_of(element_of(type_))
    if is_float(type_) and scalar == I16:
        numbers = [bfloat_bits(number) for number in numbers]
    is_whole = isinstance(scalar, ir.IntType)
    members = [integer(number, scalar) if is_whole else ir.Constant(scalar, number) for number in numbers]
    if not isinstance(type_, VectorType):
        return members[0]
    return ir.Constant(e.type_of(type_), members if len(members) > 1 else members[0])


def _constant(e: Emitter, op: Operation) -> Value:
    value, type_ = setting(op, "value"), op.results[0].type
    e.type_of(type_)
    if isinstance(value, DenseIntOrFPElementsAttr):
        return constant(e, type_, list(value.get_values()))
    if not isinstance(value, IntegerAttr | FloatAttr):
        raise UnsupportedError(f"{value} is not a number")
    return constant(e, type_, [value.value.data])


def _binary(name: str, e: Emitter, op: Operation) -> Value:
    left, right = e.operands(op)
    return binary(e, name, left, right, op.results[0].type)


def _convert(signed: bool, e: Emitter, op: Operation) -> Value:
    if setting(op, "roundingmode") is not None and setting(op, "roundingmode").value.data != 0:
        raise UnsupportedError("the only supported rounding mode is to_nearest_even")
    return convert(e, e[op.operands[0]], op.operands[0].type, op.results[0].type, signed)


def _predicate(op: Operation, names: tuple[str, ...]) -> str:
    return names[int(setting(op, "predicate").value.data)]


def _compare_floats(e: Emitter, op: Operation) -> Value:
    left, right = (e.widen(e[operand], operand.type) for operand in op.operands)
    return e.builder.fcmp_ordered(_predicate(op, _FLOAT_PREDICATES), left, right)


def _select(e: Emitter, op: Operation) -> list[Value]:
    condition, *choices = e.operands(op)
    first, second = (e.split([choice], op.result_types) for choice in choices)
    return e.assemble([e.builder.select(condition, a, b) for a, b in zip(first, second)], op.result_types)


def _negate(e: Emitter, op: Operation) -> Value:
    type_ = op.results[0].type
    return e.narrow(e.builder.fneg(e.widen(e[op.operands[0]], type_)), type_)


def _add_extended(e: Emitter, op: Operation) -> list[Value]:
    left, right = e.operands(op)
    total = e.builder.add(left, right)
    return [total, compare(e, "ult", total, left)]


def _multiply_extended(signed: bool, e: Emitter, op: Operation) -> list[Value]:
    operands = e.operands(op)
    width = scalar_type(operands[0].type).width
    product = e.builder.mul(*(resize(e, operand, 2 * width, signed) for operand in operands))
    return [resize(e, half, width, signed) for half in (product, e.builder.lshr(product, integer(width, product.type)))]


def bitcast(e: Emitter, op: Operation) -> Value:
    return e.builder.bitcast(e[op.operands[0]], e.type_of(op.results[0].type))


_SIGNED_CASTS = ("extsi", "trunci", "index_cast", "sitofp", "fptosi", "extf", "truncf")
_UNSIGNED_CASTS = ("extui", "index_castui", "uitofp", "fptoui")

RULES: dict[str, Rule] = {
    **{f"arith.{name}": partial(_binary, name) for name in (*INTEGER_OPS, *FLOAT_OPS)},
    **{f"index.{alias}": partial(_binary, name) for name, alias, _ in _INTEGER_OPS},
    **{f"arith.{name}": partial(_convert, True) for name in _SIGNED_CASTS},
    **{f"arith.{name}": partial(_convert, False) for name in _UNSIGNED_CASTS},
    "arith.constant": _constant,
    "arith.cmpi": lambda e, op: compare(e, _predicate(op, _INTEGER_PREDICATES), *e.operands(op)),
    "arith.cmpf": _compare_floats,
    "arith.select": _select,
    "arith.negf": _negate,
    "arith.bitcast": bitcast,
    "arith.addui_extended": _add_extended,
    "arith.mulsi_extended": partial(_multiply_extended, True),
    "arith.mului_extended": partial(_multiply_extended, False),
    "index.constant": _constant,
    "index.bool.constant": _constant,
    "index.casts": partial(_convert, True),
    "index.castu": partial(_convert, False),
    "index.cmp": lambda e, op: compare(e, setting(op, "pred").data.value, *e.operands(op)),
    "index.sizeof": lambda e, op: integer(64),
    # Any value will do for poison, and zero is one that cannot mislead an optimiser.
    "ub.poison": lambda e, op: constant(e, op.results[0].type, [0]),
}
