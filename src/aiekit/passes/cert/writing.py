"""Makes `aiex.cert` ops from records."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, Operation, Region
from xdsl.ir import Block as OpBlock

from aiekit.cert import isa
from aiekit.cert.program import Block, Instruction, Job, Page, PageKind, descriptors_of
from aiekit.diagnostics import Location, Where
from aiekit.dialects.aie.device import EndOp
from aiekit.dialects.aiex import cert
from aiekit.dialects.aiex.fields import unsigned_attr
from aiekit.dialects.base import AieOp, int_attr, located
from aiekit.passes.cert.reading import OPCODES, REGISTER_FLAGS

_OP_CLASSES = {opcode: op_class for op_class, opcode in OPCODES.items()}

_reference = lru_cache(maxsize=256)(SymbolRefAttr)

# Gives the symbol of a chain or of a payload.
Symbols = Callable[[Block], str]


def _at[OpT: Operation](op: OpT, location: Where) -> OpT:
    return located(op, location if isinstance(location, Location) else None)


def container(op_class: type[AieOp], ops: Iterable[Operation], location: Where, **properties: Attribute) -> AieOp:
    return _at(op_class.create(properties=properties, regions=[Region(OpBlock([*ops, EndOp.create()]))]), location)


def instruction_op(instruction: Instruction, symbol: Symbols) -> Operation:
    opcode, operands = instruction.opcode, instruction.operands
    op_class, properties = _OP_CLASSES[opcode], dict[str, Attribute]()
    if opcode is isa.WRITE_32_D:
        properties = {name: UnitAttr() for name, bit in REGISTER_FLAGS.items() if operands[0] & bit}
    skipped = len(opcode.fields) - len(op_class.FIELDS)
    for name, field, operand in zip(op_class.FIELDS, opcode.fields[skipped:], operands[skipped:]):
        if field is isa.DATA or field is isa.SCOPE:
            properties[name] = _reference(symbol(operand) if field is isa.DATA else operand)
        elif field is isa.BARRIER:
            properties[name] = int_attr(operand - isa.BARRIERS[opcode].first)
        elif field.code == "I" and opcode is not isa.REMOTE_BARRIER:
            properties[name] = unsigned_attr(operand)
        else:
            properties[name] = int_attr(operand, 16 if opcode is isa.APPLY_OFFSET_57 else 32)
    return _at(op_class.create(properties=properties), instruction.location)


def job_op(job: Job, ops: Iterable[Operation]) -> AieOp:
    op = container(cert.CertJobOp, ops, job.location, job_id=int_attr(job.number))
    if job.configures:
        op.attributes[cert.CONFIGURE] = UnitAttr()
    return op


def page_op(page: Page, jobs: Iterable[Operation]) -> AieOp:
    op = container(cert.CertPageOp, jobs, page.location)
    if page.kind is PageKind.IMPLICIT:
        op.attributes[cert.IMPLICIT] = UnitAttr()
    return op


def chain_op(block: Block, name: str, symbol: Symbols) -> Operation:
    descriptors = (
        cert.CertUcDmaBdOp.create(
            properties={
                "remote_address": _reference(symbol(descriptor.payload)),
                "local_address": int_attr(descriptor.address),
                "length": int_attr(descriptor.words),
                "next_bd": int_attr(descriptor.more, 1),
            }
        )
        for descriptor in descriptors_of(block)
    )
    return container(cert.CertUcDmaChainOp, descriptors, block.location, sym_name=StringAttr(name))
