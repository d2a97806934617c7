"""A stand-in for Peano. Its tools log their arguments, and its linker writes an ELF with the script's symbols."""

import json
import os
import re
import struct
import sys
from pathlib import Path


def core_elf(*segments, symbols=None, machine=0x108, flags=3):
    """Each segment is (address, contents) or (address, contents, size in memory). Symbols are absolute and global."""
    start = 52 + 32 * len(segments)
    headers = contents = b""
    for address, data, *size in segments:
        headers += struct.pack(
            "<8I", 1, start + len(contents), address, address, len(data), *(size or [len(data)]), 5, 4
        )
        contents += data
    sections, sections_at = [], 0
    if symbols is not None:
        names, table = b"\0", bytes(16)
        for name, address in symbols.items():
            table += struct.pack("<IIIBBH", len(names), address, 0, 0x10, 0, 0xFFF1)
            names += name.encode() + b"\0"
        table_at = start + len(contents)
        sections = [
            (0,) * 10,
            (0, 2, 0, 0, table_at, len(table), 2, 1, 4, 16),
            (0, 3, 0, 0, table_at + len(table), len(names), 0, 0, 1, 0),
        ]
        sections_at = table_at + len(table) + len(names)
        contents += table + names + b"".join(struct.pack("<10I", *section) for section in sections)
    counts = (52, 32, len(segments), 40, len(sections), 2 if sections else 0)
    header = struct.pack("<7s9xHHIIIII6H", b"\x7fELF\1\1\1", 2, machine, 1, 0, 52, sections_at, flags, *counts)
    return header + headers + contents


def install(folder):
    """Make `folder` look like Peano's. A file `<tool>.fails` in it makes that tool print the file and fail."""
    (folder / "bin").mkdir(parents=True)
    for name in ("opt", "llc", "clang", "ld.lld"):
        command, tool = f'"{sys.executable}" -IS "{__file__}" "{folder}" {name}', folder / "bin" / name
        if os.name == "nt":
            tool.with_name(f"{name}.bat").write_text(f"@{command} %*")
        else:
            tool.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            tool.chmod(0o755)
    return folder


def commands(folder):
    """Those run so far, each as its tool's name and arguments."""
    return [json.loads(line) for line in (folder / "log").read_text().splitlines()]


def _act(folder, name, arguments):
    with open(folder / "log", "a") as log:
        log.write(json.dumps([name, *arguments]) + "\n")
    if (folder / f"{name}.fails").exists():
        sys.exit((folder / f"{name}.fails").read_text())
    content = name.encode()
    for script in (argument.removeprefix("-Wl,-T,") for argument in arguments if argument.endswith(".ld.script")):
        text = Path(script).read_text()
        symbols = {symbol: int(address, 16) for address, symbol in re.findall(r"\. = (\w+);\n(\w+) = \.;", text)}
        code = re.search(r"main = (\w+)", text)[1].encode().ljust(16)
        content = core_elf((0, code), symbols=symbols, flags=0)
    Path(arguments[arguments.index("-o") + 1]).write_bytes(content)


if __name__ == "__main__":
    _act(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
