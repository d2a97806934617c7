"""Commands to a CERT program in full pages, and from there to assembly files or straight to the ELF."""

from collections.abc import Callable, Mapping, Sequence
from hashlib import blake2s
from typing import NamedTuple

from aiekit.cert import isa, rules, soundness
from aiekit.cert.legalize import legalize
from aiekit.cert.lowering import Loaded, Lowering
from aiekit.cert.paging import FULL
from aiekit.cert.printer import Printer
from aiekit.cert.program import (
    Assembly,
    Controller,
    Group,
    Job,
    Page,
    Program,
    Scope,
    Section,
    give_sections_a_job,
    symbolic_instructions,
)
from aiekit.cert.targets import AIE2PS, AIE4, Target
from aiekit.commands import Command, LoadPdi
from aiekit.diagnostics import Where, warn
from aiekit.formats.transaction import encode_operations
from aiekit.hardware.devices import Device

MAIN_FILE = "cert.asm"


class Configuration(NamedTuple):
    """What loading a device writes. `programs` tells apart cores' programs that the commands do not load."""

    commands: Sequence[Command]
    programs: bytes = b""


# Gives the configuration of the device that a load names.
Configurations = Callable[[str], Configuration]


class Compiled(NamedTuple):
    program: Program
    target: Target

    def files(self) -> dict[str, str]:
        """The assembly by file name: `cert.asm`, and one file for each section."""
        printer = Printer(self.program)
        return {MAIN_FILE: printer.main, **printer.sections}

    def controllers(self, ends: Mapping[int | str, int] = {}) -> dict[int, Controller]:
        """The program as the assembler would read it from `files()`. `ends` is the printer's."""
        controllers = {}
        for number, groups in (every := self.program.controllers()).items():
            # A controller's last EOF is the unwritten one that leaving it adds.
            end = ends.get(number, 0) if number == max(every) else 0
            scopes = [Scope(None, [page for group in groups for page in group.pages], end)]
            for section in self.program.sections_of(number, scopes[0].pages):
                scopes.append(Scope(section.label.lower(), section.pages, ends.get(section.label, 0)))
            controllers[number] = Controller(scopes, {})
        return controllers

    def elf(self, dump: bool = True) -> bytes:
        """What `aiekit asm` makes of `files()`. `.dump` quotes their lines, so only it needs them printed."""
        from aiekit.cert.encoding import PLAIN_ABI, Options, encode
        from aiekit.formats.elf.container import plain_elf

        controllers = self.controllers(Printer(self.program, listed=True).ends if dump else {})
        payloads = encode(Assembly(controllers, (self.program.columns, 0)), Options(self.target, dump))
        return plain_elf(payloads, PLAIN_ABI)


def compile_commands(
    hardware: Device,
    configuration: Sequence[Command],
    sequences: Sequence[Sequence[Command]],
    configurations: Configurations,
    target: Target = AIE2PS,
) -> Compiled:
    """The configuration, then each sequence in turn."""
    compiler = Compiler(Program(hardware.columns), hardware, configuration, configurations, target)
    jobs = [compiler.job(commands) for commands in sequences]
    compiler.program.groups.append(Group(0, [Page([job], job.location) for job in jobs]))
    return compiler.finish()


class Compiler:
    """Adds to a program the jobs that commands become, and the sections that they load."""

    def __init__(
        self,
        program: Program,
        hardware: Device,
        configuration: Sequence[Command],
        configurations: Configurations,
        target: Target,
    ) -> None:
        self.program, self.hardware, self.target = program, hardware, target
        self.configuration, self.configurations = configuration, configurations
        self.lowering = Lowering(hardware, target.actors, program.names, self._load, target.descriptor_patch.reach)
        self.loaded: dict[str, Loaded] = {}
        self.jobs = 0
        if configuration:
            job = self.job(configuration)
            job.configures = True
            program.groups.insert(0, Group(0, [Page([job], job.location)]))

    def job(self, commands: Sequence[Command], location: Where = None) -> Job:
        self.jobs += 1
        job = Job(self.jobs, [], location or (commands[0].location if commands else None))
        job.body = self.lowering.lower(commands, self.configuration)
        return job

    def _load(self, load: LoadPdi) -> Loaded:
        assert load.device is not None
        if load.device not in self.loaded:
            configuration = self.configurations(load.device)
            label = self.program.names.like(load.device)
            self.loaded[load.device] = Loaded(self._id(load.device, configuration), label, configuration.commands)
            self.program.sections[label] = section = Section(label, [], load.location)
            section.pages.append(Page([self.job(configuration.commands, load.location)], load.location))
        return self.loaded[load.device]

    def _id(self, device: str, configuration: Configuration) -> int:
        """The firmware skips a load whose id it loaded last, even for another program, so the id is a hash.

        The name is part of it, because designs load two equal devices in turn in order to have the array reset.
        """
        content = [device.encode(), configuration.programs, *encode_operations(configuration.commands)]
        number = int.from_bytes(blake2s(b"\0".join(content), digest_size=4).digest(), "little")
        taken = {0, *(loaded.id for loaded in self.loaded.values())}
        while number in taken:
            number = (number + 1) & isa.NUMBER.largest
        return number

    def finish(self, written: bool = False) -> Compiled:
        """`written` says that the program also holds code that was written by hand."""
        program = self.program
        if not any(page.jobs for group in program.groups for page in group.pages):
            program.groups.append(Group(0, [Page([self.job(())])]))
        if written:
            give_sections_a_job(program)
            soundness.check(rules.Survey(program, self.hardware), self.target)
        if written or self.target is AIE4:
            self._prepare_patches()
        legalize(program, FULL)
        rules.check(program, self.hardware)
        return Compiled(program, self.target)

    def _prepare_patches(self) -> None:
        steps = (step for pages in self.program.page_lists() for step in symbolic_instructions(pages))
        patches = [step for step in steps if step.opcode is isa.APPLY_OFFSET_57]
        for image in (patch.operands[0] for patch in patches):
            if (spare := self.target.descriptor_patch.reach - image.size) > 0:
                image.items, image.size = [image.items[0] + bytes(spare)], image.size + spare
        if patches and self.target is AIE4:
            message = f"aie4 adds a host address's upper bits to word 0, which is the length on {self.hardware}"
            warn(f"{message}, so patches are right only for addresses below 4 GiB", patches[0].location)
