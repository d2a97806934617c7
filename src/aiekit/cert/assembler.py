"""The assembler: CERT assembly to a plain ELF, or a JSON description of kernels to a full one."""

from aiekit.cert import isa
from aiekit.cert.encoding import PLAIN_ABI, Options, encode
from aiekit.cert.parser import Parser
from aiekit.cert.program import Assembly, symbolic_instructions
from aiekit.cert.targets import ANY_SYSTEM, Target
from aiekit.diagnostics import AiekitError, Source, warn
from aiekit.files import Finder
from aiekit.formats.elf.container import Abi, Kernel, Payload, Relocation, full_elf, plain_elf
from aiekit.formats.elf.kernels import custom_sections, instance_patches, kernels_of
from aiekit.formats.elf.patches import PacketPatches
from aiekit.formats.json_input import Json

_FULL_ABI = Abi(ANY_SYSTEM, 0x03)
_MERGED_VERSION = 0x21
_NO_PATCHES = PacketPatches()


def assemble(source: Source, find: Finder, options: Options, patches: PacketPatches = _NO_PATCHES) -> bytes:
    """`find` gives the files that the source and the patches name."""
    payloads = encode(_parse(source, find, options), options, _packets(patches, find, options.target))
    return plain_elf(payloads, PLAIN_ABI)


def assemble_kernels(root: Json, find: Finder, options: Options) -> bytes:
    """The first instance's `.target` decides how the ELF is laid out."""
    kernels: list[Kernel] = []
    first: Assembly | None = None
    for symbol, kernel, instances in kernels_of(root):
        if "PDIs" in kernel:
            raise kernel.error("CERT kernels have no 'PDIs': their configurations are sections of the assembly")
        kernels.append(Kernel(symbol, {}))
        for name, instance in instances.items():
            assembly = _parse(instance.source("ctrl_code_file", find), find, options)
            first = first or assembly._replace(controllers={})
            for directive in ("partition", "system", "topology"):
                ours, theirs = getattr(assembly, directive), getattr(first, directive)
                if ours and theirs and ours != theirs:
                    raise instance.error(f"this instance's {directive} is {ours}, but that of the first is {theirs}")
            packets = _packets(instance_patches(instance, find), find, options.target)
            kernels[-1].instances[name] = encode(assembly, options._replace(merged=bool(first.system)), packets)
    assert first, "kernels_of refuses a file without instances"
    abi = Abi(options.target.systems[first.system], _MERGED_VERSION) if first.system else _FULL_ABI
    return full_elf(kernels, first.partition[0], abi, custom_sections(root, find))


def _parse(source: Source, find: Finder, options: Options) -> Assembly:
    assembly = Parser(options.target, find, options.patches, options.dump_data).parse(source)
    points = {
        number: [
            instruction
            for scope in controller.scopes
            for instruction in symbolic_instructions(scope.pages)
            if instruction.opcode is isa.PREEMPT
        ]
        for number, controller in assembly.controllers.items()
        if options.target.preempts and any(scope.pages for scope in controller.scopes)
    }
    if len(set(map(len, points.values()))) > 1:
        counts = ", ".join(f"{len(found)} on controller {number}" for number, found in points.items())
        last = max(points.values(), key=len)[-1]
        raise AiekitError(f"all controllers need as many preemption points, but there are {counts}", last.location)
    return assembly


def _packets(patches: PacketPatches, find: Finder, target: Target) -> dict[int, Payload]:
    """The control packet sections, with each site's offset into its buffer already added."""
    if patches.flat:
        for site in patches.sites[:1]:
            warn("CERT programs list their packets under 'external_buffers'; these sites have no effect", site.location)
        return {}
    contents = {argument: bytearray(entry.file("path", find)) for argument, entry in patches.packets if entry}
    relocations: dict[int, list[Relocation]] = {argument: [] for argument in contents}
    field = target.packet_patch
    for site in (site for site in patches.sites if site.argument not in contents):
        if site.packet not in contents:
            raise AiekitError("'xrt_id' must name a buffer that is marked 'ctrl_pkt_buffer'", site.location)
        data = contents[site.packet]
        relocation = site.relocation(field.kind, target.packet_lead, len(data))
        if relocation.offset + field.reach > len(data):
            raise AiekitError("the address to patch runs past the end of the control packets", site.location)
        field.add(data, relocation.offset, relocation.addend)
        relocations[site.packet].append(relocation._replace(addend=0))
    return {n: Payload(f".ctrlpkt-{n}", bytes(contents[n]), False, relocations[n]) for n in sorted(contents)}
