"""What the CERT tests share: assembling from memory, and replaying an ELF as the words that it writes."""

import struct

from aiekit.cert import isa
from aiekit.cert.assembler import assemble
from aiekit.cert.decoder import decode
from aiekit.cert.encoding import Options
from aiekit.cert.targets import AIE2PS
from aiekit.diagnostics import AiekitError, Source


def finder(files):
    def find(name, location):
        if name not in files:
            raise AiekitError(f"there is no file '{name}'", location)
        return files[name].encode() if isinstance(files[name], str) else files[name]

    return find


def assembled(text, files=None, target=AIE2PS, **options):
    return assemble(Source("test.asm", text), finder(files or {}), Options(target, **options))


def pages_of(elf, controller=0):
    (image,) = decode(elf)
    return image.pages[controller]


def host_address(argument):
    return (argument + 1) << 36 | 0xFFFF0000


def replay(elf, first=0):
    """The effects of controller 0's scope at a page, if its jobs ran one by one: word by word, with patches applied."""
    (image,) = decode(elf)
    effects = []
    for page in image.pages[0][first:]:
        body = bytearray(page.body)
        for opcode, operands, _ in (step for job in page.jobs for step in job.steps):
            if opcode is isa.APPLY_OFFSET_57:
                image.target.descriptor_patch.add(body, operands[0], host_address(operands[2]))
            elif opcode is isa.UC_DMA_WRITE_DES_SYNC:
                for address, source, count, _, _ in page.chain(operands[0]):
                    sent = struct.unpack_from(f"<{count}I", body, source)
                    effects += [("write_32", address + 4 * index, word) for index, word in enumerate(sent)]
            elif opcode is isa.LOAD_PDI:
                effects += [("load_pdi",), *replay(elf, operands[1])]
            else:
                effects.append((opcode.mnemonic.lower(), *operands))
        if not page.continues:
            return effects
    raise AssertionError("the scope does not end")


def table(name, count, value=0):
    """A global, and a chain called `send_<name>` that sends it."""
    return (
        f'memref.global "private" constant @{name} : memref<{count}xi32> = dense<{value}>\n'
        f"aiex.cert.uc_dma_chain @send_{name} {{ aiex.cert.uc_dma_bd @{name}, 0x200000, {count}, false }}\n"
    )


def cert(text):
    """MLIR in which `!` stands for `aiex.cert.`."""
    return text.replace("!", "aiex.cert.")
