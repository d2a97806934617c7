"""Reads the operands of one assembly statement, which have been lower-cased."""

import re
from collections.abc import Callable

from aiekit.cert import isa
from aiekit.cert.isa import Field, Opcode
from aiekit.cert.program import Block, Descriptor, Instruction, Spelled, Symbol
from aiekit.cert.targets import Target
from aiekit.diagnostics import AiekitError, Location, warn
from aiekit.hardware.kinds import Tile

# A comment may touch a hexadecimal number, a register or a barrier. After any other operand it needs a space.
_NUMBER = re.compile(r"(0x[0-9a-f]+)(?:\t*;.*)?|0*([0-9]{1,20})")
_NUMBERED = re.compile(r"\$(r|g|lb|rb)([0-9]{1,3})(?:\t*;.*)?")
_TILE = re.compile(r"tile_([0-9]{1,3})_([0-9]{1,2})")
_LABEL = re.compile(r"@([\w.-]+)")
_SYMBOL = re.compile(r"[a-z_][\w.-]*")
# For each prefix: the field that takes it, its first encoding and how many there are.
_PREFIXES = {
    "r": (isa.REGISTER, 0, isa.REGISTERS),
    "g": (isa.REGISTER, isa.JOB_REGISTERS, isa.REGISTERS - isa.JOB_REGISTERS),
    **{each.prefix: (isa.BARRIER, each.first, each.spellable) for each in isa.BARRIERS.values()},
}
_SPELLED = (isa.JOB, isa.ARGUMENT)
_ALIGNMENTS = {str(1 << bits): 1 << bits for bits in range(isa.PAGE_BYTES.bit_length())}
_DESCRIPTOR_BITS = {"high address word": 29, "low address word": 32, "length": isa.LENGTH_BITS}


class OperandReader:
    """`block` gives the data block of a label."""

    def __init__(self, target: Target, block: Callable[[str, Location], Block]) -> None:
        self.target, self.block = target, block
        self.actors = target.actor_names()
        self.numbers: dict[tuple[str, str], int] = {}  # the operands read so far that are numbers, by kind and word

    def split(self, name: str, text: str, count: int, location: Location, optional: int = 0) -> list[str]:
        words = [word for part in text.split(" ") if (word := part.rstrip(","))]
        if ";" in text:
            end = next(index for index, word in enumerate(words) if ";" in word)
            is_all_comment = words[end].lstrip("\t").startswith(";")
            words = words[: end if is_all_comment else end + 1]
        if len(words) < count:
            hint = (
                "; operands are parted by spaces, not by a tab or a comma alone" if re.search(r"\t|,\S", text) else ""
            )
            raise AiekitError(f"{name} takes {count} operands, but has {len(words)}{hint}", location)
        if len(words) > count + optional:
            warn(f"{name} takes {count + optional} operands; the others are ignored", location)
        return words[: count + optional]

    def instruction(self, opcode: Opcode, text: str, location: Location) -> Instruction:
        has_extra = opcode is isa.APPLY_OFFSET_57 or opcode is isa.PREEMPT
        words = self.split(opcode.mnemonic, text, len(opcode.fields), location, has_extra)
        operands: list[int | str | Block] = []
        symbolic = False
        for field, word in zip(opcode.fields, words):
            operand: int | str | Block | None = self.numbers.get((field.noun, word))
            if operand is None:
                operand = self.operand(field, word, location)
                if isinstance(operand, Symbol):
                    operand, symbolic = Symbol(_value_before(opcode, operands), word), True
                elif isinstance(operand, int):
                    self.numbers[field.noun, word] = operand
                else:
                    symbolic = True
            operands.append(operand)
        if len(words) > len(operands) and opcode is isa.PREEMPT:
            warn("a hint map narrows only AMD's built-in save and restore code, so it has no effect here", location)
        elif len(words) > len(operands):
            operands.append(self.block(self.label(words[-1], location), location))
        return Instruction(opcode, tuple(operands), location, symbolic)

    def job_id(self, opener: Opcode, text: str, location: Location) -> int:
        (word,) = self.split(opener.mnemonic, text, 1, location)
        return Spelled(self.number(word, isa.JOB.noun, 16, location), word)

    def alignment(self, text: str, location: Location) -> int:
        (word,) = self.split(".align", text, 1, location)
        if word.partition(";")[0] not in _ALIGNMENTS:
            raise _expected(f"a decimal power of two up to {isa.PAGE_BYTES}", word, location)
        return _ALIGNMENTS[word.partition(";")[0]]

    def operand(self, field: Field, word: str, location: Location) -> int | str | Block:
        if field is isa.SCOPE:
            return self.label(word, location)
        if field is isa.DATA or (field.code == "I" and word[0] == "@"):
            return self.data(word, location)
        if field is isa.REGISTER or (field is isa.BARRIER and word[0] == "$"):
            return _numbered(field, word, location)
        value = self.named_number(word, location)
        if value is None and field.code == "I" and _SYMBOL.fullmatch(word):
            return Symbol(0, word)
        if value is None:
            raise _expected(
                f"an actor of {self.target.name}" if field is isa.ACTOR else f"a {field.noun}", word, location
            )
        if largest := field.exceeded_limit(value):
            raise AiekitError(f"{word} is too large: this {field.noun} ends at {largest}", location)
        return Spelled(value, word) if field in _SPELLED else value

    def named_number(self, word: str, location: Location) -> int | None:
        if match := _NUMBER.fullmatch(word):
            return int(match[1], 16) if match[1] else int(match[2])
        if match := _TILE.fullmatch(word):
            tile = Tile(int(match[1]), int(match[2]))
            if tile.col >= isa.TILE_COLUMNS or tile.row >= isa.TILE_ROWS:
                limits = f"columns end at {isa.TILE_COLUMNS - 1}, and rows at {isa.TILE_ROWS - 1}"
                raise AiekitError(f"there is no {word.upper()}: {limits}", location)
            return isa.tile_number(tile)
        return self.actors.get(word)

    def number(self, word: str, noun: str, bits: int, location: Location) -> int:
        value = self.named_number(word, location)
        if value is None:
            raise _expected("a number", word, location)
        if value >> bits:
            raise AiekitError(f"{word} does not fit the {bits} bits of a {noun}", location)
        return value

    def label(self, word: str, location: Location) -> str:
        if not _LABEL.fullmatch(word):
            raise _expected("a @label", word, location)
        return word[1:]

    def data(self, word: str, location: Location) -> Block:
        if word[0] == "@":
            return self.block(self.label(word, location), location)
        fixed = Block("", [], location)
        fixed.at = self.number(word, "data offset", 31, location)
        return fixed

    def word(self, text: str, location: Location) -> bytes | Block:
        (word,) = self.split(".long", text, 1, location)
        if word[0] == "@":
            return self.data(word, location)
        return self.number(word, "word", 32, location).to_bytes(4, "little")

    def descriptor(self, text: str, location: Location) -> Descriptor:
        high, low, data, length, external, more = self.split("UC_DMA_BD", text, 6, location)
        upper, lower, words = (
            self.number(word, noun, bits, location)
            for word, (noun, bits) in zip((high, low, length), _DESCRIPTOR_BITS.items())
        )
        flags = (self.number(word, "flag", 32, location) != 0 for word in (more, external))
        return Descriptor(self.data(data, location), upper << 32 | lower, words, *flags)


def _expected(what: str, word: str, location: Location) -> AiekitError:
    hint = "; put a space before a comment" if ";" in word else ""
    return AiekitError(f"expected {what}, not '{word[:60]}'{hint}", location)


def _numbered(field: Field, word: str, location: Location) -> int:
    match = _NUMBERED.fullmatch(word)
    if not match or _PREFIXES[match[1]][0] is not field:
        raise _expected(f"a {field.noun}", word, location)
    _, first, count = _PREFIXES[match[1]]
    if int(match[2]) >= count:
        raise AiekitError(f"there is no {word}: they end at ${match[1]}{count - 1}", location)
    return first + int(match[2])


def _value_before(opcode: Opcode, operands: list[int | str | Block]) -> int:
    """What aiebu leaves in a symbol's field: the number in the field just before it, if there is one."""
    index = len(operands)
    adjacent = index and opcode.offsets[index - 1] + 4 == opcode.offsets[index] and opcode.fields[index - 1].code == "I"
    return operands[-1] if adjacent and isinstance(operands[-1], int) else 0
