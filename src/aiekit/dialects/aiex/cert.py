"""Control code for CERT, the firmware of the array's microcontrollers: its containers, data and instructions."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Self

from xdsl.dialects.builtin import I16, FlatSymbolRefAttrConstr, IntegerAttr, StringAttr, SymbolNameConstraint, UnitAttr
from xdsl.ir import Attribute, Block
from xdsl.irdl import opt_prop_def, prop_def, region_def

from aiekit.dialects.aiex.fields import UI32, check_range, parse_dictionary, parse_word
from aiekit.dialects.base import AieOp, BoolAttr, I32Attr, define_op, error_at, int_attr

if TYPE_CHECKING:
    from xdsl.parser import Parser
    from xdsl.printer import Printer

    from aiekit.dialects.scope import Scope

CONFIGURE, IMPLICIT = "cert.configure", "cert.implicit"

_DEVICE, _GROUP, _SECTION, _PAGE = "aie.device", "aiex.cert.attach_to_group", "aiex.cert.section", "aiex.cert.page"
_JOB, _CHAIN = "aiex.cert.job", "aiex.cert.uc_dma_chain"
_REGISTERS = 24


class _Container(AieOp):
    # The prefixes of the names of the ops that it may hold.
    HOLDS: ClassVar[tuple[str, ...]]

    body = region_def()

    @property
    def block(self) -> Block:
        return self.body.blocks[0]

    def check(self, scope: Scope) -> None:
        if len(self.body.blocks) != 1:
            raise error_at(self, f"'{self.name}' holds one block")
        for op in self.block.ops:
            if op.name != "aie.end" and not op.name.startswith(self.HOLDS):
                raise error_at(op, f"'{op.name}' cannot stand in '{self.name}', where the firmware would never run it")


@define_op(_GROUP, "`(` $group_id `)` $body attr-dict", parents=(_DEVICE,), implicit_end=True)
class CertAttachToGroupOp(_Container):
    HOLDS: ClassVar = (_PAGE, _JOB, _SECTION, _CHAIN, "memref.global")
    group_id = prop_def(I32Attr)


@define_op(_SECTION, "$sym_name $body attr-dict", parents=(_DEVICE, _GROUP), implicit_end=True)
class CertSectionOp(_Container):
    HOLDS: ClassVar = (_PAGE, _JOB)
    sym_name = prop_def(SymbolNameConstraint())


@define_op(_PAGE, "$body attr-dict", parents=(_DEVICE, _GROUP, _SECTION), implicit_end=True)
class CertPageOp(_Container):
    HOLDS: ClassVar = (_JOB,)
    placement = opt_prop_def(I32Attr)


@define_op(_JOB, "`(` $job_id `)` $body attr-dict", parents=(_DEVICE, _GROUP, _PAGE, _SECTION), implicit_end=True)
class CertJobOp(_Container):
    HOLDS: ClassVar = ("aiex.cert.",)
    job_id = prop_def(I32Attr)


@define_op(_CHAIN, "($sym_name^)? $body attr-dict", parents=(_DEVICE, _GROUP), implicit_end=True)
class CertUcDmaChainOp(_Container):
    HOLDS: ClassVar = ("aiex.cert.uc_dma_bd",)
    sym_name = opt_prop_def(SymbolNameConstraint())


@define_op(
    "aiex.cert.uc_dma_bd", "$remote_address `,` $local_address `,` $length `,` $next_bd attr-dict", parents=(_CHAIN,)
)
class CertUcDmaBdOp(AieOp):
    """Copies `length` words of the global `remote_address` to the array address `local_address`."""

    remote_address = prop_def(FlatSymbolRefAttrConstr)
    local_address = prop_def(I32Attr)
    length = prop_def(I32Attr)
    next_bd = prop_def(BoolAttr)


class CertInstruction(AieOp):
    """`FIELDS` are its properties, in the order of its text and of the instruction's operands."""

    FIELDS: ClassVar[tuple[str, ...]]
    REGISTERS: ClassVar[tuple[str, ...]] = ()

    def check(self, scope: Scope) -> None:
        for name in self.REGISTERS:
            check_range(self, f"the register '{name}'", self.integer(name), _REGISTERS)


def _instruction[InstructionT: CertInstruction](
    name: str, *fields: str
) -> Callable[[type[InstructionT]], type[InstructionT]]:
    def define(op_class: type[InstructionT]) -> type[InstructionT]:
        operands = " `,` ".join(f"${field}" for field in fields)
        syntax = f"`(` {operands} `)` attr-dict" if fields else "attr-dict"
        define_op(name, syntax, parents=(_JOB,) if fields else ())(op_class).FIELDS = fields
        return op_class

    return define


@_instruction("aiex.cert.nop")
class CertNopOp(CertInstruction):
    pass


@_instruction("aiex.cert.write32", "address", "value")
class CertWrite32Op(CertInstruction):
    address = prop_def(UI32)
    value = prop_def(UI32)


@_instruction("aiex.cert.poll32", "address", "value")
class CertPoll32Op(CertInstruction):
    address = prop_def(UI32)
    value = prop_def(UI32)


class _Masked(CertInstruction):
    address = prop_def(UI32)
    mask = prop_def(UI32)
    value = prop_def(UI32)


@_instruction("aiex.cert.maskwrite32", "address", "mask", "value")
class CertMaskWrite32Op(_Masked):
    pass


@_instruction("aiex.cert.maskpoll32", "address", "mask", "value")
class CertMaskPoll32Op(_Masked):
    pass


@_instruction("aiex.cert.write32_d", "address", "value")
class CertWrite32DOp(CertInstruction):
    address = prop_def(UI32)
    value = prop_def(UI32)
    address_is_reg = opt_prop_def(UnitAttr)
    value_is_reg = opt_prop_def(UnitAttr)

    def check(self, scope: Scope) -> None:
        for name in self.FIELDS:
            if f"{name}_is_reg" in self.properties:
                check_range(self, f"the register '{name}'", self.integer(name), _REGISTERS)


@_instruction("aiex.cert.read32", "value", "address")
class CertRead32Op(CertInstruction):
    REGISTERS: ClassVar = ("value",)
    value = prop_def(I32Attr)
    address = prop_def(UI32)


@_instruction("aiex.cert.read32_d", "address", "value")
class CertRead32DOp(CertInstruction):
    REGISTERS: ClassVar = ("address", "value")
    address = prop_def(I32Attr)
    value = prop_def(I32Attr)


@_instruction("aiex.cert.uc_dma_write_des_sync", "symbol")
class CertUcDmaWriteDesSyncOp(CertInstruction):
    symbol = prop_def(FlatSymbolRefAttrConstr)


@_instruction("aiex.cert.uc_dma_write_des", "wait_handle", "symbol")
class CertUcDmaWriteDesOp(CertInstruction):
    REGISTERS: ClassVar = ("wait_handle",)
    wait_handle = prop_def(I32Attr)
    symbol = prop_def(FlatSymbolRefAttrConstr)


@_instruction("aiex.cert.wait_uc_dma", "wait_handle")
class CertWaitUcDmaOp(CertInstruction):
    REGISTERS: ClassVar = ("wait_handle",)
    wait_handle = prop_def(I32Attr)


@_instruction("aiex.cert.apply_offset_57", "symbol", "num_entries", "offset")
class CertApplyOffset57Op(CertInstruction):
    symbol = prop_def(FlatSymbolRefAttrConstr)
    num_entries = prop_def(IntegerAttr[I16])
    offset = prop_def(IntegerAttr[I16])


@_instruction("aiex.cert.wait_tcts", "tile_id", "channel_id", "target_tcts")
class CertWaitTCTSOp(CertInstruction):
    tile_id = prop_def(I32Attr)
    channel_id = prop_def(I32Attr)
    target_tcts = prop_def(I32Attr)


class _Barrier(CertInstruction):
    """Its id is a number, or a keyword such as `lb3`, and prints as it was written."""

    PREFIX: ClassVar[str]
    COUNT: ClassVar[int]

    keyword = opt_prop_def(StringAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        spelling: dict[str, Attribute] = {}
        with parser.in_parens():
            start = parser.pos
            if (word := parser.parse_optional_identifier()) is None:
                number = parse_word(parser)
            elif (match := re.fullmatch(cls.PREFIX + "(0|[1-9][0-9]?)", word)) and int(match[1]) < cls.COUNT:
                number, spelling = int(match[1]), {"keyword": StringAttr(word)}
            else:
                parser.raise_error(f"expected {cls.PREFIX}0 to {cls.PREFIX}{cls.COUNT - 1}, or a number", start)
            parser.parse_punctuation(",")
            values = dict(zip(cls.FIELDS, (int_attr(number), int_attr(parse_word(parser)))))
        return parse_dictionary(cls, parser, (), **values, **spelling)

    def print(self, printer: Printer) -> None:
        number, parties = map(self.integer, self.FIELDS)
        prefix = self.PREFIX if self.keyword is not None and 0 <= number < self.COUNT else ""
        printer.print_string(f"({prefix}{number}, {parties})")
        printer.print_op_attributes(self.attributes)


@_instruction("aiex.cert.local_barrier", "local_barrier_id", "num_participants")
class CertLocalBarrierOp(_Barrier):
    PREFIX: ClassVar = "lb"
    COUNT: ClassVar = 16
    local_barrier_id = prop_def(I32Attr)
    num_participants = prop_def(I32Attr)


@_instruction("aiex.cert.remote_barrier", "remote_barrier_id", "party_mask")
class CertRemoteBarrierOp(_Barrier):
    PREFIX: ClassVar = "rb"
    COUNT: ClassVar = 7
    remote_barrier_id = prop_def(I32Attr)
    party_mask = prop_def(I32Attr)


@_instruction("aiex.cert.rel_acq_sync", "rel_address", "acq_address")
class CertRelAcqSyncOp(CertInstruction):
    rel_address = prop_def(UI32)
    acq_address = prop_def(UI32)


@_instruction("aiex.cert.load_pdi", "pdi_id", "symbol")
class CertLoadPdiOp(CertInstruction):
    pdi_id = prop_def(UI32)
    symbol = prop_def(FlatSymbolRefAttrConstr)


@_instruction("aiex.cert.preempt", "id", "save_section", "restore_section")
class CertPreemptOp(CertInstruction):
    id = prop_def(I32Attr)
    save_section = prop_def(FlatSymbolRefAttrConstr)
    restore_section = prop_def(FlatSymbolRefAttrConstr)


@_instruction("aiex.cert.save_timestamps", "unq_id")
class CertSaveTimestampsOp(CertInstruction):
    unq_id = prop_def(UI32)


@_instruction("aiex.cert.save_register", "address", "unq_id")
class CertSaveRegisterOp(CertInstruction):
    address = prop_def(UI32)
    unq_id = prop_def(UI32)
