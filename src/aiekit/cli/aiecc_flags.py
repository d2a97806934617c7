"""The rest of aiecc's flags: its spellings from before July 2026, and those for work that aiekit does not do."""

from collections.abc import Iterator

from aiekit.diagnostics import AiekitError

# The older flags that ask for an output, each with its output and, where that has changed, its default file name.
OLDER_OUTPUTS = {
    "--aie-generate-npu-insts": ("npu-insts", "{0}_{1}.bin"),
    "--aie-generate-npu": ("npu-insts", "{0}_{1}.bin"),
    "--aie-generate-xclbin": ("xclbin", "{0}.xclbin"),
    "--aie-generate-cdo": ("cdo", "{1}"),
    "--aie-generate-pdi": ("pdi", None),
    "--aie-generate-elf": ("elf", None),
    "--aie-generate-txn": ("txn", None),
    "--aie-generate-ctrlpkt": ("ctrlpkt", None),
    "--generate-full-elf": ("full-elf", None),
}
_RENAMED = {"--basic-alloc-scheme": "--alloc-scheme=basic-sequential", "--no-link": "--no-compile"}

_CHESS = "the Chess compiler; aiekit builds cores with Peano"
_HOST = "a host program; compile that with your C++ compiler"
_AIESIM = "AMD's aiesim; use 'aiekit sim'"
_GRAPH = "aiecc's build graph, which aiekit does not have"
_REFUSED = {
    **dict.fromkeys(("xchesscc", "xbridge"), _CHESS),
    **dict.fromkeys(("compile-host", "get-host"), _HOST),
    **dict.fromkeys(("aiesim", "get-aiesim"), _AIESIM),
    **dict.fromkeys(("emit-dot", "checkpoint", "resume", "cut", "enable-repeater-scripts", "profile"), _GRAPH),
    **dict.fromkeys(("bf16-emulation", "vectorize"), "AIE vector lowering, which aiekit does not have"),
    "get-locmap": "a location map; 'aiekit report' shows each command's source line",
    **dict.fromkeys(("n", "nv"), "a dry run; with no --get flag and --no-compile, aiekit only checks the design"),
}
# These change how aiecc works and not what it writes, or configure only work that is refused.
_IDLE_SWITCHES = ("unified", "progress", "link", "materialize", "disable-repeater-scripts")
_IDLE_SETTINGS = ("host-target", "sysroot", "aietools", "xclbinutil-path", "repeater-output-dir")
_IDLE_SHORT_SETTINGS = ("-I", "-L", "-l", "-o")
_HOST_SOURCES = (".c", ".cc", ".cpp", ".cxx")


def without_foreign_flags(arguments: list[str]) -> Iterator[str]:
    """Drop the flags that turn work off or set up nothing, and refuse by name those that ask for work."""
    builds_host = "--no-compile-host" not in arguments
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        name = flag.lstrip("-") if flag.startswith("-") else ""
        if word in _RENAMED:
            yield _RENAMED[word]
        elif name in _REFUSED and value.lower() not in ("false", "0"):
            raise AiekitError(f"{flag} is not supported: it asks for {_REFUSED[name]}")
        elif name in _IDLE_SETTINGS or word in _IDLE_SHORT_SETTINGS:
            if not equals:
                next(words, None)
        elif word == "--" or (not name and word.lower().endswith(_HOST_SOURCES)):
            for source in (word, *words) if word == "--" else (word,):
                if builds_host and source.lower().endswith(_HOST_SOURCES):
                    raise AiekitError(f"{source} is not supported: it asks for {_HOST}")
        elif name.removeprefix("no-") not in (*_REFUSED, *_IDLE_SWITCHES) and not word.startswith(
            _IDLE_SHORT_SETTINGS[:3]
        ):
            yield word
