"""A core's memory map as text: for Peano's linker, for Chess's, and for people."""

import re
from collections.abc import Iterator, Sequence

from aiekit.cores.memory_map import MemoryMap, Window
from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.memory import BufferOp
from aiekit.dialects.base import error_at
from aiekit.hardware.kinds import Tile

_ADDRESS_SPACE = 0x100000

# The sections and symbols that Peano's start-up code expects.
_SCRIPT_HEAD = """
MEMORY
{{
   program (RX) : ORIGIN = 0, LENGTH = 0x0020000
   data (!RX) : ORIGIN = 0x{origin:X}, LENGTH = 0x{length:X}{banks}
}}
ENTRY(__start)
SECTIONS
{{
  . = 0x0;
  .text : {{
     /* the __start symbol has to come at address zero. */
     *crt0.o(.text*)
     _ctors_start = .;
     _init_array_start = .;
     KEEP(SORT(*.init_array))
     _ctors_end = .;
     _init_array_end = .;
     _dtors_start = .;
     _dtors_end = .;
     *(.text*)
  }} > program
  .data : {{
     *(.data*)
     *(.rodata*)
  }} > data"""
_PROGRAM_SYMBOL = re.compile(
    r"main|__start|_sp_start_value_DM_stack|_(ctors|dtors|init_array)_(start|end)|core_\d+_\d+"
)
_UNLOADED_SECTIONS = (".comment*", ".symtab", ".shstrtab", ".strtab", ".stack_sizes")
# What a linker script reads as one plain word: not a keyword (those are in capitals), option or comment.
_SYMBOL = re.compile(r"(?![A-Z_]{4,}$)[A-Za-z_][\w.$]*", re.ASCII)
_PATH = re.compile(r"(?![A-Z_]+$)[\w./][\w./+-]*", re.ASCII)


def linker_script(memory: MemoryMap, tile: Tile, inputs: Sequence[str] | None = None) -> str:
    """For ld.lld. `inputs` takes the place of the core's own names for its object files."""
    own, core = memory.own_window(tile), memory.cores.get(tile)
    (origin, length), (stack_start, stack) = memory.data_region(own), memory.stack(own)
    pinned = {f"bank{each.op.integer('mem_bank')}": each for each in own.buffers if each.op.bank_reserved}
    banks = (f"\n   {bank} (!RX) : ORIGIN = 0x{at.address:X}, LENGTH = {at.size}" for bank, at in pinned.items())
    lines = [_SCRIPT_HEAD.format(origin=origin, length=length, banks="".join(banks))]
    lines += (f"  .aie.{bank} : {{ *(.aie.{bank}*) }} > {bank}" for bank in pinned)
    lines += (f"  {pattern.rstrip('*')} : {{\n     *({pattern})\n  }}" for pattern in _UNLOADED_SECTIONS)
    lines += ("", f". = 0x{stack_start:X};", "_sp_start_value_DM_stack = .;")
    lines.append(f". += 0x{stack:X}; /* stack */" if core else "/* no stack allocated */")
    for window in memory.windows(tile):
        if window.owner is None:
            lines.append(f"/* No tile with memory exists to the {window.side}. */")
            lines += (f". = 0x{window.start:X};", f". += 0x{memory.window_size:X};")
        for name, address, size, op in window.symbols:
            if _PROGRAM_SYMBOL.fullmatch(name):
                raise error_at(op, f"a core's program has its own symbol '{name}': rename this buffer")
            lines += (f". = 0x{address:X};", f"{_script_word(name, _SYMBOL, op)} = .;", f". += 0x{size:X};")
    lines += ("  .bss : { *(.bss*) } > data", "}")
    if core:
        lines += (
            f"INPUT({_script_word(path, _PATH, core)})" for path in (link_files(core) if inputs is None else inputs)
        )
        lines.append(f"PROVIDE(main = core_{tile.col}_{tile.row});")
    return "\n".join(lines) + "\n"


def chess_script(memory: MemoryMap, tile: Tile) -> str:
    """A bridge configuration file, for Chess's linker."""
    own, windows, function = memory.own_window(tile), memory.windows(tile), f"core_{tile.col}_{tile.row}"
    end = windows[-1].start + memory.window_size
    lines = ["_entry_point _main_init", f"_symbol {function} _after _main_init", "_symbol _main_init 0"]
    lines.append(f"_reserved DMb 0x00000 0x{windows[0].start:X} // Don't put data in code memory")
    lines.append("_stack DM_stack 0x{:X} 0x{:X} // stack for core".format(*memory.stack(own)))
    lines += ("", "// mapping neighbors tile memory")
    for window in windows:
        lines += _chess_window(memory, window, window.owner == tile)
    lines += ("// end mapping neighbors tile memory", "")
    lines.append(f"_reserved DMb 0x{end:X} 0x{_ADDRESS_SPACE - end:X} // And everything else the core can't see")
    if core := memory.cores.get(tile):
        lines += (f"_include _file {_bare_word(path, core)}" for path in link_files(core))
    return "\n".join([*lines, f"_resolve _main {function}"]) + "\n"


def _chess_window(memory: MemoryMap, window: Window, is_own: bool) -> Iterator[str]:
    reserved = f"_reserved DMb 0x{window.start:X} 0x{memory.window_size:X} "
    if window.owner is None:
        yield f"{reserved} // No tile with memory exists to the {window.side}."
        return
    yield f"// {window.side} {'-' * 49}"
    if not is_own:
        yield f"{reserved} // Don't allocate variables in {window.side} neighbor\n"
    for name, address, size, op in window.symbols:
        _bare_word(name, op)
        if op.initial_value is None:
            yield f"_symbol {name} 0x{address:X} {size}\n_extern {name}\n_reserved DMb 0x{address:X} {size}\n"
        elif is_own:
            yield f"_overlay {name} 0x{address:X} // {size} bytes\n"
        else:
            yield f'// skip initialization of "{name}" which is initialized in the neighboring tile\n'


def symbol_listing(memory: MemoryMap) -> str:
    lines: list[str] = []
    for tile in sorted(set(memory.tiles)):
        lines += (f"// Tile{tile}", "// Memory map: name base_address num_bytes")
        lines += (
            f"_symbol {_bare_word(name, op)} 0x{address:X} {size}"
            for name, address, size, op in memory.buffers_seen(tile)
        )
    return "".join(line + "\n" for line in lines)


def link_files(core: CoreOp) -> list[str]:
    if core.link_files is not None:
        return [path.data for path in core.link_files]
    return [] if core.link_with is None else [core.link_with.data]


def _script_word(text: str, plain: re.Pattern[str], op: BufferOp | CoreOp) -> str:
    if '"' in text or not text.isprintable() or text in ("", "."):
        raise error_at(op, f"{text!r} cannot be written in a linker script")
    return text if plain.fullmatch(text) else f'"{text}"'


def _bare_word(text: str, op: BufferOp | CoreOp) -> str:
    if text.split() != [text] or not text.isprintable():
        raise error_at(op, f"{text!r} cannot be written in this format, which has no way to quote it")
    return text
