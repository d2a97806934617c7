"""Shim descriptors whose numbers are only known at run time, as arithmetic that works out their words.

Only the named passes make these. No binary format can hold them.
"""

from collections.abc import Sequence
from math import gcd

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, UnitAttr, i32
from xdsl.ir import Attribute, Operation, SSAValue

from aiekit.control.sequence.channels import Channel, descriptor_bits
from aiekit.control.sequence.values import Values, View
from aiekit.dialects.aiex.fields import unsigned_attr
from aiekit.dialects.aiex.npu import NpuAddressPatchOp, NpuWrite32Op
from aiekit.dialects.aiex.runtime_values import NpuAssertBdDivisibleOp, NpuAssertBdFieldOp
from aiekit.dialects.aiex.transfers import check_known_loops
from aiekit.dialects.aiex.words import with_words, word_op
from aiekit.dialects.base import AieOp, error_at, int_attr
from aiekit.dialects.standard.integers import width_of
from aiekit.hardware.access_patterns import LOOPS
from aiekit.hardware.descriptors import Descriptor, descriptor_limits
from aiekit.hardware.devices import ADDRESS_GRANULE_BITS

Number = int | SSAValue
_WORD = 0xFFFFFFFF
_SHAPE_PARTS = ("d0_wrap", "d0_stepsize", "d1_wrap", "d1_stepsize", "d2_stepsize")


class Words:
    """Builds 32-bit arithmetic in `ops`. What has only constant operands is worked out instead."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self.ops: list[Operation] = []

    def _add(self, op: Operation) -> SSAValue:
        self.ops.append(op)
        return op.results[0]

    def number(self, given: Number) -> Number:
        known = given if isinstance(given, int) else self.values.known_number(given)
        if known is not None or isinstance(given, int):
            return known or 0
        if given.type == i32:
            return given
        narrow = arith.TruncIOp if (width_of(given.type) or 0) > 32 else arith.ExtUIOp
        conversion = arith.IndexCastOp if isinstance(given.type, IndexType) else narrow
        return self._add(conversion.create(operands=[given], result_types=[i32]))

    def value(self, number: Number) -> SSAValue:
        return self._add(word_op(number & _WORD)) if isinstance(number, int) else number

    def apply(self, kind: type[arith.SignlessIntegerBinaryOperation], left: Number, right: Number) -> SSAValue:
        return self._add(kind(self.value(left), self.value(right)))

    def plus(self, a: Number, b: Number) -> Number:
        if isinstance(a, int) and isinstance(b, int):
            return a + b
        return a if b == 0 else b if a == 0 else self.apply(arith.AddiOp, a, b)

    def times(self, a: Number, b: Number) -> Number:
        if isinstance(a, int) and isinstance(b, int):
            return a * b
        return 0 if a == 0 or b == 0 else self.apply(arith.MuliOp, a, b)

    def words(self, elements: Number, bits: int) -> Number:
        total = self.times(elements, bits)
        return total // 32 if isinstance(total, int) else self.apply(arith.DivUIOp, total, ADDRESS_GRANULE_BITS)

    def if_above(self, number: Number, limit: int, then: Number) -> Number:
        """`then` if the number exceeds the limit, or else 0."""
        if isinstance(number, int):
            return then if number > limit else 0
        above = self._add(arith.CmpiOp(number, self.value(limit), "sgt"))
        return self._add(arith.SelectOp(above, self.value(then), self.value(0)))

    def packed(self, word: Number, field: Number, mask: int, unit: int) -> Number:
        """The word with a field added, whose lowest bit is `unit`."""
        if isinstance(field, int):
            bits: Number = (field & mask) * unit
        else:
            bits = self.apply(arith.AndIOp, field, mask)
            bits = bits if unit == 1 else self.apply(arith.ShLIOp, bits, unit.bit_length() - 1)
        return word | bits if isinstance(word, int) and isinstance(bits, int) else self.apply(arith.OrIOp, word, bits)

    def emit(self, kind: type[AieOp], *words: Number, **properties: Attribute) -> None:
        self.ops += with_words(kind, *words, **properties)


def _is_contiguous(sizes: Sequence[Number], strides: Sequence[Number]) -> bool:
    inner, middle, outer = sizes[:3]
    plane = inner * middle if isinstance(inner, int) and isinstance(middle, int) else None
    return strides[0] == 1 and (middle == 1 or strides[1] == inner) and (outer == 1 or strides[2] == plane)


def _loop_fields(build: Words, sizes: Sequence[Number], strides: Sequence[Number], bits: int) -> dict[str, Number]:
    """The registers' values for the loops, which are listed innermost first."""
    words = [build.words(stride, bits) for stride in strides]
    steps = [build.if_above(count, 0, build.plus(count, -1)) for count in words]
    fields = {
        "iteration_wrap": build.if_above(strides[3], 0, build.plus(sizes[3], -1)),
        "iteration_stepsize": build.if_above(sizes[3], 1, steps[3]),
    }
    if not _is_contiguous(sizes, strides):
        inner = 0 if bits > ADDRESS_GRANULE_BITS else steps[0]
        outer = (build.if_above(sizes[n], 1, steps[n]) for n in (1, 2))
        fields |= zip(_SHAPE_PARTS, (build.words(sizes[0], bits), inner, sizes[1], *outer))
    return fields


def _guard_whole_words(build: Words, sizes: Sequence[Number], strides: Sequence[Number], bits: int) -> None:
    divisor = ADDRESS_GRANULE_BITS // gcd(bits, ADDRESS_GRANULE_BITS)
    for position, number in enumerate((sizes[0], *strides)):
        if divisor > 1 and not isinstance(number, int):
            unit = {"allow_unit": UnitAttr()} if position == 1 else {}
            build.emit(NpuAssertBdDivisibleOp, number, divisor=int_attr(divisor), **unit)


class RuntimeDescriptor:
    """Writes a descriptor's words one by one. Its id, too, may be a value."""

    def __init__(self, op: AieOp, channel: Channel, number: Number, build: Words) -> None:
        if not channel.is_shim:
            raise error_at(op, "only a shim tile's descriptors can have operands that are not constant")
        self.op = op
        self.channel = channel
        self.build = build
        self.address = build.plus(channel.first_descriptor, build.times(build.number(number), channel.descriptor_step))

    def write(
        self, plain: Descriptor, length: Number | None, sizes: Sequence[Number], strides: Sequence[Number], bits: int
    ) -> Number:
        """Write the words that `plain` leaves open, or all if the id is a value. Gives the repeat count."""
        build, kind = self.build, self.channel.kind
        sizes, strides = ([build.number(number) for number in numbers] for numbers in (sizes, strides))
        known = ([n if isinstance(n, int) else None for n in numbers] for numbers in (sizes, strides))
        if sizes:
            check_known_loops(self.op, *known, bits, self.channel.limits)  # type: ignore[call-arg,arg-type]
        missing = LOOPS - len(sizes)
        sizes, strides = [*sizes[::-1], *[1] * missing], [*(strides[::-1] or [1]), *[0] * LOOPS][:LOOPS]
        length = build.times(build.times(sizes[0], sizes[1]), sizes[2]) if length is None else build.number(length)
        fields = {"buffer_length": build.words(length, bits), **_loop_fields(build, sizes, strides, bits)}
        fixed = descriptor_bits(kind, plain)
        every = range(self.channel.descriptor_bytes // 4)
        words: dict[int, Number] = {} if isinstance(self.address, int) else {n: fixed >> 32 * n & _WORD for n in every}
        for name, field in fields.items():
            default = Descriptor._field_defaults[name]
            mask = getattr(descriptor_limits(kind), name) - default
            word, shift = divmod(descriptor_bits(kind, Descriptor(**{name: default + 1})).bit_length() - 1, 32)
            if name.endswith("wrap") and not isinstance(field, int):
                build.emit(NpuAssertBdFieldOp, field, max=int_attr(mask))
            before = words.get(word, fixed >> 32 * word & _WORD)
            words[word] = field if mask == _WORD else build.packed(before, field, mask, 1 << shift)
        _guard_whole_words(build, sizes, strides, bits)
        for word, value in sorted(words.items(), key=lambda item: item[0]):
            build.emit(NpuWrite32Op, build.plus(self.address, 4 * word), value)
        return build.plus(sizes[3], -1)

    def patch(self, view: View, elements: Number, bits: int) -> None:
        build = self.build
        if not isinstance(view.root, int) or "offset_state_table_idx" in self.op.properties:
            raise error_at(self.op, "a descriptor with operands that are not constant needs a plain host buffer")
        offset = build.plus(build.times(elements, bits // 8), view.offset)
        register = build.plus(self.address, self.channel.address_word)
        fixed = register if isinstance(register, int) else self.channel.first_descriptor + self.channel.address_word
        wide = [word_op(offset, 64)] if isinstance(offset, int) and offset > _WORD else []
        build.ops += wide
        operands = [*([] if isinstance(register, int) else [register]), wide[0].results[0] if wide else offset]
        build.emit(NpuAddressPatchOp, *operands, addr=unsigned_attr(fixed), arg_idx=int_attr(view.root))
