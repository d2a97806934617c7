"""The CERT instruction set. This one table gives each instruction's size, text, encoding and decoding.

An instruction is its opcode byte, a zero byte, and its fields, little-endian.
"""

from struct import Struct
from typing import NamedTuple

from aiekit.hardware.kinds import Tile

PAGE_BYTES = 8192
# A marker, the page's index, its charged length, and that of the next page of its scope.
PAGE_HEADER = Struct("<HH4xHH4x")
PAGE_MARKER = 0xFFFF
FILLER = b"\xa5"
DATA_ALIGNMENT = 16
# Length in words, flags, the distance to the data, and the low and high words of the destination.
DESCRIPTOR = Struct("<HBxiII")
MORE, EXTERNAL, RELATIVE = 1, 2, 4
LENGTH_BITS = 15

LARGEST_CONTROLLER = 255
JOB_SLOTS = 64
JOB_REGISTERS = 8
REGISTERS = 24
# In place of an argument's index, the host address of the control code itself.
CONTROL_CODE = 0xFFFF
# An argument's index is stored doubled.
LARGEST_ARGUMENT = 0x7FFF

TILE_COLUMNS, TILE_ROWS = 128, 32


def tile_number(tile: Tile) -> int:
    return tile.col * TILE_ROWS + tile.row


def numbered_tile(number: int) -> Tile:
    return Tile(*divmod(number, TILE_ROWS))


class Field(NamedTuple):
    """A kind of operand: what it is, its struct code, and how it is written."""

    noun: str
    code: str
    text: str = "{}"

    @property
    def largest(self) -> int:
        return {"B": 0xFF, "H": 0xFFFF, "I": 0xFFFFFFFF}[self.code]

    def exceeded_limit(self, value: int) -> int | None:
        """The largest operand of this kind, if the value is too large to be one."""
        largest = LARGEST_ARGUMENT if self is ARGUMENT and value != CONTROL_CODE else self.largest
        return largest if value > largest else None


WORD = Field("word", "I", "{:#010x}")
NUMBER = Field("number", "I")
SHORT = Field("16-bit number", "H")
BYTE = Field("8-bit number", "B")
POINT = Field("preemption point", "H", "{:#06x}")
JOB = Field("job id", "H")
TILE = Field("tile", "H")
ACTOR = Field("actor", "B")
REGISTER = Field("register", "B", "$r{}")
BARRIER = Field("barrier", "B")
DATA = Field("data label", "H", "@{.name}")
SCOPE = Field("section label", "H", "@{}")
ARGUMENT = Field("argument index", "H")


class Opcode:
    """`layout` lists the fields after the first two bytes; a number in it stands for that many zero bytes."""

    __slots__ = ("code", "fields", "mnemonic", "offsets", "packer", "size", "template")

    def __init__(self, code: int, mnemonic: str, *layout: Field | int) -> None:
        self.code, self.mnemonic = code, mnemonic
        self.fields = tuple(part for part in layout if isinstance(part, Field))
        codes = [part.code if isinstance(part, Field) else f"{part}x" for part in layout]
        self.packer = Struct("<Bx" + "".join(codes))
        self.size = self.packer.size
        self.offsets = [
            Struct("<Bx" + "".join(codes[:index])).size for index, part in enumerate(layout) if isinstance(part, Field)
        ]
        self.template = f"  {mnemonic:23}{', '.join(field.text for field in self.fields)}".rstrip()

    def __repr__(self) -> str:
        return self.mnemonic


# The second field of those that open a job is the job's size, which the source does not give.
START_JOB = Opcode(0x00, "START_JOB", JOB, SHORT, 2)
START_JOB_DEFERRED = Opcode(0x17, "START_JOB_DEFERRED", JOB, SHORT, 2)
START_COND_JOB_PREEMPT = Opcode(0x1F, "START_COND_JOB_PREEMPT", JOB, SHORT, 2)
END_JOB = Opcode(0x07, "END_JOB", 2)
EOF = Opcode(0xFF, "EOF", 2)

UC_DMA_WRITE_DES = Opcode(0x01, "UC_DMA_WRITE_DES", REGISTER, 1, DATA, 2)
WAIT_UC_DMA = Opcode(0x02, "WAIT_UC_DMA", REGISTER, 1)
MASK_WRITE_32 = Opcode(0x03, "MASK_WRITE_32", 2, WORD, WORD, WORD)
LOAD_CORES = Opcode(0x04, "LOAD_CORES", 2, NUMBER, SCOPE, 2)
WRITE_32 = Opcode(0x05, "WRITE_32", 2, WORD, WORD)
WAIT_TCTS = Opcode(0x06, "WAIT_TCTS", TILE, ACTOR, 1, BYTE, 1)
YIELD = Opcode(0x08, "YIELD", 2)
UC_DMA_WRITE_DES_SYNC = Opcode(0x09, "uC_DMA_WRITE_DES_SYNC", DATA)
WRITE_32_D = Opcode(0x0B, "WRITE_32_D", BYTE, 1, WORD, WORD)
READ_32 = Opcode(0x0C, "READ_32", REGISTER, 1, WORD)
READ_32_D = Opcode(0x0D, "READ_32_D", REGISTER, REGISTER)
APPLY_OFFSET_57 = Opcode(0x0E, "APPLY_OFFSET_57", DATA, SHORT, ARGUMENT)
ADD = Opcode(0x0F, "ADD", REGISTER, 1, WORD)
MOV = Opcode(0x10, "MOV", REGISTER, 1, WORD)
LOCAL_BARRIER = Opcode(0x11, "LOCAL_BARRIER", BARRIER, BYTE)
REMOTE_BARRIER = Opcode(0x12, "REMOTE_BARRIER", BARRIER, 1, NUMBER)
POLL_32 = Opcode(0x13, "POLL_32", 2, WORD, WORD)
MASK_POLL_32 = Opcode(0x14, "MASK_POLL_32", 2, WORD, WORD, WORD)
TRACE = Opcode(0x15, "TRACE", SHORT)
NOP = Opcode(0x16, "NOP", 2)
LAUNCH_JOB = Opcode(0x18, "LAUNCH_JOB", JOB)
PREEMPT = Opcode(0x19, "PREEMPT", POINT, SCOPE, SCOPE)
LOAD_PDI = Opcode(0x1A, "LOAD_PDI", 2, NUMBER, SCOPE, 2)
LOAD_LAST_PDI = Opcode(0x1B, "LOAD_LAST_PDI", 2)
SAVE_TIMESTAMPS = Opcode(0x1C, "SAVE_TIMESTAMPS", 2, NUMBER)
SLEEP = Opcode(0x1D, "SLEEP", 2, NUMBER)
SAVE_REGISTER = Opcode(0x1E, "SAVE_REGISTER", 2, WORD, NUMBER)
LOAD_CORES_CP = Opcode(0x20, "LOAD_CORES_CP", 2, NUMBER)
REL_ACQ_SYNC = Opcode(0x21, "REL_ACQ_SYNC", 2, WORD, WORD)
UC_DMA_MASK_POLL_EXT = Opcode(0x22, "UC_DMA_MASK_POLL_EXT", 2, WORD, WORD, WORD, WORD)

BY_CODE = {opcode.code: opcode for opcode in globals().values() if isinstance(opcode, Opcode)}
BY_NAME = {opcode.mnemonic.lower(): opcode for opcode in BY_CODE.values()}

JOB_OPENERS = (START_JOB, START_JOB_DEFERRED, START_COND_JOB_PREEMPT)
JOB_BYTES = START_JOB.size + END_JOB.size
PUSHES = (UC_DMA_WRITE_DES, UC_DMA_WRITE_DES_SYNC)
# Each of these needs a job, and a page, to itself.
WHOLE_PAGE = (LOAD_PDI, PREEMPT)


class Barriers(NamedTuple):
    """One kind of barrier."""

    kind: str
    prefix: str
    first: int  # the encoding of barrier 0
    available: int  # in the firmware
    spellable: int  # in assembly


BARRIERS = {
    LOCAL_BARRIER: Barriers("local", "lb", 0, 16, 16),
    REMOTE_BARRIER: Barriers("remote", "rb", 1, 7, 65),
}

# The bits of WRITE_32_D's first operand, as the firmware reads them.
ADDRESS_IN_REGISTER, VALUE_IN_REGISTER = 1, 2
# For the instructions that use registers: which operands are read, and which written. WRITE_32_D's bits decide its own.
REGISTER_OPERANDS: dict[Opcode, tuple[tuple[int, ...], tuple[int, ...]]] = {
    UC_DMA_WRITE_DES: ((), (0,)),
    WAIT_UC_DMA: ((0,), ()),
    READ_32: ((), (0,)),
    READ_32_D: ((0,), (1,)),
    MOV: ((), (0,)),
    ADD: ((0,), (0,)),
    WRITE_32_D: ((), ()),
}
