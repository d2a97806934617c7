"""Reads CERT assembly, in aiebu's language: one statement a line, in code mode until EOF and in data mode after it.

A line that aiebu would drop without a word is an error here. Writes and data in their usual spelling skip the
statement reader, which is several times slower.
"""

import re
from collections.abc import Callable
from itertools import repeat

from aiekit.cert import isa
from aiekit.cert.isa import Opcode
from aiekit.cert.names import TOP_FILE
from aiekit.cert.operands import OperandReader
from aiekit.cert.program import Assembly, Block, Controller, Descriptor, Listing
from aiekit.cert.scopes import ScopeBuilder
from aiekit.cert.targets import Target
from aiekit.commands import pack_words
from aiekit.diagnostics import AiekitError, Location, Source, warn
from aiekit.files import Finder

DEEPEST_INCLUDE = 64
MOST_INCLUDES = 100_000
MOST_INCLUDED_BYTES = 1 << 29
MOST_PAD_BYTES = 1 << 28
DEFAULT_PARTITION = (4, 0)

_STATEMENT = re.compile(r"([.\w]+)(?:[ \t]+(.+))?|(\w+):", re.ASCII)
_UNPRINTABLE = re.compile(r"[^\t -~]")
_HEX = "0[xX][0-9a-fA-F]{1,8}+"
_WRITES = re.compile(
    rf"(?:[ \t]*+(?:WRITE|write)_32[ \t]++{_HEX}, {_HEX}\n)++"
    rf"|(?:[ \t]*+(?:MASK_WRITE|mask_write)_32[ \t]++{_HEX}, {_HEX}, {_HEX}\n)++"
)
# Data as compilers write it: a label, a run of words, or a descriptor whose numbers are sure to fit.
_DATA = re.compile(
    r"(?:[ \t]*+\.align[ \t]++(?:4|16)\n)?+(?P<label>\w++):\n"
    rf"|(?P<words>(?:[ \t]*+\.long[ \t]++{_HEX}\n)++)"
    rf"|[ \t]*+UC_DMA_BD[ \t]++0, ({_HEX}), @(\w++), ([0-9]{{1,4}}), 0, (?P<descriptor>[01])\n",
    re.ASCII,
)
_ANNOTATION_KEYS = ("id", "name", "description")


class Parser:
    """`patches` and `list_data` are the encoder's options: whether patches take room, and whether data is dumped."""

    def __init__(self, target: Target, find: Finder, patches: bool = True, list_data: bool = False) -> None:
        self.target, self.find, self.patches, self.list_data = target, find, patches, list_data
        self.operands = OperandReader(target, self._block)
        self.scopes: dict[int, dict[tuple[str, ...], ScopeBuilder]] = {}
        self.pads: dict[int, dict[str, tuple[bytes, Location]]] = {}
        self.controller = 0
        self.path: tuple[str, ...] = ()
        self.current: ScopeBuilder | None = None  # the scope at `path`, once it has a statement
        self.modes = [False]  # true is data mode; includes and scopes each undo one change, as in aiebu
        self.files = [TOP_FILE]
        self.line = self.includes = self.included_bytes = self.pad_bytes = 0
        self.annotation: tuple[dict[str, str], Location] | None = None
        self.partition = DEFAULT_PARTITION
        self.system: str | None = None
        self.topology: str | None = None
        self.directives: dict[str, Callable[[str, Location], None]] = {
            ".attach_to_group": self._attach,
            ".include": self._include,
            ".endl": self._end_scope,
            ".setpad": self._set_pad,
            ".section": self._section,
            ".partition": self._partition,
            ".target": self._target,
            ".aie_row_topology": self._topology,
        }

    def parse(self, source: Source) -> Assembly:
        self._read(source)
        controllers = {
            number: Controller(
                [scope.finish() for scope in self.scopes.get(number, {}).values()], self._pads_of(number)
            )
            for number in sorted(self.scopes.keys() | self.pads.keys())
        }
        if not any(scope.pages for controller in controllers.values() for scope in controller.scopes):
            raise AiekitError("there is no job to assemble", Location(source, 0))
        return Assembly(controllers, self.partition, self.system, self.topology)

    def _read(self, source: Source) -> None:
        text, at, number = source.text, 0, 0
        while at < len(text):
            scope = None if self.annotation else self.current
            if scope and scope.job and (run := _WRITES.match(text, at)):
                number += scope.add_writes(run[0], number + 1)
                at = run.end()
            elif scope and self.modes[-1] and not self.list_data and (run := _DATA.match(text, at)):
                self._data(scope, run, source)
                number += run[0].count("\n")
                at = run.end()
            else:
                end = text.find("\n", at)
                end = len(text) if end < 0 else end
                line, at, number = text[at:end].lstrip(), end + 1, number + 1
                if line and line[0] != ";":
                    self.line = number
                    location = Location(source, end - len(line))
                    clean = line if line.isascii() and line.isprintable() else self._cleaned(line.rstrip(), location)
                    self._statement(clean.strip(), location)
        if self.annotation:
            raise AiekitError(f"an annotation needs the lines {', '.join(_ANNOTATION_KEYS)}", self.annotation[1])

    def _data(self, scope: ScopeBuilder, run: re.Match[str], source: Source) -> None:
        if run.lastgroup == "label":
            scope.define(self.files[-1], run["label"].lower(), Location(source, run.start("label")))
            return
        location = Location(source, run.start())
        if run.lastgroup == "words":
            words = run[0].split()[1::2]
            scope.add_item(pack_words(*map(int, words, repeat(16))), location)
        else:
            address, label, length, more = run.groups()[2:]
            data = scope.block(self.files[-1], label.lower(), location)
            scope.add_item(Descriptor(data, int(address, 16), int(length), more == "1"), location)

    def _cleaned(self, line: str, location: Location) -> str:
        """aiebu drops what is not ASCII from any line, even a number or a file name. We do so only from prose."""
        if line.startswith((".include", ".setpad")):
            return line
        if not self.annotation and (odd := _UNPRINTABLE.search(line.partition(";")[0])):
            cause = f"outside comments, assembly is ASCII{location.source.encoding_hint}"
            raise AiekitError(f"unexpected character U+{ord(odd[0]):04X}: {cause}", location)
        return _UNPRINTABLE.sub("", line)

    def _statement(self, line: str, location: Location) -> None:
        if self.annotation:
            self._annotate(self.annotation[0], line, location)
        elif not (match := _STATEMENT.fullmatch(line)):
            if line and line[0] != ";":
                hint = "; put a space before a comment" if ";" in line else ""
                raise AiekitError(f"expected one instruction, directive or label on this line{hint}", location)
        elif match[3]:
            self._label(match[3].lower(), location)
        elif match[1] in self.directives:
            if not match[2]:
                raise AiekitError(f"{match[1]} needs an operand", location)
            self.directives[match[1]](match[2], location)
        else:
            self._operation(match[1].lower(), (match[2] or "").lower(), location)

    def _operation(self, name: str, operands: str, location: Location) -> None:
        scope, text = self._scope(location), f"{name} {operands}" if operands else name
        listing = scope.listing
        if name in isa.BY_NAME:
            listing = self._instruction(scope, isa.BY_NAME[name], operands, location)
        elif name in (".long", "uc_dma_bd"):
            read = self.operands.word if name == ".long" else self.operands.descriptor
            listing = scope.add_item(read(operands, location), location).listing
        elif name == ".align":
            scope.align(self.operands.alignment(operands, location), self.modes[-1], location)
            listing = listing if scope.job else None
        elif name == ".eop":
            self.operands.split(name, operands, 0, location)
            scope.end_page(self.modes[-1], location)
            listing = None
        else:
            raise AiekitError(f"unknown {'directive' if name[0] == '.' else 'instruction'} '{name[:60]}'", location)
        if listing:
            listing.lines.append(self.line)
            listing.texts.append(text)

    def _instruction(self, scope: ScopeBuilder, opcode: Opcode, operands: str, location: Location) -> Listing | None:
        if opcode in isa.JOB_OPENERS:
            scope.open_job(
                opcode, self.operands.job_id(opcode, operands, location), self.modes[-1], self.files[-1], location
            )
            return scope.listing
        instruction = self.operands.instruction(opcode, operands, location)
        if opcode is isa.EOF:
            scope.end_code(self.modes[-1], self.line, "EOF", location)
            self.modes.append(True)
            return None
        if opcode is isa.END_JOB:
            scope.close_job(location)
        elif opcode is isa.PREEMPT and not self.target.preempts:
            raise AiekitError(f"{self.target.name} has no PREEMPT; assemble for aie4", location)
        else:
            scope.add(instruction, location)
        return scope.listing

    def _scope(self, location: Location) -> ScopeBuilder:
        """The current scope. Scopes get their pages in the order in which they get their first statements."""
        if self.current is None:
            self.current = ScopeBuilder(self.path[-1] if self.path else None, location, self.patches)
            self.scopes.setdefault(self.controller, {})[self.path] = self.current
        return self.current

    def _move(self, controller: int, path: tuple[str, ...], what: str, location: Location) -> None:
        if self.current:
            self.current.outside_jobs(what, location)
        self.controller, self.path = controller, path
        self.current = self.scopes.get(controller, {}).get(path)

    def _undo_mode(self) -> None:
        if len(self.modes) > 1:
            self.modes.pop()

    def _block(self, label: str, location: Location) -> Block:
        return self._scope(location).block(self.files[-1], label, location)

    def _label(self, label: str, location: Location) -> None:
        if self.modes[-1]:
            block = self._scope(location).define(self.files[-1], label, location)
            block.listing = Listing(self.files[-1], [], [], {}) if self.list_data else None
        elif len(self.path) >= DEEPEST_INCLUDE:
            raise AiekitError(f"sections nest at most {DEEPEST_INCLUDE} deep; is an .endl or EOF missing?", location)
        else:
            self._move(self.controller, (*self.path, label), "a label", location)
            self.modes.append(False)

    def _end_scope(self, operands: str, location: Location) -> None:
        if self.path[-1:] != (operands.partition(",")[0].lower(),):
            inside = f"the open section is '{self.path[-1]}'" if self.path else "no section is open"
            raise AiekitError(f"this .endl does not match: {inside}", location)
        self._move(self.controller, self.path[:-1], ".endl", location)
        self._undo_mode()

    def _attach(self, operands: str, location: Location) -> None:
        match = re.fullmatch(r"([0-9]{1,9})(?:[ \t;].*)?", operands)
        if not match or int(match[1]) > isa.LARGEST_CONTROLLER:
            raise AiekitError(f"expected a controller's decimal number, up to {isa.LARGEST_CONTROLLER}", location)
        self._scope(location).end_code(self.modes[-1], 0, ".attach_to_group", location)
        self._move(int(match[1]), self.path, ".attach_to_group", location)
        self.modes.append(False)

    def _include(self, operands: str, location: Location) -> None:
        name = operands.strip('"')
        if len(self.files) > DEEPEST_INCLUDE or name in self.files[1:]:
            raise AiekitError(f"'{name}' includes itself, or includes nest deeper than {DEEPEST_INCLUDE}", location)
        content = self.find(name, location)
        self.includes, self.included_bytes = self.includes + 1, self.included_bytes + len(content)
        if self.includes > MOST_INCLUDES or self.included_bytes > MOST_INCLUDED_BYTES:
            limits = f"{MOST_INCLUDES} files and {MOST_INCLUDED_BYTES >> 20} MiB"
            raise AiekitError(f"a program may include at most {limits} in all", location)
        self.modes.append(False)
        self.files.append(name)
        self._read(Source.from_bytes(name, content))
        self.files.pop()
        self._undo_mode()

    def _set_pad(self, operands: str, location: Location) -> None:
        name, _, value = (part.strip() for part in operands.partition(","))
        if not value or name != name.lower():
            raise AiekitError("expected a lower-case name, a comma, and a number of words or a file", location)
        content = None
        if match := re.fullmatch(r"0[xX][0-9a-fA-F]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19}", value):
            size = 4 * int(value, 8 if match["octal"] else 0)
        else:
            content = self.find(value.strip('"'), location)
            size = len(content)
            self.modes.append(False)
        self.pad_bytes += size
        if self.pad_bytes > MOST_PAD_BYTES:
            raise AiekitError(f"a program's pads may take at most {MOST_PAD_BYTES >> 20} MiB in all", location)
        self.pads.setdefault(self.controller, {})[name] = bytes(size) if content is None else content, location

    def _pads_of(self, controller: int) -> dict[str, bytes]:
        pads = dict(sorted(self.pads.get(controller, {}).items()))
        for content, location in list(pads.values())[:-1]:
            if len(content) % 4:
                warn(
                    "this file does not end at a word, so the pads after it do not lie where their labels say", location
                )
        for scope in self.scopes.get(controller, {}).values() if pads else ():
            if clash := next((block for block in scope.defined if block.name in pads), None):
                raise AiekitError(f"'{clash.name}' is also the name of a pad", clash.location)
        return {name: content for name, (content, _) in pads.items()}

    def _section(self, operands: str, location: Location) -> None:
        if operands.startswith((".ctrltext", ".ctrldata")):
            self.modes.append(operands.startswith(".ctrldata"))
        elif operands.partition(",")[0] != "annotation":
            warn("this section is neither .ctrltext, .ctrldata nor annotation, so it changes nothing", location)
        elif self.current and self.current.listing:
            self.annotation = {}, location
        else:
            raise AiekitError("an annotation describes the instruction before it, but there is none", location)

    def _annotate(self, fields: dict[str, str], line: str, location: Location) -> None:
        key, colon, value = line.partition(":")
        if not colon or key not in _ANNOTATION_KEYS or key in fields:
            missing = " or ".join(f"'{key}:'" for key in _ANNOTATION_KEYS if key not in fields)
            raise AiekitError(f"expected the annotation's {missing}", location)
        fields[key] = value.strip()
        if len(fields) == len(_ANNOTATION_KEYS):
            assert self.current and self.current.listing
            listing, self.annotation = self.current.listing, None
            listing.annotations[len(listing.lines) - 1] = {key: fields[key] for key in _ANNOTATION_KEYS}

    def _partition(self, operands: str, location: Location) -> None:
        match = re.fullmatch(r"([0-9]{1,9})(?:column|core:([0-9]{1,9})mem)", operands)
        if not match:
            raise AiekitError("expected a partition such as 4column or 2core:1mem", location)
        self.partition = int(match[1]), int(match[2] or self.partition[1])

    def _target(self, operands: str, location: Location) -> None:
        if operands not in self.target.systems:
            raise AiekitError(
                f"when assembling for {self.target.name}, .target is {' or '.join(self.target.systems)}", location
            )
        self.system = operands

    def _topology(self, operands: str, location: Location) -> None:
        if not re.fullmatch(r"[0-9]+(-[0-9]+){3}", operands):
            raise AiekitError("expected four counts of rows, such as 1-1-4-0", location)
        self.topology = operands
